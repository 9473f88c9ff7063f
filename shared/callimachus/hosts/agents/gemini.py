"""Gemini CLI: hooks and the MCP server in its settings, and the skills."""

from __future__ import annotations

import os

from callimachus.hosts.agents import contract
from callimachus.hosts.agents.contract import Host, expanded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from callimachus.hosts.agents.installer import Installer


class GeminiHost(Host):
    name = "gemini"
    label = "Gemini CLI"
    program = "gemini"
    config_file = "settings.json"
    config_syntax = "json with comments"
    instruction_files = ("GEMINI.md",)
    events: Mapping[str, str] = {
        "SessionStart": contract.START,
        "BeforeAgent": contract.PROMPT,
        "PreCompress": contract.BEFORE_COMPACTION,
        "AfterAgent": contract.TURN_END,
        "SessionEnd": contract.END,
    }

    def folders(self) -> list[str]:
        return [os.path.join(expanded("~", "GEMINI_CLI_HOME"), ".gemini")]

    def install(self, installer: Installer) -> None:
        [folder] = self.folders()
        hooks = {
            event: {
                "name": "callimachus",
                "type": "command",
                "timeout": contract.HOOK_TIMEOUT * 1000,
                "command": self.launch_line(installer.launch_script(), event),
            }
            for event in self.events
        }
        installer.add_server(os.path.join(folder, self.config_file), self.server_keys, hooks)
        installer.add_skills(os.path.join(folder, "skills"))


HOST = GeminiHost()

"""Gemini CLI: hooks and the MCP server in its settings, and the skills."""

from __future__ import annotations

import os
import sys

from callimachus.hosts.agents import contract
from callimachus.hosts.agents.contract import Host, Retention

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from callimachus.core import Json
    from callimachus.hosts.agents.installer import Installer

_KEPT_FOR = "30d"
_DAYS_IN_UNIT = {"h": 1 / 24, "d": 1, "w": 7, "m": 30}


class GeminiHost(Host):
    name = "gemini"
    label = "Gemini CLI"
    server_variables_key = ""  # It refuses to empty PYTHONPATH for a server, and warns of that at each start.
    program = "gemini"
    config_file = "settings.json"
    config_syntax = "json with comments"
    retention_setting = "general.sessionRetention"
    instruction_files = ("GEMINI.md",)
    events: Mapping[str, str] = {
        "SessionStart": contract.START,
        "BeforeAgent": contract.PROMPT,
        "BeforeTool": contract.BEFORE_TOOL,
        "AfterTool": contract.AFTER_TOOL,
        "PreCompress": contract.BEFORE_COMPACTION,
        "AfterAgent": contract.TURN_END,
        "SessionEnd": contract.END,
    }
    matchers: Mapping[str, str] = {
        "BeforeTool": "^(run_shell_command|write_file|replace)$",
        "AfterTool": "^(run_shell_command|read_file|write_file|replace)$",
    }
    shell_tools = ("run_shell_command",)
    reading_tools = ("read_file",)
    editing_tools = ("write_file", "replace")
    takes_context_before_tool = False
    can_ask = False  # It knows the decision `ask`, but `gemini -p` then waits for an answer that cannot come.

    def will_compact(self, payload: Json) -> bool:
        """It announces an automatic one before every request to its model, and only then looks whether one is due."""
        return payload.get("trigger") != "auto"

    def stopping_reply(self, event: str, reason: str, *, asks: bool) -> Json:
        return {"decision": "deny", "reason": reason}

    def retention(self, config: Json) -> Retention:
        general = config.get("general", {})
        rule = general.get("sessionRetention", {}) if isinstance(general, dict) else None
        if not isinstance(rule, dict):
            raise ValueError("is not an object")
        if rule.get("enabled") is False:
            return Retention(None)
        age, most = str(rule.get("maxAge", _KEPT_FOR)), rule.get("maxCount")
        number, unit = age[:-1], age[-1:]
        if not number.isdecimal() or unit not in _DAYS_IN_UNIT:
            raise ValueError('has a maxAge that is not a period such as "30d"')
        return Retention(int(number) * _DAYS_IN_UNIT[unit], most if type(most) is int else None)

    def install(self, installer: Installer) -> None:
        from callimachus.hosts.agents import launch_lines

        line = launch_lines.for_powershell if sys.platform == "win32" else launch_lines.for_sh
        [folder] = self.folders()
        hooks = {
            event: {
                "name": "callimachus",
                "type": "command",
                "timeout": contract.HOOK_TIMEOUT * 1000,
                "command": line(self, event, installer.launch_folder()),
            }
            for event in self.events
        }
        installer.add_server(os.path.join(folder, self.config_file), self.server_keys, hooks)
        installer.add_skills(os.path.join(folder, "skills"))


HOST = GeminiHost()

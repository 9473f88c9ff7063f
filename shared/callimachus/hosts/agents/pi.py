"""Pi: the MCP server, the skills, and an extension that sends our hook its events (plugins/bridges/pi.mjs)."""

from __future__ import annotations

import os

from callimachus.hosts.agents import contract
from callimachus.hosts.agents.contract import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from callimachus.core import Json
    from callimachus.hosts.agents.installer import Installer


class PiHost(Host):
    name = "pi"
    label = "Pi"
    config_file = "mcp.json"
    instruction_files = ("AGENTS.md",)
    events: Mapping[str, str] = {
        "SessionStart": contract.START,
        "UserPromptSubmit": contract.PROMPT,
        "PreToolUse": contract.BEFORE_TOOL,
        "PostToolUse": contract.AFTER_TOOL,
        "PreCompact": contract.BEFORE_COMPACTION,
        "PostCompact": contract.AFTER_COMPACTION,
        "Stop": contract.TURN_END,
        "SessionEnd": contract.END,
    }
    matchers: Mapping[str, str] = {
        "PreToolUse": "^(bash|powershell|edit|write|mcp__callimachus__.*)$",
        "PostToolUse": "^(bash|powershell|read|edit|write)$",
    }
    shell_tools = ("bash", "powershell")
    reading_tools = ("read",)
    editing_tools = ("edit", "write")
    our_tools = "mcp__callimachus__"
    takes_context_before_tool = False
    can_ask = True

    def server_entry(self, command: list[str]) -> Json:
        return {**super().server_entry(command), "exposure": "direct"}  # Otherwise only scripts can reach the tools.

    def install(self, installer: Installer) -> None:
        from callimachus.hosts.agents import bridges

        [folder] = self.folders()
        installer.add_server(os.path.join(folder, self.config_file), self.server_keys)
        loader = bridges.loader(self, installer.launch_folder(), "pi.mjs", "export default")
        installer.add_text(os.path.join(folder, "extensions", "callimachus.js"), "the extension", loader)
        installer.add_skills(os.path.join(folder, "skills"))


HOST = PiHost()

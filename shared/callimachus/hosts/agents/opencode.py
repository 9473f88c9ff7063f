"""OpenCode: the MCP server, the skills, and a plugin that sends our hook its events (plugins/bridges/opencode.mjs)."""

from __future__ import annotations

import os

from callimachus.hosts.agents import contract
from callimachus.hosts.agents.contract import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from callimachus.core import Json
    from callimachus.hosts.agents.installer import Installer


class OpenCodeHost(Host):
    name = "opencode"
    label = "OpenCode"
    config_syntax = "jsonc"
    server_variables_key = "environment"
    instruction_files = ("AGENTS.md",)
    events: Mapping[str, str] = {
        "SessionStart": contract.START,
        "UserPromptSubmit": contract.PROMPT,
        "PreToolUse": contract.BEFORE_TOOL,
        "PostToolUse": contract.AFTER_TOOL,
        "SubagentStart": contract.SUBAGENT_START,
        "PreCompact": contract.BEFORE_COMPACTION,
        "Stop": contract.TURN_END,
    }
    matchers: Mapping[str, str] = {
        "PreToolUse": "^(bash|edit|multiedit|write|apply_patch|callimachus_.*)$",
        "PostToolUse": "^(bash|read|edit|multiedit|write|apply_patch)$",
    }
    shell_tools = ("bash",)
    reading_tools = ("read",)
    editing_tools = ("edit", "multiedit", "write", "apply_patch")
    our_tools = "callimachus_"
    takes_context_before_tool = False
    saves_briefing = False

    def server_entry(self, command: list[str]) -> Json:
        return {"type": "local", "command": command}

    def server_command(self, entry: Json) -> list[object]:
        command = entry.get("command")
        return command if isinstance(command, list) else super().server_command(entry)

    def install(self, installer: Installer) -> None:
        from callimachus.hosts.agents import bridges

        [folder] = self.folders()
        # It makes an empty .jsonc file at its first start, and reads both. Our entry stays where it is.
        plain, commented = (os.path.join(folder, f"{self.name}.{suffix}") for suffix in ("json", "jsonc"))
        path = commented if os.path.exists(commented) and not self._has_our_server(installer, plain) else plain
        # Version 2 lists servers under mcp.servers. In version 1, that would be a server named "servers".
        servers = installer.config_value(path, ("mcp", "servers"))
        is_version_2 = isinstance(servers, dict) and "type" not in servers
        if is_version_2 and installer.config_value(path, ("mcp", "callimachus")) is None:
            installer.add_server(path, ("mcp", "servers", "callimachus"))
        else:
            installer.add_server(path, ("mcp", "callimachus"))
        loader = bridges.loader(self, installer.launch_folder(), "opencode.mjs", "export const Callimachus =")
        installer.add_text(os.path.join(folder, "plugins", "callimachus.js"), "the plugin", loader)
        installer.add_skills(os.path.join(folder, "skills"))

    def _has_our_server(self, installer: Installer, path: str) -> bool:
        return any(installer.config_value(path, ("mcp", *way, "callimachus")) for way in ((), ("servers",)))


HOST = OpenCodeHost()

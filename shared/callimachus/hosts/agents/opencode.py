"""OpenCode: the MCP server."""

from __future__ import annotations

import os

from callimachus.core import Json
from callimachus.hosts.agents.contract import Host
from callimachus.hosts.agents.installer import Installer


class OpenCodeHost(Host):
    name = "opencode"
    label = "OpenCode"
    config_syntax = "jsonc"
    server_variables_key = "environment"

    def server_entry(self, command: list[str]) -> Json:
        return {"type": "local", "command": command}

    def server_command(self, entry: Json) -> list[object]:
        command = entry.get("command")
        return command if isinstance(command, list) else super().server_command(entry)

    def install(self, installer: Installer) -> None:
        [folder] = self.folders()
        path = os.path.join(folder, "opencode.jsonc")
        if not os.path.exists(path):
            path = os.path.join(folder, "opencode.json")
        # Version 2 lists servers under mcp.servers. In version 1, that would be a server named "servers".
        servers = installer.config_value(path, ("mcp", "servers"))
        if isinstance(servers, dict) and "type" not in servers:
            installer.add_server(path, ("mcp", "servers", "callimachus"))
        else:
            installer.add_server(path, ("mcp", "callimachus"))


HOST = OpenCodeHost()

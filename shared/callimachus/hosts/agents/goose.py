"""Goose: the MCP server, which it calls an extension."""

from __future__ import annotations

from callimachus.core import Json
from callimachus.hosts.agents.contract import Host


class GooseHost(Host):
    name = "goose"
    label = "Goose"
    config_file = "config.yaml"
    config_syntax = "yaml"
    server_keys = ("extensions", "callimachus")
    server_variables_key = ""

    def server_entry(self, command: list[str]) -> Json:
        return {"type": "stdio", "name": "callimachus", "cmd": command[0], "args": command[1:], "enabled": True}

    def server_command(self, entry: Json) -> list[object]:
        return [entry.get("cmd"), *(entry.get("args") or ())]


HOST = GooseHost()

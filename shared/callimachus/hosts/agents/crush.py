"""Crush: the MCP server."""

from __future__ import annotations

from callimachus.core import Json
from callimachus.hosts.agents.contract import Host


class CrushHost(Host):
    name = "crush"
    label = "Crush"
    config_file = "crush.json"
    server_keys = ("mcp", "callimachus")

    def server_entry(self, command: list[str]) -> Json:
        return {"type": "stdio", **super().server_entry(command)}


HOST = CrushHost()

"""Windsurf: the MCP server."""

from __future__ import annotations

from callimachus.hosts.agents.contract import Host, expanded


class WindsurfHost(Host):
    name = "windsurf"
    label = "Windsurf"
    config_file = "mcp_config.json"

    def folders(self) -> list[str]:
        return [expanded("~/.codeium/windsurf")]


HOST = WindsurfHost()

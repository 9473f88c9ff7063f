"""Windsurf, which is now called Devin Desktop: the MCP server."""

from __future__ import annotations

from callimachus.hosts.agents.contract import Host


class WindsurfHost(Host):
    name = "windsurf"
    label = "Windsurf"
    config_file = "mcp_config.json"


HOST = WindsurfHost()

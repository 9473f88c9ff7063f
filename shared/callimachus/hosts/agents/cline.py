"""Cline: the MCP server."""

from __future__ import annotations

from callimachus.hosts.agents.contract import Host


class ClineHost(Host):
    name = "cline"
    label = "Cline"
    config_file = "settings/cline_mcp_settings.json"


HOST = ClineHost()

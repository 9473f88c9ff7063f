"""Roo Code and its successor Zoo Code: the MCP server."""

from __future__ import annotations

from callimachus.hosts.agents.contract import Host


class RooHost(Host):
    name = "roo"
    label = "Roo Code"
    config_file = "settings/mcp_settings.json"


HOST = RooHost()

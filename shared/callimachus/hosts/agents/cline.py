"""Cline: the MCP server."""

from __future__ import annotations

from callimachus.hosts.agents.contract import Host, expanded
from callimachus.hosts.agents.installer import extension_folders


class ClineHost(Host):
    name = "cline"
    label = "Cline"
    config_file = "settings/cline_mcp_settings.json"

    def folders(self) -> list[str]:
        return [expanded("~/.cline/data"), *extension_folders("saoudrizwan.claude-dev")]


HOST = ClineHost()

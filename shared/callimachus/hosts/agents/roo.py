"""Roo Code: the MCP server."""

from __future__ import annotations

from callimachus.hosts.agents.contract import Host
from callimachus.hosts.agents.installer import extension_folders


class RooHost(Host):
    name = "roo"
    label = "Roo Code"
    config_file = "settings/mcp_settings.json"

    def folders(self) -> list[str]:
        return extension_folders("rooveterinaryinc.roo-cline")


HOST = RooHost()

"""Qwen Code: the MCP server."""

from __future__ import annotations

from callimachus.hosts.agents.contract import Host


class QwenHost(Host):
    name = "qwen"
    label = "Qwen Code"
    config_file = "settings.json"
    config_syntax = "json with comments"


HOST = QwenHost()

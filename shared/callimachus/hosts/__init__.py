"""Serve agents: what they are told, the hooks, the MCP server, the installer, the doctor and the worker."""

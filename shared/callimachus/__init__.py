"""Local search and memory for AI coding agents.

The public surface is the command line, the MCP server, the hooks and the file formats. Every module
in this package is private.
"""

__version__ = "0.1.0"
__all__ = ["__version__"]

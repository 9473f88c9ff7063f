"""The tools. A function's name, docstring and arguments are the contract, and every word costs each conversation."""

from importlib import import_module

from callimachus.hosts.server.tools.registry import TOOLS, Function, ToolSpec

__all__ = ["TOOLS", "Function", "ToolSpec"]

# Importing a module registers its tools, and a host lists them in this order.
for _job in ("history", "code", "recalling", "recording", "learning", "snapshots"):
    import_module(f"{__name__}.{_job}")

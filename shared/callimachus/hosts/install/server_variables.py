"""The environment variables that the MCP server needs, for hosts that do not give it all of their own."""

from __future__ import annotations

import os
from contextlib import suppress

from callimachus import core

_OUR_FOLDERS = ("CALLIMACHUS_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")


def folders() -> dict[str, str]:
    """Those that now move our own folders, with their values. Without them a server would open an empty index."""
    return {name: os.path.abspath(os.path.expanduser(value)) for name in _OUR_FOLDERS if (value := os.getenv(name))}


def of_engine() -> set[str]:
    """The names that the user's settings give for the engine. Their values are never written anywhere."""
    with suppress(core.Failure):  # Broken settings do not stop an install, and the doctor reports them.
        names = (core.setting("engine.key_variable"), *core.setting("engine.variables"))
        return {name for name in names if name.isidentifier()}
    return set()

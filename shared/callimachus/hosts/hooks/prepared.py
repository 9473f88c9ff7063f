"""The record that lets a launch script run the hook's interpreter without uv.

Its lines are the interpreter, which the launch script reads, then the cache folder, the folder of packages, uv, and a
file of each package. The rest is what the environment was built for: Python's version and the script's PEP 723 header.
"""

import os
import sys

OUT_OF_DATE = 75
"""The exit status that asks the launch script for a new record. The event has not been read."""
CANNOT_LOAD = 76
"""The exit status that says that our code is broken. The event has been read."""


def _built_for(script: str) -> bytes:
    with open(script, "rb") as file:
        header, _, _ = file.read().partition(b'"""')
    return sys.version.encode() + b"\n" + header


def write(record: str, script: str) -> None:
    """Describe this process, which uv has started. It fails if the environment or our code cannot be loaded."""
    from pathlib import Path
    from shutil import which

    import apsw
    import platformdirs

    from callimachus import core

    packages = os.path.dirname(os.path.dirname(platformdirs.__file__))
    cache = str(core.cache_dir())
    uv = os.environ.get("UV") or which("uv") or "uv"  # uv names itself from version 0.6 on.
    paths = (sys.executable, cache, packages, uv, apsw.__file__, platformdirs.__file__)
    core.replace_file(Path(record), b"\n".join([*map(os.fsencode, paths), _built_for(script)]))


def enter(record: str, script: str) -> bool:
    """Give this process, which Python started with `-I -S`, what uv would have. False if the record is out of date."""
    try:
        with open(record, "rb") as file:
            *paths, built_for = file.read().split(b"\n", 6)
        _python, cache, packages, uv, *modules = map(os.fsdecode, paths)
        if built_for != _built_for(script) or not all(map(os.path.exists, (uv, *modules))):
            return False
    except (OSError, ValueError):
        return False
    sys.path.append(packages)
    os.environ.update(UV=uv, CALLIMACHUS_CACHE=cache)
    return True

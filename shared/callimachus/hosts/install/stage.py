"""The clean copy of the plugin that agents run. They would copy a checkout whole, .venv and all."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path

from callimachus import core
from callimachus.hosts.install import files, server_variables

Files = dict[str, bytes]
"""The content of each file in a folder, by its relative path."""

_PARTS = ("plugins", "skills", ".agents/plugins", ".claude-plugin", ".codex-plugin", ".cursor-plugin")


def folder() -> Path:
    """Where the copy is kept."""
    return core.data_dir() / "plugin"


def _names(root: Path) -> Iterator[str]:
    """The relative path of every file under a folder, without hidden files and compiled Python."""
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != "__pycache__" and name[0] != "."]
        yield from (Path(parent, name).relative_to(root).as_posix() for name in names if name[0] != ".")


def contents(uv: str) -> Files:
    """The plugin's files, from this checkout or wheel, with uv's path and the engine's variables' names in them."""
    package = Path(__file__).resolve().parents[2]
    root = package / "bundle" if (package / "bundle").is_dir() else package.parents[1]
    if missing := [part for part in _PARTS if not (root / part).is_dir()]:
        raise core.Failure(f"{root / missing[0]} is missing", "install from a whole checkout or a wheel")
    plugin = {f"{part}/{name}": (root / part / name).read_bytes() for part in _PARTS for name in _names(root / part)}
    for name in _names(package):
        if not name.startswith("bundle/"):
            plugin[f"shared/callimachus/{name}"] = (package / name).read_bytes()
    # An agent started from the desktop has a short PATH.
    plugin["plugins/uv-path"] = f"{uv}\n".encode()
    for name in plugin:
        if name.endswith("/mcp.json"):
            config = json.loads(plugin[name])
            server = config["mcpServers"]["callimachus"]
            server["command"] = uv
            if "env_vars" in server:  # The host passes on only these.
                server["env_vars"] = sorted({*server["env_vars"], *server_variables.of_engine()})
            plugin[name] = f"{json.dumps(config, indent=2)}\n".encode()
    return plugin


def _strays(root: Path, wanted: Files) -> list[str]:
    return [name for name in _names(root) if name not in wanted]


def holds(root: Path, wanted: Files) -> bool:
    """Whether a folder has exactly these files."""
    return all(files.read(root / name) == content for name, content in wanted.items()) and not _strays(root, wanted)


def sync(root: Path, wanted: Files) -> None:
    """Make a folder hold exactly these files.

    Only what differs is touched, since any change cancels Codex's trust in the hooks.
    """
    for name in _strays(root, wanted):
        (root / name).unlink()
    for name, content in wanted.items():
        if files.read(root / name) != content:
            core.replace_file(root / name, content)

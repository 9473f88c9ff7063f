"""The clean copy of the plugin that agents run. They would copy a checkout whole, .venv and all."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path

from callimachus import core
from callimachus.hosts.install import ledger

Files = dict[str, bytes]

_PARTS = ("plugins", "skills", ".agents/plugins", ".claude-plugin", ".codex-plugin", ".cursor-plugin")


def folder() -> Path:
    return core.data_dir() / "plugin"


def _names(root: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != "__pycache__" and name[0] != "."]
        yield from (Path(parent, name).relative_to(root).as_posix() for name in names if name[0] != ".")


def contents(uv: str) -> Files:
    package = Path(__file__).resolve().parents[2]
    root = package / "bundle" if (package / "bundle").is_dir() else package.parents[1]
    if missing := [part for part in _PARTS if not (root / part).is_dir()]:
        raise core.Failure(f"{root / missing[0]} is missing", "install from a whole checkout or a wheel")
    files = {f"{part}/{name}": (root / part / name).read_bytes() for part in _PARTS for name in _names(root / part)}
    for name in _names(package):
        if not name.startswith("bundle/"):
            files[f"shared/callimachus/{name}"] = (package / name).read_bytes()
    # An agent started from the desktop has a short PATH.
    files["plugins/uv-path"] = f"{uv}\n".encode()
    for name in files:
        if name.endswith("/mcp.json"):
            config = json.loads(files[name])
            config["mcpServers"]["callimachus"]["command"] = uv
            files[name] = f"{json.dumps(config, indent=2)}\n".encode()
    return files


def _strays(root: Path, files: Files) -> list[str]:
    return [name for name in _names(root) if name not in files]


def holds(root: Path, files: Files) -> bool:
    return all(ledger.read(root / name) == content for name, content in files.items()) and not _strays(root, files)


def sync(root: Path, files: Files) -> None:
    """Touch only what differs: any change cancels Codex's trust in the hooks."""
    for name in _strays(root, files):
        (root / name).unlink()
    for name, content in files.items():
        if ledger.read(root / name) != content:
            core.replace_file(root / name, content)

"""Read and write the files of an agent's folders."""

from __future__ import annotations

from pathlib import Path

from callimachus import core


def read(path: Path) -> bytes | None:
    """A file's bytes, or None if there is no such file."""
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def write(path: Path, content: bytes) -> None:
    """Replace a file, through any symlink. It keeps exactly its old permissions, which the umask would narrow."""
    path = path.resolve()
    mode = path.stat().st_mode if path.exists() else None
    core.replace_file(path, content)
    if mode is not None:
        path.chmod(mode & 0o7777)

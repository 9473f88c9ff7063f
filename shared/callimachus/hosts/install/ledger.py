"""What an install found and made, so that an uninstall can put it back. It is kept under <data>/install."""

from __future__ import annotations

import json
import shutil
from contextlib import suppress
from pathlib import Path

from callimachus import core


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def write(path: Path, content: bytes) -> None:
    """Through any symlink, and with exactly the old permissions, which the umask would narrow."""
    path = path.resolve()
    mode = path.stat().st_mode if path.exists() else None
    core.replace_file(path, content)
    if mode is not None:
        path.chmod(mode & 0o7777)


class Receipt:
    """For one path: the folders made for it and, for a config, its bytes `before` and `after` our edit."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder = core.data_dir() / "install" / f"{path.name}-{core.digest(str(path))}"

    def exists(self) -> bool:
        return (self.folder / "receipt.json").exists()

    def open(self) -> None:
        if not self.exists():
            made = [str(parent) for parent in self.path.parents if not parent.exists()]
            core.replace_file(self.folder / "receipt.json", core.json_line({"path": str(self.path), "made": made}))

    def get(self, name: str) -> bytes | None:
        return read(self.folder / name)

    def keep(self, name: str, content: bytes | None) -> None:
        if content is None:
            (self.folder / name).unlink(missing_ok=True)
        else:
            core.replace_file(self.folder / name, content)

    def close(self) -> None:
        with suppress(ValueError, KeyError):
            for folder in json.loads(self.get("receipt.json") or b"")["made"]:
                with suppress(OSError):  # Someone else has put something there.
                    Path(folder).rmdir()
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):
            self.folder.parent.rmdir()

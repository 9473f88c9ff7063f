"""What an install found and made, so that an uninstall can put it back. It is kept under <data>/install."""

from __future__ import annotations

import json
import shutil
from contextlib import suppress
from pathlib import Path

from callimachus import core
from callimachus.hosts.install import files


class Receipt:
    """For one path: the folders made for it and, for a config, its bytes `before` and `after` our edit."""

    def __init__(self, path: Path, purpose: str = "") -> None:
        """`purpose` keeps apart an edit of the same file that is made and undone by itself."""
        self.path = path
        self.folder = core.data_dir() / "install" / f"{purpose or path.name}-{core.digest(str(path))}"

    def exists(self) -> bool:
        return (self.folder / "receipt.json").exists()

    def open(self) -> None:
        """Note which of the path's folders do not exist yet, unless an earlier install has done so."""
        if not self.exists():
            made = [str(parent) for parent in self.path.parents if not parent.exists()]
            core.replace_file(self.folder / "receipt.json", core.json_line({"path": str(self.path), "made": made}))

    def get(self, name: str) -> bytes | None:
        """The bytes that were kept as `before` or `after`, if any were."""
        return files.read(self.folder / name)

    def keep(self, name: str, content: bytes | None) -> None:
        """Keep a copy of the config as `before` or `after`. None, for a file that is not there, removes the copy."""
        if content is None:
            (self.folder / name).unlink(missing_ok=True)
        else:
            core.replace_file(self.folder / name, content)

    def close(self) -> None:
        """Remove the folders that were made for the path, and then the receipt itself."""
        with suppress(ValueError, KeyError):
            for folder in json.loads(self.get("receipt.json") or b"")["made"]:
                with suppress(OSError):  # Someone else has put something there.
                    Path(folder).rmdir()
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):
            self.folder.parent.rmdir()

"""What an install found and made, so that an uninstall can put it back. It is kept under <data>/install."""

from __future__ import annotations

import json
import shutil
from contextlib import suppress
from pathlib import Path

from callimachus import core
from callimachus.hosts.install import files


def _folder() -> Path:
    return core.data_dir() / "install"


def _noted(folder: Path) -> core.Json:
    """What `open` wrote into a receipt's folder. It is empty if that is missing or damaged."""
    with suppress(ValueError):
        if isinstance(noted := json.loads(files.read(folder / "receipt.json") or b""), dict):
            return noted
    return {}


def paths_for(purpose: str) -> list[str]:
    """The paths that have a receipt with this purpose."""
    return [path for folder in sorted(_folder().glob(f"{purpose}-*")) if (path := _noted(folder).get("path"))]


class Receipt:
    """For one path: the folders made for it and, for a config, its bytes `before` and `after` our edit."""

    def __init__(self, path: Path, purpose: str = "") -> None:
        """`purpose` keeps apart an edit of the same file that is made and undone by itself."""
        self.path = path
        self.folder = _folder() / f"{purpose or path.name}-{core.digest(str(path))}"

    def exists(self) -> bool:
        return (self.folder / "receipt.json").exists()

    def open(self) -> None:
        """Note which of the path's folders are of our making, unless an earlier install has done so.

        One that was made for another path counts too, so that it goes with whichever is taken out last.
        """
        if not self.exists():
            ours = {made for folder in _folder().glob("*/") for made in _noted(folder).get("made", ())}
            made = [str(parent) for parent in self.path.parents if not parent.exists() or str(parent) in ours]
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
        for folder in _noted(self.folder).get("made", ()):
            with suppress(OSError):  # Someone else has put something there.
                Path(folder).rmdir()
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):
            self.folder.parent.rmdir()

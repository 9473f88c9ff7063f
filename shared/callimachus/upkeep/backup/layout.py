"""Which files are durable. A file is named by its path under the data folder, in a backup and a sync alike."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from callimachus import core

_SHAPES = {
    "journal": ("*/*.jsonl", r"[a-z0-9]{1,40}/[a-z0-9_-]{1,40}\.jsonl"),
    "archive": ("*/*.jsonl.gz", r"[a-z0-9]{1,40}/[0-9a-f]{16}\.jsonl\.gz"),
    "snapshots": ("*.json", r"[0-9a-f]{16}\.json"),
    "ledger": ("*", r"[0-9]{4}-[0-9]{2}-[0-9]{2}"),
}
_SPARE = 16 << 20


def store_of(name: str) -> str:
    return name.partition("/")[0]


def subject_of(name: str) -> str:
    """An archive file's thread, or a journal file's topic."""
    return name.rpartition("/")[2].partition(".")[0]


def is_durable(name: str) -> bool:
    """No other name is ever read or written, so one from outside cannot lead out of a folder."""
    store, _, rest = name.partition("/")
    return store in _SHAPES and bool(re.fullmatch(_SHAPES[store][1], rest, re.IGNORECASE | re.ASCII))


def names_in(folder: Path) -> list[str]:
    """The journal comes first, so that tombstones travel ahead of what they are about."""
    paths = (path for store, (pattern, _) in _SHAPES.items() for path in sorted((folder / store).glob(pattern)))
    return [name for path in paths if is_durable(name := path.relative_to(folder).as_posix()) and path.is_file()]


def strays_in(folder: Path) -> list[str]:
    paths = (path for store in _SHAPES for path in sorted((folder / store).rglob("[!.]*")) if path.is_file())
    return [name for path in paths if not is_durable(name := path.relative_to(folder).as_posix())]


def need_room(folder: Path, size: int, remedy: str) -> None:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if (free := shutil.disk_usage(existing).free) < size + _SPARE:
        needed = f"{(size + _SPARE) / 1e6:,.0f} MB are needed in {folder} and {free / 1e6:,.0f} MB are free"
        raise core.Failure(f"{needed}", f"{remedy}")

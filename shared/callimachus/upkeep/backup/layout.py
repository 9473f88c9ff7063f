"""Which files are durable. A file is named by its path under the data folder, in a backup and a sync alike."""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from callimachus import core


class _FileNames(NamedTuple):
    """The files of one store: a glob that finds them, and a regular expression that each must match."""

    glob: str
    pattern: str


_STORES = {
    "journal": _FileNames("*/*.jsonl", r"[a-z0-9]{1,40}/[a-z0-9_-]{1,40}\.jsonl"),
    "archive": _FileNames("*/*.jsonl.gz", r"[a-z0-9]{1,40}/[0-9a-f]{16}\.jsonl\.gz"),
    "snapshots": _FileNames("*.json", r"[0-9a-f]{16}\.json"),
    # The counts of use.
    "ledger": _FileNames("*", r"[0-9]{4}-[0-9]{2}-[0-9]{2}"),
}
_SPARE_BYTES = 16 << 20


def store_of(name: str) -> str:
    """The store that a file belongs to, which is the first folder in its name, such as `archive`."""
    return name.partition("/")[0]


def subject_of(name: str) -> str:
    """What a file is about: an archive file's thread, a snapshot's id or a journal file's topic."""
    return name.rpartition("/")[2].partition(".")[0]


def is_durable(name: str) -> bool:
    """Whether a name is that of a durable file.

    No other name is ever read or written, so one that comes from outside cannot lead out of a folder.
    """
    store, _, rest = name.partition("/")
    return store in _STORES and bool(re.fullmatch(_STORES[store].pattern, rest, re.IGNORECASE | re.ASCII))


def names_in(folder: Path) -> list[str]:
    """The names of the durable files in a folder.

    The journal comes first, so that tombstones travel ahead of what they are about.
    """
    paths = (path for store, names in _STORES.items() for path in sorted((folder / store).glob(names.glob)))
    return [name for path in paths if is_durable(name := path.relative_to(folder).as_posix()) and path.is_file()]


def strays_in(folder: Path) -> list[str]:
    """The names of the other files in a folder's stores, such as a synced drive's conflicted copies."""
    paths = (path for store in _STORES for path in sorted((folder / store).rglob("[!.]*")) if path.is_file())
    return [name for path in paths if not is_durable(name := path.relative_to(folder).as_posix())]


def need_room(folder: Path, size: int, remedy: str) -> None:
    """Fail with this remedy unless the folder's disk has room for `size` bytes and some to spare."""
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if (free := shutil.disk_usage(existing).free) < size + _SPARE_BYTES:
        needed = f"{(size + _SPARE_BYTES) / 1e6:,.0f} MB are needed in {folder} and {free / 1e6:,.0f} MB are free"
        raise core.Failure(needed, remedy)

"""The note of the last sync that ended well. It lets `sync status` say what is waiting without opening the target."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from callimachus import core

_FIELDS = {"target": str, "files": dict, "records": list}


class LastSync(NamedTuple):
    at: str | None
    files: dict[str, str]
    """By name, the stamp here of each archive file and snapshot that the target was given."""
    records: set[int]
    """The checksum of each journal line that the target holds."""


def checksum(line: bytes) -> int:
    """The number by which a journal line is recognised as sent."""
    return crc32(line)


def _path() -> Path:
    return core.data_dir() / "last-sync.json"


def read(target: str) -> LastSync:
    """The last sync, which is empty unless it was with this target."""
    note = core.parse_record(_path().read_bytes(), _FIELDS) if _path().exists() else None
    if not note or note.get("target") != target:
        return LastSync(None, {}, set())
    return LastSync(note["at"], note.get("files", {}), set(note.get("records", ())))


def write(target: str, files: dict[str, str], records: set[int]) -> None:
    """Note that a sync has just ended."""
    note = {"v": core.FORMAT, "at": core.iso(core.now()), "target": target, "files": files, "records": sorted(records)}
    core.replace_file(_path(), core.json_line(note))

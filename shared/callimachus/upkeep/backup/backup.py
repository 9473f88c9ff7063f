"""Make a backup when the user asks for one, and restore one."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from callimachus import core
from callimachus.indexing.report import Progress
from callimachus.store import archive, backup_log, settings
from callimachus.upkeep.backup import automatic, layout, merge, zip_file
from callimachus.upkeep.backup.merge import Transferred
from callimachus.upkeep.backup.zip_file import File
from callimachus.upkeep.erasures.received import Forgetting

DEFAULT_FOLDER = "~/callimachus-backups"


class Backup(TypedDict):
    file: str
    bytes: int
    files: int
    threads: int
    damaged: list[str]
    """Archive files that were damaged already, and were copied as they are."""


class Restored(TypedDict):
    file: str
    made_at: str
    gained: Transferred
    settings: list[str]
    """Those that were not set here, and were taken from the backup."""
    unreadable: list[str]
    forgotten: Forgetting


def make(folder: Path) -> Backup:
    """Write a backup into a folder. It gets its name only after it has been read back against its checksums."""
    damaged: list[str] = []

    def noting_damage(files: Iterable[File]) -> Iterator[File]:
        for file in files:
            if layout.store_of(file.name) == "archive" and archive.is_damaged(paths[file.name], file.data):
                damaged.append(str(paths[file.name]))
            yield file

    with core.lock("index", float("inf")):
        paths = zip_file.durable_paths()
        zip_file.need_room_for(paths, folder, "free some space, or name another folder with --to")
        core.remove_drafts(core.private_dir(folder), "callimachus-[0-9]*.zip")
        target = _unused_name(folder)
        zip_file.write(target, noting_damage(zip_file.read_all(paths)))
    with suppress(OSError):  # A full or read-only data folder is a reason to make a backup, not to fail one.
        backup_log.note_backup(target)
    threads = {layout.subject_of(name) for name in paths if layout.store_of(name) == "archive"}
    size = target.stat().st_size
    return {"file": str(target), "bytes": size, "files": len(paths), "threads": len(threads), "damaged": damaged}


def _unused_name(folder: Path) -> Path:
    stem = time.strftime("callimachus-%Y-%m-%d-%H%M%S", time.localtime(core.now() // 1000))
    number = 1
    path = folder / f"{stem}.zip"
    while path.exists():
        number += 1
        path = folder / f"{stem}-{number}.zip"
    return path


def restore(path: Path, progress: Progress | None = None) -> Restored:
    """Merge a backup into what is here. Nothing is changed unless the whole backup is sound."""
    if not path.is_file():
        raise core.Failure(f"{path} is not a file", "give a .zip that `callimachus backup` wrote")
    with zip_file.verified(path, room_in=core.data_dir()) as (bundle, manifest):
        # Settings go first, since they may exclude some of what follows.
        taken = settings.adopt(bundle.read(zip_file.SETTINGS)) if zip_file.SETTINGS in manifest["sha256"] else []
        gained, unreadable, forgotten = merge.absorb(
            filter(layout.is_durable, manifest["sha256"]), bundle.read, progress
        )
    backup_log.note_backup(path)
    automatic.erase_forgotten()
    made_at = str(manifest.get("at"))
    return {
        "file": str(path),
        "made_at": made_at,
        "gained": gained,
        "settings": taken,
        "unreadable": unreadable,
        "forgotten": forgotten,
    }

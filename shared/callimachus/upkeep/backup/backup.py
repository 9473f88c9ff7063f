"""A backup is one zip file: the durable files, the settings, and a manifest with a checksum for each."""

from __future__ import annotations

import json
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, TypedDict

from callimachus import __version__, core
from callimachus.indexing.report import Progress
from callimachus.store import archive, backup_log, settings
from callimachus.upkeep.backup import layout, merge
from callimachus.upkeep.backup.merge import Transferred
from callimachus.upkeep.erasures.received import Forgetting

DEFAULT_FOLDER = "~/callimachus-backups"
_MANIFEST, _SETTINGS = "manifest.json", "config.toml"
_LARGEST_FILE = 1 << 30
_BYTES_AN_ENTRY = 400
"""Room for a file's entries in the zip's directory and in the manifest."""
_DAMAGE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, RuntimeError)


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


class _OpenBackup(NamedTuple):
    bundle: zipfile.ZipFile
    manifest: core.Json


def make(folder: Path) -> Backup:
    """Write a backup into a folder. It gets its name only after it has been read back against its checksums."""
    with core.lock("index", float("inf")):
        paths = {name: core.data_dir() / name for name in layout.names_in(core.data_dir())}
        if core.settings_path().is_file():
            paths[_SETTINGS] = core.settings_path()
        size = sum(path.stat().st_size + _BYTES_AN_ENTRY for path in paths.values())
        layout.need_room(folder, size, "free some space, or name another folder with --to")
        core.remove_drafts(core.private_dir(folder), "callimachus-*.zip")
        target = _unused_name(folder)
        with core.drafting(target) as draft:
            with zipfile.ZipFile(draft, "w") as bundle:
                damaged = _pack(bundle, paths)
            draft.flush()
            with _verified(Path(draft.name)):
                pass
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


def _pack(bundle: zipfile.ZipFile, paths: dict[str, Path]) -> list[str]:
    """Write the files and their manifest into a zip, and return the paths of the archive files that are damaged."""
    checksums, damaged = {}, []
    for name, path in paths.items():
        data = merge.content(path)
        is_archive = layout.store_of(name) == "archive"
        if is_archive and archive.is_damaged(path, data):
            damaged.append(str(path))
        bundle.writestr(name, data, zipfile.ZIP_STORED if is_archive else zipfile.ZIP_DEFLATED)
        checksums[name] = sha256(data).hexdigest()
    manifest = {"v": core.FORMAT, "at": core.iso(core.now()), "version": __version__, "sha256": checksums}
    bundle.writestr(_MANIFEST, core.json_line(manifest), zipfile.ZIP_DEFLATED)
    return damaged


@contextmanager
def _verified(path: Path, *, room_in: Path | None = None) -> Iterator[_OpenBackup]:
    """Open a backup after checking all of it. With `room_in`, that folder must also have room for its files."""
    with open(path, "rb") as file:
        try:
            bundle = zipfile.ZipFile(file)
            sizes = [entry.file_size for entry in bundle.infolist()]
            if max(sizes, default=0) > _LARGEST_FILE:
                raise ValueError(f"a file in it is over {_LARGEST_FILE >> 20:,} MB")
            if room_in:
                layout.need_room(room_in, sum(sizes), "free some space, or set CALLIMACHUS_HOME to another disk")
            manifest = _checked_manifest(bundle, path)
        except (*_DAMAGE_ERRORS, OSError) as error:
            cause = f"{path} is not a whole Callimachus backup ({error})"
            raise core.Failure(cause, "nothing was changed, so try another copy") from None
        yield _OpenBackup(bundle, manifest)


def _checked_manifest(bundle: zipfile.ZipFile, path: Path) -> core.Json:
    if _MANIFEST not in bundle.namelist():
        raise ValueError("it has no manifest")
    manifest = dict(json.loads(bundle.read(_MANIFEST)))
    if manifest["v"] != core.FORMAT:
        raise core.Failure(f"{path} was made by a later Callimachus", "upgrade this one to restore it")
    for name, checksum in dict(manifest["sha256"]).items():
        if sha256(bundle.read(name)).hexdigest() != checksum:
            raise ValueError(f"{name} does not match its checksum")
    return manifest


def restore(path: Path, progress: Progress | None = None) -> Restored:
    """Merge a backup into what is here. Nothing is changed unless the whole backup is sound."""
    if not path.is_file():
        raise core.Failure(f"{path} is not a file", "give a .zip that `callimachus backup` wrote")
    with _verified(path, room_in=core.data_dir()) as (bundle, manifest):
        # Settings go first, since they may exclude some of what follows.
        taken = settings.adopt(bundle.read(_SETTINGS)) if _SETTINGS in manifest["sha256"] else []
        gained, unreadable, forgotten = merge.absorb(
            filter(layout.is_durable, manifest["sha256"]), bundle.read, progress
        )
    backup_log.note_backup(path)
    made_at = str(manifest.get("at"))
    return {
        "file": str(path),
        "made_at": made_at,
        "gained": gained,
        "settings": taken,
        "unreadable": unreadable,
        "forgotten": forgotten,
    }

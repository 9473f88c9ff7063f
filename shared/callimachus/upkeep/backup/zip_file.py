"""A backup is one zip file: the durable files, the settings, and a manifest with a checksum for each."""

from __future__ import annotations

import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from callimachus import __version__, core
from callimachus.upkeep.backup import layout, merge

_MANIFEST, SETTINGS = "manifest.json", "config.toml"
_LARGEST_FILE = 1 << 30
_BYTES_AN_ENTRY = 400
"""Room for a file's entries in the zip's directory and in the manifest."""
_DAMAGE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, RuntimeError)


class File(NamedTuple):
    name: str
    data: bytes


class OpenBackup(NamedTuple):
    bundle: zipfile.ZipFile
    manifest: core.Json


class Damaged(core.Failure):
    """A file is not a whole backup."""


def durable_paths() -> dict[str, Path]:
    """The files that a backup holds, by their names in it."""
    paths = {name: core.data_dir() / name for name in layout.names_in(core.data_dir())}
    if core.settings_path().is_file():
        paths[SETTINGS] = core.settings_path()
    return paths


def read_all(paths: dict[str, Path]) -> Iterator[File]:
    """Read the files one at a time, each under its name in the backup."""
    return (File(name, merge.content(path)) for name, path in paths.items())


def need_room_for(paths: dict[str, Path], folder: Path, remedy: str, spare: int = 0) -> None:
    """Fail with this remedy unless a backup of these files fits into the folder."""
    layout.need_room(folder, spare + sum(path.stat().st_size + _BYTES_AN_ENTRY for path in paths.values()), remedy)


def write(target: Path, files: Iterable[File], made_at: str | None = None) -> None:
    """Write files and their manifest into a zip, which takes the target's place only once it is verified."""
    checksums = {}
    with core.drafting(target) as draft:
        with zipfile.ZipFile(draft, "w") as bundle:
            for name, data in files:
                is_compressed = layout.store_of(name) == "archive"
                bundle.writestr(name, data, zipfile.ZIP_STORED if is_compressed else zipfile.ZIP_DEFLATED)
                checksums[name] = sha256(data).hexdigest()
            at = made_at or core.iso(core.now())
            manifest = {"v": core.FORMAT, "at": at, "version": __version__, "sha256": checksums}
            bundle.writestr(_MANIFEST, core.json_line(manifest), zipfile.ZIP_DEFLATED)
        draft.flush()
        with verified(Path(draft.name)):
            pass


def rewrite(path: Path, old: OpenBackup, changes: dict[str, bytes]) -> None:
    """Replace an open backup by one in which some files differ, and close it. An empty change removes its file."""

    def files() -> Iterator[File]:
        for name in old.manifest["sha256"] | changes:
            if changes.get(name) != b"":
                yield File(name, changes.get(name) or old.bundle.read(name))
        assert old.bundle.fp
        old.bundle.fp.close()  # Windows does not replace a file that is open.

    write(path, files(), old.manifest.get("at"))


@contextmanager
def verified(path: Path, *, room_in: Path | None = None) -> Iterator[OpenBackup]:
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
            raise Damaged(cause, "nothing was changed, so try another copy") from None
        yield OpenBackup(bundle, manifest)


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

"""Where copies were made, so that forgetting can name those that it cannot reach and clear those that it can."""

from __future__ import annotations

import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from callimachus import core
from callimachus.store import journal

TIME_IN_NAME = "%Y%m%dT%H%M%SZ"
_AUTOMATIC_NAME = r"callimachus-auto-([0-9]{8}T[0-9]{6}Z)-(\w+)\.zip"


class AutomaticBackup(NamedTuple):
    at: int
    path: Path
    is_own: bool
    """False for one that another machine may have put into a shared folder. That one is never changed."""


def note_backup(path: Path) -> None:
    """Record that a backup was written to, or restored from, this file."""
    core.write_journal(journal.BACKUPS, [{"file": str(path)}])


def note_target(target: str) -> None:
    """Record that a sync went through this folder or git remote."""
    core.write_journal(journal.BACKUPS, [{"target": target}])


def backups() -> list[core.Json]:
    """The records of the backups that are still where they were, oldest first."""
    return [record for record in core.read_journal(journal.BACKUPS) if os.path.isfile(str(record.get("file", "")))]


def _usual_folder() -> Path:
    """It is beside the data folder, so that it outlives a deletion of that."""
    return core.data_dir().with_name(f"{core.data_dir().name}-backups")


def automatic_folder() -> Path:
    """Where the next automatic backup goes. A relative setting starts at the home folder."""
    chosen = core.setting("backup.folder")
    return Path.home() / os.path.expanduser(chosen) if chosen else _usual_folder()


def automatic_name(time: str) -> str:
    """The name of this machine's automatic backup of a time, which is written as TIME_IN_NAME."""
    return f"callimachus-auto-{time}-{core.machine()}.zip"


def _machine_if_named() -> str | None:
    """Asking for the name would otherwise make one, and `doctor` must write nothing."""
    with suppress(OSError):
        return (core.data_dir() / "machine").read_text("ascii", "replace").strip()
    return None


def note_automatic_folder(folder: Path) -> None:
    """Record that automatic backups go to a folder, so that they are still found after the setting changes."""
    if folder not in (_usual_folder(), *_used_folders()):
        core.write_journal(journal.BACKUPS, [{"folder": str(folder), "machine": core.machine()}])


def _used_folders() -> list[Path]:
    machine = _machine_if_named()
    records = core.read_journal(journal.BACKUPS)
    return [Path(record["folder"]) for record in records if "folder" in record and record.get("machine") == machine]


def absent_folders() -> list[Path]:
    """The chosen folders that have had automatic backups and are not there now, as on a disk that is unplugged."""
    return [folder for folder in _used_folders() if not os.path.isdir(folder)]


def automatic_backups() -> list[AutomaticBackup]:
    """The automatic backups in every folder that has been used for them, oldest first. Only their names tell."""
    machine, found = _machine_if_named(), []
    for folder in {_usual_folder(), automatic_folder(), *_used_folders()}:
        with suppress(OSError):
            for name in os.listdir(folder):
                if (match := re.fullmatch(_AUTOMATIC_NAME, name)) and (at := core.to_millis(match[1])):
                    # A lost data folder takes the machine's name along, but the usual folder is never shared.
                    is_own = match[2] == machine or folder == _usual_folder()
                    found.append(AutomaticBackup(at, folder / name, is_own))
    return sorted(found)


def copies() -> list[str]:
    """Every backup and sync target that may hold a copy of our data and is out of our reach, in words for the user."""
    targets = [record.get("target") for record in core.read_journal(journal.BACKUPS)]
    targets.append(core.setting("sync.target"))
    automatic = automatic_backups()
    within_reach = {str(each.path) for each in automatic if each.is_own}
    files = [*(record["file"] for record in backups()), *(str(each.path) for each in automatic)]
    places = [file for file in files if file not in within_reach]
    places += [f"the automatic backups in {folder}, until that folder is back" for folder in absent_folders()]
    places += [f"{target} and your other machines, until each has synced with it" for target in targets if target]
    return list(dict.fromkeys(places))


def clone() -> Path:
    """The folder in which a sync keeps its working copy of a git remote."""
    return core.cache_dir() / "sync"


def remove_clone() -> None:
    """Delete the working copy of the git remote. The caller must hold the sync lock."""
    import shutil

    if os.name == "nt":  # Git's objects are read-only, and Windows does not delete those.
        for path in clone().rglob("*"):
            path.chmod(stat.S_IWRITE)
    with suppress(FileNotFoundError):
        shutil.rmtree(clone())


def scrub() -> None:
    """Delete the working copy of the git remote, since it may hold what was just forgotten.

    If a sync is running, this does nothing: a sync that carries an erasure deletes the copy itself.
    """
    if clone().exists():
        with suppress(core.Busy), core.lock("sync", 0):
            remove_clone()

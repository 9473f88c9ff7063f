"""Where copies were made, so that forgetting can name those that it cannot reach and clear the one that it can."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from pathlib import Path

from callimachus import core
from callimachus.store import journal


def note_backup(path: Path) -> None:
    """Record that a backup was written to, or restored from, this file."""
    core.write_journal(journal.BACKUPS, [{"file": str(path)}])


def note_target(target: str) -> None:
    """Record that a sync went through this folder or git remote."""
    core.write_journal(journal.BACKUPS, [{"target": target}])


def backups() -> list[core.Json]:
    """The records of the backups that are still where they were, oldest first."""
    return [record for record in core.read_journal(journal.BACKUPS) if os.path.isfile(str(record.get("file", "")))]


def copies() -> list[str]:
    """Every backup and sync target that may hold a copy of our data, in words for the user."""
    targets = [record.get("target") for record in core.read_journal(journal.BACKUPS)]
    targets.append(core.setting("sync.target"))
    places = [record["file"] for record in backups()]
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

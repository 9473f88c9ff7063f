"""Where copies were made, so that forgetting can name those that it cannot reach and clear the one that it can."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from pathlib import Path

from callimachus import core
from callimachus.store import journal


def note_backup(path: Path) -> None:
    core.write_journal(journal.BACKUPS, [{"file": str(path)}])


def note_target(target: str) -> None:
    core.write_journal(journal.BACKUPS, [{"target": target}])


def backups() -> list[core.Json]:
    """Those that are still where they were, oldest first."""
    return [record for record in core.read_journal(journal.BACKUPS) if os.path.isfile(str(record.get("file", "")))]


def copies() -> list[str]:
    targets = [*(record.get("target") for record in core.read_journal(journal.BACKUPS)), core.setting("sync.target")]
    synced = (f"{target} and your other machines, until each has synced with it" for target in targets if target)
    return list(dict.fromkeys([*(record["file"] for record in backups()), *synced]))


def clone() -> Path:
    """The working copy of a git remote."""
    return core.cache_dir() / "sync"


def remove_clone() -> None:
    """The caller holds the sync lock."""
    import shutil

    if os.name == "nt":  # Git's objects are read-only, and Windows does not delete those.
        for path in clone().rglob("*"):
            path.chmod(stat.S_IWRITE)
    with suppress(FileNotFoundError):
        shutil.rmtree(clone())


def scrub() -> None:
    """A sync that is running removes the clone itself if it carries an erasure."""
    if clone().exists():
        with suppress(core.Busy), core.lock("sync", 0):
            remove_clone()

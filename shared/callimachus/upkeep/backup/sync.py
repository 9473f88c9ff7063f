"""Sync: merge all that the remote holds into ours, apply the tombstones, and make the remote equal the result."""

from __future__ import annotations

import os
import re
import time
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TypedDict

from callimachus import core, sources
from callimachus.indexing.report import Progress
from callimachus.store import archive, backup_log, index, journal, settings, tombstones
from callimachus.threads import snapshots
from callimachus.upkeep.backup import layout, merge, remotes
from callimachus.upkeep.backup.layout import store_of, subject_of
from callimachus.upkeep.backup.merge import Counts, content, whole_lines

_OF_THIS_MACHINE = (journal.CONSENTS.name, journal.PUBLISHED.name, journal.BACKUPS.name)
_FORMAT_FILE = "format"
_ATTEMPTS = 4
_DRAFT_LIFE = 3600


class Synced(TypedDict):
    target: str
    received: Counts
    sent: Counts
    erased: int
    """Files of the remote that were removed or rewritten."""
    unreadable: list[str]
    """Files of the remote that were left as they are: damaged, still arriving, or a drive's conflicted copies."""


def sync(typed: str | None, progress: Progress | None = None) -> Synced:
    """Through the target that was typed, which is then remembered, or else the remembered one."""
    target = _checked(typed if typed is not None else core.setting("sync.target"))
    remote = remotes.named(target, is_new=typed is not None)
    received: Counts = {"threads": 0, "journal_records": 0, "snapshots": 0}
    with core.lock("sync"):
        for _ in range(_ATTEMPTS - 1):
            with suppress(remotes.Retry):
                return _attempt(target, remote, received, progress)
        return _attempt(target, remote, received, progress)


def _checked(target: str) -> str:
    if not target.strip():
        raise core.BadUsage("name a private git remote or a folder the first time: `callimachus sync TARGET`")
    if re.match(r"https?://[^/]*@|[\w+]+://[^/:]*:[^/]*@", target):
        raise core.BadUsage("the URL holds a login, which would be saved", "leave it to git's credential helper")
    if not remotes.is_url(target):
        target = os.path.abspath(os.path.expanduser(target))
        if any(Path(target).resolve().is_relative_to(own.resolve()) for own in (core.data_dir(), core.cache_dir())):
            raise core.BadUsage(f"{target} is inside Callimachus's own folders", "name one that other machines reach")
    checkout = core.find_checkout(os.getcwd())
    with closing(index.open_index()) as db:
        of_projects = {*index.column(db, "SELECT remote FROM projects"), checkout and checkout.remote} - {None}
    if core.normal_remote(target) in of_projects:
        raise core.BadUsage(f"{target} is a project's remote, which others may read", "use an empty private repository")
    return target


def _attempt(target: str, remote: remotes.Remote, received: Counts, progress: Progress | None) -> Synced:
    folder = remote.open()
    if (version := content(folder / _FORMAT_FILE).strip()) not in (b"", b"%d" % core.FORMAT):
        raise core.Failure(f"{target} was written by a later Callimachus", "upgrade this one")
    seen = {name: core.stamp(folder / name) for name in _travelling(folder)}
    sizes = ((folder / name).stat().st_size for name in seen if not (core.data_dir() / name).exists())
    layout.need_room(core.data_dir(), sum(sizes), "free some space, and sync again")
    arriving: list[str] = []
    gained, unreadable = merge.absorb(seen, partial(_whole_part, folder, arriving), progress)
    for key in ("threads", "journal_records", "snapshots"):
        received[key] += gained[key]

    if not version:
        core.replace_file(folder / _FORMAT_FILE, b"%d\n" % core.FORMAT)
    with core.lock("index", float("inf")):
        mirror = _Mirror(folder, seen)
        spared = [name for name in (*arriving, *unreadable) if not _is_ours_to_replace(name)]
        mirror.run(spared)
    remote.close(changed=bool(not version or mirror.erased or any(mirror.sent.values())), erased=bool(mirror.erased))
    if target != core.setting("sync.target"):
        backup_log.note_target(target)
        settings.save("sync.target", target)
    return {
        "target": target,
        "received": received,
        "sent": mirror.sent,
        "erased": mirror.erased,
        "unreadable": spared + layout.strays_in(folder),
    }


def _whole_part(folder: Path, arriving: list[str], name: str) -> bytes:
    """A synced drive shows files that are still arriving. They are read as far as they go, and noted."""
    data = sound = content(folder / name)
    if store_of(name) == "archive" and data != content(core.data_dir() / name):
        sound = archive.sound_start(data)
    if sound != data or (not data and store_of(name) != "journal"):
        arriving.append(name)
    return sound


def _is_ours_to_replace(name: str) -> bool:
    is_own = name.split("/")[1] == core.machine() and (core.data_dir() / name).exists()
    return is_own or subject_of(name) in tombstones.current().threads


def _travelling(folder: Path) -> list[str]:
    names = (name for name in layout.names_in(folder) if store_of(name) != "ledger")
    return [name for name in names if subject_of(name) not in _OF_THIS_MACHINE]


class _Mirror:
    """Safe only after a merge: whatever the remote had then and we lack now was forgotten, or is in another file."""

    def __init__(self, folder: Path, seen: dict[str, str]) -> None:
        self._folder, self._seen = folder, seen
        self._threads: set[str] = set()
        self.sent: Counts = {"threads": 0, "journal_records": 0, "snapshots": 0}
        self.erased = 0

    def run(self, spare: list[str]) -> None:
        ours = _travelling(core.data_dir())
        wanted = _shown_threads() | {subject_of(name) for name in self._seen}
        wanted |= {record["id"] for record in snapshots.records() if record["thread"] in wanted}
        for name in ours:
            is_wanted = store_of(name) == "journal" or subject_of(name) in wanted
            if is_wanted and name not in spare and self._is_as_merged(name):
                self._send(name, content(core.data_dir() / name), content(self._folder / name))
        for name in self._seen.keys() - ours - set(spare):
            if store_of(name) != "journal" and self._is_as_merged(name):
                (self._folder / name).unlink(missing_ok=True)
                self.erased += 1
        for draft in self._folder.rglob(".*.tmp"):  # A young one may be another machine's, and still in use.
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > _DRAFT_LIFE:
                    draft.unlink()

    def _is_as_merged(self, name: str) -> bool:
        """What another machine has written to a shared folder since is left for the next sync."""
        return core.stamp(self._folder / name) == self._seen.get(name, "")

    def _send(self, name: str, ours: bytes, theirs: bytes) -> None:
        if ours == theirs:
            return
        if store_of(name) == "journal":
            lines, their_lines = whole_lines(ours), Counter(whole_lines(theirs))
            new, gone = Counter(lines) - their_lines, their_lines - Counter(lines)
            if not new and not gone:
                return
            ours = b"".join(line + b"\n" for line in lines)
            self.sent["journal_records"] += new.total()
            self.erased += bool(gone)
        elif store_of(name) == "archive":
            self._threads.add(subject_of(name))
            self.sent["threads"] = len(self._threads)
            self.erased += not ours.startswith(theirs)
        else:
            self.sent["snapshots"] += 1
            self.erased += b'"summary":' in theirs
        layout.need_room(self._folder, len(ours), "free some space there, and sync again")
        core.replace_file(self._folder / name, ours)


def _shown_threads() -> set[str]:
    """Excluded threads never leave. Nor do a vault's notes, which another machine would keep after their deletion."""
    mirrored = index.as_list(source.name for source in sources.SOURCES.values() if source.mirrors)
    with closing(index.open_index()) as db:
        return set(
            index.column(db, "SELECT id FROM threads WHERE source NOT IN (SELECT value FROM json_each(?))", mirrored)
        )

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
from callimachus.store import archive, backup_log, index, journal, settings, thread_rows, tombstones
from callimachus.threads import snapshots
from callimachus.upkeep.backup import layout, merge, remotes
from callimachus.upkeep.backup.layout import store_of, subject_of
from callimachus.upkeep.backup.merge import Transferred, content, whole_lines
from callimachus.upkeep.erasures import received as forgetting

_LOCAL_TOPICS = (journal.CONSENTS.name, journal.PUBLISHED.name, journal.BACKUPS.name)
_FORMAT_FILE = "format"
_ATTEMPTS = 4
_OLDEST_DRAFT_SECONDS = 3600


class Synced(TypedDict):
    target: str
    received: Transferred
    sent: Transferred
    erased: int
    """Files of the remote that were removed or rewritten."""
    unreadable: list[str]
    """Files of the remote that were left as they are: damaged, still arriving, or a drive's conflicted copies."""
    forgotten: forgetting.Forgetting


def sync(typed: str | None, progress: Progress | None = None) -> Synced:
    """Sync with the target that was typed, which is then remembered, or else with the remembered one."""
    target = _checked_target(typed if typed is not None else core.setting("sync.target"))
    remote = remotes.named(target, is_new=typed is not None)
    received: Transferred = {"threads": 0, "journal_records": 0, "snapshots": 0}
    forgotten = forgetting.nothing()
    with core.lock("sync"):
        for _ in range(_ATTEMPTS - 1):
            with suppress(remotes.Retry):
                return _attempt(target, remote, received, forgotten, progress)
        return _attempt(target, remote, received, forgotten, progress)


def _checked_target(target: str) -> str:
    """The target in the form in which it is saved. It fails for one that could leak a login or the history."""
    if not target.strip():
        raise core.BadUsage(
            "no target is set", "name a private git remote or a folder the first time: `callimachus sync TARGET`"
        )
    if re.match(r"https?://[^/]*@|[\w+]+://[^/:]*:[^/]*@", target):
        raise core.BadUsage("the URL holds a login, which would be saved", "leave it to git's credential helper")
    if not remotes.is_url(target):
        target = os.path.abspath(os.path.expanduser(target))
        if any(Path(target).resolve().is_relative_to(own.resolve()) for own in (core.data_dir(), core.cache_dir())):
            raise core.BadUsage(f"{target} is inside Callimachus's own folders", "name one that other machines reach")
    if core.normal_remote(target) in _remotes_of_projects():
        raise core.BadUsage(f"{target} is a project's remote, which others may read", "use an empty private repository")
    return target


def _remotes_of_projects() -> set[str]:
    """The remotes of all indexed projects, and of the repository that we are in."""
    with closing(index.open_index()) as db:
        found = set(index.column(db, "SELECT remote FROM projects WHERE remote IS NOT NULL"))
    checkout = core.find_checkout(os.getcwd())
    if checkout and checkout.remote:
        found.add(checkout.remote)
    return found


def _attempt(
    target: str,
    remote: remotes.Remote,
    received: Transferred,
    forgotten: forgetting.Forgetting,
    progress: Progress | None,
) -> Synced:
    """Sync once. `received` and `forgotten` are added to, and so keep what an attempt merged before it failed."""
    folder = remote.open()
    if (version := content(folder / _FORMAT_FILE).strip()) not in (b"", b"%d" % core.FORMAT):
        raise core.Failure(f"{target} was written by a later Callimachus", "upgrade this one")
    seen = {name: core.stamp(folder / name) for name in _synced_names(folder)}
    sizes = ((folder / name).stat().st_size for name in seen if not (core.data_dir() / name).exists())
    layout.need_room(core.data_dir(), sum(sizes), "free some space, and sync again")
    arriving: list[str] = []
    gained, unreadable, lost = merge.absorb(seen, partial(_whole_part, folder, arriving), progress)
    forgetting.add(forgotten, lost)
    for key in ("threads", "journal_records", "snapshots"):
        received[key] += gained[key]

    if not version:
        core.replace_file(folder / _FORMAT_FILE, b"%d\n" % core.FORMAT)
    with core.lock("index", float("inf")):
        mirror = _Mirror(folder, seen)
        left_alone = [name for name in (*arriving, *unreadable) if not _is_ours_to_replace(name)]
        mirror.run(left_alone)
    erased = mirror.erased > 0
    remote.close(changed=not version or erased or any(mirror.sent.values()), erased=erased)
    if target != core.setting("sync.target"):
        backup_log.note_target(target)
        settings.save("sync.target", target)
    return {
        "target": target,
        "received": received,
        "sent": mirror.sent,
        "erased": mirror.erased,
        "unreadable": left_alone + layout.strays_in(folder),
        "forgotten": forgotten,
    }


def _whole_part(folder: Path, arriving: list[str], name: str) -> bytes:
    """Read a remote file as far as it is whole.

    A synced drive shows files that are still arriving, and the name of such a file is added to `arriving`.
    """
    data = sound = content(folder / name)
    if store_of(name) == "archive" and data != content(core.data_dir() / name):
        sound = archive.sound_start(data)
    if sound != data or (not data and store_of(name) != "journal"):
        arriving.append(name)
    return sound


def _is_ours_to_replace(name: str) -> bool:
    """Whether an unreadable remote file may be replaced: this machine wrote it, or its thread was forgotten."""
    is_own = name.split("/")[1] == core.machine() and (core.data_dir() / name).exists()
    return is_own or subject_of(name) in tombstones.current().threads


def _synced_names(folder: Path) -> list[str]:
    """The names of the durable files in a folder that a sync carries."""
    names = (name for name in layout.names_in(folder) if store_of(name) != "ledger")
    return [name for name in names if subject_of(name) not in _LOCAL_TOPICS]


class _Mirror:
    """Makes the remote's files equal ours.

    This is safe only after a merge: whatever the remote had then and we lack now was forgotten, or is in another file.
    """

    def __init__(self, folder: Path, seen: dict[str, str]) -> None:
        self._folder, self._seen = folder, seen
        self._threads: set[str] = set()
        self.sent: Transferred = {"threads": 0, "journal_records": 0, "snapshots": 0}
        self.erased = 0

    def run(self, left_alone: list[str]) -> None:
        """Send what is new or changed, and delete what we no longer have."""
        ours = _synced_names(core.data_dir())
        wanted = _threads_to_send() | {subject_of(name) for name in self._seen}
        wanted |= {record["id"] for record in snapshots.records() if record["thread"] in wanted}
        for name in ours:
            is_wanted = store_of(name) == "journal" or subject_of(name) in wanted
            if is_wanted and name not in left_alone and self._is_unchanged_since_merge(name):
                self._send(name, content(core.data_dir() / name), content(self._folder / name))
        for name in self._seen.keys() - ours - set(left_alone):
            if store_of(name) != "journal" and self._is_unchanged_since_merge(name):
                (self._folder / name).unlink(missing_ok=True)
                self.erased += 1
        self._remove_old_drafts()

    def _remove_old_drafts(self) -> None:
        for draft in self._folder.rglob(".*.tmp"):  # A young one may be another machine's, and still in use.
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > _OLDEST_DRAFT_SECONDS:
                    draft.unlink()

    def _is_unchanged_since_merge(self, name: str) -> bool:
        """What another machine has written to a shared folder since the merge is left for the next sync."""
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
            erases = bool(gone)
        elif store_of(name) == "archive":
            self._threads.add(subject_of(name))
            self.sent["threads"] = len(self._threads)
            erases = not ours.startswith(theirs)
        else:
            self.sent["snapshots"] += 1
            erases = b'"summary":' in theirs
        if erases:
            self.erased += 1
        layout.need_room(self._folder, len(ours), "free some space there, and sync again")
        core.replace_file(self._folder / name, ours)


def _threads_to_send() -> set[str]:
    """The ids of the threads that may leave this machine.

    Excluded threads are not in the index, so they never do. Nor do a vault's notes, which another machine would keep
    after their deletion.
    """
    mirrored = {source.name for source in sources.SOURCES.values() if source.mirrors}
    with closing(index.open_index()) as db:
        # A thread that is not shown is sent too, since it can hold a title or token counts.
        threads = (thread_rows.with_id(db, id) for id in thread_rows.all_ids(db))
        return {thread.id for thread in threads if thread and thread.source not in mirrored}

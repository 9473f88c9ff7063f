"""Sync: merge all that the remote holds into ours, apply the tombstones, and send all but what is excluded."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TypedDict

from callimachus import core, sources
from callimachus.indexing.report import Progress
from callimachus.store import archive, backup_log, index, journal, settings, thread_rows, tombstones
from callimachus.threads import snapshots
from callimachus.upkeep.backup import automatic, last_sync, layout, merge, redacted, remotes, targets
from callimachus.upkeep.backup.layout import store_of, subject_of
from callimachus.upkeep.backup.merge import Transferred, content, whole_lines
from callimachus.upkeep.backup.withheld import Withheld
from callimachus.upkeep.erasures import received as forgetting

_LOCAL_TOPICS = (journal.CONSENTS.name, journal.PUBLISHED.name, journal.BACKUPS.name)
_FORMAT_FILE = "format"
_SUMMARY = b'"summary":'
_ATTEMPTS = 4
_OLDEST_DRAFT_SECONDS = 3600


class Synced(TypedDict):
    target: str
    received: Transferred
    sent: Transferred
    withheld: int
    """Threads that were not sent, because they are excluded or went into an excluded project."""
    erased: int
    """Files of the remote that were removed or rewritten."""
    unreadable: list[str]
    """Files of the remote that were left as they are: damaged, still arriving, or a drive's conflicted copies."""
    forgotten: forgetting.Forgetting


class Status(TypedDict):
    target: str | None
    last_sync: str | None
    """When the last sync with this target ended, if one is noted."""
    waiting: Transferred
    """What the next sync would send. What it would receive is not known until the target is opened."""
    withheld: int
    """Threads that it would not send, because they are excluded or went into an excluded project."""
    problem: str | None
    """Why the target cannot be used."""


def sync(typed: str | None, progress: Progress | None = None) -> Synced:
    """Sync with the target that was typed, which is then remembered, or else with the remembered one."""
    target = targets.checked(typed if typed is not None else core.setting("sync.target"))
    remote = remotes.named(target, is_new=typed is not None)
    received: Transferred = {"threads": 0, "journal_records": 0, "snapshots": 0}
    forgotten = forgetting.nothing()
    with core.lock("sync"):
        for _ in range(_ATTEMPTS - 1):
            with suppress(remotes.Retry):
                return _attempt(target, remote, received, forgotten, progress)
        return _attempt(target, remote, received, forgotten, progress)


def status() -> Status:
    """The target, the last sync and what waits to be sent. It writes nothing and makes no connection."""
    target = core.setting("sync.target")
    last = last_sync.read(target)
    outgoing = _Outgoing(last.files, ())
    threads: set[str] = set()
    waiting: Transferred = {"threads": 0, "journal_records": 0, "snapshots": 0}
    for name in _synced_names(core.data_dir()):
        path = core.data_dir() / name
        if store_of(name) == "journal":
            lines = redacted.lines(whole_lines(content(path)))
            new = (line for line in lines if last_sync.checksum(line) not in last.records)
            waiting["journal_records"] += sum(outgoing.has_line(name, line) for line in new)
        elif outgoing.has_file(name) and core.stamp(path) != last.files.get(name):
            if store_of(name) == "archive":
                threads.add(subject_of(name))
            else:
                waiting["snapshots"] += 1
    waiting["threads"] = len(threads)
    return {
        "target": target or None,
        "last_sync": last.at,
        "waiting": waiting,
        "withheld": len(outgoing.withheld.threads),
        "problem": _problem_with(target) if target else None,
    }


def _problem_with(target: str) -> str | None:
    """Why a sync with the saved target would fail, as far as that shows without a connection."""
    try:
        remotes.named(targets.checked(target), is_new=False).check()
    except core.Failure as error:
        return str(error)
    return None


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
    automatic.erase_forgotten()
    forgetting.add(forgotten, lost)
    for key in ("threads", "journal_records", "snapshots"):
        received[key] += gained[key]

    if target != core.setting("sync.target"):
        backup_log.note_target(target)  # Even a sync that fails from here on may leave a copy there.
    if not version:
        core.replace_file(folder / _FORMAT_FILE, b"%d\n" % core.FORMAT)
    with core.lock("index", float("inf")):
        mirror = _Mirror(folder, seen)
        left_alone = [name for name in (*arriving, *unreadable) if not _is_ours_to_replace(name)]
        mirror.run(left_alone)
    erased = mirror.erased > 0
    remote.close(changed=not version or erased or any(mirror.sent.values()), erased=erased)
    if target != core.setting("sync.target"):
        settings.save("sync.target", target)
    last_sync.write(target, mirror.files, mirror.records)
    return {
        "target": target,
        "received": received,
        "sent": mirror.sent,
        "withheld": len(mirror.outgoing.withheld.threads),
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


class _Outgoing:
    """Decides what may be sent to a target, given the names of the files and the records of facts that it has."""

    def __init__(self, names_there: Iterable[str], facts_there: Iterable[core.Json]) -> None:
        self.withheld = Withheld()
        self._wanted = _threads_to_send() | {subject_of(name) for name in names_there}
        self._wanted -= self.withheld.threads
        for snapshot in snapshots.records():
            if self.withheld.holds(snapshot):
                self._wanted.discard(snapshot["id"])
            elif snapshot["thread"] in self._wanted:
                self._wanted.add(snapshot["id"])
        self._facts_there = {str(record.get("id")) for record in facts_there}

    def has_file(self, name: str) -> bool:
        """Whether an archive file or a snapshot may be sent."""
        return subject_of(name) in self._wanted

    def has_line(self, name: str, line: bytes) -> bool:
        """Whether a whole line of a journal file may be sent."""
        record = json.loads(line)
        if subject_of(name) != journal.TOMBSTONES.name:
            return not self.withheld.holds(record)
        # A fact's tombstone names its project, so that of an excluded one goes only to erase what was sent before.
        return (
            "fact" not in record or str(record["fact"]) in self._facts_there or not self.withheld.names_project(record)
        )


class _Mirror:
    """Makes the remote's files equal ours. Of what is excluded, it adds nothing and takes back only what was erased.

    This is safe only after a merge: whatever the remote had then and we lack now was forgotten, or is in another file.
    """

    def __init__(self, folder: Path, seen: dict[str, str]) -> None:
        self._folder, self._seen = folder, seen
        self._threads: set[str] = set()
        self.sent: Transferred = {"threads": 0, "journal_records": 0, "snapshots": 0}
        self.erased = 0
        self.files: dict[str, str] = {}
        self.records: set[int] = set()
        """These two are for the note of the last sync."""
        facts = (content(folder / name) for name in seen if subject_of(name) == journal.FACTS.name)
        self.outgoing = _Outgoing(seen, (json.loads(line) for data in facts for line in whole_lines(data)))

    def run(self, left_alone: list[str]) -> None:
        """Send what is new or changed, and delete what we no longer have."""
        ours = _synced_names(core.data_dir())
        for name in sorted(ours, key=lambda name: subject_of(name) != journal.TOMBSTONES.name):
            if name in left_alone or not self._is_unchanged_since_merge(name):
                continue
            if store_of(name) == "journal":
                self._send_journal(name)
            elif self.outgoing.has_file(name):
                self.files[name] = core.stamp(core.data_dir() / name)
                self._send_file(name)
            elif name in self._seen:
                self._pass_on_erasure(name)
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

    def _send_journal(self, name: str) -> None:
        theirs = Counter(whole_lines(content(self._folder / name)))
        ours = redacted.lines(whole_lines(content(core.data_dir() / name)))
        sent_before = set(map(redacted.line, theirs))
        lines = [line for line in ours if line in sent_before or self.outgoing.has_line(name, line)]
        self.records.update(map(last_sync.checksum, lines))
        new, gone = Counter(lines) - theirs, theirs - Counter(lines)
        if new or gone:
            self.sent["journal_records"] += new.total()
            self._write(name, b"".join(line + b"\n" for line in lines), erases=bool(gone))

    def _send_file(self, name: str) -> None:
        ours, theirs = content(core.data_dir() / name), content(self._folder / name)
        if store_of(name) == "snapshots" and snapshots.parsed(ours):
            ours = redacted.line(ours.rstrip(b"\n")) + b"\n"
        if ours == theirs:
            return
        if store_of(name) == "archive":
            self._threads.add(subject_of(name))
            self.sent["threads"] = len(self._threads)
            self._write(name, ours, erases=not ours.startswith(theirs))
        else:
            self.sent["snapshots"] += 1
            self._write(name, ours, erases=_SUMMARY in theirs)

    def _pass_on_erasure(self, name: str) -> None:
        """Take from the remote what was erased here, for a file that went there before it was excluded."""
        ours, theirs = content(core.data_dir() / name), content(self._folder / name)
        if store_of(name) == "snapshots":
            if _SUMMARY in theirs and _SUMMARY not in ours:
                self._write(name, ours, erases=True)
        elif not ours.startswith(theirs):  # Ours was rewritten, and cannot replace it since it may hold more.
            (self._folder / name).unlink(missing_ok=True)
            self.erased += 1

    def _write(self, name: str, data: bytes, *, erases: bool) -> None:
        if erases:
            self.erased += 1
        layout.need_room(self._folder, len(data), "free some space there, and sync again")
        core.replace_file(self._folder / name, data)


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

"""Merge files from a backup or another machine into ours. It only adds; the pass that follows applies tombstones."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from callimachus import core
from callimachus.indexing.refresh import refresh
from callimachus.indexing.report import Progress
from callimachus.store import archive, index, journal, tombstones
from callimachus.store.archive import Stored
from callimachus.store.index import Db
from callimachus.threads import snapshots
from callimachus.upkeep.backup import redacted
from callimachus.upkeep.backup.layout import store_of, subject_of
from callimachus.upkeep.erasures import received


class Transferred(TypedDict):
    """How much a restore or a sync carried in one direction."""

    threads: int
    journal_records: int
    snapshots: int


class Merged(NamedTuple):
    gained: Transferred
    """What was new here."""
    unreadable: list[str]
    """The names of the files of which nothing could be read."""
    forgotten: received.Forgetting


class _Holdings(NamedTuple):
    """Hashes of what we hold, to count afterwards what a merge added and tombstones did not remove."""

    journal_records: Counter[int]
    snapshots: Counter[int]


class _Version(NamedTuple):
    """One version of an archive file."""

    stored: Stored
    data: bytes


def absorb(names: Iterable[str], read: Callable[[str], bytes], progress: Progress | None = None) -> Merged:
    """Merge the named files into ours, and index the result.

    Afterwards we hold all that the files held and that was not forgotten. If it is cut short, it can be run again.
    """
    before = _holdings()
    with core.lock("index", float("inf")), closing(index.open_index()) as db:
        merge = _Merge(db)
        arrival = received.Arrival(db)
        names = sorted(names)
        for name in names:
            if subject_of(name) == journal.TOMBSTONES.name:
                merge.take(name, read(name))
        arrival.note_what_goes(db)
        for name in names:
            if subject_of(name) != journal.TOMBSTONES.name:
                merge.take(name, read(name))
    refresh(progress)
    with closing(index.open_index()) as db:
        forgotten = arrival.report(db)
    after = _holdings()
    gained: Transferred = {
        "threads": len([thread for thread in merge.threads if archive.sizes_of(thread)]),
        "journal_records": (after.journal_records - before.journal_records).total(),
        "snapshots": (after.snapshots - before.snapshots).total(),
    }
    return Merged(gained, merge.unreadable, forgotten)


def _holdings() -> _Holdings:
    files = core.data_dir().glob("journal/*/*.jsonl")
    lines = Counter(hash(line) for path in files for line in whole_lines(path.read_bytes()))
    return _Holdings(lines, Counter(hash(record["id"]) for record in snapshots.records()))


def _json_object(data: bytes) -> core.Json:
    """The JSON object in some bytes, or an empty one if they hold none."""
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(data), dict):
            return record
    return {}


def whole_lines(data: bytes) -> list[bytes]:
    """The lines of a journal file that are whole records.

    A torn line is left out, since no tombstone could match it.
    """
    return [line for line in data.splitlines() if _json_object(line)]


def content(path: Path) -> bytes:
    """A file's bytes, or none if it does not exist."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


class _Merge:
    def __init__(self, db: Db) -> None:
        self.db = db
        self.threads: set[str] = set()
        self.unreadable: list[str] = []
        for folder in core.data_dir().glob("archive/*/"):
            core.remove_drafts(folder)

    def take(self, name: str, theirs: bytes) -> None:
        """Merge one file into ours of the same name."""
        path, store = core.data_dir() / name, store_of(name)
        ours = content(path)
        if ours.startswith(theirs):
            return
        if store == "journal":
            self._journal(path, theirs)
        elif store == "archive":
            self._archive(name, path, ours, theirs)
        elif store == "snapshots":
            self._snapshot(name, path, _json_object(ours), theirs)
        elif more := Counter(theirs) - Counter(ours):  # Counts of use, a letter a use: the larger count stands.
            core.append_file(path, bytes(more.elements()))

    def _have_tombstones_applied(self) -> None:
        """Have the next pass apply the tombstones, so that it happens even if this process is killed."""
        index.set_meta(self.db, "tombstones", None)

    def _have_reindexed(self, thread: str) -> None:
        """Have the next pass read a thread's archive again, since the file's size may not show that it changed."""
        self.db.execute("UPDATE threads SET archived = NULL WHERE id = ?", (thread,))

    def _journal(self, path: Path, theirs: bytes) -> None:
        with core.lock("journal"):
            core.remove_drafts(path.parent)
            ours = content(path).splitlines()
            new = list((Counter(whole_lines(theirs)) - Counter(ours)).elements())
            if new:  # A record of ours that a sync redacted on its way out is not new when it comes back.
                as_sent = {redacted.line(line) for line in whole_lines(content(path))}.difference(ours)
                new = [line for line in new if line not in as_sent]
            if new:
                self._have_tombstones_applied()
                core.replace_file(path, b"\n".join([*ours, *new, b""]))

    def _snapshot(self, name: str, path: Path, ours: core.Json, theirs: bytes) -> None:
        """Of two versions of a snapshot, keep the later one. Every machine must choose the same."""

        def rank(record: core.Json) -> tuple[str, bool, str]:
            return str(record.get("at", "")), "summary" in record, json.dumps(record)

        if not _json_object(theirs):
            self.unreadable.append(name)
        elif not ours or rank(_json_object(theirs)) > rank(ours):
            self._have_tombstones_applied()
            core.replace_file(path, theirs)

    def _archive(self, name: str, path: Path, ours: bytes, theirs: bytes) -> None:
        thread = subject_of(name)
        if thread in tombstones.current().whole:
            return
        incoming = archive.merged([(path, theirs)])
        if not incoming.header and not incoming.unknown and not incoming.messages:
            self.unreadable.append(name)
            return
        writes = {path: theirs} if theirs.startswith(ours) else _reconciled_files(thread, path, ours, theirs, incoming)
        if ours and not writes[path].startswith(ours) and archive.is_damaged(path, ours):
            archive.set_aside(path)
        for target, data in writes.items():
            if data != content(target):
                if not self.threads:
                    archive.renew_generation()
                self.threads.add(thread)
                self._have_reindexed(thread)
                core.replace_file(target, data)


def _reconciled_files(thread: str, path: Path, ours: bytes, theirs: bytes, incoming: Stored) -> dict[Path, bytes]:
    """What to write, by path and in order, when neither version of an archive file continues the other.

    That happens when the file was rewritten, damaged, or written under one name on two machines. The sound or later
    version keeps the name. What only the other holds goes to this machine's own file, which is written first.
    """
    versions = [_Version(archive.merged([(path, ours)]), ours), _Version(incoming, theirs)]
    worse, better = sorted(versions, key=_preference)
    loser, winner, kept = worse.stored, better.stored, better.data
    own_path = archive.path_of(thread, core.machine())
    own_data = kept if own_path == path else content(own_path)
    own = archive.merged([(own_path, own_data)])
    held = winner.messages | own.messages
    header = loser.header | winner.header
    forgotten = tombstones.current()
    erased = forgotten.erased(header, loser.messages.values(), loser.messages) if "source" in header else set()
    is_newer = loser.written > max(winner.written, own.written)
    missing: list[Any] = [
        message
        for id, message in loser.messages.items()
        if id not in erased and (id not in held or (is_newer and message != held[id]))
    ]
    if missing:
        missing.append(
            {"type": "order", "ids": _interleaved(list(held), [id for id in loser.messages if id not in erased])}
        )
    missing += [record for record in loser.unknown if record not in winner.unknown and record not in own.unknown]
    if not missing:
        return {path: kept}
    header["redactor"] = min(loser.redactors, default=0)
    frames, _ = archive.encode([archive.header_record(header), *missing])
    writes = {own_path: own_data[: own.torn.get(core.machine())] + frames}
    writes.setdefault(path, kept)
    return writes


def _preference(version: _Version) -> tuple[bool, Any, int, bytes]:
    """Sorts the better version last. Length and content break a tie, so that every machine chooses the same."""
    return not version.stored.damaged, version.stored.written, len(version.data), version.data


def _interleaved(ids: list[str], others: list[str]) -> list[str]:
    """Merge two orders of ids. Each id that only `others` has goes after the one that it follows there."""
    following: dict[str, list[str]] = {id: [] for id in ("", *ids)}
    last = ""
    for id in others:
        if id in following:
            last = id
        else:
            following[last].append(id)
    return [id for first, rest in following.items() for id in (first, *rest) if id]

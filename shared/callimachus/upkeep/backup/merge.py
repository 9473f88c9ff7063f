"""Merge files from a backup or another machine into ours. It only adds; the pass that follows applies tombstones."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypedDict

from callimachus import core
from callimachus.indexing.refresh import refresh
from callimachus.indexing.report import Progress
from callimachus.store import archive, index, journal, tombstones
from callimachus.store.archive import Stored
from callimachus.store.index import Db
from callimachus.threads import snapshots
from callimachus.upkeep.backup.layout import store_of, subject_of


class Counts(TypedDict):
    threads: int
    journal_records: int
    snapshots: int


def absorb(
    names: Iterable[str], read: Callable[[str], bytes], progress: Progress | None = None
) -> tuple[Counts, list[str]]:
    """Afterwards we hold all that the files held and was not forgotten. Cut short, it can be run again.
    Returns what was new here, and the names of the files of which nothing could be read."""
    before = _holdings()
    with core.lock("index", float("inf")), closing(index.open_index()) as db:
        merge = _Merge(db)
        for name in sorted(names, key=lambda name: (subject_of(name) != journal.TOMBSTONES.name, name)):
            merge.take(name, read(name))
    refresh(progress)
    lines, ids = (now - then for now, then in zip(_holdings(), before, strict=True))
    threads = [thread for thread in merge.threads if archive.sizes_of(thread)]
    return {"threads": len(threads), "journal_records": lines.total(), "snapshots": ids.total()}, merge.unreadable


def _holdings() -> tuple[Counter[int], Counter[int]]:
    files = core.data_dir().glob("journal/*/*.jsonl")
    lines = Counter(hash(line) for path in files for line in whole_lines(path.read_bytes()))
    return lines, Counter(hash(record["id"]) for record in snapshots.records())


def _object(data: bytes) -> core.Json:
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(data), dict):
            return record
    return {}


def whole_lines(data: bytes) -> list[bytes]:
    """A journal file's records. A torn line stays behind, since no tombstone could be held against it."""
    return [line for line in data.splitlines() if _object(line)]


def content(path: Path) -> bytes:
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
        path, store = core.data_dir() / name, store_of(name)
        ours = content(path)
        if ours.startswith(theirs):
            return
        if store == "journal":
            self._journal(path, theirs)
        elif store == "archive":
            self._archive(name, path, ours, theirs)
        elif store == "snapshots":
            self._snapshot(name, path, _object(ours), theirs)
        elif more := Counter(theirs) - Counter(ours):  # The ledger: the larger count of each letter stands.
            core.append_file(path, bytes(more.elements()))

    def _have_tombstones_applied(self) -> None:
        """By whichever pass comes next, so that it happens even if this process is killed."""
        index.set_meta(self.db, "tombstones", None)

    def _journal(self, path: Path, theirs: bytes) -> None:
        with core.lock("journal"):
            core.remove_drafts(path.parent)
            ours = content(path).splitlines()
            if new := list((Counter(whole_lines(theirs)) - Counter(ours)).elements()):
                self._have_tombstones_applied()
                core.replace_file(path, b"\n".join([*ours, *new, b""]))

    def _snapshot(self, name: str, path: Path, ours: core.Json, theirs: bytes) -> None:
        def rank(record: core.Json) -> tuple[str, bool, str]:
            return str(record.get("at", "")), "summary" in record, json.dumps(record)

        if not _object(theirs):
            self.unreadable.append(name)
        elif not ours or rank(_object(theirs)) > rank(ours):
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
        writes = {path: theirs} if theirs.startswith(ours) else _reconciled(thread, path, ours, theirs, incoming)
        if ours and not writes[path].startswith(ours) and archive.is_damaged(path, ours):
            archive.set_aside(path)
        for target, data in writes.items():
            if data != content(target):
                if not self.threads:
                    archive.renew_generation()
                self.threads.add(thread)
                self.db.execute("UPDATE threads SET archived = NULL WHERE id = ?", (thread,))  # Its size may not tell.
                core.replace_file(target, data)


def _reconciled(thread: str, path: Path, ours: bytes, theirs: bytes, incoming: Stored) -> dict[Path, bytes]:
    """Two versions of a file that was rewritten, damaged, or written under one name on two machines. The sound or
    later one keeps the name, and what only the other holds goes to this machine's own file, which is written first."""
    versions = [(archive.merged([(path, ours)]), ours), (incoming, theirs)]
    (loser, _), (winner, kept) = sorted(versions, key=lambda v: (not v[0].damaged, v[0].written, len(v[1]), v[1]))
    own_path = archive.path_of(thread, core.machine())
    own_data = kept if own_path == path else content(own_path)
    own = archive.merged([(own_path, own_data)])
    held, header = winner.messages | own.messages, loser.header | winner.header
    erased = tombstones.current().erased(header, loser.messages.values()) if "source" in header else set()
    is_newer = loser.written > max(winner.written, own.written)
    rest: list[Any] = [
        message
        for id, message in loser.messages.items()
        if id not in erased and (id not in held or (is_newer and message != held[id]))
    ]
    if rest:
        rest.append(
            {"type": "order", "ids": _interleaved(list(held), [id for id in loser.messages if id not in erased])}
        )
    rest += [record for record in loser.unknown if record not in winner.unknown and record not in own.unknown]
    if not rest:
        return {path: kept}
    header["redactor"] = min(loser.redactors, default=0)
    frames, _ = archive.encode([archive.header_record(header), *rest])
    writes = {own_path: own_data[: own.torn.get(core.machine())] + frames}
    writes.setdefault(path, kept)
    return writes


def _interleaved(ids: list[str], others: list[str]) -> list[str]:
    """Each id that only `others` has goes after the one that it follows there."""
    following: dict[str, list[str]] = {id: [] for id in ("", *ids)}
    last = ""
    for id in others:
        if id in following:
            last = id
        else:
            following[last].append(id)
    return [id for first, rest in following.items() for id in (first, *rest) if id]

"""Look into a backup: what it holds that another place lacks, and what it would hold without all that was forgotten."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from callimachus import core, sources
from callimachus.indexing.sweep import Sweep
from callimachus.store import archive, journal, tombstones
from callimachus.store.archive import Stored
from callimachus.threads import snapshots
from callimachus.upkeep.backup import layout, merge

_TOPICS = {topic.name: topic for topic in vars(journal).values() if isinstance(topic, core.Topic)}

Changes = dict[str, bytes]
"""The new content of each file that changes. It is empty for a file that goes."""


class Loss(NamedTuple):
    """What a backup holds and another place lacks."""

    threads: int
    """Those that are lacking in whole or in part."""
    records: int
    """Journal records and snapshots."""


class Holding:
    """The durable files of one place, which is a backup or the data folder."""

    def __init__(self, names: Iterable[str], read: Callable[[str], bytes]) -> None:
        self.names = dict.fromkeys(filter(layout.is_durable, names))
        self._read = read
        self.threads: dict[str, list[str]] = {}
        """The names of each thread's files."""
        for name in self.names_in("archive"):
            self.threads.setdefault(layout.subject_of(name), []).append(name)

    def names_in(self, store: str) -> list[str]:
        """The names of its files in one store, such as `archive`."""
        return [name for name in self.names if layout.store_of(name) == store]

    def read(self, name: str) -> bytes:
        """A file's bytes, or none if it is not here."""
        return self._read(name) if name in self.names else b""

    def load(self, thread: str) -> Stored:
        """A thread, merged from the files of all machines."""
        return archive.merged((Path(name), self.read(name)) for name in self.threads.get(thread, ()))

    def is_continued_by(self, other: Holding, thread: str) -> bool:
        """Whether the other place has a thread's very bytes, which is far quicker to see than its messages."""
        return all(other.read(name).startswith(self.read(name)) for name in self.threads[thread])

    def changed(self, changes: Changes) -> Holding:
        """What it would hold after some changes. A file that they empty is left out."""
        names = [name for name in self.names | changes if changes.get(name) != b""]
        return Holding(names, lambda name: changes.get(name) or self.read(name))


def in_backup(bundle: zipfile.ZipFile) -> Holding:
    """What an open backup holds."""
    return Holding(bundle.namelist(), bundle.read)


def in_data_folder() -> Holding:
    """What the data folder holds now."""
    return Holding(layout.names_in(core.data_dir()), lambda name: merge.content(core.data_dir() / name))


def loss(backup: Holding, other: Holding) -> Loss:
    """What a backup holds and another place lacks. A note that went with its file is no loss."""
    threads = sum(_is_lacking(thread, backup, other) for thread in backup.threads)
    records = sum(name not in other.names for name in backup.names_in("snapshots"))
    for name in backup.names_in("journal"):
        if not other.read(name).startswith(backup.read(name)):
            records += len(set(merge.whole_lines(backup.read(name))) - set(other.read(name).splitlines()))
    return Loss(threads, records)


def _is_lacking(thread: str, backup: Holding, other: Holding) -> bool:
    if backup.is_continued_by(other, thread):
        return False
    stored = backup.load(thread)
    source = sources.SOURCES.get(stored.header.get("source", ""))
    if source and source.mirrors:
        return False
    return not stored.messages.keys() <= other.load(thread).messages.keys()


def erasures(backup: Holding, live: Holding) -> Changes:
    """What must change for a backup to hold nothing that was forgotten. A pass must have applied the tombstones to
    `live`, since a thread that is the same there is not looked into."""
    forgotten = tombstones.current()
    named = forgotten.threads
    changes = _journal_erasures(backup, live)
    for thread, names in backup.threads.items():
        if not backup.is_continued_by(live, thread):
            kept = _thread_without_forgotten(thread, backup.load(thread), forgotten, is_named=thread in named)
            if kept is not None:
                changes |= dict.fromkeys(names, b"") | {names[0]: kept}
    for name in backup.names_in("snapshots"):
        record = snapshots.parsed(backup.read(name))
        if record and (left := snapshots.what_stays(record, forgotten, named)) != record:
            changes[name] = core.json_line(left) if left else b""
    return changes


def _thread_without_forgotten(
    thread: str, stored: Stored, forgotten: tombstones.Tombstones, *, is_named: bool
) -> bytes | None:
    """One file to replace all of a thread's, which is empty if nothing is left. None if they can stay."""
    header = stored.header
    if thread in forgotten.whole or forgotten.covers(header):
        return b""
    if "source" not in header:
        return b"" if is_named else None
    erased = forgotten.erased(header, stored.messages.values(), stored.messages)
    may_hide_text = is_named and bool(stored.damaged or stored.torn)
    if not erased and not may_hide_text:
        return None
    header.pop("title", None)  # Either may quote the part that was forgotten.
    header.pop("name", None)
    header["redactor"] = min(stored.redactors, default=0)
    messages = [message for id, message in stored.messages.items() if id not in erased]
    if not messages:
        return b""
    # It keeps its date, so that a restore does not take it for newer than what the archive has.
    frames, _ = archive.encode(
        [archive.header_record(header) | {"written": stored.written}, *messages, *stored.unknown]
    )
    return frames


def _journal_erasures(backup: Holding, live: Holding) -> Changes:
    """The tombstones are added too, or after a restore the agents' own files would bring the text back."""
    lines = {name: merge.whole_lines(backup.read(name)) for name in backup.names_in("journal")}
    for name in live.names_in("journal"):
        if layout.subject_of(name) == journal.TOMBSTONES.name:
            lines[name] = list(dict.fromkeys([*lines.get(name, ()), *merge.whole_lines(live.read(name))]))
    sweep = Sweep(core.read_journal(journal.TOMBSTONES))
    changes = {}
    for name, held in lines.items():
        topic = _TOPICS.get(layout.subject_of(name))
        if topic == journal.FACTS:
            sweep.note_erased_facts([record for line in held if (record := core.parse_record(line, topic.fields))])
    for name, held in lines.items():
        topic = _TOPICS.get(layout.subject_of(name))
        kept = b"".join(line + b"\n" for line in held if not (topic and sweep.erases(topic, json.loads(line))))
        if kept != backup.read(name):
            changes[name] = kept
    return changes

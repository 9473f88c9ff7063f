"""What the user has forgotten. A tombstone holds ids and hashes, never text, and outlives every rebuild."""

import struct
from base64 import b64decode, b64encode
from collections.abc import Container, Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple
from zlib import crc32

from callimachus import core, sources
from callimachus.core import Header, Json, Message
from callimachus.store import index, journal

_CHECKSUM_BITS = 32
EVERY_THREAD = "*"
"""Stands for a thread's id in a date range that is not tied to one thread."""


class DateRange(NamedTuple):
    """From `since` to `until`, both included."""

    since: int
    until: int

    def holds(self, message: Message) -> bool:
        """Whether a message is from this time. An undated one is not."""
        return self.since <= message.get("at", -1) <= self.until


class OpenRange(NamedTuple):
    """A forgotten stretch of time, as it bears on threads that its preview did not list.

    It erases nothing that is archived. The machine that forgot it reads no more messages from that time.
    """

    thread: str
    """A thread's id, or EVERY_THREAD."""
    dates: DateRange


def _pack(keys: Iterable[int]) -> str:
    return b64encode(b"".join(struct.pack(">q", key) for key in sorted(set(keys)))).decode()


def _unpack(packed: str) -> set[int]:
    try:
        return {key for (key,) in struct.iter_unpack(">q", b64decode(packed))}
    except (ValueError, struct.error):  # What else a spoiled tombstone says still holds.
        return set()


def for_thread(thread: str, *, whole: bool, keys: Iterable[int] = (), speech: Iterable[int] = ()) -> Json:
    """Make the journal record that forgets a thread, or some of its messages.

    `keys` name the erased messages. `speech` is a fingerprint of each prompt and answer among them, by which a fork
    is recognised even if it is made later.
    """
    return {"thread": thread, "whole": whole, "messages": _pack(keys), "speech": _pack(speech)}


def for_dates(dates: DateRange, thread: str | None = None) -> Json:
    """Make the journal record that erases a stretch of time from a thread, or with none the record of an OpenRange.

    The latter names no thread, not even `*`, for which an earlier version would erase that time from every thread.
    """
    if thread is None:
        return dates._asdict()
    return for_thread(thread, whole=False) | dates._asdict() | {"listed": True}


def for_purpose(record: Json) -> Json:
    """Make the journal record that forgets one record of a project's purpose."""
    return {"purpose": core.digest(str(record.get("at")), str(record.get("root")))}


def checksum(message: Message) -> int:
    """A checksum of a message's text."""
    return crc32(message.get("text", "").encode())


def key_of(header: Header, message: Message) -> int:
    """The number by which a tombstone names a message. For a title, it is that of what the title is about."""
    return index.message_key(header["source"], header["id"], message.get("about") or message["id"])


def fingerprint(key: int, text_checksum: int) -> int:
    """One number for a message that depends on both its id and its text."""
    return key ^ text_checksum


def _has_dates(record: Json) -> bool:
    return "since" in record and "until" in record


def _range_of(record: Json) -> OpenRange:
    return OpenRange(record.get("thread") or EVERY_THREAD, DateRange(record["since"], record["until"]))


class Tombstones:
    """All of the tombstones for threads and snapshots, arranged for asking what they erase."""

    def __init__(self, records: list[Json], own: Iterable[Json] = ()) -> None:
        """`own` are those of the records that this machine wrote."""
        of_threads = [record for record in records if isinstance(record.get("thread"), str)]
        self.whole = {record["thread"] for record in of_threads if record.get("whole")}
        """The ids of the threads that were forgotten altogether."""
        self.dates = {record["thread"]: str(record.get("at")) for record in of_threads}
        """When each thread, or a part of it, was last forgotten."""
        self.snapshots = {str(record["snapshot"]): str(record.get("at")) for record in records if "snapshot" in record}
        """When each snapshot was deleted."""
        self._packed_keys: dict[str, list[str]] = {}
        self._thread_by_fingerprint: dict[int, str] = {}
        for record in of_threads:
            thread = str(record["thread"])
            self._packed_keys.setdefault(thread, []).append(record.get("messages", ""))
            self._thread_by_fingerprint |= dict.fromkeys(_unpack(record.get("speech", "")), thread)
        self._thread_by_key_half = {found >> _CHECKSUM_BITS: id for found, id in self._thread_by_fingerprint.items()}
        """By the half of a fingerprint that the checksum leaves alone, for text that other rules redacted otherwise."""
        self.open_ranges: set[OpenRange] = set()
        self._date_ranges: dict[str, set[DateRange]] = {}
        self._sort_ranges(records)
        self._unread_ranges: dict[str, set[DateRange]] = {}
        for thread, dates in self.open_ranges.intersection(map(_range_of, filter(_has_dates, own))):
            self._unread_ranges.setdefault(thread, set()).add(dates)

    def _sort_ranges(self, records: list[Json]) -> None:
        """Tie each date range to the threads that its preview listed, and keep the rest of it as an OpenRange.

        An earlier version wrote `*`, or each thread of a project, and no `listed`. The threads that it listed are
        those whose messages were forgotten at the same instant.
        """
        listed_at: dict[str, set[str]] = {}
        for record in records:
            if record.get("messages") and record.get("thread"):
                listed_at.setdefault(str(record.get("at")), set()).add(record["thread"])
        for record in filter(_has_dates, records):
            thread, dates = _range_of(record)
            listed = listed_at.get(str(record.get("at")), set())
            # A conversation that is kept out from now on has a range that reaches into the future.
            is_for_the_future = dates.until > (core.to_millis(record.get("at")) or dates.until)
            if "thread" not in record:
                self.open_ranges.add(OpenRange(thread, dates))
            elif thread == EVERY_THREAD:
                for id in listed:
                    self._date_ranges.setdefault(id, set()).add(dates)
                self.open_ranges.add(OpenRange(thread, dates))
            elif record.get("listed") or thread in listed or is_for_the_future:
                self._date_ranges.setdefault(thread, set()).add(dates)
            else:
                self.open_ranges.add(OpenRange(thread, dates))

    @property
    def threads(self) -> set[str]:
        """The ids of the threads that were forgotten, whole or in part."""
        return set(self._packed_keys) - {EVERY_THREAD}

    def reached(self, db: index.Db) -> set[str]:
        """Indexed threads that a tombstone may bear on without naming them, as when it was made on another machine."""
        among = "IN (SELECT value FROM json_each(?1))"
        found = index.column(
            db, f"SELECT id FROM threads WHERE parent {among} OR forked_from {among}", index.as_list(self.threads)
        )
        holding = f"SELECT id FROM threads WHERE no IN (SELECT id >> {index.MESSAGE_BITS} FROM messages WHERE "
        if self._thread_by_fingerprint:
            found += index.column(
                db, f"{holding} key >> {_CHECKSUM_BITS} {among})", index.as_list(self._thread_by_key_half)
            )
        return set(found)

    def covers(self, header: Header) -> bool:
        """Whether all of a thread is forgotten, because it or the thread that started it was."""
        return header.get("id") in self.whole or header.get("parent") in self.whole

    def handed_down(self, header: Header) -> list[Json]:
        """The tombstones that a subagent takes over from the thread that started it, and does not have yet.

        A header names only its parent. Once these are written, they reach the subagents that this one started.
        """
        thread, parent = header.get("id", ""), header.get("parent", "")
        if thread in self.whole:
            return []
        if parent in self.whole:
            return [for_thread(thread, whole=True)]
        lacking = self._date_ranges.get(parent, set()) - self._date_ranges.get(thread, set())
        return [for_dates(dates, thread) for dates in sorted(lacking)]

    def erased(self, header: Header, messages: Iterable[Message], archived: Container[str] = ()) -> set[str]:
        """The ids of the messages that were forgotten, here or in a thread that this one copied.

        `archived` has the ids of those that the archive holds already, which an OpenRange leaves alone.
        """
        if not self._packed_keys and not self._unread_ranges:
            return set()
        thread, parent = header["id"], header.get("parent", "")
        keyed = [(key_of(header, message), message) for message in messages]
        gone = self._keys({thread, parent, header.get("forked_from", ""), *self._copied_from(header, keyed)})
        for owner in (thread, parent, EVERY_THREAD):
            for dates in self._date_ranges.get(owner, ()):
                gone |= {key for key, message in keyed if dates.holds(message)}
            for dates in self._unread_ranges.get(owner, ()):
                gone |= {key for key, message in keyed if dates.holds(message) and message["id"] not in archived}
        erased = {message["id"] for key, message in keyed if message["role"] != "title" and key in gone}
        # A title can be about a message of any other thread, and goes with that message.
        titles = [(key, message) for key, message in keyed if message["role"] == "title"]
        return erased | {message["id"] for key, message in titles if key in self._all_keys}

    @cached_property
    def _all_keys(self) -> set[int]:
        return self._keys(self._packed_keys)

    def _copied_from(self, header: Header, keyed: list[tuple[int, Message]]) -> set[str]:
        """The forgotten threads that these messages are copies from, where the source's ids can show that."""
        scope = sources.id_scope(header["source"])
        descends = "forked_from" in header or "parent" in header
        if not (scope == "source" or (scope == "lineage" and descends)):
            return set()
        fingerprints = (key if m["role"] == "tool" else fingerprint(key, checksum(m)) for key, m in keyed)
        threads = {self._thread_by_fingerprint[found] for found in fingerprints if found in self._thread_by_fingerprint}
        for key, message in keyed:
            if thread := self._thread_by_key_half.get(key >> _CHECKSUM_BITS):
                from callimachus.text.redact import depends_on_version

                if depends_on_version(message.get("text", "")):
                    threads.add(thread)
        return threads

    def _keys(self, threads: Iterable[str]) -> set[int]:
        return set().union(*(_unpack(packed) for thread in threads for packed in self._packed_keys.get(thread, ())))


def current() -> Tombstones:
    """The tombstones as they are now. The journal is read again only if it has changed."""
    return _load(f"{core.data_dir()} {core.journal_stamp(journal.TOMBSTONES)}")


@lru_cache(maxsize=1)
def _load(_version: str) -> Tombstones:
    records = core.read_journal(journal.TOMBSTONES)
    return Tombstones(records, _written_here() if any(map(_has_dates, records)) else ())


def _written_here() -> list[Json]:
    paths = [path for path in core.journal_files(journal.TOMBSTONES) if path.parent.name == core.machine()]
    lines = (line for path in paths for line in path.read_bytes().splitlines())
    return list(filter(None, (core.parse_record(line, journal.TOMBSTONES.fields) for line in lines)))

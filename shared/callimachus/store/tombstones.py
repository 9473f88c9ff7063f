"""What the user has forgotten. A tombstone holds ids and hashes, never text, and outlives every rebuild."""

import struct
from base64 import b64decode, b64encode
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from callimachus import core, sources
from callimachus.core import Header, Json, Message
from callimachus.store import index, journal

EVERY_THREAD = "*"
"""Stands for a thread's id in a tombstone whose date range covers all threads."""


class _DateRange(NamedTuple):
    since: int
    until: int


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


def checksum(message: Message) -> int:
    """A checksum of a message's text."""
    return crc32(message.get("text", "").encode())


def fingerprint(key: int, text_checksum: int) -> int:
    """One number for a message that depends on both its id and its text."""
    return key ^ text_checksum


class Tombstones:
    """All of the tombstones for threads and snapshots, arranged for asking what they erase."""

    def __init__(self, records: list[Json]) -> None:
        of_threads = [record for record in records if isinstance(record.get("thread"), str)]
        self.whole = {record["thread"] for record in of_threads if record.get("whole")}
        """The ids of the threads that were forgotten altogether."""
        self.dates = {record["thread"]: str(record.get("at")) for record in of_threads}
        """When each thread, or a part of it, was last forgotten."""
        self.snapshots = {str(record["snapshot"]): str(record.get("at")) for record in records if "snapshot" in record}
        """When each snapshot was deleted."""
        self._packed_keys: dict[str, list[str]] = {}
        self._thread_by_fingerprint: dict[int, str] = {}
        self._date_ranges: dict[str, list[_DateRange]] = {}
        for record in of_threads:
            thread = str(record["thread"])
            if "since" in record and "until" in record:
                self._date_ranges.setdefault(thread, []).append(_DateRange(record["since"], record["until"]))
            self._packed_keys.setdefault(thread, []).append(record.get("messages", ""))
            self._thread_by_fingerprint |= dict.fromkeys(_unpack(record.get("speech", "")), thread)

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
            fingerprints = "coalesce((key | checksum) - (key & checksum), key)"  # SQLite has no exclusive or.
            found += index.column(db, f"{holding} {fingerprints} {among})", index.as_list(self._thread_by_fingerprint))
        for since, until in self._date_ranges.get(EVERY_THREAD, ()):
            found += index.column(db, f"{holding} at BETWEEN ? AND ?)", since, until)
        return set(found)

    def covers(self, header: Header) -> bool:
        """Whether all of a thread is forgotten, because it or the thread that started it was."""
        return header.get("id") in self.whole or header.get("parent") in self.whole

    def erased(self, header: Header, messages: Iterable[Message]) -> set[str]:
        """The ids of the messages that were forgotten, here or in a thread that this one copied."""
        if not self._packed_keys:
            return set()
        source, thread, parent = header["source"], header["id"], header.get("parent", "")
        keyed = [(index.message_key(source, thread, m.get("about") or m["id"]), m) for m in messages]
        gone = self._keys({thread, parent, header.get("forked_from", ""), *self._copied_from(header, keyed)})
        for owner in (thread, parent, EVERY_THREAD):
            for since, until in self._date_ranges.get(owner, ()):
                gone |= {key for key, message in keyed if since <= message.get("at", -1) <= until}
        erased = {message["id"] for key, message in keyed if message["role"] != "title" and key in gone}
        # A title can be about a message of any other thread, and goes with that message.
        if titles := [(key, message) for key, message in keyed if message["role"] == "title"]:
            gone_anywhere = self._keys(self._packed_keys)
            erased |= {message["id"] for key, message in titles if key in gone_anywhere}
        return erased

    def _copied_from(self, header: Header, keyed: list[tuple[int, Message]]) -> set[str]:
        """The forgotten threads that these messages are copies from, where the source's ids can show that."""
        scope = sources.id_scope(header["source"])
        descends = "forked_from" in header or "parent" in header
        if not (scope == "source" or (scope == "lineage" and descends)):
            return set()
        fingerprints = (key if m["role"] == "tool" else fingerprint(key, checksum(m)) for key, m in keyed)
        return {self._thread_by_fingerprint[found] for found in fingerprints if found in self._thread_by_fingerprint}

    def _keys(self, threads: Iterable[str]) -> set[int]:
        return set().union(*(_unpack(packed) for thread in threads for packed in self._packed_keys.get(thread, ())))


def current() -> Tombstones:
    """The tombstones as they are now. The journal is read again only if it has changed."""
    return _load(core.journal_stamp(journal.TOMBSTONES))


@lru_cache(maxsize=1)
def _load(_version: str) -> Tombstones:
    return Tombstones(core.read_journal(journal.TOMBSTONES))

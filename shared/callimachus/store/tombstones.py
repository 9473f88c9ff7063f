"""What the user has forgotten. A tombstone holds ids and hashes, never text, and outlives every rebuild."""

from __future__ import annotations

import struct
from base64 import b64decode, b64encode
from collections.abc import Iterable
from functools import lru_cache
from zlib import crc32

from callimachus import core, sources
from callimachus.core import Header, Json, Message
from callimachus.store import index, journal

EVERY_THREAD = "*"


def _pack(keys: Iterable[int]) -> str:
    return b64encode(b"".join(struct.pack(">q", key) for key in sorted(set(keys)))).decode()


def _unpack(packed: str) -> set[int]:
    try:
        return {key for (key,) in struct.iter_unpack(">q", b64decode(packed))}
    except (ValueError, struct.error):  # What else a spoiled tombstone says still holds.
        return set()


def for_thread(thread: str, *, whole: bool, keys: Iterable[int] = (), speech: Iterable[int] = ()) -> Json:
    """`keys` name the erased messages. `speech` is a fingerprint of each prompt and answer among them, by
    which a fork is recognised even if it is made later."""
    return {"thread": thread, "whole": whole, "messages": _pack(keys), "speech": _pack(speech)}


def checksum(message: Message) -> int:
    return crc32(message.get("text", "").encode())


def fingerprint(key: int, text_checksum: int) -> int:
    return key ^ text_checksum


class Tombstones:
    def __init__(self, records: list[Json]) -> None:
        stones = [record for record in records if isinstance(record.get("thread"), str)]
        self.whole = {record["thread"] for record in stones if record.get("whole")}
        self.dates = {record["thread"]: str(record.get("at")) for record in stones}
        self.snapshots = {str(record["snapshot"]): str(record.get("at")) for record in records if "snapshot" in record}
        self._packed: dict[str, list[str]] = {}
        self._owners: dict[int, str] = {}
        self._spans: dict[str, list[tuple[int, int]]] = {}
        for record in stones:
            if "since" in record and "until" in record:
                self._spans.setdefault(record["thread"], []).append((record["since"], record["until"]))
            self._packed.setdefault(record["thread"], []).append(record.get("messages", ""))
            self._owners |= dict.fromkeys(_unpack(record.get("speech", "")), str(record["thread"]))

    @property
    def threads(self) -> set[str]:
        return set(self._packed) - {EVERY_THREAD}

    def reached(self, db: index.Db) -> set[str]:
        """Indexed threads that a tombstone may bear on without naming them, as when it was made on another machine."""
        among = "IN (SELECT value FROM json_each(?1))"
        found = index.column(
            db, f"SELECT id FROM threads WHERE parent {among} OR forked_from {among}", index.as_list(self.threads)
        )
        holding = f"SELECT id FROM threads WHERE no IN (SELECT id >> {index.MESSAGE_BITS} FROM messages WHERE "
        if self._owners:
            fingerprints = "coalesce((key | checksum) - (key & checksum), key)"  # SQLite has no exclusive or.
            found += index.column(db, f"{holding} {fingerprints} {among})", index.as_list(self._owners))
        for span in self._spans.get(EVERY_THREAD, ()):
            found += index.column(db, f"{holding} at BETWEEN ? AND ?)", *span)
        return set(found)

    def covers(self, header: Header) -> bool:
        return header.get("id") in self.whole or header.get("parent") in self.whole

    def erased(self, header: Header, messages: Iterable[Message]) -> set[str]:
        """The ids of the messages that were forgotten, here or in a thread that this one copied."""
        if not self._packed:
            return set()
        source, thread = header["source"], header["id"]
        keyed = [(index.message_key(source, thread, m.get("about") or m["id"]), m) for m in messages]
        owners = {thread, header.get("forked_from", ""), header.get("parent", "")}
        scope = sources.id_scope(source)
        if scope == "source" or (scope == "lineage" and ("forked_from" in header or "parent" in header)):
            marks = (key if m["role"] == "tool" else fingerprint(key, checksum(m)) for key, m in keyed)
            owners |= {self._owners.get(mark, "") for mark in marks}
        gone = self._keys(owners)
        for since, until in (
            *self._spans.get(thread, ()),
            *self._spans.get(header.get("parent", ""), ()),
            *self._spans.get(EVERY_THREAD, ()),
        ):
            gone |= {key for key, m in keyed if since <= m.get("at", -1) <= until}
        titled = self._keys(self._packed) if any(m["role"] == "title" for _, m in keyed) else gone
        return {m["id"] for key, m in keyed if key in (titled if m["role"] == "title" else gone)}

    def _keys(self, threads: Iterable[str]) -> set[int]:
        return set().union(*(_unpack(packed) for thread in threads for packed in self._packed.get(thread, ())))


def current() -> Tombstones:
    return _load(core.journal_stamp(journal.TOMBSTONES))


@lru_cache(maxsize=1)
def _load(_version: str) -> Tombstones:
    return Tombstones(core.read_journal(journal.TOMBSTONES))

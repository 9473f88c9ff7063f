"""Which archived threads some tombstones reach, whether or not the index holds them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypedDict

from callimachus.core import Json, Message
from callimachus.store import archive, index, thread_rows
from callimachus.store.archive import Stored
from callimachus.store.index import Db
from callimachus.store.tombstones import Tombstones
from callimachus.text import titles


class Erasure(TypedDict):
    """What goes from one thread."""

    id: str
    source: str
    title: str
    messages: int
    whole: bool
    excluded: bool
    """Whether the settings keep it out of the index, so that no other command shows it."""
    author: str | None
    """The teammate who shared it. Null for the user's own."""


def excluded_ids(db: Db) -> set[str]:
    """The threads that the archive holds and the index does not."""
    return archive.all_sizes().keys() - thread_rows.all_ids(db)


def loaded(ids: Iterable[str]) -> Iterator[Stored]:
    """Read threads from the archive one at a time. One that is absent or has lost its header is left out."""
    return (stored for stored in map(archive.load, sorted(ids)) if {"id", "source"} <= stored.header.keys())


def is_shown(message: Message) -> bool:
    """Whether a message is a prompt, an answer or a tool call, and not a title or a count of tokens."""
    return index.ROLES.get(message["role"], index.USAGE) <= index.TOOL


def erasure_of(db: Db, stored: Stored, going: Iterable[Message]) -> Erasure:
    """Describe the loss of some of an archived thread's messages."""
    header = stored.header
    indexed = thread_rows.with_id(db, header["id"])
    count = sum(map(is_shown, going))
    return {
        "id": header["id"],
        "source": header["source"],
        "title": indexed.title if indexed else _title(stored),
        "messages": count,
        "whole": count == sum(map(is_shown, stored.messages.values())),
        "excluded": indexed is None,
        "author": header.get("author"),
    }


def _title(stored: Stored) -> str:
    prompts = (message.get("text", "") for message in stored.messages.values() if message["role"] == "user")
    return titles.of_prompt(stored.header.get("name") or stored.header.get("title") or next(prompts, "(no prompt)"))


def of_tombstones(db: Db, records: list[Json], known: Iterable[str] = ()) -> list[Erasure]:
    """What some tombstones would take from the archive as it is now. The threads in `known` are left out."""
    found: dict[str, Erasure] = {}
    unindexed, skipped = excluded_ids(db), set(known)
    while True:
        forgotten = Tombstones(records)
        handed_down = []
        for stored in loaded((forgotten.threads | forgotten.reached(db) | unindexed) - skipped):
            header, messages = stored.header, stored.messages
            handed_down += forgotten.handed_down(header)
            gone = messages.keys() if forgotten.covers(header) else forgotten.erased(header, messages.values())
            erasure = erasure_of(db, stored, (messages[id] for id in gone))
            if erasure["messages"]:
                found[erasure["id"]] = erasure
        if not handed_down:
            return list(found.values())
        records = records + handed_down

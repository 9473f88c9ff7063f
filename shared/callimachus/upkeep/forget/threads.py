"""Erase threads, or a stretch of time, from every store of ours."""

from __future__ import annotations

import os
from contextlib import closing
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.core import Json
from callimachus.insight import commits
from callimachus.memory.model import DISTILLED
from callimachus.store import archive, fact_files, index, journal, thread_rows, tombstones
from callimachus.store.index import MESSAGE_BITS, Db


class Erasure(TypedDict):
    """What goes from one thread."""

    id: str
    source: str
    title: str
    messages: int
    whole: bool


class ErasurePlan(NamedTuple):
    erasures: list[Erasure]
    tombstones: list[Json]
    copies: list[str]
    """Files that hold the text and are not ours to change."""


class _MessageKey(NamedTuple):
    key: int
    checksum: int | None
    """Of the text of a prompt or an answer. A tool call has none."""


class _HeldKey(NamedTuple):
    """A message's key, and the number of a thread that holds the message."""

    thread: int
    key: int


def plan(
    db: Db, thread: int | None = None, project: str | None = None, since: int | None = None, until: int | None = None
) -> ErasurePlan:
    """Work out what forgetting would erase, and change nothing.

    A thread takes its subagents with it, and its messages out of its forks. A date range takes only the messages
    inside it.
    """
    chosen = thread_rows.with_subagents(db, _matching_threads(db, thread, project))
    is_range = bool(since or until)
    keys_by_thread: dict[int, set[int]] = {}
    for number in chosen:
        keys = _own_keys(db, number, since, until)
        if not is_range:  # Another thread's log may hold this one's title, under this key.
            keys.add(index.thread_key(thread_rows.numbered(db, number).id))
        if keys:
            keys_by_thread[number] = keys
    for number, keys in list(keys_by_thread.items()):
        for held in _held_elsewhere(db, number, keys):
            keys_by_thread.setdefault(held.thread, set()).add(held.key)

    whole_threads = set() if is_range else set(chosen)
    result = ErasurePlan(erasures=[], tombstones=[], copies=[])
    for number, keys in keys_by_thread.items():
        _add_thread(db, result, number, keys, whole=number in whole_threads)
    result.copies.extend(_published({erasure["id"] for erasure in result.erasures}))
    if is_range:  # By time as well, for messages that are not indexed or that come back under other ids.
        if thread or project:
            ids = [thread_rows.numbered(db, number).id for number in chosen]
        else:
            ids = [tombstones.EVERY_THREAD]
        span = {"since": since or 0, "until": min(until or core.now(), core.now())}
        result.tombstones.extend(tombstones.for_thread(id, whole=False) | span for id in ids)
    return result


def _matching_threads(db: Db, thread: int | None, project: str | None) -> list[int]:
    """The numbers of the threads that were named. Those that are not shown count too, since they can hold text."""
    select = "SELECT no FROM threads WHERE (?1 IS NULL OR no = ?1) AND (?2 IS NULL OR project = ?2)"
    return index.column(db, select, thread, project)


def _own_keys(db: Db, thread: int, since: int | None, until: int | None) -> set[int]:
    """The keys of a thread's own messages between two times. An undated message counts only if neither is given."""
    select = (
        "SELECT key FROM messages WHERE id BETWEEN ?1 AND ?2 AND NOT inherited "
        "AND (?3 IS NULL OR at >= ?3) AND (?4 IS NULL OR at <= ?4)"
    )
    return set(index.column(db, select, *index.message_range(thread), since, until))


def _held_elsewhere(db: Db, thread: int, keys: set[int]) -> list[_HeldKey]:
    """Where forks have inherited these messages of a thread, and where a title was made from one of them."""
    rows = index.rows(
        db,
        f"SELECT id >> {MESSAGE_BITS}, key FROM messages WHERE key IN (SELECT value FROM json_each(?)) AND "
        f"(role = {index.TITLE} OR inherited AND id >> {MESSAGE_BITS} IN (SELECT b FROM relatives WHERE a = ?))",
        index.as_list(keys),
        thread,
    )
    return [_HeldKey(*row) for row in rows]


def _messages_of(db: Db, thread: int) -> list[_MessageKey]:
    """A thread's prompts, answers and tool calls, inherited or not."""
    select = f"SELECT key, checksum FROM messages WHERE id BETWEEN ? AND ? AND role <= {index.TOOL}"
    return [_MessageKey(*row) for row in index.rows(db, select, *index.message_range(thread))]


def _published(ids: set[str]) -> list[str]:
    """The repositories' files that hold a fact distilled from one of these threads."""
    events = core.read_journal(journal.FACTS)
    shared = {event.get("id") for event in events if event.get("type") == "share"}
    distilled = (event for event in events if event.get("origin") == DISTILLED and event.get("thread") in ids)
    return sorted(
        {str(fact_files.fact_log(event["root"], event["kind"])) for event in distilled if event["id"] in shared}
    )


def _add_thread(db: Db, result: ErasurePlan, number: int, keys: set[int], *, whole: bool) -> None:
    """Add the erasure of some of a thread's messages to a plan."""
    thread = thread_rows.numbered(db, number)
    messages = _messages_of(db, number)
    erased = [message for message in messages if message.key in keys]
    speech = [tombstones.fingerprint(key, checksum) for key, checksum in erased if checksum is not None]
    if not speech:  # With nothing said, a later fork is recognised by its tool calls.
        speech = [message.key for message in erased]
    result.tombstones.append(tombstones.for_thread(thread.id, whole=whole, keys=keys, speech=speech))
    if erased or whole:
        result.erasures.append(
            {
                "id": thread.id,
                "source": thread.source,
                "title": thread.title,
                "messages": len(erased),
                "whole": whole or len(erased) == len(messages),
            }
        )
        origins = archive.load(thread.id).header.get("origins", ())
        result.copies.extend(path for path in origins if os.path.exists(path) and path not in result.copies)


def carry_out(erasing: ErasurePlan) -> None:
    """Erase what a plan names.

    The tombstones are written first: from then on, any pass finishes the job even if this one is cut short.
    """
    from callimachus.indexing.refresh import refresh

    core.write_journal(journal.TOMBSTONES, erasing.tombstones)
    refresh()
    with closing(index.open_index()) as db:
        commits.link_known(db)  # This also drops the hashes of the lines that the erased threads wrote.

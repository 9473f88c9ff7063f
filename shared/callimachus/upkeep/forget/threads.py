"""Erase threads, or a stretch of time, from every store of ours."""

from __future__ import annotations

import os
from contextlib import closing
from typing import NamedTuple

from callimachus import core
from callimachus.core import Header, Json
from callimachus.insight import commits
from callimachus.memory.model import FROM_HISTORY
from callimachus.store import archive, fact_files, index, journal, thread_rows, tombstones
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.store.tombstones import DateRange
from callimachus.threads import exclusion
from callimachus.upkeep.erasures import reach
from callimachus.upkeep.erasures.reach import Erasure
from callimachus.upkeep.forget.excluded import ExcludedThreads


class Selection(NamedTuple):
    """What was named. Each field that is given narrows it."""

    thread: str | None = None
    """A thread's whole id."""
    project: str | None = None
    """A project's key."""
    since: int | None = None
    until: int | None = None

    @property
    def dates(self) -> DateRange | None:
        """The stretch of time, which ends now at the latest. None if whole threads are meant."""
        if self.since is None and self.until is None:
            return None
        return DateRange(self.since or 0, min(self.until or core.now(), core.now()))

    @property
    def is_by_time_alone(self) -> bool:
        """Whether neither a thread nor a project narrows it."""
        return self.thread is None and self.project is None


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


def plan(db: Db, selection: Selection, excluded: ExcludedThreads) -> ErasurePlan:
    """Work out what forgetting would erase, and change nothing.

    A thread takes its subagents with it, and its messages out of its forks. A date range takes only the messages
    inside it.
    """
    chosen, dates = _chosen(db, selection, excluded), selection.dates
    result = ErasurePlan(erasures=[], tombstones=[], copies=[])
    for number, keys in _indexed_keys(db, chosen, selection).items():
        thread = thread_rows.numbered(db, number)
        _add_indexed(db, result, thread, keys, whole=dates is None and thread.id in chosen)
    for id in sorted(chosen & excluded.headers.keys()):
        _add_excluded(db, result, excluded.load(id), excluded.own_messages(id, chosen), dates)

    listed = [erasure["id"] for erasure in result.erasures]
    if dates:  # By time as well, for messages that come back under other ids or that only another machine has.
        result.tombstones.extend(tombstones.for_dates(dates, id) for id in listed if id in chosen)
        if selection.is_by_time_alone:
            result.tombstones.append(tombstones.for_dates(dates))
    result.erasures.extend(reach.of_tombstones(db, result.tombstones, known=listed))

    for erasure in result.erasures:
        if erasure["id"] in excluded.only_in_backups:
            erasure["excluded"] = exclusion.is_excluded(excluded.headers[erasure["id"]])

    ids = [erasure["id"] for erasure in result.erasures]
    origins = dict.fromkeys(path for id in ids for path in excluded.load(id).header.get("origins", ()))
    result.copies.extend([*filter(os.path.exists, origins), *_published(set(ids))])
    return result


def _chosen(db: Db, selection: Selection, excluded: ExcludedThreads) -> set[str]:
    """The ids of the threads that were named, and of every subagent below them.

    Those that are not shown count too, since they can hold text.
    """
    select = "SELECT id FROM threads WHERE (?1 IS NULL OR id = ?1) AND (?2 IS NULL OR project = ?2)"
    waiting = index.column(db, select, selection.thread, selection.project)
    unindexed = excluded.headers.keys() if selection.project is None else excluded.in_project(selection.project)
    waiting += [id for id in unindexed if selection.thread in (None, id)]
    children: dict[str | None, list[str]] = {}
    parents = index.rows(db, "SELECT id, parent FROM threads WHERE parent IS NOT NULL")
    for id, parent in [*parents, *((id, header.get("parent")) for id, header in excluded.headers.items())]:
        children.setdefault(parent, []).append(id)
    chosen = set()
    while waiting:
        chosen.add(id := waiting.pop())
        waiting += children.pop(id, ())
    return chosen


def _indexed_keys(db: Db, chosen: set[str], selection: Selection) -> dict[int, set[int]]:
    """The keys of the messages that go from each indexed thread, by its number."""
    select = "SELECT no, id FROM threads WHERE id IN (SELECT value FROM json_each(?)) ORDER BY no"
    keys_by_thread: dict[int, set[int]] = {}
    for number, id in index.rows(db, select, index.as_list(chosen)):
        keys = _own_keys(db, number, selection.since, selection.until)
        if selection.dates is None:  # Another thread's log may hold this one's title, under this key.
            keys.add(index.thread_key(id))
        if keys:
            keys_by_thread[number] = keys
    for number, keys in list(keys_by_thread.items()):
        for held in _held_elsewhere(db, number, keys):
            keys_by_thread.setdefault(held.thread, set()).add(held.key)
    return keys_by_thread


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
    distilled = (event for event in events if event.get("origin") in FROM_HISTORY and event.get("thread") in ids)
    published = [event for event in distilled if event["id"] in shared]
    files = {root: fact_files.read_fact_logs(root).files for root in {event["root"] for event in published}}
    return sorted({str(files[event["root"]].get(event["id"], fact_files.folder(event["root"]))) for event in published})


def _tombstone(thread: str, keys: set[int], erased: list[_MessageKey], *, whole: bool) -> Json:
    speech = [tombstones.fingerprint(key, checksum) for key, checksum in erased if checksum is not None]
    if not speech:  # With nothing said, a later fork is recognised by its tool calls.
        speech = [message.key for message in erased]
    return tombstones.for_thread(thread, whole=whole, keys=keys, speech=speech)


def _add_indexed(db: Db, result: ErasurePlan, thread: thread_rows.ThreadRow, keys: set[int], *, whole: bool) -> None:
    """Add the erasure of some of an indexed thread's messages to a plan."""
    messages = _messages_of(db, thread.number)
    erased = [message for message in messages if message.key in keys]
    result.tombstones.append(_tombstone(thread.id, keys, erased, whole=whole))
    if erased or whole:
        result.erasures.append(
            {
                "id": thread.id,
                "source": thread.source,
                "title": thread.title,
                "messages": len(erased),
                "whole": whole or len(erased) == len(messages),
                "excluded": False,
                "author": thread.author,
            }
        )


def _add_excluded(
    db: Db, result: ErasurePlan, stored: archive.Stored, own: list[core.Message], dates: DateRange | None
) -> None:
    """Add an excluded thread to a plan, or those of its messages that are inside a date range."""
    header, whole = stored.header, dates is None
    going = [message for message in own if dates is None or dates.holds(message)]
    keys = {tombstones.key_of(header, message) for message in going if message["role"] != "title"}
    erased = [_message_key(header, message) for message in going if reach.is_shown(message)]
    if whole:
        keys.add(index.thread_key(header["id"]))
    if erased or whole:
        result.tombstones.append(_tombstone(header["id"], keys, erased, whole=whole))
        lost = (message for message in stored.messages.values() if dates is None or dates.holds(message))
        result.erasures.append(reach.erasure_of(db, stored, lost))


def _message_key(header: Header, message: core.Message) -> _MessageKey:
    checksum = None if message["role"] == "tool" else tombstones.checksum(message)
    return _MessageKey(tombstones.key_of(header, message), checksum)


def carry_out(erasing: ErasurePlan) -> None:
    """Erase what a plan names.

    The tombstones are written first: from then on, any pass finishes the job even if this one is cut short.
    """
    from callimachus.indexing.refresh import refresh

    core.write_journal(journal.TOMBSTONES, erasing.tombstones)
    refresh()
    with closing(index.open_index()) as db:
        commits.link_known(db)  # This also drops the hashes of the lines that the erased threads wrote.

"""Erase threads, or a stretch of time, from every store of ours."""

from __future__ import annotations

import os
from contextlib import closing
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.core import Json
from callimachus.insight import commits
from callimachus.memory.model import DISTILLED
from callimachus.store import archive, index, journal, tombstones
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.threads import listing


class Erasure(TypedDict):
    id: str
    source: str
    title: str
    messages: int
    whole: bool


class Plan(NamedTuple):
    erasures: list[Erasure]
    stones: list[Json]
    copies: list[str]
    """Files that hold the text and are not ours to change."""


def plan(
    db: Db, thread: int | None = None, project: str | None = None, since: int | None = None, until: int | None = None
) -> Plan:
    """What forgetting would erase. A thread takes its subagents with it, and its messages out of its forks;
    a date range takes only the messages inside it."""
    chosen = index.column(
        db,
        "WITH RECURSIVE family (no, id) AS (SELECT no, id FROM threads WHERE (?1 IS NULL OR no = ?1) "
        "AND (?2 IS NULL OR project = ?2) UNION SELECT t.no, t.id FROM threads t JOIN family f ON t.parent = f.id) "
        "SELECT no FROM family",
        thread,
        project,
    )
    doomed: dict[int, set[int]] = {}
    whole: set[int] = set()
    for number in chosen:
        own = index.rows(
            db,
            "SELECT key, at BETWEEN ? AND ? FROM messages WHERE id BETWEEN ? AND ? AND NOT inherited",
            since or 0,
            until or 1 << 62,
            *index.message_range(number),
        )
        if keys := {key for key, inside in own if inside}:
            doomed[number] = keys
        if not (since or until):
            whole.add(number)
            doomed.setdefault(number, set()).add(index.thread_key(listing.id_of(db, number)))
    for number, keys in list(doomed.items()):
        for other, key in db.execute(
            f"SELECT id >> {MESSAGE_BITS}, key FROM messages WHERE key IN (SELECT value FROM json_each(?)) AND "
            f"(role = {index.TITLE} OR inherited AND id >> {MESSAGE_BITS} IN (SELECT b FROM relatives WHERE a = ?))",
            (index.as_list(keys), number),
        ):
            doomed.setdefault(other, set()).add(key)

    result = Plan([], [], [])
    for number, keys in doomed.items():
        _add(db, result, number, keys, number in whole)
    result.copies.extend(_published({erasure["id"] for erasure in result.erasures}))
    if since or until:  # By time as well, for messages that are not indexed or that come back under other ids.
        ids = [listing.id_of(db, number) for number in chosen] if thread or project else [tombstones.EVERY_THREAD]
        span = {"since": since or 0, "until": min(until or core.now(), core.now())}
        result.stones.extend(tombstones.for_thread(id, whole=False) | span for id in ids)
    return result


def _published(ids: set[str]) -> list[str]:
    """The repositories' files that hold a fact distilled from one of these threads."""
    events = core.read_journal(journal.FACTS)
    shared = {event.get("id") for event in events if event.get("type") == "share"}
    distilled = (event for event in events if event.get("origin") == DISTILLED and event.get("thread") in ids)
    return sorted({str(core.fact_log(event["root"], event["kind"])) for event in distilled if event["id"] in shared})


def _add(db: Db, result: Plan, number: int, keys: set[int], whole: bool) -> None:
    id = listing.id_of(db, number)
    source, title = index.rows(db, "SELECT source, title FROM threads WHERE no = ?", number)[0]
    found = index.rows(
        db,
        f"SELECT key, checksum FROM messages WHERE id BETWEEN ? AND ? AND role <= {index.TOOL}",
        *index.message_range(number),
    )
    going = [(key, checksum) for key, checksum in found if key in keys]
    speech = [tombstones.fingerprint(key, checksum) for key, checksum in going if checksum is not None]
    speech = speech or [key for key, _ in going]
    result.stones.append(tombstones.for_thread(id, whole=whole, keys=keys, speech=speech))
    if going or whole:
        result.erasures.append(
            {
                "id": id,
                "source": source,
                "title": title,
                "messages": len(going),
                "whole": whole or len(going) == len(found),
            }
        )
        origins = archive.load(id).header.get("origins", ())
        result.copies.extend(path for path in origins if os.path.exists(path) and path not in result.copies)


def carry_out(erasing: Plan) -> None:
    """The tombstones go first: from then on, any pass finishes the job even if this one is cut short."""
    from callimachus.indexing.refresh import refresh

    core.write_journal(journal.TOMBSTONES, erasing.stones)
    refresh()
    with closing(index.open_index()) as db:
        commits.link_known(db)  # Which drops the hashes of the lines that they wrote.

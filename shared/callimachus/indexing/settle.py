"""Derive what depends on more than one thread: who owns a copied message, each title, and each conversation.

A fork begins with copies of its origin's messages. Threads that may share messages are called relatives, and a shared
message belongs to the oldest of them. So if B was forked from A, B's copies are flagged `inherited`, and their text
and tokens count once, for A. If A later leaves the index, they become B's own.
"""

from __future__ import annotations

from typing import NamedTuple

from callimachus import sources
from callimachus.indexing import preambles, rows, store, titles
from callimachus.store import index, thread_rows
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.store.thread_rows import ThreadRow
from callimachus.text import wrappers
from callimachus.text.titles import of_name

_OWN = "id BETWEEN ? AND ? AND NOT inherited"
_UNKNOWN_BIRTH = 1 << 62
"""Later than any real time."""


class _Seniority(NamedTuple):
    """Sorts relatives oldest first. Each field counts only where those before it are equal."""

    generation: int
    """How far down a line of forks and subagents it is."""
    born: int
    """When its file began."""
    diverged: int
    """The time of its first message that no other thread holds."""
    id: str


def settle(db: Db) -> list[str]:
    """Settle every changed thread. Returns the ids of those that must be indexed again.

    These have regained messages, or begin with a block that has just become a wrapper or ceased to be one.
    """
    _link_relatives(db)
    numbers = _unsettled_with_relatives(db)
    outdated = {number for number in numbers if not _assign_inherited(db, number)}
    outdated |= preambles.learn(db)
    for number in numbers:
        _count_messages(db, number)
        _assign_title(db, number)
    _assign_conversations(db, numbers)
    db.execute(
        "UPDATE threads SET unsettled = NULL WHERE unsettled IS NOT NULL "
        "AND no NOT IN (SELECT value FROM json_each(?))",
        (index.as_list(outdated),),
    )
    return [thread_rows.numbered(db, number).id for number in sorted(outdated)]


def _link_relatives(db: Db) -> None:
    """Note the relatives of each changed thread, and unsettle the threads that its new messages give a title to."""
    changed = index.rows(db, "SELECT no, id, source, unsettled FROM threads WHERE unsettled IS NOT NULL")
    for number, id, source, position in changed:
        first, last = index.message_range(number)
        store.unsettle_titled(db, first + position, last)
        for other in _relatives(db, id, source, first + position, last):
            if other != number:
                db.execute("INSERT OR IGNORE INTO relatives VALUES (?1, ?2), (?2, ?1)", (number, other))


def _unsettled_with_relatives(db: Db) -> list[int]:
    return index.column(
        db,
        "SELECT no FROM threads WHERE unsettled IS NOT NULL "
        "UNION SELECT b FROM threads JOIN relatives ON a = no WHERE unsettled IS NOT NULL",
    )


def _assign_conversations(db: Db, changed: list[int]) -> None:
    """Note which conversation each of these threads, and each subagent below them, counts for.

    This is the only place that follows `parent` upwards for that. Everything else reads the `conversation` column.
    """
    for number in thread_rows.with_subagents(db, changed):
        shown = [thread.number for thread in _lineage(db, number) if thread.size]
        db.execute("UPDATE threads SET conversation = ? WHERE no = ?", (shown[-1] if shown else number, number))


def _lineage(db: Db, number: int) -> list[ThreadRow]:
    """A thread and the indexed threads above it, with the topmost last.

    A damaged log may name a circle of parents, which has no top. Its threads are then put in order of age, so that
    they all count for the one that began first.
    """
    lineage = [thread_rows.numbered(db, number)]
    while lineage[-1].parent and (parent := thread_rows.with_id(db, lineage[-1].parent)):
        if parent in lineage:
            entry = lineage.index(parent)
            below, circle = lineage[:entry], lineage[entry:]
            return below + sorted(circle, key=lambda thread: (thread.started_at, thread.id), reverse=True)
        lineage.append(parent)
    return lineage


def _relatives(db: Db, id: str, source: str, first: int, last: int) -> list[int]:
    """The threads that may hold the same messages as those from `first` to `last` in this one.

    Where a source's message ids are unique, these are found by id and text. Where ids are only derived from the
    text, only ancestors and descendants count.
    """
    scope = sources.id_scope(source)
    if scope == "source":
        return index.column(
            db,
            f"SELECT DISTINCT b.id >> {MESSAGE_BITS} FROM messages a JOIN messages b USING (key, checksum) "
            "WHERE a.id BETWEEN ? AND ? AND a.checksum NOTNULL",
            first,
            last,
        )
    if scope == "lineage":  # Siblings are left out: the same words and totals can be their own.
        return index.column(
            db,
            """WITH RECURSIVE
            up (id) AS (SELECT ?1 UNION SELECT coalesce(forked_from, parent) FROM threads JOIN up USING (id)),
            down (id) AS (SELECT ?1 UNION SELECT t.id FROM threads t, down d
                WHERE t.forked_from = d.id OR t.parent = d.id)
            SELECT no FROM threads WHERE id IN up OR id IN down""",
            id,
        )
    return []


def _seniority(db: Db, number: int) -> _Seniority:
    [(id, born, diverged)] = index.rows(
        db,
        "SELECT id, born, (SELECT at FROM messages a WHERE id BETWEEN ? AND ? AND at NOTNULL AND NOT EXISTS "
        "(SELECT 1 FROM messages b WHERE b.key = a.key AND b.id != a.id) LIMIT 1) FROM threads WHERE no = ?",
        *index.message_range(number),
        number,
    )
    generation = db.execute(
        "WITH RECURSIVE up (id) AS (SELECT ? UNION SELECT coalesce(forked_from, parent) "
        "FROM threads JOIN up USING (id)) SELECT count(id) FROM up",
        (id,),
    ).get
    return _Seniority(generation, born or _UNKNOWN_BIRTH, diverged or 0, id)


def _older_relatives(db: Db, number: int) -> list[int]:
    relatives = index.column(db, "SELECT b FROM relatives WHERE a = ?", number)
    if not relatives:
        return []
    own = _seniority(db, number)
    return [other for other in relatives if _seniority(db, other) < own]


def _also_held_by(db: Db, number: int, others: list[int]) -> set[int]:
    """The ids of a thread's messages that any of the other threads holds too."""
    if not others:
        return set()
    select = (
        "SELECT a.id FROM messages a JOIN messages b USING (key, role) WHERE a.id BETWEEN ? AND ? "
        f"AND a.role != {index.TITLE} AND b.id >> {MESSAGE_BITS} IN (SELECT value FROM json_each(?))"
    )
    return set(index.column(db, select, *index.message_range(number), index.as_list(others)))


def _assign_inherited(db: Db, number: int) -> bool:
    """Flag what an older relative also holds. False if something flagged has become the thread's own."""
    span = index.message_range(number)
    flagged = set(index.column(db, "SELECT id FROM messages WHERE id BETWEEN ? AND ? AND inherited", *span))
    copied = _also_held_by(db, number, _older_relatives(db, number))
    for id in sorted(copied - flagged):
        store.drop_passages_of(db, id)
        db.execute("UPDATE messages SET inherited = 1 WHERE id = ?; DELETE FROM traces WHERE message = ?", (id, id))
    return flagged <= copied


def _count_messages(db: Db, number: int) -> None:
    """Derive a thread's size, its number of prompts and its times from its own messages."""
    db.execute(
        "UPDATE threads SET (size, prompts, started_at, updated_at) = ("
        f"SELECT count(*), count(*) FILTER (WHERE role = {index.USER} AND NOT abandoned), min(at), max(at) "
        f"FROM messages WHERE {_OWN} AND role <= {index.TOOL}) WHERE no = ?",
        (*index.message_range(number), number),
    )


def _assign_title(db: Db, number: int) -> None:
    """Take the title that the user or the agent gave, or else derive one. A prompt is not made searchable twice."""
    span = index.message_range(number)
    [(id, old_title, users_name, agents_title, size)] = index.rows(
        db, "SELECT id, title, name, given_title, size FROM threads WHERE no = ?", number
    )
    given = users_name or _title_for_thread(db, id) or agents_title or _title_for_messages(db, span)
    if given and (users_name or not wrappers.starts_with_tag(given)):  # Some agents only copy the prompt's start.
        title, is_summary = of_name(given), True
    else:
        title, is_summary = titles.derive(db, number)
    headings = store.headings(db, number)
    searchable = bool(is_summary and size)
    if title != old_title or bool(headings) != searchable:
        db.execute("UPDATE threads SET title = ? WHERE no = ?", (title, number))
        store.drop_passages(db, headings)
        if searchable:
            store.add_heading(db, number, rows.passage(index.HEADING, title))


def _title_for_thread(db: Db, id: str) -> str | None:
    """The title that a file other than its own gave to a thread."""
    select = f"SELECT max(preview) FROM messages WHERE key = ? AND role = {index.TITLE} AND NOT abandoned"
    title: str | None = db.execute(select, (index.thread_key(id),)).get
    return title


def _title_for_messages(db: Db, span: tuple[int, int]) -> str | None:
    """The title that any thread's file gave to the latest of these messages.

    The search starts from the titles or from the messages, whichever are fewer. Always starting from the titles would
    take quadratic time over many threads.
    """
    last = db.execute("SELECT max(id) FROM messages WHERE id BETWEEN ? AND ?", span).get or span[0]
    nth_title = f"SELECT 1 FROM messages WHERE role = {index.TITLE} LIMIT 1 OFFSET ?"
    has_more_titles = index.rows(db, nth_title, last - span[0])
    tables = "messages b CROSS JOIN messages a" if has_more_titles else "messages a CROSS JOIN messages b"
    title: str | None = db.execute(
        f"SELECT a.preview FROM {tables} USING (key) WHERE a.role = {index.TITLE} "
        f"AND b.role != {index.TITLE} AND b.id BETWEEN ? AND ? AND NOT b.inherited ORDER BY b.id DESC, 1 LIMIT 1",
        span,
    ).get
    return title

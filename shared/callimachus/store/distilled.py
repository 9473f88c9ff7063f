"""What distillation has produced, apart from facts. The journal keeps it, and distilled.db saves hooks the parsing."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple, TypedDict

from callimachus import core
from callimachus.store import index, journal

TYPES = ("bugfix", "feature", "refactor", "investigation", "review", "docs", "chore", "other")
HANDOFF_FIELDS = ("asked", "done", "learned", "next")
_SCHEMA = """
CREATE TABLE inputs (stamp);
CREATE TABLE threads (thread TEXT PRIMARY KEY, through, handoff, todos, sent) WITHOUT ROWID
"""


class Handoff(TypedDict):
    thread: str
    at: str
    type: str
    asked: str
    done: str
    learned: str
    next: str


class OpenWork(TypedDict):
    text: str
    quote: str
    at: int


class _DistilledThread(NamedTuple):
    """A row of the cache. The last three fields are JSON."""

    thread: str
    through: int
    handoff: str | None
    todos: str
    sent: str


def _rows(sql: str, *values: Any) -> list[Any]:
    """Query the cache, after filling it again if the journal has changed."""
    if not (stamp := core.journal_stamp(journal.DISTILLED)):
        return []

    def read(db: index.Db) -> list[Any]:
        if db.execute("SELECT stamp FROM inputs").get != stamp:
            with db:
                db.execute("DELETE FROM inputs; DELETE FROM threads; INSERT INTO inputs VALUES (?)", (stamp,))
                db.executemany("INSERT INTO threads VALUES (?, ?, ?, ?, ?)", _by_thread())
        return index.rows(db, sql, *values)

    with index.filled("distilled.db", _SCHEMA, read) as found:
        return found


def _by_thread() -> Iterable[_DistilledThread]:
    """Each answer holds the whole handoff and every open TODO, so a thread's last one stands."""
    from callimachus.text.redact import redact_fields

    records: dict[str, list[core.Json]] = {}
    for record in core.read_journal(journal.DISTILLED):
        records.setdefault(str(record.get("thread")), []).append(record)
    for thread, answers in records.items():
        last = next((record for record in reversed(answers) if record.get("handoff")), None)
        last = last and redact_fields(last, "handoff", "todos")
        yield _DistilledThread(
            thread,
            max(record.get("through", 0) for record in answers),
            json.dumps({**last["handoff"], "thread": thread}) if last else None,
            json.dumps(last.get("todos", []) if last else []),
            json.dumps([piece for record in answers for piece in record.get("pieces", ())]),
        )


def discard() -> None:
    """Empty the cache, leaving no trace of its text."""
    core.discard_cache(index.folder() / "distilled.db", _SCHEMA)


def handoffs(threads: Iterable[str] | None = None) -> dict[str, Handoff]:
    """By thread id, the latest handoff of these threads, or of all."""
    some = "" if threads is None else " AND thread IN (SELECT value FROM json_each(?))"
    values = () if threads is None else (index.as_list(threads),)
    found = _rows(f"SELECT thread, handoff FROM threads WHERE handoff NOTNULL{some}", *values)
    return {thread: json.loads(handoff) for thread, handoff in found}


def open_work() -> dict[str, list[OpenWork]]:
    """By thread id, the work that a model found still open."""
    return {
        thread: json.loads(todos) for thread, todos in _rows("SELECT thread, todos FROM threads WHERE todos != '[]'")
    }


def progress() -> dict[str, int]:
    """For each thread, the time of its last change as of when it was last distilled to its end."""
    return dict(_rows("SELECT thread, through FROM threads"))


def sent(thread: str) -> set[str]:
    """The ids of the pieces of a thread that have been paid for."""
    return {piece for (row,) in _rows("SELECT sent FROM threads WHERE thread = ?", thread) for piece in json.loads(row)}

"""Named queries on the index's threads, and the row that they return."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from callimachus import core
from callimachus.store import index
from callimachus.store.index import Db


class ThreadRow(NamedTuple):
    number: int
    """Its key in this cache. Unlike `id`, it changes when the cache is rebuilt."""
    id: str
    source: str
    native_id: str
    title: str
    project: str | None
    """The key of its project."""
    project_path: str | None
    cwd: str | None
    branch: str | None
    parent: str | None
    forked_from: str | None
    conversation: int
    """The number of the thread that it counts for: its own, or for a subagent the topmost thread above it."""
    subagent: bool
    scripted: bool
    started_at: int
    updated_at: int
    """Both times are 0 if no message is dated."""
    prompts: int
    size: int
    """How many messages are its own."""
    author: str | None = None
    """The teammate who shared it. None for one of the user's own."""
    shared_as: str | None = None
    """The id that it has for that teammate, and by which the facts that they recorded in it name it."""


_COLUMNS = (
    "no, id, source, native_id, coalesce(title, ''), project, (SELECT path FROM projects WHERE key = project), cwd, "
    "branch, parent, forked_from, conversation, subagent, scripted, coalesce(started_at, 0), "
    "coalesce(updated_at, 0), prompts, size, author, shared_as"
)


def numbered(db: Db, number: int) -> ThreadRow:
    """The thread with a number that this cache gave out."""
    return ThreadRow(*index.rows(db, f"SELECT {_COLUMNS} FROM threads WHERE no = ?", number)[0])


def with_id(db: Db, id: str) -> ThreadRow | None:
    """The thread with a whole id, shown or not."""
    found = index.rows(db, f"SELECT {_COLUMNS} FROM threads WHERE id = ?", id)
    return ThreadRow(*found[0]) if found else None


def shown(db: Db, condition: str = "1", *values: Any, limit: int = -1) -> list[ThreadRow]:
    """The shown threads that meet an SQL condition, newest first."""
    select = f"SELECT {_COLUMNS} FROM shown_threads WHERE {condition} ORDER BY updated_at DESC, id LIMIT ?"
    return [ThreadRow(*row) for row in index.rows(db, select, *values, limit)]


def own(db: Db, condition: str = "1", *values: Any, limit: int = -1) -> list[ThreadRow]:
    """As `shown`, without teammates' threads. It is for whatever stands for the user's work or words."""
    return shown(db, f"author IS NULL AND ({condition})", *values, limit=limit)


def conversations_in(db: Db, project: str, limit: int = -1) -> list[ThreadRow]:
    """The user's own threads in a project, without subagents, newest first."""
    return own(db, "project = ? AND NOT subagent", project, limit=limit)


def count_shown(db: Db) -> int:
    """How many threads are shown, subagents included."""
    return int(db.execute("SELECT count(*) FROM shown_threads").get)


def all_ids(db: Db) -> set[str]:
    """The id of every indexed thread, shown or not."""
    return set(index.column(db, "SELECT id FROM threads"))


def require_own(db: Db, number: int, action: str) -> ThreadRow:
    """The thread with a number. It fails for a teammate's, saying that it cannot be `action`."""
    thread = numbered(db, number)
    if thread.author:
        raise core.Failure(f"{thread.id[:8]} is {thread.author}'s thread", f"only your own can be {action}")
    return thread


def conversation_of(db: Db, number: int) -> ThreadRow:
    """The thread that a subagent counts for, however deeply it is nested. For any other thread, itself."""
    return numbered(db, numbered(db, number).conversation)


def with_subagents(db: Db, numbers: Iterable[int]) -> list[int]:
    """The numbers of these threads and of every subagent below them, shown or not."""
    return index.column(
        db,
        "WITH RECURSIVE family (no, id) AS (SELECT no, id FROM threads WHERE no IN (SELECT value FROM json_each(?)) "
        "UNION SELECT t.no, t.id FROM threads t JOIN family f ON t.parent = f.id) SELECT no FROM family",
        index.as_list(numbers),
    )


def project_path(db: Db, key: str) -> str | None:
    """The folder that stands for a project."""
    path: str | None = db.execute("SELECT path FROM projects WHERE key = ?", (key,)).get
    return path


def ids_with_relatives(db: Db, thread: ThreadRow) -> list[str]:
    """The ids of a thread and of those that it shares messages with, as a fork does with its origin."""
    return [thread.id, *index.column(db, "SELECT id FROM relatives JOIN threads ON no = b WHERE a = ?", thread.number)]

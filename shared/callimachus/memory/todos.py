"""Open work, from what conversations said. Only closing one is stored."""

from collections.abc import Iterable
from typing import NamedTuple

from callimachus import core
from callimachus.memory.model import DISTILLED, Fact
from callimachus.memory.scope import Scope
from callimachus.store import distilled, index, journal, thread_rows, traces
from callimachus.store.distilled import OpenWork
from callimachus.store.index import Db
from callimachus.store.thread_rows import ThreadRow
from callimachus.threads import projects

DAYS = 30


class Todo(Fact):
    project: str | None


class _TodoTrace(NamedTuple):
    message: int
    kind: str
    text: str
    at: int


class _OpenItem(NamedTuple):
    text: str
    at: int
    quote: str | None = None
    """The thread's own words, for an item that a model found."""


def _todo_traces(db: Db, number: int) -> list[_TodoTrace]:
    """A thread's traces that are about work, less those of abandoned messages."""
    rows = index.rows(
        db,
        "SELECT t.message, t.kind, t.value, m.at FROM traces t JOIN messages m ON m.id = t.message "
        "WHERE t.message BETWEEN ? AND ? AND t.kind IN (?, ?, ?, ?) AND NOT m.abandoned",
        *index.message_range(number),
        *(traces.TODO, traces.TICKED, traces.PUT_OFF, traces.UP_NEXT),
    )
    return [_TodoTrace(*row) for row in rows]


def _called_a_tool_after(db: Db, number: int, message: int) -> bool:
    select = "SELECT 1 FROM messages WHERE id > ? AND id <= ? AND role = ? LIMIT 1"
    return bool(index.rows(db, select, message, index.message_range(number)[1], index.TOOL))


def _conversations_with_work(
    db: Db, project: str | None, since: int, distilled_ids: Iterable[str], limit: int
) -> list[ThreadRow]:
    condition = "updated_at >= ? AND NOT subagent AND (todos OR id IN (SELECT value FROM json_each(?)))"
    values = [since, index.as_list(distilled_ids)]
    if project:
        condition += " AND project = ?"
        values.append(project)
    return thread_rows.shown(db, condition, *values, limit=limit)


def _listed_items(db: Db, number: int, since: int) -> list[_OpenItem]:
    """What a thread's boxes, markers and last list left open."""
    found = _todo_traces(db, number)
    last_list = max((trace.message for trace in found if trace.kind in (traces.PUT_OFF, traces.UP_NEXT)), default=0)
    ticked_in = {trace.text.casefold(): trace.message for trace in found if trace.kind == traces.TICKED}
    stopped_after_list = bool(last_list) and not _called_a_tool_after(db, number, last_list)

    def is_open(trace: _TodoTrace) -> bool:
        if not trace.text or trace.at < since or ticked_in.get(trace.text.casefold(), 0) >= trace.message:
            return False
        if trace.kind == traces.TODO:
            return True
        if trace.message != last_list:
            return False
        return trace.kind == traces.PUT_OFF or (trace.kind == traces.UP_NEXT and stopped_after_list)

    return [_OpenItem(trace.text, trace.at) for trace in found if is_open(trace)]


def _distilled_items(open_work: Iterable[OpenWork], listed: list[_OpenItem], since: int) -> list[_OpenItem]:
    """What a model found open. If it quotes a listed item, it has found the same thing in other words."""
    by_text = {
        work["text"]: _OpenItem(work["text"], work["at"], work["quote"])
        for work in open_work
        if work["at"] >= since and not any(_overlap(work["quote"], item.text) for item in listed)
    }
    return list(by_text.values())


def _overlap(one: str, other: str) -> bool:
    one, other = one.casefold(), other.casefold()
    return one in other or other in one


def _as_todo(thread: ThreadRow, item: _OpenItem, closed: set[str]) -> Todo:
    id = core.digest("todo", thread.id, item.text.casefold())
    return {
        "id": id,
        "kind": "todo",
        "text": item.text,
        "rationale": None,
        "status": "done" if id in closed else "open",
        "in_force": id not in closed,
        "reason": None,
        "replaces": None,
        "replaced_by": None,
        "rivals": [],
        "origin": "thread" if item.quote is None else DISTILLED,
        "agent": thread.source,
        "at": core.iso(item.at),
        "thread": thread.id,
        "branch": thread.branch,
        "visibility": "private",
        "mine": True,
        "pinned": False,
        "edited": False,
        "quote": item.quote,
        "evidence": [],
        "everywhere": False,
        "project": thread.project_path,
    }


def _closed_ids() -> set[str]:
    latest = {str(record.get("id")): record.get("on") for record in core.read_journal(journal.TODOS)}
    return {id for id, is_closed in latest.items() if is_closed}


def _all_todos(db: Db, project: str | None, since: int, most_threads: int = -1) -> list[Todo]:
    """Open and closed ones, newest first, once for each thread that mentions them."""
    closed, open_work = _closed_ids(), distilled.open_work()
    found: list[Todo] = []
    for thread in _conversations_with_work(db, project, since, open_work, most_threads):
        items = _listed_items(db, thread.number, since)
        items += _distilled_items(open_work.get(thread.id, ()), items, since)
        found += [_as_todo(thread, item, closed) for item in items]
    return sorted(found, key=lambda todo: todo["at"] or "", reverse=True)


def _identity(todo: Todo) -> str:
    """Equal for every mention of one piece of work in a project."""
    return f"{todo['project']}\0{todo['text'].casefold()}"


def open_todos(db: Db, project: str | None, since: int | None = None, most_threads: int = -1) -> list[Todo]:
    """The open TODOs of a project, or with None of all, newest first. One that several threads mention is listed
    once."""
    distinct: dict[str, Todo] = {}
    for todo in _all_todos(db, project, since or core.now() - DAYS * core.DAY, most_threads):
        distinct.setdefault(_identity(todo), todo)
    return [todo for todo in distinct.values() if todo["in_force"]]


def open_in_thread(db: Db, thread: ThreadRow) -> list[Todo]:
    """The TODOs that one thread left, and that are still open."""
    closed = _closed_ids()
    return [
        todo for item in _listed_items(db, thread.number, 0) if (todo := _as_todo(thread, item, closed))["in_force"]
    ]


def open_around(db: Db, scope: Scope | None, since: int | None, *, named: bool) -> list[Todo]:
    """The open TODOs of a scope's project. They are every project's if there is no scope, or if the user did not name
    it and it is only a folder with no repository and no history."""
    if scope:
        key = projects.key_at(db, scope.folder)
        if named or scope.top or projects.folders_of(db, key):
            return open_todos(db, key, since)
    return open_todos(db, None, since)


def close(db: Db, text: str, on: bool = True) -> Todo:
    """Close the TODO whose id begins with `text`, in every thread that mentions it. With `on` false, reopen it."""
    every = _all_todos(db, None, 0)
    found = {todo["id"]: todo for todo in every if text and todo["id"].startswith(text.lower())}
    if len(found) != 1:
        cause = f"{text!r} fits {len(found)} TODOs" if found else f"no TODO has the id {text!r}"
        raise core.Failure(cause, "`callimachus todos` lists them")
    [todo] = found.values()
    mentions = [other for other in every if _identity(other) == _identity(todo)]
    marks = [{"id": mention["id"], "thread": mention["thread"], "on": on} for mention in mentions]
    core.write_journal(journal.TODOS, marks)
    return {**todo, "status": "done" if on else "open", "in_force": not on}

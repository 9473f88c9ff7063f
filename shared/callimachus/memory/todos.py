"""Open work, from what conversations said. Only closing one is stored."""

from __future__ import annotations

from callimachus import core
from callimachus.memory.model import DISTILLED, Fact
from callimachus.store import distilled, index, journal
from callimachus.store.index import Db

DAYS = 30
_LISTS = ("put-off", "up-next")


class Todo(Fact):
    project: str | None


def _of_thread(db: Db, number: int, since: int) -> list[tuple[str, int]]:
    """The text and time of each thing that a thread left open."""
    traces = index.rows(
        db,
        "SELECT t.message, t.kind, t.value, m.at FROM traces t JOIN messages m ON m.id = t.message "
        "WHERE t.message BETWEEN ? AND ? AND t.kind IN ('todo', 'ticked', 'put-off', 'up-next') AND NOT m.abandoned",
        *index.message_range(number),
    )
    last_list = max((message for message, kind, _, _ in traces if kind in _LISTS), default=0)
    ticked = {text.casefold(): message for message, kind, text, _ in traces if kind == "ticked"}
    went_on = "SELECT 1 FROM messages WHERE id > ? AND id <= ? AND role = ? LIMIT 1"
    stopped = last_list and not index.rows(db, went_on, last_list, index.message_range(number)[1], index.TOOL)
    return [
        (text, at)
        for message, kind, text, at in traces
        if text
        and at >= since
        and ticked.get(text.casefold(), 0) < message
        and (kind == "todo" or (message == last_list and (kind == "put-off" or (kind == "up-next" and stopped))))
    ]


def _overlap(one: str, other: str) -> bool:
    one, other = one.casefold(), other.casefold()
    return one in other or other in one


def _found(db: Db, project: str | None, since: int, most_threads: int = -1) -> list[Todo]:
    closed = {record.get("id"): record.get("on") for record in core.read_journal(journal.TODOS)}
    found: list[Todo] = []
    from_handoffs = distilled.open_work()
    for number, thread, source, branch, path in index.rows(
        db,
        "SELECT no, id, source, branch, path FROM threads LEFT JOIN projects ON key = project "
        f"WHERE {'project = ?1' if project else '?1 IS NULL'} AND updated_at >= ?2 AND NOT subagent "
        "AND (todos OR id IN (SELECT value FROM json_each(?4))) ORDER BY updated_at DESC LIMIT ?3",
        project,
        since,
        most_threads,
        index.as_list(from_handoffs),
    ):
        listed = _of_thread(db, number, since)
        # A model that quotes a listed item has found the same thing in other words.
        quotes = {
            work["text"]: work
            for work in from_handoffs.get(thread, ())
            if work["at"] >= since and not any(_overlap(work["quote"], text) for text, _ in listed)
        }
        for text, at in (*listed, *((work["text"], work["at"]) for work in quotes.values())):
            id = core.digest("todo", thread, text.casefold())
            found.append(
                {
                    "id": id,
                    "kind": "todo",
                    "text": text,
                    "rationale": None,
                    "status": "done" if closed.get(id) else "open",
                    "in_force": not closed.get(id),
                    "reason": None,
                    "replaces": None,
                    "replaced_by": None,
                    "rivals": [],
                    "origin": DISTILLED if text in quotes else "thread",
                    "agent": source,
                    "at": core.iso(at),
                    "thread": thread,
                    "branch": branch,
                    "visibility": "private",
                    "mine": True,
                    "pinned": False,
                    "edited": False,
                    "quote": quotes[text]["quote"] if text in quotes else None,
                    "evidence": [],
                    "everywhere": False,
                    "project": path,
                }
            )
    return sorted(found, key=lambda todo: todo["at"] or "", reverse=True)


def _same(todo: Todo) -> tuple[str | None, str]:
    return todo["project"], todo["text"].casefold()


def open_todos(db: Db, project: str | None, since: int | None = None, most_threads: int = -1) -> list[Todo]:
    """Newest first. One that several threads mention is listed once."""
    distinct: dict[tuple[str | None, str], Todo] = {}
    for todo in _found(db, project, since or core.now() - DAYS * core.DAY, most_threads):
        distinct.setdefault(_same(todo), todo)
    return [todo for todo in distinct.values() if todo["in_force"]]


def close(db: Db, text: str, on: bool = True) -> Todo:
    every = _found(db, None, 0)
    found = {todo["id"]: todo for todo in every if text and todo["id"].startswith(text.lower())}
    if len(found) != 1:
        cause = f"{text!r} fits {len(found)} TODOs" if found else f"no TODO has the id {text!r}"
        raise core.Failure(f"{cause}", "`callimachus todos` lists them")
    [todo] = found.values()
    core.write_journal(journal.TODOS, [{"id": other["id"], "on": on} for other in every if _same(other) == _same(todo)])
    return {**todo, "status": "done" if on else "open", "in_force": not on}

"""Open work, from what conversations said. Only closing one is stored."""

from collections.abc import Iterable, Iterator

from callimachus import core
from callimachus.memory import open_work, todo_topics
from callimachus.memory.model import DISTILLED, Fact
from callimachus.memory.open_work import DatedText
from callimachus.memory.scope import Scope
from callimachus.store import distilled, index, journal, thread_rows
from callimachus.store.distilled import OpenWork
from callimachus.store.index import Db
from callimachus.store.thread_rows import ThreadRow
from callimachus.threads import projects

DAYS = 30


class Todo(Fact):
    project: str | None
    topic: str | None
    """What its thread was about, where the text does not say."""


def _conversations_with_work(db: Db, project: str | None, since: int, distilled_ids: Iterable[str]) -> list[ThreadRow]:
    condition = "updated_at >= ? AND NOT subagent AND (todos OR id IN (SELECT value FROM json_each(?)))"
    values = [since, index.as_list(distilled_ids)]
    if project:
        condition += " AND project = ?"
        values.append(project)
    return thread_rows.own(db, condition, *values)


def _usual_start(db: Db, thread: ThreadRow) -> int:
    """How far back TODOs are listed in a thread's project. It counts from the project's last activity, so that
    someone who was away still finds them."""
    last = db.execute("SELECT max(updated_at) FROM own_threads WHERE project IS ?", (thread.project,)).get
    return min(last or 0, core.now()) - DAYS * core.DAY


def _distilled_items(found: Iterable[OpenWork], listed: list[DatedText]) -> list[DatedText]:
    """What a model found open. If it quotes a listed item, it has found the same thing in other words."""
    by_text = {
        work["text"]: DatedText(work["text"], work["at"], work["quote"])
        for work in found
        if not any(_overlap(work["quote"], item.text) for item in listed)
    }
    return list(by_text.values())


def _overlap(one: str, other: str) -> bool:
    one, other = one.casefold(), other.casefold()
    return one in other or other in one


def _as_todo(thread: ThreadRow, item: DatedText, closed: set[str]) -> Todo:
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
        "paths": [],
        "commands": [],
        "guard": False,
        "guard_offered": False,
        "cites": None,
        "said_in": 1,
        "anchors": [],
        "project": thread.project_path,
        "topic": todo_topics.topic(thread, item.text),
    }


def _closed_ids() -> set[str]:
    latest = {str(record.get("id")): record.get("on") for record in core.read_journal(journal.TODOS)}
    return {id for id, is_closed in latest.items() if is_closed}


def _todos_by_thread(db: Db, project: str | None, since: int | None, branch: str | None = None) -> Iterator[list[Todo]]:
    """The open and closed TODOs of each thread that has any, newest thread first."""
    closed, from_models, later_work = _closed_ids(), distilled.open_work(), open_work.LaterWork(db)
    for thread in _conversations_with_work(db, project, since or 0, from_models):
        start = _usual_start(db, thread) if since is None else since
        if thread.updated_at < start or branch not in (None, thread.branch):
            continue
        items = open_work.put_off_in(db, thread.number)
        items += _distilled_items(from_models.get(thread.id, ()), items)
        items = later_work.not_dealt_with(thread, [item for item in items if item.at >= start])
        yield [_as_todo(thread, item, closed) for item in items]


def _newest_first(todos: Iterable[Todo]) -> list[Todo]:
    return sorted(todos, key=lambda todo: todo["at"] or "", reverse=True)


def _all_todos(db: Db, project: str | None, since: int | None) -> list[Todo]:
    """Open and closed ones, newest first, once for each thread that mentions them."""
    return _newest_first(todo for of_thread in _todos_by_thread(db, project, since) for todo in of_thread)


def _is_repeat(one: Todo, other: Todo) -> bool:
    is_said_again = one["thread"] == other["thread"] and one["at"] != other["at"]
    if is_said_again and open_work.name_the_same_code(one["text"], other["text"]):
        return True
    return one["project"] == other["project"] and open_work.is_same_work(one["text"], other["text"])


def _still_open(newest_first: list[Todo]) -> list[Todo]:
    """The newest mention of each piece of work, unless that one is closed."""
    distinct: list[Todo] = []
    for todo in newest_first:
        if not any(_is_repeat(todo, other) for other in distinct):
            distinct.append(todo)
    return [todo for todo in distinct if todo["in_force"]]


def open_todos(db: Db, project: str | None, since: int | None = None) -> list[Todo]:
    """The open TODOs of a project, or with None of all, newest first. Work that was mentioned several times is listed
    once."""
    return _still_open(_all_todos(db, project, since))


def open_in_thread(db: Db, thread: ThreadRow) -> list[Todo]:
    """The TODOs that one thread left and that are still open, newest first."""
    items = open_work.LaterWork(db).not_dealt_with(thread, open_work.put_off_in(db, thread.number))
    closed = _closed_ids()
    return _still_open([_as_todo(thread, item, closed) for item in sorted(items, key=lambda item: -item.at)])


def newest_open(db: Db, project: str, branch: str | None, limit: int) -> list[Todo]:
    """A project's newest few open TODOs, or those of one branch. It stops as soon as it has them, as a hook must."""
    found: list[Todo] = []
    for of_thread in _todos_by_thread(db, project, None, branch):
        found += of_thread
        if len(_still_open(_newest_first(found))) >= limit:
            break
    return _still_open(_newest_first(found))[:limit]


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
    mentions = [other for other in every if _is_repeat(other, todo)]
    marks = [{"id": mention["id"], "thread": mention["thread"], "on": on} for mention in mentions]
    core.write_journal(journal.TODOS, marks)
    return {**todo, "status": "done" if on else "open", "in_force": not on}

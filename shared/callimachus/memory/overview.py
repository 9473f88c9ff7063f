"""Everything now in force for a project."""

from __future__ import annotations

from typing import TypedDict

from callimachus.memory import purpose, todos, view
from callimachus.memory import scope as scopes
from callimachus.memory.model import Fact
from callimachus.memory.scope import Scope
from callimachus.memory.todos import Todo
from callimachus.store import distilled
from callimachus.store.index import Db
from callimachus.threads import listing, projects
from callimachus.threads.listing import Thread


class Memory(TypedDict):
    project: str
    purpose: str | None
    decisions: list[Fact]
    gotchas: list[Fact]
    todos: list[Todo]
    facts: int
    """How many decisions and gotchas are in force, listed or not."""
    problems: list[str]


def of(db: Db, scope: Scope, limit: int | None = None, for_agent: str | None = None) -> Memory:
    with view.opened(scope) as memory:
        return {
            "project": scope.root,
            "purpose": purpose.of(scope),
            "decisions": memory.in_force("decision", limit or -1, for_agent),
            "gotchas": memory.in_force("gotcha", limit or -1, for_agent),
            "todos": todos.open_todos(db, projects.key_at(db, scope.folder))[:limit],
            "facts": memory.count(for_agent),
            "problems": memory.problems,
        }


class Knowledge(Thread):
    handoff: distilled.Handoff | None
    decisions: list[Fact]
    gotchas: list[Fact]
    todos: list[Todo]


def of_thread(db: Db, number: int, for_agent: str | None = None) -> Knowledge:
    thread = listing.describe(db, [number])[0]
    with view.opened(scopes.of_thread(thread["cwd"], thread["project"])) as memory:
        facts = memory.from_thread(thread["id"], for_agent)
    key = projects.key_at(db, thread["project"]) if thread["project"] else None
    return {
        **thread,
        "handoff": distilled.handoffs([thread["id"]]).get(thread["id"]),
        "decisions": [fact for fact in facts if fact["kind"] == "decision"],
        "gotchas": [fact for fact in facts if fact["kind"] == "gotcha"],
        "todos": [todo for todo in todos.open_todos(db, key, since=1) if todo["thread"] == thread["id"]],
    }

"""Everything now in force for a project."""

from __future__ import annotations

from typing import TypedDict

from callimachus import projects
from callimachus.cache import Db
from callimachus.memory import todos, view
from callimachus.memory.model import Fact
from callimachus.memory.scope import Scope
from callimachus.memory.todos import Todo


class Memory(TypedDict):
    project: str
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
            "decisions": memory.in_force("decision", limit or -1, for_agent),
            "gotchas": memory.in_force("gotcha", limit or -1, for_agent),
            "todos": todos.open_todos(db, projects.key_at(db, scope.folder))[:limit],
            "facts": memory.count(),
            "problems": memory.problems,
        }

"""Everything now in force for a project."""

from collections.abc import Sequence

from callimachus.memory import kinds, layout, purpose, todos, view
from callimachus.memory import scope as scopes
from callimachus.memory.kinds import KINDS, FactsByKind
from callimachus.memory.model import Fact
from callimachus.memory.scope import Scope
from callimachus.memory.todos import Todo
from callimachus.store import distilled
from callimachus.store.index import Db
from callimachus.threads import listing, projects
from callimachus.threads.listing import Thread


class Memory(FactsByKind):
    project: str
    purpose: str | None
    todos: list[Todo]
    facts: int
    """How many facts are in force, listed or not."""
    problems: list[str]


def of(db: Db, scope: Scope, limit: int | None = None, for_agent: str | None = None) -> Memory:
    """A project's purpose, facts and open TODOs, with at most `limit` of each kind."""
    unshared = layout.why_unshared(scope.top)
    with view.opened(scope, judging=True) as memory:
        facts = [fact for kind in KINDS for fact in memory.in_force(kind.name, limit or -1, for_agent)]
        return {
            "project": scope.root,
            "purpose": purpose.of(scope),
            **kinds.grouped(facts),
            "todos": todos.open_todos(db, projects.key_at(db, scope.folder))[:limit],
            "facts": memory.count(for_agent),
            "problems": [unshared, *memory.problems] if unshared else memory.problems,
        }


def unlisted(memory: Memory) -> int:
    """How many facts the limit left out."""
    return memory["facts"] - len(kinds.flattened(memory))


class Knowledge(Thread, FactsByKind):
    handoff: distilled.Handoff | None
    todos: list[Todo]


def of_thread(db: Db, number: int, for_agent: str | None = None) -> Knowledge:
    """A thread, with the handoff, facts and open TODOs that came of it."""
    thread = listing.describe(db, [number])[0]
    with view.opened(scopes.of_thread(thread["cwd"], thread["project"]), judging=True) as memory:
        facts = memory.from_thread(thread["id"], for_agent)
    key = projects.key_at(db, thread["project"]) if thread["project"] else None
    return {
        **thread,
        "handoff": distilled.handoffs([thread["id"]]).get(thread["id"]),
        **kinds.grouped(facts),
        "todos": [todo for todo in todos.open_todos(db, key, since=1) if todo["thread"] == thread["id"]],
    }


def sections(result: Memory | Knowledge) -> dict[str, Sequence[Fact]]:
    """A result's facts and TODOs by heading, without the empty lists."""
    every: dict[str, Sequence[Fact]] = {**kinds.sections(result), "TODOs": result["todos"]}
    return {heading: facts for heading, facts in every.items() if facts}

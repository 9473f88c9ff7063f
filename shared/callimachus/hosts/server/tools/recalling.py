"""The tools that read a project's memory."""

from __future__ import annotations

from callimachus import core
from callimachus.distill import ask
from callimachus.hosts.server import shapes
from callimachus.hosts.server.call import McpCall
from callimachus.hosts.server.tools.history import has_vectors, search
from callimachus.hosts.server.tools.registry import Result, bounded, tool
from callimachus.memory import kinds, overview, todos, view
from callimachus.memory.kinds import KINDS, FactKind
from callimachus.search.query import as_prose


def _facts(call: McpCall, kind: str | None, query: str, project: str, limit: int) -> list[view.Checked]:
    hybrid = bool(query.strip()) and has_vectors()
    return view.listing(call.scope(project), kind, query, bounded(limit), call.agent, hybrid=hybrid).facts


def _recall(call: McpCall, kind: str, query: str, project: str, limit: int) -> Result:
    facts = _facts(call, kind, query, project, limit)
    if facts or not query.strip():
        return {"results": facts}
    closest = search(call, as_prose(query), project, 3)["results"]
    notice = f"No recorded {kind} bears on this."
    if closest:
        notice += " These are the closest conversations."
    return {"results": [], "threads": closest, "notice": notice}


@tool(shapes.MEMORY, lean=True, description=f"This project's {kinds.plurals()} and open TODOs: pinned, then newest.")
def project_memory(call: McpCall, project: str = "", limit: int = 20) -> Result:
    with call.index() as db:
        memory = overview.of(db, call.scope(project), bounded(limit), call.agent)
    notices = memory["problems"][:3]
    if more := overview.unlisted(memory):
        notices.insert(0, f"{more} more facts; check_decision searches them.")
    return {**memory, "notice": " ".join(notices)}


def _offer_recall(kind: FactKind) -> None:
    @tool(shapes.FACTS, name=f"recall_{kind.plural}", description=kind.recall_description)
    def recall(call: McpCall, query: str = "", project: str = "", limit: int = 10) -> Result:
        return _recall(call, kind.name, query, project, limit)


for _kind in KINDS:
    _offer_recall(_kind)


@tool(shapes.FACTS, lean=True)
def check_decision(call: McpCall, proposal: str, project: str = "", limit: int = 5) -> Result:
    """Before a design choice: the decisions that bear on it, with status and any replacement."""
    return _recall(call, "decision", proposal, project, limit)


@tool(shapes.PRIOR_WORK)
def find_prior_work(call: McpCall, query: str, project: str = "", limit: int = 5) -> Result:
    """Before a task: earlier conversations and facts about similar work."""
    found = search(call, as_prose(query), project or None, limit)
    try:
        return {**found, "facts": _facts(call, None, query, project, limit)}
    except core.Failure:  # No repository is known, and the threads are from all of them anyway.
        return found


@tool(shapes.ANSWER, calls_model=True)
def ask_history(call: McpCall, query: str, project: str = "", limit: int = 5) -> Result:
    """A cited answer to a question, from the user's engine; without one, the passages."""
    try:
        scope = call.scope(project)
    except core.Failure:
        scope = None
    with call.index() as db:
        found, notice = ask.ask(db, query, call.filters(db, project or None), scope, bounded(limit), call.agent)
    if found["answer"]:
        cited = [{**source, "passages": []} for source in found["results"] if source["cited"]]
        return {"answer": found["answer"], "results": cited, "notice": notice}
    return {"results": found["results"], "facts": found["facts"], "notice": notice}


@tool(shapes.FACTS)
def list_open_todos(call: McpCall, project: str = "", limit: int = 20) -> Result:
    """What this project's conversations left open in the last 30 days."""
    with call.index() as db:
        return {"results": todos.open_todos(db, call.project_key(db, project))[: bounded(limit)]}

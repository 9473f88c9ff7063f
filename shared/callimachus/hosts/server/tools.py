"""The tools. A function's name, docstring and arguments are the contract, and every word costs each conversation."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from callimachus import core
from callimachus.distill import ask, stated_rules
from callimachus.distill.facts import Claim, from_agent
from callimachus.hosts.server import learning, shapes
from callimachus.hosts.server.call import McpCall
from callimachus.insight import commits, impact, outcomes
from callimachus.insight.errors import recurring
from callimachus.insight.how import answers
from callimachus.insight.provenance import symbol_history, why
from callimachus.memory import curate, kinds, overview, purpose, record, review, todos, view
from callimachus.memory.kinds import KINDS, FactKind
from callimachus.search import finding
from callimachus.search.query import as_prose
from callimachus.store import thread_rows, vectors, worker_flags
from callimachus.symbols import cache, graph, source_files
from callimachus.threads import conversation, files, listing, snapshots

DEFAULT_BUDGET, LARGEST_BUDGET = 24_000, 96_000
_MOST_RESULTS = 100
_EMBEDDING_IN_A_CALL = 10
"""Seconds. Hosts give up on a call after about a minute."""
_LONGEST_OUTLINE = 200
Result = Mapping[str, Any]
Function = Callable[..., Result]


class ToolSpec(NamedTuple):
    function: Function
    description: str
    shape: type
    writes: bool
    lean: bool
    calls_model: bool
    needs_approval: bool
    """Whether it acts for the user, so that the host must ask them each time."""


TOOLS: dict[str, ToolSpec] = {}


def tool(
    shape: type,
    *,
    writes: bool = False,
    lean: bool = False,
    calls_model: bool = False,
    needs_approval: bool = False,
    name: str = "",
    description: str = "",
) -> Callable[[Function], Function]:
    """Offer a function as a tool. Its name and its docstring are the tool's, unless others are given."""

    def register(function: Function) -> Function:
        text = " ".join((description or function.__doc__ or "").split())
        TOOLS[name or function.__name__] = ToolSpec(function, text, shape, writes, lean, calls_model, needs_approval)
        return function

    return register


def _bounded(limit: int, most: int = _MOST_RESULTS) -> int:
    if limit < 1:
        raise core.BadUsage("`limit` and `budget` must be at least 1")
    return min(limit, most)


def _has_vectors() -> bool:
    return vectors.model_in_use() is not None


def _search(
    call: McpCall, query: str, project: str | None, limit: int, also: Sequence[str] = (), **filters: Any
) -> Result:
    with call.index() as db:
        found = finding.search(
            db, query, call.filters(db, project, **filters), _bounded(limit), also=also, hybrid=_has_vectors()
        )
    return {"results": found.hits, "notice": found.notice}


# Threads


@tool(shapes.THREADS, lean=True)
def search_threads(
    call: McpCall,
    query: str,
    also: Sequence[str] = (),
    project: str = "",
    sources: Sequence[str] = (),
    since: str = "",
    until: str = "",
    tag: str = "",
    branch: str = "",
    type: str = "",
    mine: bool = False,
    thread_id: str = "",
    limit: int = 5,
) -> Result:
    """Search past conversations of every coding agent, in all projects. Takes a question, an error line,
    "exact words" or file:PATH. also: other phrasings or languages. since, until: days or a date. mine: only the user's
    words. thread_id: within one. type: a handoff's, such as bugfix."""
    filters = {"since": since, "until": until, "tag": tag, "branch": branch, "type": type, "thread_id": thread_id}
    return _search(call, query, project or None, limit, also, names=sources, mine=mine, **filters)


@tool(shapes.THREADS)
def search_current_project(
    call: McpCall, query: str, sources: Sequence[str] = (), branch: str = "", limit: int = 5
) -> Result:
    """Like search_threads, in this repository only."""
    return _search(call, query, "", limit, names=sources, branch=branch)


@tool(shapes.RECENT_THREADS)
def recent_threads(
    call: McpCall, project: str = "", sources: Sequence[str] = (), tag: str = "", branch: str = "", limit: int = 10
) -> Result:
    """The newest conversations, with their outcomes. project: a name, a folder, or "." for this one."""
    with call.index() as db:
        return {
            "results": outcomes.recent(
                db, call.filters(db, project or None, sources, tag=tag, branch=branch), _bounded(limit)
            )
        }


@tool(shapes.ONE_THREAD, lean=True)
def get_thread(call: McpCall, thread_id: str, around: str = "", budget: int = DEFAULT_BUDGET) -> Result:
    """Read a conversation, within budget characters (at most 96000). around: a snippet's message id to centre on."""
    with call.index() as db:
        number = listing.find(db, thread_id)
        thread = conversation.read(db, number, _bounded(budget, LARGEST_BUDGET), around or None)
        if not thread["omitted"] or around:
            return thread
        return {**thread, "outcome": outcomes.of(db, thread_rows.numbered(db, number))}  # It may be in what was cut.


@tool(
    shapes.KNOWLEDGE,
    description=f"The handoff, {kinds.plurals()}, TODOs, files and commits that came out of one conversation.",
)
def get_thread_knowledge(call: McpCall, thread_id: str) -> Result:
    with call.index() as db:
        number = listing.find(db, thread_id)
        return {
            **overview.of_thread(db, number, call.agent),
            "outcome": outcomes.of(db, thread_rows.numbered(db, number)),
        }


@tool(shapes.FILE_THREADS)
def threads_for_file(
    call: McpCall, path: str, line: int = 0, symbol: str = "", project: str = "", limit: int = 10
) -> Result:
    """The conversations that edited or read a file or folder. With line or symbol: why that code is as it is."""
    if line and symbol:
        raise core.BadUsage("`line` and `symbol` do not go together", "give one of the two")
    with call.index() as db:
        if os.path.isabs(path):
            call.check_project(project)
        if line or symbol:
            full_path = path if os.path.isabs(path) else os.path.join(call.scope(project).folder, path)
            if symbol:
                return symbol_history.in_file(db, full_path, symbol, call.agent)
            return why.of_line(db, full_path, line, call.agent)
        filters = call.filters(db, None if os.path.isabs(path) else project)
        return {"results": files.threads_for(db, path, filters, _bounded(limit))}


@tool(shapes.CODE)
def code_graph(
    call: McpCall, action: str, target: str, depth: int = impact.DEPTH, project: str = "", limit: int = 25
) -> Result:
    """Before changing code. action: outline (of a file), callers, callees, or impact (of a name or file: callers,
    tests, facts, threads). A name may be Class.name or file:name. Matches by name, not type."""
    if action not in ("outline", "callers", "callees", "impact"):
        raise core.BadUsage(f"there is no action {action!r}", "use outline, callers, callees or impact")
    folder, limit = call.scope(project).folder, _bounded(limit)
    top = source_files.top_of(folder)
    if action == "outline":
        found = graph.outline(top, graph.path_from_top(top, os.path.join(folder, target)))
        return {"results": found[:_LONGEST_OUTLINE], "omitted": max(len(found) - _LONGEST_OUTLINE, 0)}
    if action == "impact":
        with call.index() as db:
            reach = impact.of(db, top, impact.named(folder, target), _bounded(depth), limit, call.agent)
        return {**reach, "definitions": reach["definitions"][:limit], "tests": reach["tests"][:limit]}
    with cache.opened(top) as code:
        return graph.callers(code, target, limit) if action == "callers" else graph.callees(code, target)


@tool(shapes.COMMITS)
def linked_commits(call: McpCall, thread_id: str = "", project: str = "", limit: int = 10) -> Result:
    """Commits with the conversations that produced them, newest first; or one conversation's commits."""
    with call.index() as db:
        thread = listing.describe(db, [listing.find(db, thread_id)])[0] if thread_id else None
        folder = call.scope(project or (thread and thread["project"]) or "").folder
        found = commits.linked(db, folder, _bounded(limit), thread["id"] if thread else None)
        return {"results": found, "notice": commits.partial_clone_note(db, folder)}


@tool(shapes.ISSUES)
def recurring_issues(call: McpCall, project: str = "", limit: int = 10) -> Result:
    """Errors that keep coming back in this project, each with its fix if there was one."""
    with call.index() as db:
        return {"results": recurring.of_project(db, call.project_key(db, project), _bounded(limit))}


@tool(shapes.COMMANDS)
def how_to(call: McpCall, task: str, project: str = "", limit: int = 3) -> Result:
    """Shell commands that worked here for a task, such as "run one test"."""
    with call.index() as db:
        found = answers.worked(db, call.project_key(db, project), task, _bounded(limit))
    return {"results": found, "notice": None if found else "No command that worked here fits that well."}


@tool(shapes.PROJECTS)
def list_projects(call: McpCall) -> Result:
    """The projects that have history."""
    with call.index() as db:
        return {"results": purpose.of_projects(db)[:_MOST_RESULTS]}


@tool(shapes.TAGS)
def list_tags(call: McpCall) -> Result:
    """The user's tags on conversations."""
    with call.index() as db:
        return {"results": listing.tag_counts(db)}


@tool(shapes.EMBEDDED, writes=True, needs_approval=True)
def enable_search_by_meaning(call: McpCall) -> Result:
    """Only if the user asks: download a small model, so that searches also find what was said in other words."""
    from callimachus.indexing.embed import embed

    with call.index():
        done = embed(download=True, cpu_seconds=_EMBEDDING_IN_A_CALL, wait=_EMBEDDING_IN_A_CALL)
    if done["threads_left"]:
        worker_flags.request(None)
    rest = " The rest are embedded in the background, newest first." if done["threads_left"] else ""
    return {**done, "notice": f"Search by meaning is on.{rest}"}


# Memory


def _facts(call: McpCall, kind: str | None, query: str, project: str, limit: int) -> list[view.Checked]:
    hybrid = bool(query.strip()) and _has_vectors()
    return view.listing(call.scope(project), kind, query, _bounded(limit), call.agent, hybrid=hybrid).facts


def _recall(call: McpCall, kind: str, query: str, project: str, limit: int) -> Result:
    facts = _facts(call, kind, query, project, limit)
    if facts or not query.strip():
        return {"results": facts}
    closest = _search(call, as_prose(query), project, 3)["results"]
    notice = f"No recorded {kind} bears on this."
    if closest:
        notice += " These are the closest conversations."
    return {"results": [], "threads": closest, "notice": notice}


@tool(shapes.MEMORY, lean=True, description=f"This project's {kinds.plurals()} and open TODOs: pinned, then newest.")
def project_memory(call: McpCall, project: str = "", limit: int = 20) -> Result:
    with call.index() as db:
        memory = overview.of(db, call.scope(project), _bounded(limit), call.agent)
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
    found = _search(call, as_prose(query), project or None, limit)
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
        found, notice = ask.ask(db, query, call.filters(db, project or None), scope, _bounded(limit), call.agent)
    if found["answer"]:
        cited = [{**source, "passages": []} for source in found["results"] if source["cited"]]
        return {"answer": found["answer"], "results": cited, "notice": notice}
    return {"results": found["results"], "facts": found["facts"], "notice": notice}


def _offer_record(kind: FactKind) -> None:
    @tool(shapes.ONE_FACT, writes=True, lean=True, name=f"record_{kind.name}", description=kind.record_description)
    def record_fact(
        call: McpCall,
        text: str,
        rationale: str = "",
        replaces: str = "",
        private: bool = False,
        project: str = "",
        thread_id: str = "",
        quote: str = "",
        share: bool = False,
    ) -> Result:
        if bool(thread_id) != bool(quote):
            raise core.BadUsage("`thread_id` and `quote` go together", "give both or neither")
        if thread_id and share:
            raise core.BadUsage("a distilled fact is shared only by the user's `memory publish`", "leave `share` out")
        if thread_id:
            call.check_project(project)
            claim = Claim(kind.name, text, rationale, quote)
            with call.index() as db:
                update = from_agent(db, listing.find(db, thread_id), claim, replaces, private)
        else:
            scope = call.scope(project)
            update = record.remember(
                scope, kind.name, text, rationale, replaces, private=private, share=share, author=call.author
            )
        return {**update.fact, "notice": update.notice}


for _kind in KINDS:
    if _kind is not kinds.RULE:
        _offer_record(_kind)


@tool(shapes.ONE_FACT, writes=True, lean=True, description=kinds.RULE.record_description)
def record_rule(
    call: McpCall,
    text: str,
    quote: str = "",
    paths: Sequence[str] = (),
    commands: Sequence[str] = (),
    rationale: str = "",
    replaces: str = "",
    private: bool = False,
    project: str = "",
    thread_id: str = "",
) -> Result:
    triggers = record.Triggers(paths, commands)
    scope = None if thread_id else call.scope(project)
    with call.index(at_once=True) as db:
        if scope:
            statement = stated_rules.Statement(text, quote, rationale, replaces, triggers, private)
            update = stated_rules.add(db, scope, statement, call.author)
        else:
            call.check_project(project)
            claim = Claim("rule", text, rationale, quote, triggers=triggers)
            update = from_agent(db, listing.find(db, thread_id), claim, replaces, private)
    return {**update.fact, "notice": update.notice}


@tool(shapes.PROPOSALS)
def review_memory(call: McpCall, project: str = "") -> Result:
    """The learned facts that the user has yet to keep, drop or publish. Show them, and ask."""
    return {"results": review.proposals(record.Editor(call.scope(project)))[:_MOST_RESULTS]}


@tool(shapes.SETTLED, writes=True, needs_approval=True)
def settle_review(
    call: McpCall, keep: Sequence[str] = (), drop: Sequence[str] = (), publish: Sequence[str] = (), project: str = ""
) -> Result:
    """Carry out the user's own verdicts on review_memory's facts, by id. publish writes them to the repository."""
    with record.editing(call.scope(project)) as editor:
        settled = review.settle(editor, keep, drop, publish)
        return {**settled, "notice": review.notice(editor, settled)}


@tool(shapes.ONE_FACT, writes=True)
def flag_fact(call: McpCall, fact_id: str, reason: str) -> Result:
    """Flag a fact of this project as stale or wrong, for the user to review."""
    with record.editing(call.scope()) as editor:
        fact, notice = curate.flag(editor, editor.find(fact_id), reason, call.author)
    return {**fact, "notice": notice}


@tool(shapes.FACTS)
def list_open_todos(call: McpCall, project: str = "", limit: int = 20) -> Result:
    """What this project's conversations left open in the last 30 days."""
    with call.index() as db:
        return {"results": todos.open_todos(db, call.project_key(db, project))[: _bounded(limit)]}


@tool(shapes.ONE_FACT, writes=True)
def complete_todo(call: McpCall, todo_id: str) -> Result:
    """Close a TODO."""
    with call.index() as db:
        return todos.close(db, todo_id)


tool(learning.Turn, writes=True)(learning.learn)


# Snapshots


@tool(shapes.ONE_SNAPSHOT, writes=True)
def snapshot_session(call: McpCall, thread_id: str = "", label: str = "") -> Result:
    """Mark this conversation, or another, so that any agent can carry on from here."""
    with call.index() as db:
        if thread_id:
            return snapshots.take_indexed(db, listing.find(db, thread_id), label)
        if not call.thread:
            raise core.Failure("the host did not say which conversation this is", "pass `thread_id`")
        snapshot = snapshots.find(snapshots.take(call.thread, label))
        return {key: snapshot[key] for key in ("id", "thread", "label", "at")}


@tool(shapes.SNAPSHOTS)
def list_snapshots(call: McpCall, project: str = "", limit: int = 10) -> Result:
    """Snapshots, newest first."""
    with call.index() as db:
        return {"results": snapshots.newest(db, call.project_key(db, project) if project else None, _bounded(limit))}


@tool(shapes.ONE_SNAPSHOT)
def load_snapshot(call: McpCall, snapshot_id: str, budget: int = DEFAULT_BUDGET) -> Result:
    """Read a conversation as it stood at a snapshot."""
    with call.index() as db:
        return snapshots.load(db, snapshot_id, _bounded(budget, LARGEST_BUDGET))

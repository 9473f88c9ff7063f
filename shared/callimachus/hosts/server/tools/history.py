"""The tools that find and read conversations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from callimachus.hosts.server import shapes
from callimachus.hosts.server.call import McpCall
from callimachus.hosts.server.tools.registry import MOST_RESULTS, Result, bounded, tool
from callimachus.insight import outcomes
from callimachus.memory import kinds, overview, purpose
from callimachus.search import finding
from callimachus.store import thread_rows, vectors, worker_flags
from callimachus.threads import conversation, listing

DEFAULT_BUDGET, LARGEST_BUDGET = 24_000, 96_000
_EMBEDDING_IN_A_CALL = 10
"""Seconds. Hosts give up on a call after about a minute."""


def has_vectors() -> bool:
    return vectors.model_in_use() is not None


def search(
    call: McpCall, query: str, project: str | None, limit: int, also: Sequence[str] = (), **filters: Any
) -> Result:
    with call.index() as db:
        found = finding.search(
            db, query, call.filters(db, project, **filters), bounded(limit), also=also, hybrid=has_vectors()
        )
    return {"results": found.hits, "notice": found.notice}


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
    return search(call, query, project or None, limit, also, names=sources, mine=mine, **filters)


@tool(shapes.THREADS)
def search_current_project(
    call: McpCall, query: str, sources: Sequence[str] = (), branch: str = "", limit: int = 5
) -> Result:
    """Like search_threads, in this repository only."""
    return search(call, query, "", limit, names=sources, branch=branch)


@tool(shapes.RECENT_THREADS)
def recent_threads(
    call: McpCall, project: str = "", sources: Sequence[str] = (), tag: str = "", branch: str = "", limit: int = 10
) -> Result:
    """The newest conversations, with their outcomes. project: a name, a folder, or "." for this one."""
    with call.index() as db:
        return {
            "results": outcomes.recent(
                db, call.filters(db, project or None, sources, tag=tag, branch=branch), bounded(limit)
            )
        }


@tool(shapes.ONE_THREAD, lean=True)
def get_thread(call: McpCall, thread_id: str, around: str = "", budget: int = DEFAULT_BUDGET) -> Result:
    """Read a conversation, within budget characters (at most 96000). around: a snippet's message id to centre on."""
    with call.index() as db:
        number = listing.find(db, thread_id)
        thread = conversation.read(db, number, bounded(budget, LARGEST_BUDGET), around or None)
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


@tool(shapes.PROJECTS)
def list_projects(call: McpCall) -> Result:
    """The projects that have history."""
    with call.index() as db:
        served = [each for each in purpose.of_projects(db) if call.is_served(db, each["project"])]
        return {"results": served[:MOST_RESULTS]}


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

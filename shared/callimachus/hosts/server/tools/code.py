"""The tools for a checkout: its code, its commits, and the commands and errors that were met in it."""

from __future__ import annotations

import os

from callimachus import core
from callimachus.hosts.server import shapes
from callimachus.hosts.server.call import McpCall
from callimachus.hosts.server.tools.registry import Result, bounded, tool
from callimachus.insight import commits, impact
from callimachus.insight.errors import recurring
from callimachus.insight.how import answers
from callimachus.insight.provenance import symbol_history, why
from callimachus.symbols import cache, graph, source_files
from callimachus.threads import files, listing

_LONGEST_OUTLINE = 200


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
            full_path = call.file(path, project)
            if symbol:
                return symbol_history.in_file(db, full_path, symbol, call.agent)
            return why.of_line(db, full_path, line, call.agent)
        filters = call.filters(db, None if os.path.isabs(path) else project)
        return {"results": files.threads_for(db, path, filters, bounded(limit))}


@tool(shapes.CODE)
def code_graph(
    call: McpCall, action: str, target: str, depth: int = impact.DEPTH, project: str = "", limit: int = 25
) -> Result:
    """Before changing code. action: outline (of a file), callers, callees, or impact (of a name or file: callers,
    tests, facts, threads). A name may be Class.name or file:name. Matches by name, not type."""
    if action not in ("outline", "callers", "callees", "impact"):
        raise core.BadUsage(f"there is no action {action!r}", "use outline, callers, callees or impact")
    if depth < 1:
        raise core.BadUsage("`depth` must be at least 1")
    folder, limit = call.scope(project).folder, bounded(limit)
    top = source_files.top_of(folder)
    if action == "outline":
        found = graph.outline(top, graph.path_from_top(top, graph.in_full(folder, target)))
        return {"results": found[:_LONGEST_OUTLINE], "omitted": max(len(found) - _LONGEST_OUTLINE, 0)}
    if action == "impact":
        with call.index() as db:
            reach = impact.of(db, top, impact.named(folder, target), bounded(depth), limit, call.agent)
        return {**reach, "definitions": reach["definitions"][:limit], "tests": reach["tests"][:limit]}
    name = graph.name_in_full(folder, target)
    with cache.opened(top) as code:
        return graph.callers(code, name, limit) if action == "callers" else graph.callees(code, name)


@tool(shapes.COMMITS)
def linked_commits(call: McpCall, thread_id: str = "", project: str = "", limit: int = 10) -> Result:
    """Commits with the conversations that produced them, newest first; or one conversation's commits."""
    with call.index() as db:
        thread = listing.describe(db, [listing.find(db, thread_id)])[0] if thread_id else None
        folder = call.scope(project or (thread and thread["project"]) or "").folder
        found = commits.linked(db, folder, bounded(limit), thread["id"] if thread else None)
        return {"results": found, "notice": commits.partial_clone_note(db, folder)}


@tool(shapes.ISSUES)
def recurring_issues(call: McpCall, project: str = "", limit: int = 10) -> Result:
    """Errors that keep coming back in this project, each with its fix if there was one."""
    with call.index() as db:
        return {"results": recurring.of_project(db, call.project_key(db, project), bounded(limit))}


@tool(shapes.COMMANDS)
def how_to(call: McpCall, task: str, project: str = "", limit: int = 3) -> Result:
    """Shell commands that worked here for a task, such as "run one test"."""
    with call.index() as db:
        found = answers.worked(db, call.project_key(db, project), task, bounded(limit))
    return {"results": found, "notice": None if found else "No command that worked here fits that well."}

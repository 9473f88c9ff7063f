"""The `wip` command."""

import os
from collections.abc import Iterator

from callimachus import sources
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for
from callimachus.insight import branch_state, outcomes
from callimachus.insight.branch_state import BranchState
from callimachus.insight.outcomes import ToldThread
from callimachus.text.human import counted, when


def wip_options(parser: Parser) -> None:
    parser.add_argument("branch", nargs="?", help="a branch (default: the one that is checked out)")
    parser.flag("--all", "every branch, with its last conversation")
    parser.limit(10)
    parser.project("a project's folder or name (default: this one)")


def wip(args: Args) -> Output:
    """Show where the work stands on a branch, or on all."""
    with index_for(args) as db:
        found = branch_state.report(db, os.getcwd(), args.project, args.branch, every=args.all, limit=args.limit)
    return Output({"results": found.states}, lambda: _lines(found.states), found.notice)


def _lines(states: list[BranchState]) -> Iterator[str]:
    for position, state in enumerate(states):
        if position:
            yield ""
        details = [counted(state["conversations"], "conversation"), when(state["updated_at"]), state["pull_request"]]
        branch = style.bold(style.one_line(state["branch"] or "No branch"))
        yield f"{branch}  {style.dim(style.one_line(' · '.join(filter(None, details))))}"
        last, *earlier = state["threads"]
        yield from _thread_lines(last, list(outcomes.lines(last["outcome"])))
        for thread in earlier:
            yield from _thread_lines(thread, list(filter(None, [outcomes.headline(thread["outcome"])])))


def _thread_lines(thread: ToldThread, details: list[str]) -> Iterator[str]:
    yield f"{style.short(thread['id'])}  {style.one_line(thread['outcome']['asked'], style.width() - 12)}"
    yield " " * style.MARGIN + style.dim(f"{sources.label(thread['source'])} · {when(thread['updated_at'])}")
    for detail in details:
        yield from style.wrapped(detail, " " * style.MARGIN, style.MARGIN)

"""The `issues` command."""

from __future__ import annotations

import os
from collections.abc import Iterator

from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for
from callimachus.cli.facts import PROJECT_HELP
from callimachus.insight.errors import recurring
from callimachus.store.index import Db
from callimachus.threads import projects
from callimachus.threads.filters import moment


def _project(db: Db, args: Args) -> str:
    return projects.find(db, args.project) if args.project else projects.key_at(db, os.getcwd())


def issues_options(parser: Parser) -> None:
    parser.flag("--all", "across every project")
    parser.add_argument("--since", metavar="WHEN", help=f"look back this far (default {recurring.DAYS} days)")
    parser.limit(20)
    parser.project(PROJECT_HELP)


def issues(args: Args) -> Output:
    """List the errors that keep coming back, with their fixes."""
    with index_for(args) as db:
        since = moment(args.since) if args.since else None
        found = recurring.of_project(db, None if args.all else _project(db, args), args.limit, since)

    def lines() -> Iterator[str]:
        for issue in found:
            yield f"{style.short(issue['id'])}  {style.bold(style.one_line(issue['error']))}"
            often = f"{style.counted(issue['count'], 'time')} in {issue['threads']} threads"
            yield " " * 10 + style.dim(
                f"{often} · last {style.when(issue['last_at'])} · thread {issue['thread_ids'][0][:8]}"
            )
            if fix := issue["fix"]:
                yield from style.wrapped(f"{fix['summary']} (thread {fix['thread'][:8]})", style.dim("     fix  "), 10)

    window = "that time" if args.since else f"the last {recurring.DAYS} days"
    notice = None if found else f"No error came up in two threads in {window}. Try --since, or --all for every project."
    return Output({"results": found}, lines, notice)

"""The `how` command."""

from __future__ import annotations

import os
from collections.abc import Iterator

from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for
from callimachus.cli.facts import PROJECT_HELP
from callimachus.insight.how.answers import worked
from callimachus.threads import projects


def how_options(parser: Parser) -> None:
    parser.text("task", "what you want to do")
    parser.limit(5)
    parser.project(PROJECT_HELP)


def how(args: Args) -> Output:
    """Show the commands that worked for a task."""
    with index_for(args) as db:
        project = projects.find(db, args.project) if args.project else projects.key_at(db, os.getcwd())
        found = worked(db, project, args.task, args.limit)

    def lines() -> Iterator[str]:
        for row in found:
            yield style.bold(style.one_line(row["command"]))
            use = f"{style.counted(row['runs'], 'run')} in {style.counted(row['threads'], 'thread')}"
            facts = (row["purpose"], use, f"last {style.when(row['last_at'])}", f"thread {row['thread'][:8]}")
            yield "  " + style.dim(style.one_line(" · ".join(filter(None, facts))))

    notice = None if found else "No command that worked in this project fits that well. Try fewer words, or --project."
    return Output({"results": found}, lines, notice)

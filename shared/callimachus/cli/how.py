"""The `how` command."""

from __future__ import annotations

import os

from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for
from callimachus.cli.facts import PROJECT_HELP
from callimachus.insight.errors.how import worked
from callimachus.threads import projects


def how_options(parser: Parser) -> None:
    parser.text("task", "what you want to do")
    parser.limit(5)
    parser.project(PROJECT_HELP)


def how(args: Args) -> Output:
    with index_for(args) as db:
        project = projects.find(db, args.project) if args.project else projects.key_at(db, os.getcwd())
        found = worked(db, project, args.task, args.limit)
    rows = [(row["runs"], row["threads"], style.when(row["last_at"]), row["command"]) for row in found]
    notice = None if found else "No command like that has worked in this project. Try other words, or --project."
    return Output({"results": found}, lambda: style.table(("runs", "threads", "last", "command"), rows), notice)

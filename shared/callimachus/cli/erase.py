"""forget."""

from __future__ import annotations

from collections.abc import Iterator

from callimachus import core, projects, threads
from callimachus import forget as forgetting
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, confirmed, index_for
from callimachus.filters import moment


def forget_options(parser: Parser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="a thread")
    parser.project("every thread of this project")
    parser.add_argument("--since", metavar="WHEN", help="messages from this time on")
    parser.add_argument("--until", metavar="WHEN", help="messages up to this time; a day is included")
    parser.flag("--dry-run", "only show what would be erased")
    parser.flag("--yes", "do not ask")


def forget(args: Args) -> Output:
    if all(value is None for value in (args.id, args.project, args.since, args.until)):
        raise core.BadUsage("say what to forget: an ID, --project, or --since and --until")
    since = None if args.since is None else moment(args.since)
    until = None if args.until is None else moment(args.until, end=True)
    if since and until and since > until:
        raise core.BadUsage("--since is later than --until; swap them")
    with index_for(args) as db:
        thread = None if args.id is None else threads.find(db, args.id)
        project = None if args.project is None else projects.find(db, args.project)
        plan = forgetting.plan(db, thread, project, since, until)

    def lines() -> Iterator[str]:
        for erasure in plan.erasures:
            extent = ("all " if erasure["whole"] else "only ") + style.counted(erasure["messages"], "message")
            yield f"{style.short(erasure['id'])}  {style.one_line(erasure['title'], 70)}  {style.dim(extent)}"
        if plan.copies:
            yield "\nThe agents' own files are not ours to change. They will not be read for this again:"
            yield from (f"  {style.home_relative(path)}" for path in plan.copies)

    erased = bool(plan.erasures) and confirmed(args, "Erase this for good?", lines())
    if erased:
        forgetting.carry_out(plan)
        notice = "Erased." + " To keep new threads out too, add the project to exclude.projects." * bool(project)
    else:
        notice = "Nothing was erased. Add --yes to erase this." if plan.erasures else "Nothing matches."
    data = {"results": plan.erasures, "erased": erased, "copies": plan.copies}
    return Output(data, list if erased and not args.yes else lines, notice)

"""snapshot, snapshots and resume."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.cli import pager, style, transcript
from callimachus.cli.command import Args, Output, Parser, filters_of, index_for, positive
from callimachus.hosts import resume
from callimachus.threads import listing, projects
from callimachus.threads import snapshots as saved
from callimachus.threads.filters import Filters

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes


def snapshot_options(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="a thread")
    parser.add_argument("-l", "--label", help="a name to know it by")


def snapshot(args: Args) -> Output:
    """Mark a thread as it stands now."""
    with index_for(args) as db:
        taken = saved.take_indexed(db, listing.find(db, args.id), args.label)
    return Output(taken, lambda: _table([taken]), f"Carry on from it with `callimachus resume {taken['id'][:8]}`.")


def _table(found: list[saved.Snapshot]) -> Iterator[str]:
    rows = [
        (each["id"][:8], style.when(each["at"]), each["label"] or "", each["thread"][:8], each["title"][:60])
        for each in found
    ]
    return style.table(("snapshot", "taken", "label", "thread", "title"), rows)


def snapshots_options(parser: Parser) -> None:
    parser.add_argument(
        "action", nargs="?", default="list", choices=("list", "read", "delete"), help="list is the default"
    )
    parser.add_argument("id", nargs="?", metavar="ID", help="read, delete: a snapshot")
    parser.add_argument(
        "--budget", type=positive, default=saved.BUDGET, metavar="CHARS", help="read: at most this much"
    )
    parser.limit(50)
    parser.project()


def snapshots(args: Args) -> Output:
    """List, read or delete snapshots."""
    if bool(args.id) == (args.action == "list"):
        raise core.BadUsage("use `snapshots`, `snapshots read ID` or `snapshots delete ID`")
    if args.action == "delete":
        deleted: shapes.Deleted = {"id": saved.delete(args.id)}
        return Output(deleted, list, "Deleted. Its thread is still in the archive.")
    with index_for(args) as db:
        if args.action == "read":
            loaded = saved.load(db, args.id, args.budget)
            summary = [f"\n{style.bold('Summary')}\n{style.clean(loaded['summary'])}"] if loaded["summary"] else []
            return Output(loaded, lambda: [*transcript.lines(loaded["conversation"]), *summary])
        found = saved.newest(db, args.project and projects.find(db, args.project), args.limit)
    notice = None if found else "There are no snapshots. Take one with `callimachus snapshot ID`."
    return Output({"results": found}, lambda: _table(found), notice)


def resume_options(parser: Parser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="a thread or a snapshot; without one, the picker opens")
    parser.flag("--interactive", "open the picker, with ID as the words to search for", "-i")
    parser.add_argument("-a", "--agent", help="hand it to this agent, not its own")
    parser.flag("--print", "print the command, or the text that would be handed over, and start nothing")
    parser.filters(20)


def resume_(args: Args) -> Output | None:
    """Carry on with a thread or a snapshot in an agent."""
    if args.interactive or args.id is None:
        args.query = getattr(args, "query", args.id)  # It has one if the picker is reopened.
        return pick_and_resume(args, "resume", "ID")
    with index_for(args) as db:
        if filters_of(db, args) != Filters(sources=[]):
            raise core.BadUsage("filters narrow the picker, which an id does not open", "leave out one or the other")
        plan = resume.plan(db, args.id, args.agent)
    return _carry_on(plan, start=not (args.print or args.json or args.demo))


def pick_and_resume(args: Args, command: str, argument: str) -> Output | None:
    """Open the picker, and carry on with the thread that is chosen. Without a terminal, the argument is required."""
    if args.json or not pager.screen():
        if args.interactive:
            raise core.BadUsage("the picker needs a terminal, and prints no JSON", "leave out -i")
        raise core.BadUsage(f"the following arguments are required: {argument}", f"see `callimachus {command} --help`")
    if getattr(args, "also", None):
        raise core.BadUsage("the picker searches for one phrasing", "leave out --or")
    from callimachus.cli.picker import opening

    start = not (getattr(args, "print", False) or args.demo)
    plan = opening.choose(args, will_start=start)
    return _carry_on(plan, start=start) if plan else None


def _carry_on(plan: resume.Resumption, *, start: bool) -> Output | None:
    notice = None
    if gone := plan["gone_folder"]:
        notice = (
            f"Its folder {gone} is gone, so it carries on in {plan['cwd']}. "
            "If the project has moved, see `callimachus projects link`."
        )
    if start:
        if notice:
            style.warn(notice)
        resume.launch(plan)
        return None
    text = plan["prompt"] or f"cd {shlex.quote(plan['cwd'])} && {shlex.join(plan['command'])}"
    return Output(plan, lambda: [style.clean(text)], notice)

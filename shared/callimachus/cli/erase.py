"""The `forget` command."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, catch_up, confirmed, index_for
from callimachus.cli.erasures import erasure_line
from callimachus.cli.facts import fact_lines
from callimachus.memory import curate
from callimachus.memory.authors import author_of_command, require_user_if_guarded
from callimachus.threads.filters import unambiguous_moment
from callimachus.upkeep.forget import request as forgetting
from callimachus.upkeep.forget.request import Copies, FactPlan, ForgetRequest, ThreadsPlan

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes
    from callimachus.memory.model import Fact

_QUESTION = "Erase this for good?"
_NOT_ERASED = "Nothing was erased. Add --yes to erase this."


def forget_options(parser: Parser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="a thread, or a fact of the project that you are in")
    parser.project("every thread of this project, and without dates its private facts and purpose")
    parser.add_argument(
        "--since", metavar="WHEN", help="messages from this time on: a span (45min, 30d, 6mo) or a date"
    )
    parser.add_argument("--until", metavar="WHEN", help="messages up to this time; a day is included")
    parser.flag("--dry-run", "only show what would be erased")
    parser.flag("--yes", "do not ask")


def forget(args: Args) -> Output:
    """Show what would be erased, and erase it once the user agrees."""
    since = None if args.since is None else unambiguous_moment(args.since)
    until = None if args.until is None else unambiguous_moment(args.until, end=True)
    request = ForgetRequest(args.id, args.project, since, until)
    request.check()  # Before catching up, which can take a while.
    if args.id is None and not args.dry_run:
        catch_up()  # Whatever --no-refresh says, and however long it takes: a thread that is not listed would stay.
    with index_for(args) as db:
        plan = forgetting.plan(db, request, os.getcwd())
    return _forget_fact(args, plan) if isinstance(plan, FactPlan) else _forget_threads(args, request, plan)


def _command(args: Args) -> list[str]:
    """The words of this request, for the user to run in an agent's place."""
    words = ["forget", args.id] if args.id else ["forget"]
    for option, value in (("--project", args.project), ("--since", args.since), ("--until", args.until)):
        if value:
            words += [option, value]
    return words


def _carry_out(plan: FactPlan | ThreadsPlan) -> Copies:
    outcome = forgetting.carry_out(plan)
    if outcome.wiki_problem:
        style.warn(f"the kept wiki may still hold it: {outcome.wiki_problem}")
    return outcome.copies


def _forget_fact(args: Args, plan: FactPlan) -> Output:
    erased = confirmed(args, _QUESTION, _fact_lines(plan, plan.copies))
    if erased:
        require_user_if_guarded(author_of_command(), plan.fact, "forget", *_command(args))
    copies = _carry_out(plan) if erased else plan.copies
    data: shapes.Forgotten[Fact] = {"results": [plan.fact], "erased": erased, "copies": copies.listed()}
    already_shown = erased and not args.yes
    return Output(
        data, lambda: [] if already_shown else _fact_lines(plan, copies), "Erased." if erased else _NOT_ERASED
    )


def _forget_threads(args: Args, request: ForgetRequest, plan: ThreadsPlan) -> Output:
    erased = not plan.is_empty and confirmed(args, _QUESTION, _thread_lines(request, plan, plan.copies))
    if erased:
        curate.require_user_to_forget(author_of_command(), {fact["id"] for fact in plan.facts}, *_command(args))
    copies = _carry_out(plan) if erased else plan.copies
    if not erased:
        notice = "Nothing matches." if plan.is_empty else _NOT_ERASED
    elif args.project and not any(erasure["excluded"] for erasure in plan.erasing.erasures):
        notice = "Erased. To keep new threads out too, add the project to exclude.projects."
    else:
        notice = "Erased."
    data: shapes.ForgottenThreads = {
        "results": plan.erasing.erasures,
        "erased": erased,
        "copies": copies.listed(),
        "since": None if request.since is None else core.iso(request.since),
        "until": None if request.until is None else core.iso(request.until),
        "facts": plan.facts,
        "purpose": plan.purpose,
        "snapshots": plan.snapshots,
    }
    already_shown = erased and not args.yes
    return Output(data, lambda: [] if already_shown else _thread_lines(request, plan, copies), notice)


def _fact_lines(plan: FactPlan, copies: Copies) -> Iterator[str]:
    yield from fact_lines(plan.fact)
    yield from (f"It stays in {style.one_line(copy)}." for copy in copies.listed())


def _local_time(at: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %z", time.localtime(at // 1000))


def _thread_lines(request: ForgetRequest, plan: ThreadsPlan, copies: Copies) -> Iterator[str]:
    if request.since or request.until:
        start = _local_time(request.since) if request.since else "the beginning"
        yield f"Messages from {start} to {_local_time(request.until or core.now())}."
    yield from map(erasure_line, plan.erasing.erasures)
    if any(erasure["author"] for erasure in plan.erasing.erasures):
        yield "What a teammate shared goes from this machine alone, and is not received again."
    if plan.only_in_backups:
        yield f"Of these, only an automatic backup still has {', '.join(map(style.short, plan.only_in_backups))}."
    for fact in plan.facts:
        yield f"{style.short(fact['id'])}  {style.one_line(fact['text'], 70)}  {style.dim(style.clean(fact['kind']))}"
    yield from (f"{style.short(id)}  {style.dim('snapshot')}" for id in plan.snapshots)
    if plan.purpose:
        yield f"The project's purpose: {style.one_line(plan.purpose)}"
    if plan.is_by_time_alone and not plan.is_empty:
        yield "\nThis machine will read or import no other message from that time."
        yield "A thread that only another machine has is erased only if you agree there."
    yield from _paths(
        "The agents' own files are not ours to change. They will not be read for this again:", copies.originals
    )
    yield from _paths("These exports and wiki pages hold or cite it, and stay until you delete them:", copies.pages)
    yield from _paths("These copies may hold it. A restore or a sync does not bring it back here:", copies.backups)


def _paths(heading: str, paths: list[str]) -> Iterator[str]:
    if paths:
        yield f"\n{heading}"
        yield from (f"  {style.home_relative(path)}" for path in paths)

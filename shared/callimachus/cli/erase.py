"""The `forget` command."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, confirmed, index_for
from callimachus.cli.facts import fact_lines
from callimachus.threads.filters import moment
from callimachus.upkeep.forget import request as forgetting
from callimachus.upkeep.forget.request import Copies, FactPlan, ForgetRequest, ThreadsPlan

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes
    from callimachus.memory.model import Fact
    from callimachus.upkeep.forget.threads import Erasure

_QUESTION = "Erase this for good?"
_NOT_ERASED = "Nothing was erased. Add --yes to erase this."


def forget_options(parser: Parser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="a thread, or a fact of the project that you are in")
    parser.project("every thread of this project")
    parser.add_argument("--since", metavar="WHEN", help="messages from this time on")
    parser.add_argument("--until", metavar="WHEN", help="messages up to this time; a day is included")
    parser.flag("--dry-run", "only show what would be erased")
    parser.flag("--yes", "do not ask")


def forget(args: Args) -> Output:
    since = None if args.since is None else moment(args.since)
    until = None if args.until is None else moment(args.until, end=True)
    request = ForgetRequest(args.id, args.project, since, until)
    request.check()  # Before catching up, which can take a while.
    with index_for(args) as db:
        plan = forgetting.plan(db, request, os.getcwd())
    return _forget_fact(args, plan) if isinstance(plan, FactPlan) else _forget_threads(args, plan)


def _carry_out(plan: FactPlan | ThreadsPlan) -> Copies:
    outcome = forgetting.carry_out(plan)
    if outcome.wiki_problem:
        style.warn(f"the kept wiki may still hold it: {outcome.wiki_problem}")
    return outcome.copies


def _forget_fact(args: Args, plan: FactPlan) -> Output:
    erased = confirmed(args, _QUESTION, _fact_lines(plan, plan.copies))
    copies = _carry_out(plan) if erased else plan.copies
    data: shapes.Forgotten[Fact] = {"results": [plan.fact], "erased": erased, "copies": copies.listed()}
    already_shown = erased and not args.yes
    return Output(
        data, lambda: [] if already_shown else _fact_lines(plan, copies), "Erased." if erased else _NOT_ERASED
    )


def _forget_threads(args: Args, plan: ThreadsPlan) -> Output:
    erasures = plan.erasing.erasures
    erased = bool(erasures) and confirmed(args, _QUESTION, _thread_lines(plan, plan.copies))
    copies = _carry_out(plan) if erased else plan.copies
    if not erased:
        notice = _NOT_ERASED if erasures else "Nothing matches."
    elif args.project:
        notice = "Erased. To keep new threads out too, add the project to exclude.projects."
    else:
        notice = "Erased."
    data: shapes.Forgotten[Erasure] = {"results": erasures, "erased": erased, "copies": copies.listed()}
    already_shown = erased and not args.yes
    return Output(data, lambda: [] if already_shown else _thread_lines(plan, copies), notice)


def _fact_lines(plan: FactPlan, copies: Copies) -> Iterator[str]:
    yield from fact_lines(plan.fact)
    yield from (f"It stays in {style.one_line(copy)}." for copy in copies.listed())


def _thread_lines(plan: ThreadsPlan, copies: Copies) -> Iterator[str]:
    for erasure in plan.erasing.erasures:
        extent = ("all " if erasure["whole"] else "only ") + style.counted(erasure["messages"], "message")
        yield f"{style.short(erasure['id'])}  {style.one_line(erasure['title'], 70)}  {style.dim(extent)}"
    yield from _paths(
        "The agents' own files are not ours to change. They will not be read for this again:", copies.originals
    )
    yield from _paths("These exports and wiki pages hold or cite it, and stay until you delete them:", copies.pages)
    if plan.reaches_other_machines:
        yield "\nA sync erases this stretch of time on your other machines too, also from threads not listed here."
    yield from _paths("These copies may hold it. A restore or a sync does not bring it back here:", copies.backups)


def _paths(heading: str, paths: list[str]) -> Iterator[str]:
    if paths:
        yield f"\n{heading}"
        yield from (f"  {style.home_relative(path)}" for path in paths)

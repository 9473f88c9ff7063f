"""forget."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, confirmed, index_for
from callimachus.cli.facts import fact_lines
from callimachus.memory import record, scope
from callimachus.store import backup_log
from callimachus.store.index import Db
from callimachus.threads import listing, projects
from callimachus.threads.filters import moment
from callimachus.upkeep.forget import fact as erase
from callimachus.upkeep.forget import threads as forgetting
from callimachus.upkeep.wiki import copies as published

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes
    from callimachus.memory.model import Fact


def forget_options(parser: Parser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="a thread, or a fact of the project that you are in")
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
        raise core.BadUsage("--since is later than --until", "swap them")
    with index_for(args) as db:
        if args.id and (erased_fact := _forget_fact(db, args)):
            return erased_fact
        thread = None if args.id is None else listing.find(db, args.id)
        project = None if args.project is None else projects.find(db, args.project)
        plan = forgetting.plan(db, thread, project, since, until)
    pages = published.of_threads([erasure["id"] for erasure in plan.erasures])
    backups = backup_log.copies() if plan.erasures else []

    def lines() -> Iterator[str]:
        for erasure in plan.erasures:
            extent = ("all " if erasure["whole"] else "only ") + style.counted(erasure["messages"], "message")
            yield f"{style.short(erasure['id'])}  {style.one_line(erasure['title'], 70)}  {style.dim(extent)}"
        if plan.copies:
            yield "\nThe agents' own files are not ours to change. They will not be read for this again:"
            yield from (f"  {style.home_relative(path)}" for path in plan.copies)
        if pages:
            yield "\nThese exports and wiki pages hold or cite it, and stay until you delete them:"
            yield from (f"  {style.home_relative(path)}" for path in pages)

        if core.setting("sync.target") and (since or until) and not (thread or project):
            yield "\nA sync erases this stretch of time on your other machines too, also from threads not listed here."
        if backups:
            yield "\nThese copies may hold it. A restore or a sync does not bring it back here:"
            yield from (f"  {style.home_relative(path)}" for path in backups)

    erased = bool(plan.erasures) and confirmed(args, "Erase this for good?", lines())
    if erased:
        forgetting.carry_out(plan)
        pages += _update_wiki()
        notice = "Erased." + " To keep new threads out too, add the project to exclude.projects." * bool(project)
    else:
        notice = "Nothing was erased. Add --yes to erase this." if plan.erasures else "Nothing matches."
    data: shapes.Forgotten[forgetting.Erasure] = {
        "results": plan.erasures,
        "erased": erased,
        "copies": plan.copies + pages + backups,
    }
    return Output(data, list if erased and not args.yes else lines, notice)


def _update_wiki() -> list[str]:
    """The kept wiki's folder, if it could not be brought up to date and so is one more copy."""
    if problem := published.update_kept():
        style.warn(f"the kept wiki may still hold it: {problem}")
        return [core.setting("wiki.folder")]
    return []


def _forget_fact(db: Db, args: Args) -> Output | None:
    """None if the id is no fact's."""
    here = scope.named(db, args.project, os.getcwd())
    book = record.Editor(here)
    if not book.matching(args.id):
        return None
    if listing.matching(db, args.id):
        raise core.Failure(f"{args.id!r} fits both a thread and a fact", "give more of the id")
    fact = book.find(args.id)
    copies = erase.copies(book, fact) + published.of_fact(fact["id"], fact["text"]) + backup_log.copies()

    def lines() -> Iterator[str]:
        yield from fact_lines(fact)
        yield from (f"It stays in {style.one_line(copy)}." for copy in copies)

    if erased := confirmed(args, "Erase this for good?", lines()):
        with record.editing(here) as book:
            erase.forget(book, fact)
        copies += _update_wiki()
    notice = "Erased." if erased else "Nothing was erased. Add --yes to erase this."
    data: shapes.Forgotten[Fact] = {"results": [fact], "erased": erased, "copies": copies}
    return Output(data, list if erased and not args.yes else lines, notice)

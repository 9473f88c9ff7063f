"""distill, knowledge and ask."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, filters_of, index_for
from callimachus.cli.facts import asking_agent, fact_lines, listed, scope_of
from callimachus.memory import overview, render
from callimachus.store.index import Db
from callimachus.threads import listing

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes
    from callimachus.distill.queue import Waiting
    from callimachus.distill.run import Outcome

_NO_ENGINE = "no engine is set; choose one with `callimachus engine use`, or ask your agent to use the `distill` skill"


def distill_options(parser: Parser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="a thread")
    parser.flag("--auto", "work through the last 30 days' threads now, within the daily caps")
    parser.flag("--status", "show the queue, what was spent, and what was given up on")


def distill(args: Args) -> Output:
    from callimachus.distill import engines, queue
    from callimachus.upkeep import wiki

    if sum(map(bool, (args.id, args.auto, args.status))) != 1:
        raise core.BadUsage("use `distill ID`, `distill --auto` or `distill --status`")
    if not args.status and not engines.current():
        raise core.Failure(_NO_ENGINE)
    with index_for(args) as db:
        if args.status:
            return _status(db)
        if args.auto:
            output = _batch(db, quiet=args.json)
        else:
            number = listing.find(db, args.id)
            outcome = queue.one(db, number)
            found = overview.of_thread(db, number)
            dropped = [f"Dropped, since {item['reason']}: {item['text']}" for item in outcome["dropped"]]
            notice = f"{_spent(outcome)}." if outcome["calls"] else "Nothing is new, so no model was called."
            data: shapes.Distilled = {**found, **outcome}
            output = Output(data, lambda: [*_knowledge_lines(found), *map(style.one_line, dropped)], notice)
        wiki.keep_up_to_date(db)
    return output


def _spent(outcome: Outcome) -> str:
    counts = {"fact": len(set(outcome["recorded"])), "call": outcome["calls"], "token": outcome["tokens_spent"]}
    return ", ".join(style.counted(count, noun) for noun, count in counts.items())


def _batch(db: Db, *, quiet: bool) -> Output:
    from callimachus.distill import queue

    def report(outcome: Outcome) -> bool:
        if not quiet and sys.stderr.isatty():
            print(f"{style.short(outcome['thread'])}  {_spent(outcome)}", file=sys.stderr)
        return True

    batch = queue.work(db, unattended=False, report=report)
    if not batch["results"] and (batch["failed"] or batch["unavailable"]):
        raise core.Failure(batch["stopped"] or str(batch["failed"][0]["problem"]))
    notices = [f"Distilled {style.counted(len(batch['results']), 'thread')}."]
    notices += [f"Stopped: {batch['stopped']}."] * bool(batch["stopped"])
    notices += ["`config set distill.auto true` does this in the background."] * (not core.setting("distill.auto"))
    data: shapes.DistilledBatch = {"results": batch["results"], "failed": batch["failed"], "stopped": batch["stopped"]}
    return Output(data, lambda: _waiting_lines("Failed", batch["failed"]), " ".join(notices))


def _waiting_lines(title: str, entries: list[Waiting], most: int = 1000) -> Iterator[str]:
    yield from [style.bold(f"{title} ({len(entries):,})")] * bool(entries)
    for entry in entries[:most]:
        yield f"{style.short(entry['id'])}  {style.one_line(entry['title'], 70)}"
        yield from style.wrapped(style.one_line(entry["problem"] or ""), " " * 10, 10)


def _status(db: Db) -> Output:
    from callimachus.distill import queue

    status = queue.status(db)

    def lines() -> Iterator[str]:
        yield f"Engine     {status['engine'] or 'none'}"
        yield f"Automatic  {'on' if status['auto'] and status['engine'] else 'off'}"
        yield (
            f"Today      {status['threads_today']:,} of {status['daily_threads']:,} threads, "
            f"{status['tokens_today']:,} of {status['daily_tokens']:,} tokens"
        )
        yield from _waiting_lines("Waiting", status["queue"], 10)
        yield from _waiting_lines("Given up", status["gave_up"])

    return Output(status, lines, "`callimachus distill ID` tries one again." if status["gave_up"] else None)


def knowledge_options(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="a thread")


def knowledge(args: Args) -> Output:
    with index_for(args) as db:
        found = overview.of_thread(db, listing.find(db, args.id))
    notice = None if found["handoff"] else f"Not distilled yet: `callimachus distill {found['id'][:8]}` does that."
    return Output(found, lambda: _knowledge_lines(found), notice)


def _knowledge_lines(found: overview.Knowledge) -> Iterator[str]:
    yield from style.heading(found)
    if handoff := found["handoff"]:
        yield from ("", style.bold(f"Handoff ({handoff['type']})"))
        for label, _, text in (line.strip().partition(": ") for line in render.handoff_lines(handoff)):
            yield from style.wrapped(text, style.dim(f"{label.lower():>8}  "), 10)
    for title, facts in (("Decisions", found["decisions"]), ("Gotchas", found["gotchas"]), ("TODOs", found["todos"])):
        yield from ["", style.bold(title), *listed(facts, quotes=True)] if facts else ()


def ask_options(parser: Parser) -> None:
    parser.text("question", "what you want to know")
    parser.filters(6)


def ask(args: Args) -> Output:
    from callimachus import sources
    from callimachus.distill import ask as asking

    with index_for(args) as db:
        filters = filters_of(db, args)._replace(live=list(sources.live_threads()))
        found, notice = asking.ask(
            db, args.question, filters, scope_of(args), args.limit, (asking_agent() or [None])[0]
        )

    def lines() -> Iterable[str]:
        answer = found["answer"]
        for paragraph in answer.split("\n") if answer else ():
            yield from list(style.wrapped(paragraph, "", 0)) or [""]
        for fact in found["facts"]:
            yield from ["", *fact_lines(fact)] if not answer or fact["id"] in found["citations"] else ()
        for source in found["results"]:
            if source["cited"] or not answer:
                yield from ("", *style.heading(source))
            for passage in () if answer else source["passages"] or source["snippets"]:
                label = {"user": "you", "assistant": "agent"}.get(passage["role"], "tool")
                yield from style.wrapped(style.one_line(passage["text"], 500), style.dim(f"{label:>8}  "), 10)

    return Output(found, lines, notice)

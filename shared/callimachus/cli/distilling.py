"""distill, knowledge and ask."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, filters_of, index_for
from callimachus.cli.facts import asking_agent, fact_lines, listed, scope_of
from callimachus.memory import overview, render
from callimachus.store.index import Db
from callimachus.threads import listing

if TYPE_CHECKING:
    from callimachus.distill.ask import CitedAnswer
    from callimachus.distill.queue import Waiting
    from callimachus.distill.run import DistillResult


def distill_options(parser: Parser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="a thread")
    parser.flag("--auto", "work through the last 30 days' threads now, within the daily caps")
    parser.flag("--status", "show the queue, what was spent, and what was given up on")


def distill(args: Args) -> Output:
    """Have the engine distil one thread, or those that wait."""
    from callimachus.distill import queue
    from callimachus.upkeep import wiki

    if sum(map(bool, (args.id, args.auto, args.status))) != 1:
        raise core.BadUsage("use `distill ID`, `distill --auto` or `distill --status`")
    if not args.status:
        queue.require_engine()
    with index_for(args) as db:
        if args.status:
            return _status(db)
        output = _batch(db, quiet=args.json) if args.auto else _one_thread(db, args.id)
        wiki.keep_up_to_date(db)
    return output


def _one_thread(db: Db, id: str) -> Output:
    from callimachus.distill import queue

    found = queue.one(db, listing.find(db, id))
    dropped = [f"Dropped, since {item['reason']}: {item['text']}" for item in found["dropped"]]
    notice = f"{_spent(found)}." if found["calls"] else "Nothing is new, so no model was called."
    return Output(found, lambda: [*_knowledge_lines(found), *map(style.one_line, dropped)], notice)


def _spent(outcome: DistillResult) -> str:
    counts = {"fact": len(set(outcome["recorded"])), "call": outcome["calls"], "token": outcome["tokens_spent"]}
    return ", ".join(style.counted(count, noun) for noun, count in counts.items())


def _batch(db: Db, *, quiet: bool) -> Output:
    from callimachus.distill import queue

    def report(outcome: DistillResult) -> bool:
        if not quiet and sys.stderr.isatty():
            print(f"{style.short(outcome['thread'])}  {_spent(outcome)}", file=sys.stderr)
        return True

    batch = queue.work_now(db, report)
    notices = [f"Distilled {style.counted(len(batch['results']), 'thread')}."]
    if batch["stopped"]:
        notices.append(f"Stopped: {batch['stopped']}.")
    if not core.setting("distill.auto"):
        notices.append("`config set distill.auto true` does this in the background.")
    return Output(batch, lambda: _waiting_lines("Failed", batch["failed"]), " ".join(notices))


def _waiting_lines(title: str, entries: list[Waiting], most: int = 1000) -> Iterator[str]:
    if entries:
        yield style.bold(f"{title} ({len(entries):,})")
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
    """Show what came of a thread: its handoff, facts and TODOs."""
    with index_for(args) as db:
        found = overview.of_thread(db, listing.find(db, args.id))
    notice = None if found["handoff"] else f"Not distilled yet: `callimachus distill {found['id'][:8]}` does that."
    if found["author"]:
        notice = "A teammate's thread is not distilled here, so only the shared facts that cite it are known."
    return Output(found, lambda: _knowledge_lines(found), notice)


def _knowledge_lines(found: overview.Knowledge) -> Iterator[str]:
    yield from style.heading(found)
    if handoff := found["handoff"]:
        yield from ("", style.bold(f"Handoff ({handoff['type']})"))
        for label, text in render.handoff_parts(handoff).items():
            yield from style.wrapped(style.one_line(text, 500), style.dim(f"{label.lower():>8}  "), 10)
    for title, facts in overview.sections(found).items():
        yield from ["", style.bold(title), *listed(facts, quotes=True)]


def ask_options(parser: Parser) -> None:
    parser.text("question", "what you want to know")
    parser.filters(6)


def ask(args: Args) -> Output:
    """Answer a question from history, with the threads that the answer cites."""
    from callimachus import sources
    from callimachus.distill import ask as asking

    with index_for(args) as db:
        filters = filters_of(db, args)._replace(live=list(sources.live_threads()))
        found, notice = asking.ask(db, args.question, filters, scope_of(args), args.limit, asking_agent())
    return Output(found, lambda: _answer_lines(found) if found["answer"] else _retrieved_lines(found), notice)


def _answer_lines(found: CitedAnswer) -> Iterator[str]:
    """The model's answer, and then the facts and threads that it cites."""
    for paragraph in (found["answer"] or "").split("\n"):
        yield from list(style.wrapped(paragraph, "", 0)) or [""]
    for fact in found["facts"]:
        if fact["id"] in found["citations"]:
            yield from ("", *fact_lines(fact))
    for source in found["results"]:
        if source["cited"]:
            yield from ("", *style.heading(source))


def _retrieved_lines(found: CitedAnswer) -> Iterator[str]:
    """With no answer, every fact and passage that was found."""
    for fact in found["facts"]:
        yield from ("", *fact_lines(fact))
    for source in found["results"]:
        yield from ("", *style.heading(source))
        for passage in source["passages"] or source["snippets"]:
            label = style.speaker(passage["role"], source)
            yield from style.wrapped(style.one_line(passage["text"], 500), style.dim(f"{label:>8}  "), 10)

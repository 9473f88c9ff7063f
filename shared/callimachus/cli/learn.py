"""learn."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice

from callimachus import core, sources
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for
from callimachus.cli.facts import PROJECT_HELP, scope_of
from callimachus.distill.learning.batches import Printed, Reading

_NOTHING_NEW = "Nothing here is unread."


def learn_options(parser: Parser) -> None:
    parser.project(PROJECT_HELP)
    parser.flag("--print", "show the next batch, and call no model")
    parser.flag("--all", "with --print, show every batch that is unread")
    parser.flag("--documents", "read the README, guides, decision records and commit messages even if there is history")


def learn(args: Args) -> Output:
    """Find a project's rules in what was typed there."""
    if args.all and not args.print:
        raise core.BadUsage("--all goes with --print")
    scope = scope_of(args)
    with index_for(args) as db:
        reading = Reading(db, scope, sources.live_threads(), with_documents=args.documents)
        return _printed(reading, everything=args.all)


def _printed(reading: Reading, *, everything: bool) -> Output:
    chosen = chain.from_iterable(islice(reading.batches(), None if everything else 1))
    results = [reading.printed(passage) for passage in chosen]
    notice = None if results else _NOTHING_NEW
    if left := len(reading.unread()) - len(results):
        notice = f"`--all` shows {style.counted(left, 'more passage')}."
    return Output({"results": results}, lambda: chain.from_iterable(map(_passage_lines, results)), notice)


def _passage_lines(passage: Printed) -> Iterator[str]:
    marks = [passage["cites"] or (passage["thread"] or "")[:8], (passage["at"] or "")[:10]]
    if passage["repeats"]:
        marks.append(f"also in {style.counted(len(passage['repeats']), 'other thread')}")
    yield style.dim(style.one_line(" · ".join(filter(None, marks))))
    yield from style.wrapped(passage["before"], style.dim("   after  "), 10)
    yield from style.wrapped(passage["text"], style.dim("    text  " if passage["cites"] else "     you  "), 10)

"""learn."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice

from callimachus import core, sources
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, confirmed, index_for, progress_bar
from callimachus.cli.facts import PROJECT_HELP, listed, scope_of
from callimachus.distill import engines
from callimachus.distill.learning import findings, with_engine
from callimachus.distill.learning.batches import Printed, Reading, Size
from callimachus.memory.editor import Editor
from callimachus.memory.model import Fact
from callimachus.upkeep import wiki

_NOTHING_NEW = "This project has nothing new to learn from."
_NO_ENGINE = (
    "No engine is set. To have the agent that you already use do it, open it in this project and use the learn skill "
    "(/learn). Or choose an engine with `callimachus engine use`."
)


class Learning(with_engine.EngineRun):
    engine: str | None
    unread: Size
    """What there was to read before this run."""
    applied: bool
    """Whether the engine was asked to read it."""
    results: list[Fact]
    """The new facts."""


def learn_options(parser: Parser) -> None:
    parser.project(PROJECT_HELP)
    parser.flag("--yes", "do not ask before the engine is called")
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
        if args.print:
            return _printed(reading, everything=args.all)
        output = _with_engine(reading, args)
        wiki.keep_up_to_date(db)
    return output


def _with_engine(reading: Reading, args: Args) -> Output:
    """Show the size, and have the engine read the batches if there is one and the user agrees."""
    unread = reading.size(list(reading.batches()))
    engine = engines.current()
    result: Learning = {**with_engine.nothing(), "engine": engine, "unread": unread, "applied": False, "results": []}
    if not unread["passages"]:
        result["repeated"] = findings.count_repeats(reading)
        return Output(result, list, _NOTHING_NEW + _documents_hint(reading))
    passages, batches = style.counted(unread["passages"], "passage"), style.counted(unread["batches"], "batch")
    preview = [f"A model would read {passages} in {batches}, which takes about {unread['tokens']:,} tokens."]
    if not engine:
        return Output(result, lambda: [*preview, _NO_ENGINE], _NO_ENGINE if args.json else None)
    allowed = max(core.setting("engine.daily_tokens") - engines.spent_today(), 0)
    preview.append(f"They go to {engines.destination()}. Today's cap leaves {allowed:,} tokens.")
    if not confirmed(args, "Go ahead?", preview):
        return Output(result, lambda: preview, "No model was called. To go ahead, run this with --yes.")
    with progress_bar("Learning") as progress:
        ran = with_engine.run(reading, lambda done: progress(done, unread["passages"]) if progress else None)
    facts = Editor(reading.scope).facts
    result = {**result, **ran, "applied": True, "results": [facts[id] for id in ran["recorded"] if id in facts]}
    return Output(result, lambda: _learned_lines(result), _summary(result) + _documents_hint(reading))


def _documents_hint(reading: Reading) -> str:
    return " `--documents` reads the documents and commit messages too." if reading.leaves_documents() else ""


def _learned_lines(result: Learning) -> Iterator[str]:
    yield from listed(result["results"], quotes=True)
    for item in result["dropped"]:
        yield style.one_line(f"Dropped, since {item['reason']}: {item['text']}")


def _summary(result: Learning) -> str:
    counts = {
        "new fact": len(result["results"]),
        "repeat": len(result["repeated"]),
        "call": result["calls"],
        "token": result["tokens_spent"],
    }
    sentences = [", ".join(style.counted(count, noun) for noun, count in counts.items()) + "."]
    if result["stopped"]:
        sentences.append(f"Stopped: {result['stopped']}. Running this again goes on from here.")
    if result["results"]:
        sentences.append("`callimachus memory review` keeps, drops or publishes them.")
    return " ".join(sentences)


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

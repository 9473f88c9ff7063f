"""What the memory commands share: which project, who is asking, and how a fact is shown."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import closing

from callimachus import sources
from callimachus.cli import style
from callimachus.cli.command import Args, index_for
from callimachus.memory import render, scope
from callimachus.memory.model import Fact
from callimachus.memory.scope import Scope
from callimachus.store import index

PROJECT_HELP = "this project (a folder, a name or a remote), not the one that you are in"


def scope_of(args: Args) -> Scope:
    if not args.project:
        return scope.at(os.getcwd())
    with closing(index.open_index()) if os.path.isabs(args.project) else index_for(args) as db:
        return scope.named(db, args.project, os.getcwd())


def asking_agent() -> tuple[str, str] | None:
    """The source and thread of the agent that runs this command, if one does."""
    return next(((source, thread) for thread, source in sources.live_threads().items()), None)


def warn_of(problems: list[str]) -> None:
    for problem in problems[:5]:
        style.warn(problem)
    if len(problems) > 5:
        style.warn(f"and {len(problems) - 5} more lines, which `callimachus memory --json` lists")


def fact_lines(fact: Fact, *, quotes: bool = False) -> Iterator[str]:
    yield from style.wrapped(fact["text"], f"{style.short(fact['id'])}  ", 10)
    yield from style.wrapped(style.one_line(fact["rationale"] or "", 600), style.dim(" because  "), 10)
    if quotes:
        yield from style.wrapped(style.one_line(fact["quote"] or ""), style.dim("   quote  "), 10)
    marks = [
        fact["kind"],
        *render.provenance(fact),
        "yours" * (fact["mine"] and fact["origin"] == "user"),
        "pinned" * fact["pinned"],
    ]
    reach = "all projects" if fact["everywhere"] else fact["visibility"]
    marks += [reach] * (reach != "shared" and fact["kind"] != "todo")
    marks += [f"said in {len(fact['evidence'])} more"] * bool(fact["evidence"])
    status = fact["status"] * (fact["status"] not in ("active", "open"))
    warning = style.paint("31", style.one_line(": ".join(filter(None, (status, fact["reason"])))))
    yield " " * 10 + " · ".join(filter(None, (style.dim(style.one_line(" · ".join(filter(None, marks)))), warning)))


def related_line(label: str, fact: Fact | None) -> Iterator[str]:
    if fact:
        text = f"{fact['id'][:8]} ({(fact['at'] or 'undated')[:10]}) {fact['text']}"
        text += f" (disputed by {', '.join(id[:8] for id in fact['rivals'])})" * bool(fact["rivals"])
        yield from style.wrapped(text, style.dim(f"{label:>8}  "), 10)


def listed(facts: Iterable[Fact], *, quotes: bool = False) -> Iterator[str]:
    for fact in facts:
        yield from fact_lines(fact, quotes=quotes)

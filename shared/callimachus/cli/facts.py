"""What the memory commands share: which project, who is asking, and how a fact is shown."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from callimachus import sources
from callimachus.cli import style
from callimachus.cli.command import Args, Parser, index_for
from callimachus.memory import render, scope
from callimachus.memory.model import Fact
from callimachus.memory.scope import Scope
from callimachus.threads import clones

PROJECT_HELP = "this project (a folder, a name or a remote), not the one that you are in"


def trigger_options(parser: Parser, prefix: str = "") -> None:
    """Add --path and --command. `prefix` begins their help."""
    for name, metavar, example in (("path", "GLOB", "*.sql"), ("command", "PATTERN", "git push*")):
        help = f'{prefix}it arrives with a matching {name}, such as "{example}"; repeatable'
        parser.add_argument(f"--{name}", dest=f"{name}s", action="append", metavar=metavar, help=help)


def scope_of(args: Args) -> Scope:
    """The project that --project names, or the one that holds the working folder."""
    if found := scope.without_index(args.project, os.getcwd()):
        clones.note_working_folder()
        return found
    with index_for(args) as db:
        return scope.named(db, args.project, os.getcwd())


def asking_agent() -> str | None:
    """The source name of the agent that runs this command, if one does."""
    return next(iter(sources.live_threads().values()), None)


def warn_of(problems: list[str]) -> None:
    """Warn of the first few lines of the repository's memory that could not be used."""
    for problem in problems[:5]:
        style.warn(problem)
    if len(problems) > 5:
        style.warn(f"and {len(problems) - 5} more lines, which `callimachus memory --json` lists")


def fact_lines(fact: Fact, *, quotes: bool = False) -> Iterator[str]:
    """A fact's text and rationale, and a line that says where it is from and how it stands."""
    yield from style.wrapped(render.with_topic(fact, fact["text"]), f"{style.short(fact['id'])}  ", 10)
    yield from style.wrapped(style.one_line(fact["rationale"] or "", 600), style.dim(" because  "), 10)
    if quotes:
        yield from style.wrapped(style.one_line(fact["quote"] or ""), style.dim("   quote  "), 10)
    yield from style.wrapped(", ".join(fact["paths"]), style.dim("   paths  "), 10)
    yield from style.wrapped(", ".join(fact["commands"]), style.dim("commands  "), 10)
    marks = style.dim(style.one_line(" · ".join(_marks(fact))))
    status = None if fact["status"] in ("active", "open") else fact["status"]
    warning = style.paint("31", style.one_line(": ".join(filter(None, (status, fact["reason"])))))
    yield " " * 10 + " · ".join(filter(None, (marks, warning)))
    if code_warning := render.code_warning(fact):
        yield " " * 10 + style.paint("31", code_warning)


def _marks(fact: Fact) -> Iterator[str]:
    yield fact["kind"]
    yield from render.provenance(fact)
    if fact["mine"] and fact["origin"] == "user":
        yield "yours"
    if fact["pinned"]:
        yield "pinned"
    visibility = "all projects" if fact["everywhere"] else fact["visibility"]
    if visibility != "shared" and fact["kind"] != "todo":
        yield visibility
    if fact["guard"]:
        yield "guard"
    elif fact["guard_offered"]:
        yield "guard offered"
    if fact["said_in"] > 1:
        yield f"said in {fact['said_in']} threads"


def related_line(label: str, fact: Fact | None) -> Iterator[str]:
    """A fact in brief under a label such as "replaces"; nothing if there is no fact."""
    if fact:
        text = f"{fact['id'][:8]} ({(fact['at'] or 'undated')[:10]}) {fact['text']}"
        if fact["rivals"]:
            text += f" (disputed by {', '.join(id[:8] for id in fact['rivals'])})"
        yield from style.wrapped(text, style.dim(f"{label:>8}  "), 10)


def listed(facts: Iterable[Fact], *, quotes: bool = False) -> Iterator[str]:
    """The lines of several facts."""
    for fact in facts:
        yield from fact_lines(fact, quotes=quotes)

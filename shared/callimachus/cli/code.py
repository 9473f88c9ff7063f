"""code: a file's outline, what calls a name or is called by it, and what a change to it could reach."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import groupby

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for, positive
from callimachus.symbols import cache, graph, source_files
from callimachus.symbols.graph import Caller, Defined, Place
from callimachus.symbols.resolve import CERTAIN
from callimachus.threads import projects

_ACTIONS = """outline FILE: what it defines. callers NAME: what calls it. callees NAME: what it calls. impact
NAME|FILE: its callers to a depth, the tests among them, and the facts and threads on them"""
_SHOWN = 40
_DEFINITIONS_SHOWN = 5
_NO_CALLERS = "Nothing else calls it, though it may be passed as a value."
_NO_CALLERS_OF_A_FILE = "No other file calls into it, though one may use its constants, types or functions as values."


def code_options(parser: Parser) -> None:
    parser.add_argument("action", choices=("outline", "callers", "callees", "impact"), metavar="ACTION", help=_ACTIONS)
    parser.add_argument("target", metavar="NAME|FILE", help="a name may be `save`, `Store.save` or `store.py:save`")
    parser.add_argument(
        "-n", "--limit", type=positive, metavar="N", help=f"at most N callers (default {_SHOWN}; in JSON, all)"
    )
    parser.add_argument("--depth", type=positive, metavar="N", help="impact: follow callers N calls away (default 2)")
    parser.flag("--all", "outline: also constants and signatures")
    parser.add_argument(
        "--project", metavar="P", help="the checkout with this folder or name, not the one that you are in"
    )


def code(args: Args) -> Output:
    """Answer a question about the checkout's code."""
    if not args.target.strip():
        raise core.BadUsage("the name is empty", "name a function, a class or a file")
    folder = projects.full_path(args.project or ".")
    if not os.path.isdir(folder):
        from callimachus.cli.facts import scope_of

        folder = scope_of(args).folder
    if not os.path.isdir(folder):
        raise core.Failure(f"{folder} is not a folder", "give --project the folder of a checkout")
    actions = {"outline": _outline, "callers": _callers, "callees": _callees, "impact": _impact}
    return actions[args.action](args, folder)


def _limit(args: Args) -> int | None:
    return args.limit or (None if args.json else _SHOWN)


def _outline(args: Args, folder: str) -> Output:
    file = graph.in_full(folder, args.target)
    top = source_files.top_of(os.path.dirname(file) if os.path.isfile(file) else folder)
    found = graph.outline(top, graph.path_from_top(top, file), minor=args.all)

    def lines() -> Iterator[str]:
        for each in found:
            depth = sum(outer["line"] < each["line"] <= outer["end_line"] for outer in found if each["owner"])
            span, indent = f"{each['line']}-{each['end_line']}", "  " * depth
            yield style.dim(f"{span:>9}  ") + indent + style.one_line(each["text"], style.width() - 12 - len(indent))

    return Output({"results": found}, lines, None if found else "It defines no function or type.")


def _callers(args: Args, folder: str) -> Output:
    with cache.opened(source_files.top_of(folder)) as symbols:
        found = graph.callers(symbols, graph.name_in_full(folder, args.target), _limit(args))

    def lines() -> Iterator[str]:
        yield from definition_lines(found["definitions"])
        yield from caller_lines(found["results"])

    notices = [] if found["results"] else ["Nothing calls it, though it may be passed as a value."]
    if found["omitted"]:
        notices.append(f"{found['omitted']:,} more: raise -n.")
    return Output(found, lines, " ".join([*notices, graph.CAVEAT]))


def _callees(args: Args, folder: str) -> Output:
    with cache.opened(source_files.top_of(folder)) as symbols:
        found = graph.callees(symbols, graph.name_in_full(folder, args.target))

    def lines() -> Iterator[str]:
        yield from definition_lines(found["definitions"])
        for callee in found["results"]:
            yield f"  {place(callee)}{doubt(callee['match'], callee['reason'])}"
        yield from style.wrapped(style.first_few(found["unresolved"], _SHOWN), style.label("others"), style.MARGIN)

    nothing = "" if found["results"] else "It calls nothing that is defined here. "
    return Output(found, lines, nothing + graph.CAVEAT)


def _impact(args: Args, folder: str) -> Output:
    from callimachus.cli.facts import listed
    from callimachus.insight import impact

    top, target = source_files.top_of(folder), impact.named(folder, args.target)
    with index_for(args) as db:
        found = impact.of(db, top, target, args.depth or impact.DEPTH, _limit(args))

    def lines() -> Iterator[str]:
        if not os.path.isabs(target):
            yield from definition_lines(found["definitions"])
        for depth, callers in groupby(
            (each for each in found["results"] if not each["test"]), lambda each: each["depth"]
        ):
            yield style.bold("Callers" if depth == 1 else f"{depth} calls away")
            for each in callers:
                by_way_of = f" → {style.one_line(each['calls'])}" if depth > 1 or os.path.isabs(target) else ""
                yield f"  {place(each)}{by_way_of}{doubt(each['match'], each['reason'])}"
        yield from _test_lines(found["tests"])
        if found["facts"]:
            yield from ["", style.bold("Facts"), *listed(found["facts"])]
        if found["threads"]:
            yield from ["", style.bold("Threads")]
        for thread in found["threads"]:
            title, details = style.heading(thread)
            yield from (title, details + style.dim(f" · wrote some of {style.one_line(thread['on'])}"))

    notices = []
    if not found["results"]:
        notices.append(_NO_CALLERS_OF_A_FILE if os.path.isabs(target) else _NO_CALLERS)
    unseen = found["omitted"]
    if not args.json:  # The tests that gave way are in their own list.
        unseen -= len(found["tests"]) - sum(each["test"] for each in found["results"])
    if unseen:
        notices.append(f"{style.counted(unseen, 'more caller')}: raise -n.")
    if found["threads"]:
        notices.append("`callimachus cat ID` reads a thread.")
    return Output(found, lambda: _single_spaced(lines()), " ".join([*notices, graph.CAVEAT]))


def _single_spaced(lines: Iterable[str]) -> Iterator[str]:
    """Without the second of two blank lines, which an empty section leaves."""
    for is_blank, run in groupby(lines, lambda line: not line):
        yield from [""] if is_blank else run


def _test_lines(tests: list[Place]) -> Iterator[str]:
    by_file: dict[str, list[str]] = {}
    for test in tests:
        name = f"line {test['line']}" if test["name"] == graph.TOP_LEVEL else test["name"]
        by_file.setdefault(test["path"], []).append(name)
    if tests:
        yield from ["", style.bold(f"Tests ({len(tests):,})")]
    for path, names in list(by_file.items())[:_SHOWN]:
        yield f"  {style.paint(style.MAGENTA, style.one_line(path))}  {style.one_line(style.first_few(names, 2))}"
    if len(by_file) > _SHOWN:
        yield style.dim(f"  {style.counted(len(by_file) - _SHOWN, 'more file')}: --json lists them.")


def place(found: Place) -> str:
    """A path with its line, as an editor opens it, and the name there."""
    name = ".".join(filter(None, (found["owner"], found["name"])))
    path = style.paint(style.MAGENTA, style.one_line(found["path"]))
    return f"{path}:{found['line']}  {style.bold(style.one_line(name))}"


def doubt(match: str, reason: str) -> str:
    return "" if match == CERTAIN else style.paint(style.YELLOW, f"  ({match}: {style.one_line(reason)})")


def definition_lines(definitions: list[Defined]) -> Iterator[str]:
    """What a name was taken to mean."""
    for each in definitions[:_DEFINITIONS_SHOWN]:
        yield f"{place(each)}  {style.dim(each['kind'])}"
    if len(definitions) > 1:
        yield style.dim(f"{len(definitions)} definitions have this name. Class.name or FILE:name picks one.")
    if definitions:
        yield ""


def caller_lines(callers: Iterable[Caller]) -> Iterator[str]:
    for caller in callers:
        yield f"  {place(caller)}{doubt(caller['match'], caller['reason'])}"
        yield "      " + style.dim(style.one_line(caller["text"], style.width() - 6))

"""What a change to a symbol or a file could reach: its callers to a depth, and what is remembered about them."""

from __future__ import annotations

import os
from typing import NamedTuple, TypedDict, cast

from callimachus import core
from callimachus.insight.provenance import symbol_history
from callimachus.insight.provenance.edits import ProjectEdits
from callimachus.memory import scope, view
from callimachus.memory.model import Fact
from callimachus.store.index import Db
from callimachus.symbols import cache, graph, languages
from callimachus.symbols.cache import Code, Symbol
from callimachus.symbols.graph import Caller, Defined, Judged, Place
from callimachus.symbols.resolve import CERTAIN, POSSIBLE, UNLIKELY, Site, Verdict
from callimachus.threads import files
from callimachus.threads.filters import Filters
from callimachus.threads.listing import Thread

DEPTH = 2
_MOST_FOLLOWED = 300
"""Of the callers at one depth. Past that, the answer is "most of the project" anyway."""
_MOST_FACTS = 10
_MOST_THREADS = 5
_SYMBOLS_TRACED = 4
"""Each costs a `git blame`."""


class Reached(Caller):
    depth: int
    """1 for a direct caller."""
    calls: str
    """The name that it calls."""


class ThreadOn(Thread):
    on: str
    """The symbol that it wrote some of, or the file that it edited."""


class Impact(TypedDict):
    definitions: list[Defined]
    results: list[Reached]
    omitted: int
    tests: list[Place]
    """The callers that are in tests, at any depth, whether or not `results` had room for them."""
    facts: list[Fact]
    threads: list[ThreadOn]


class _Step(NamedTuple):
    judged: Judged
    depth: int


def of(db: Db, top: str, target: str, depth: int, limit: int | None, for_agent: str | None = None) -> Impact:
    """The impact of a name, or of a file that is given by its full path."""
    path = graph.path_from_top(top, target) if os.path.isabs(target) else None
    with cache.opened(top) as code:
        targets = _defined_in(code, path) if path else graph.find(code, target)
        steps = _walk(code, targets, depth)
        steps = [step for step in steps if step.judged.site.file.path != path or step.judged.site.is_test]
        # Tests have a list of their own, so they are the first to give way.
        chosen = sorted(range(len(steps)), key=lambda position: steps[position].judged.site.is_test)
        shown = [steps[position] for position in sorted(chosen[:limit])]
        callers = graph.as_callers(code, [step.judged for step in shown])
    reached = {caller.key: caller for step in steps if (caller := step.judged.site.caller)}.values()
    others = [each for each in reached if not each.is_test]
    with view.opened(scope.at(top), judging=True) as memory:
        facts = _facts(memory, targets, others, path)
        if path:
            edited = files.threads_for(db, os.path.join(top, path), Filters(), _MOST_THREADS)
            threads: list[ThreadOn] = [{**_plain(thread), "on": path} for thread in edited if thread["edited"]]
        else:
            threads = _threads(db, memory, [*targets, *others][:_SYMBOLS_TRACED], for_agent)
    return {
        "definitions": list(map(graph.described, targets)),
        "results": [
            {**caller, "depth": step.depth, "calls": step.judged.site.name}
            for caller, step in zip(callers, shown, strict=True)
        ],
        "omitted": len(steps) - len(shown),
        "tests": [_place(step.judged.site) for step in steps if step.judged.site.is_test],
        "facts": facts,
        "threads": threads,
    }


def named(folder: str, target: str) -> str:
    """What `of` takes for something that a person wrote in a folder: a file's full path, or else the name itself."""
    path = graph.in_full(folder, target)
    is_meant_as_a_path = "/" in target and ":" not in target
    return path if os.path.isfile(path) or is_meant_as_a_path else graph.name_in_full(folder, target)


def _defined_in(code: Code, path: str) -> list[Symbol]:
    if not (file := code.file(path)):
        raise core.Failure(
            f"{path} is ignored, vendored or generated, so it is not in the symbol index",
            "`callimachus code callers NAME` still finds the calls of one of its names",
        )
    found = [each for each in graph.top_level(file) if each.definition.kind != languages.CONSTANT]
    return [each for each in found if not each.is_test] or found


def _place(site: Site) -> Place:
    """The definition that holds a call. A test such as `it("saves", () => save())` has none, so the call stands in."""
    if not site.caller:
        return {"name": graph.TOP_LEVEL, "path": site.file.path, "line": site.call.line, "owner": None}
    definition = site.caller.definition
    return {"name": definition.name, "path": site.file.path, "line": definition.line, "owner": definition.owner or None}


def _walk(code: Code, targets: list[Symbol], depth: int) -> list[_Step]:
    """The first call by which each caller is reached, nearest first. A chain is as doubtful as its weakest call, and
    one with two doubtful calls is dropped, or a common name such as `get` would reach everything."""
    seen: set[tuple[str, int]] = {target.key for target in targets}
    frontier = [(target, CERTAIN) for target in targets]
    steps: list[_Step] = []
    for level in range(1, depth + 1):
        found = [
            judged for symbol, match in frontier[:_MOST_FOLLOWED] for judged in _calls_through(code, symbol, match)
        ]
        frontier = []
        for judged in sorted(found, key=graph.likeliest_first):
            site = judged.site
            if (key := (site.file.path, site.call.caller)) not in seen:
                seen.add(key)
                steps.append(_Step(judged, level))
                if site.caller:
                    frontier.append((site.caller, judged.verdict.match))
    return steps


def _calls_through(code: Code, symbol: Symbol, match: str) -> list[Judged]:
    calls = [judged for judged in graph.calls_to(code, [symbol]) if judged.verdict.match != UNLIKELY]
    if match == CERTAIN:
        return calls
    verdict = Verdict(POSSIBLE, f"by way of {symbol.definition.full_name}", 2)
    return [Judged(site, verdict) for site, own in calls if own.match == CERTAIN]


def _facts(memory: view.View, targets: list[Symbol], callers: list[Symbol], path: str | None) -> list[Fact]:
    """The facts on what was asked about, then those on its callers."""
    found = memory.anchored_to(path) if path else []
    for symbol in (*targets, *callers) if memory.count() else ():
        found += memory.anchored_to(symbol.file.path, symbol.definition.full_name)
    return list({fact["id"]: fact for fact in found}.values())[:_MOST_FACTS]


def _threads(db: Db, memory: view.View, symbols: list[Symbol], for_agent: str | None) -> list[ThreadOn]:
    edits = ProjectEdits(db, memory.scope.checkout())
    found: dict[str, ThreadOn] = {}
    for symbol in symbols:
        if len(found) < _MOST_THREADS:
            for thread in symbol_history.of_symbol(db, memory, edits, symbol, for_agent).threads:
                found.setdefault(thread["id"], {**_plain(thread), "on": symbol.definition.full_name})
    return list(found.values())[:_MOST_THREADS]


def _plain(thread: Thread) -> Thread:
    """A thread without the fields that another result added to it."""
    return cast(Thread, {key: value for key, value in thread.items() if key in Thread.__annotations__})

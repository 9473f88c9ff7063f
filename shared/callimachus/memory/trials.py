"""Where rules would have arrived in a project's past history, had they been in force."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.memory import past_calls, triggers, view
from callimachus.memory.editor import editing
from callimachus.memory.model import Anchor, Fact
from callimachus.memory.past_calls import PastCall
from callimachus.memory.patterns import Triggers
from callimachus.memory.scope import Scope
from callimachus.store.index import Db
from callimachus.text.frame import one_line
from callimachus.threads import projects

_MOST_EXAMPLES = 10
_EXAMPLE_SIZE = 300


class Tried(TypedDict):
    id: str | None
    """None for patterns that were given only to be tried."""
    text: str
    paths: list[str]
    commands: list[str]
    guard: bool
    everywhere: bool
    origin: str
    anchors: list[Anchor]
    """A fact also arrives with the file of a symbol that it names."""


class Example(TypedDict):
    thread: str
    at: str | None
    action: str
    """run, read or edit."""
    call: str
    """The command that matched, or the file's path."""


class Trial(Tried):
    calls: int
    """The tool calls that it matches."""
    notes: int
    """How often it would have been given: once for each agent, until a compaction."""
    stops: int
    """The calls that it would have stopped if it is, or were, a guard: the commands and edits that match a pattern."""
    threads: int
    """The conversations that have such a call. A subagent counts for its conversation."""
    examples: list[Example]
    """The first such call of each of the latest conversations."""


class Trials(TypedDict):
    results: list[Trial]
    """The one that matches the most calls comes first."""
    calls: int
    """All the tool calls of the project."""
    threads: int


class _Hit(NamedTuple):
    call: PastCall
    action: str
    path: str
    stops: bool


def in_force(scope: Scope) -> list[Tried]:
    """The rules in force that can arrive at a tool call."""
    with view.opened(scope, judging=True) as memory:
        return [_tried(rule) for rule in memory.in_force("rule") if triggers.can_arrive(rule)]


def recorded(scope: Scope, id: str) -> Tried:
    """The fact whose id begins with a text, whether or not it is in force."""
    with editing(scope) as editor:
        fact = editor.find(id)
        editor.judge([fact])
        return _tried(fact)


def ad_hoc(scope: Scope, patterns: Triggers) -> Tried:
    """Patterns that belong to no rule. They are refused where `remember` would refuse them."""
    paths, commands = patterns.checked(scope)
    if not paths and not commands:
        raise core.BadUsage("the pattern is empty", 'give one such as --path "*.sql" or --command "git push*"')
    return {
        "id": None,
        "text": "",
        "paths": list(paths),
        "commands": list(commands),
        "guard": False,
        "everywhere": False,
        "origin": "user",
        "anchors": [],
    }


def _tried(fact: Fact) -> Tried:
    return {
        "id": fact["id"],
        "text": fact["text"],
        "paths": fact["paths"],
        "commands": fact["commands"],
        "guard": fact["guard"],
        "everywhere": fact["everywhere"],
        "origin": fact["origin"],
        "anchors": fact["anchors"],
    }


def run(db: Db, scope: Scope, rules: Sequence[Tried]) -> Trials:
    """Match rules against every past tool call of a project, as the hooks would."""
    matcher = triggers.Matcher(rules, scope.folder)

    @cache
    def about(path: str, named: bool) -> list[Tried]:
        return matcher.for_path(path, named=named)

    hits: dict[str | None, list[_Hit]] = defaultdict(list)
    calls, conversations = 0, set()
    for call in past_calls.in_project(db, projects.key_at(db, scope.folder)):
        calls += 1
        conversations.add(call.thread.conversation)
        for id, hit in _hits(call, matcher, about).items():
            hits[id].append(hit)
    results = [_trial(rule, hits[rule["id"]], scope) for rule in rules]
    return {
        "results": sorted(results, key=lambda trial: -trial["calls"]),
        "calls": calls,
        "threads": len(conversations),
    }


def _hits(
    call: PastCall, matcher: triggers.Matcher[Tried], about: Callable[[str, bool], list[Tried]]
) -> dict[str | None, _Hit]:
    """By a rule's id, why it matches a call."""
    does = call.does
    found = {rule["id"]: _Hit(call, "run", "", True) for rule in matcher.for_commands(does.commands, does.elsewhere)}
    for path in does.edited:
        for rule in about(path, True):
            found.setdefault(rule["id"], _Hit(call, "edit", path, rule in about(path, False)))
    for path in does.read:
        for rule in about(path, True):
            found.setdefault(rule["id"], _Hit(call, "read", path, False))
    return found


def _trial(rule: Tried, hits: list[_Hit], scope: Scope) -> Trial:
    firsts: dict[int, _Hit] = {}
    for hit in sorted(hits, key=lambda hit: hit.call.at):
        firsts.setdefault(hit.call.thread.conversation, hit)
    latest = list(reversed(firsts.values()))[:_MOST_EXAMPLES]
    return {
        **rule,
        "calls": len(hits),
        "notes": len({hit.call.context for hit in hits}),
        "stops": sum(hit.stops for hit in hits),
        "threads": len(firsts),
        "examples": [_example(rule, hit, scope) for hit in latest],
    }


def _example(rule: Tried, hit: _Hit, scope: Scope) -> Example:
    what = hit.path
    if not what:  # A line can be a whole script, of which only one command matched.
        matcher = triggers.Matcher([rule], scope.folder)
        commands = [*hit.call.does.commands, *hit.call.does.elsewhere]
        what = next(" ".join(command.layers[0]) for command in commands if matcher.for_commands([command]))
    at = core.iso(hit.call.at) if hit.call.at else None
    return {"thread": hit.call.thread.id, "at": at, "action": hit.action, "call": one_line(what, _EXAMPLE_SIZE)}

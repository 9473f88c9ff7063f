"""rules try: where a rule would have arrived in past history."""

from __future__ import annotations

from collections.abc import Iterator

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, index_for
from callimachus.cli.facts import scope_of
from callimachus.memory import trials
from callimachus.memory.patterns import Triggers
from callimachus.memory.scope import Scope

_EXAMPLES_IN_A_LIST = 2


def try_rules(args: Args) -> Output:
    """Try the rule with an id, the patterns of --path and --command, or with neither every rule in force."""
    here = scope_of(args)
    rules = _chosen(args, here)
    with index_for(args) as db:
        found = trials.run(db, here, rules)
    found["results"] = found["results"][: args.limit]
    examples = None if len(rules) == 1 else _EXAMPLES_IN_A_LIST

    def lines() -> Iterator[str]:
        for trial in found["results"]:
            yield from _trial_lines(trial, examples)
        if rules and found["calls"]:
            calls, threads = style.counted(found["calls"], "tool call"), style.counted(found["threads"], "thread")
            yield f"Tried on {calls} in {threads}."

    return Output(found, lines, _notice(found))


def _chosen(args: Args, here: Scope) -> list[trials.Tried]:
    ids, has_patterns = args.query[1:], bool(args.paths or args.commands)
    if len(ids) > 1 or (ids and has_patterns) or args.remove or args.all:
        raise core.BadUsage(
            "`rules try` takes one rule's id, or --path and --command, or nothing",
            'put a pattern in quotes, as in `callimachus rules try --command "git push*"`',
        )
    if has_patterns:
        return [trials.ad_hoc(here, Triggers(args.paths or (), args.commands or ()))]
    return [trials.recorded(here, ids[0])] if ids else trials.in_force(here)


def _notice(found: trials.Trials) -> str | None:
    if not found["results"]:
        return "No rule here is about a file or a command. Try a pattern with --path or --command."
    if not found["calls"]:
        return "This project has no past tool calls to try it on."
    if any(not (trial["calls"] or trial["paths"] or trial["commands"]) for trial in found["results"]):
        return "A rule without patterns arrives at a tool call only with a file or a symbol that its text names."
    return None


def _trial_lines(trial: trials.Trial, examples: int | None) -> Iterator[str]:
    if trial["id"]:
        yield from style.wrapped(trial["text"], f"{style.short(trial['id'])}  ", 10)
    yield from style.wrapped(", ".join(trial["paths"]), style.dim("   paths  "), 10)
    yield from style.wrapped(", ".join(trial["commands"]), style.dim("commands  "), 10)
    yield from style.wrapped(_summary(trial), " " * 10, 10)
    for example in trial["examples"][:examples]:
        place = f"{(example['at'] or 'undated')[:10]} · thread {example['thread'][:8]} · {example['action']} "
        yield " " * 10 + style.dim(place) + style.one_line(example["call"], max(style.width() - 10 - len(place), 30))
    yield ""


def _summary(trial: trials.Trial) -> str:
    if not trial["calls"]:
        return "Matches no call."
    matches = f"Matches {style.counted(trial['calls'], 'call')} in {style.counted(trial['threads'], 'thread')}"
    given = f"{matches}, and would have been given {style.counted(trial['notes'], 'time')}."
    return f"{given} As a guard it applies to {trial['stops']:,} of those calls." if trial["guard"] else given

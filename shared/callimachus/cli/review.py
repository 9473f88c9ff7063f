"""memory review: list what waits for the user, and keep, drop or publish proposals by id or one key at a time."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output
from callimachus.cli.facts import fact_lines, related_line, scope_of, warn_of
from callimachus.memory import pairs, review
from callimachus.memory.authors import author_of_command, require_user
from callimachus.memory.editor import Editor, editing
from callimachus.memory.model import Fact
from callimachus.memory.review import Item, Settled
from callimachus.memory.scope import Scope

_VERDICTS = {"k": "keep", "d": "drop", "p": "publish"}
_PAIR_TITLES = {pairs.CONTRADICTION: "Two facts contradict.", pairs.DUPLICATE: "One fact repeats another."}
_ON_A_PAIR = "Keeping a proposal on two facts removes the one that goes, and dropping it leaves both."
_INTRODUCTION = "Type a letter and Enter for each. Keep is for you alone, and publish for the team."
_KEYS = "[k]eep  [d]rop  [p]ublish  keep [a]ll the rest  [q]uit  Enter skips: "
_ANSWERS = {"": "", **{answer: word[0] for word in (*_VERDICTS.values(), "all", "quit") for answer in (word, word[0])}}
"""Only a whole answer counts, so that a slip such as `pk` or a stray command publishes nothing."""


def is_about_one_fact(args: Args) -> bool:
    """Whether this is `review keep ID`, `undo ID` or `hide ID`, which are the actions of those names."""
    verb, *ids = args.words or [""]
    if verb == "keep" and len(ids) == 1:
        editor = Editor(scope_of(args))
        return review.id_of(editor, ids[0]) in editor.facts
    return verb in ("undo", "hide")


def run(args: Args) -> Output:
    """Carry out a verdict on the proposals that are named. With none, list them, or at a terminal ask about each."""
    here = scope_of(args)
    if args.words:
        return _settle_named(here, args.words[0], args.words[1:], every=args.all)
    with editing(here) as editor:
        warn_of(editor.records.problems)
        items = review.items(editor)
    proposals = list(filter(review.is_proposal, items))
    is_a_person = sys.stdin.isatty() and sys.stdout.isatty() and author_of_command().origin == "user"
    if proposals and is_a_person and not args.json:
        settled = _ask_about_each(here, proposals)
        others = [item for item in items if not review.is_proposal(item)]
        return Output({"results": others}, lambda: _lines(others), " ".join([settled, *_advice(others)]))
    return Output({"results": items}, lambda: _lines(items), " ".join(_advice(items)) or "Nothing needs review.")


def _lines(items: list[Item]) -> Iterator[str]:
    for item in items:
        if review.is_pair(item):
            yield from _pair_lines(item)
        else:
            yield from fact_lines(item, quotes=item["issue"] in ("new", "proposed"))
            yield from related_line("replaces", item["old"])


def _pair_lines(item: Item) -> Iterator[str]:
    title = style.one_line(f"{_PAIR_TITLES[item['issue']]} {item['reason']}")
    yield from style.wrapped(title, f"{style.short(item['id'])}  ", 10)
    yield from _side("stays", item["fact_id"], item)
    if old := item["old"]:
        yield from _side("goes", old["id"], old)


def _side(label: str, id: str, fact: Fact) -> Iterator[str]:
    marks = [fact["kind"], (fact["at"] or "undated")[:10], fact["visibility"], *fact["paths"], *fact["commands"]]
    text = style.one_line(f"{id[:8]} {fact['text']} ({', '.join(marks)})")
    yield from style.wrapped(text, style.dim(f"{label:>8}  "), 10)


def _advice(items: list[Item]) -> Iterator[str]:
    others = {item["issue"] for item in items if not review.is_proposal(item)}
    if others - {"guard", "gone"}:
        yield "Settle each with `callimachus memory review keep ID`, `undo ID` or `hide ID`."
    if "gone" in others:
        yield "Where the code is gone, `callimachus memory keep ID` keeps the fact, and `hide ID` drops it."
    if "guard" in others:
        yield "`callimachus rules guard ID` accepts a guard that is offered, and with --remove declines it."
    if any(map(review.is_proposal, items)):
        yield "For proposals, `callimachus memory review keep`, `drop` and `publish` take several ids, or --all."
    if any(map(review.is_pair, items)):
        yield f"{_ON_A_PAIR} If the wrong one would stay, `callimachus memory hide` it."


def _settle_named(here: Scope, verb: str, ids: list[str], *, every: bool) -> Output:
    if verb not in _VERDICTS.values():
        raise core.BadUsage(f"`memory review` has no action {verb!r}", "use keep, drop, publish, undo or hide")
    if bool(ids) == every:
        raise core.BadUsage(
            f"`memory review {verb}` takes either ids or --all", "`callimachus memory review` shows ids"
        )
    require_user(author_of_command(), f"{verb} proposals", "memory", "review", verb, *(ids or ["--all"]))
    with editing(here) as editor:
        if every:  # A private fact is published only by its id.
            chosen = (item for item in review.proposals(editor) if verb != "publish" or item["visibility"] != "private")
            ids = [item["id"] for item in chosen]
        settled: Settled = review.settle(editor, **{verb: ids})
        return Output(settled, lambda: [review.notice(editor, settled)])


def _ask_about_each(here: Scope, proposals: list[Item]) -> str:
    """Collect the verdicts with no lock held, and carry them out together. An interruption keeps those given so far."""
    verdicts: dict[str, list[str]] = {verb: [] for verb in _VERDICTS.values()}
    print(_INTRODUCTION)
    for position, item in enumerate(proposals):
        print("\n".join(["", style.bold(f"{position + 1} of {len(proposals)}"), *_lines([item])]))
        if review.is_pair(item):
            print(style.dim(_ON_A_PAIR))
        key = _key(can_publish=bool(here.top))
        if key == "a":
            verdicts["keep"] += [rest["id"] for rest in proposals[position:]]
        if key in ("a", "q"):
            break
        if key:
            verdicts[_VERDICTS[key]].append(item["id"])
    with editing(here) as editor:
        return review.notice(editor, review.settle(editor, **verdicts))


def _key(*, can_publish: bool) -> str:
    while True:
        try:
            key = _ANSWERS.get(input(style.dim(_KEYS)).strip().lower())
        except (EOFError, KeyboardInterrupt):
            return "q"
        if key is None:
            print("Type one of the letters in brackets, and press Enter.")
        elif key == "p" and not can_publish:
            print("Only a git repository can be published to.")
        else:
            return key

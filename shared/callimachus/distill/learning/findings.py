"""Record what a model found in a batch, and tell it what is known already."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, Required, TypedDict

from callimachus import core
from callimachus.distill import facts, request
from callimachus.distill.facts import Claim, Dropped, Ground
from callimachus.distill.learning.batches import Reading, size_of
from callimachus.distill.learning.passages import Passage
from callimachus.distill.parts import Quotable, Quoted
from callimachus.memory import view
from callimachus.memory.editor import Editor, editing
from callimachus.memory.model import LEARNED, Fact
from callimachus.memory.scope import Scope
from callimachus.store import learn_offers
from callimachus.text.frame import one_line

KNOWN_SIZE = 8000
"""Bytes for the known facts that go with a batch."""
_LONGEST_KNOWN = 200
_RULES_A_TURN = 4
_MOST_FINDINGS, _MOST_QUOTES = 40, 20


class Finding(TypedDict, total=False):
    """What a model reports. `instructions` explains the fields."""

    kind: str
    text: str
    rationale: str
    quote: Required[str]
    more_quotes: list[str]
    paths: list[str]
    commands: list[str]
    relation: str
    known: str


class Learned(TypedDict):
    recorded: list[str]
    """The ids of the new facts."""
    repeated: list[str]
    """The ids of the known facts that were said again."""
    dropped: list[Dropped]


class Known(NamedTuple):
    facts: list[Fact]
    lines: list[str]
    """One for each fact, as a model is shown it."""


def known_for(scope: Scope, batch: Sequence[Passage], reader: Literal["engine", "agent"]) -> Known:
    """The facts that a batch may repeat or reverse, and those that the user dropped. If they do not all fit, each
    kind gives those that share most words with the batch. An engine is never shown a private fact."""
    editor = Editor(scope)
    shown = [
        fact
        for fact in editor.facts.values()
        if fact["status"] != "superseded"
        and (request.may_send(fact) or (reader == "agent" and fact["visibility"] == "private" and fact["mine"]))
    ]
    with view.opened(scope) as memory:
        related = memory.scorer.mentioned_in("\n".join(passage.text for passage in batch), shown)
    by_relevance = {fact["id"]: fact for fact in (*related, *shown)}.values()
    known, room, times = Known([], []), KNOWN_SIZE, facts.last_said(editor)
    for fact in _taking_turns(by_relevance):
        marks = [fact["id"][:8], fact["kind"], "dropped" if facts.is_dropped(fact) else times[fact["id"]][:10]]
        line = f"{' '.join(marks)}: {one_line(fact['text'], _LONGEST_KNOWN)}"
        if (room := room - size_of(line) - 1) < 0:
            break
        known.facts.append(fact)
        known.lines.append(line)
    return known


def _taking_turns(ranked: Iterable[Fact]) -> list[Fact]:
    """The facts with the kinds taking turns, so that none can crowd another out. Rules get the most room."""
    counts: Counter[str] = Counter()
    turns: dict[str, float] = {}
    ranked = list(ranked)
    for fact in ranked:
        counts[fact["kind"]] += 1
        turns[fact["id"]] = counts[fact["kind"]] / (_RULES_A_TURN if fact["kind"] == "rule" else 1)
    return sorted(ranked, key=lambda fact: turns[fact["id"]])


def take(reading: Reading, batch: str, items: Sequence[object], shown: Sequence[Fact] | None = None) -> Learned:
    """Record the findings for a batch that was handed out, and then note it as read. They may refer to the facts that
    were `shown`, or with None to any."""
    if not (passages := reading.handed_out(batch)):
        raise core.Failure(f"this project has no batch {batch!r}, or what it held is gone", "ask for the next one")
    quotable = [(passage, Quotable([Quoted(passage.text)])) for passage in passages]
    learned: Learned = {"recorded": [], "repeated": [], "dropped": []}
    with editing(reading.scope) as editor:
        reading.check_nothing_was_forgotten()
        for position, item in enumerate(items):
            earlier = set(editor.facts)
            try:
                if position >= _MOST_FINDINGS:
                    raise core.Failure(f"one answer may hold only {_MOST_FINDINGS} findings")
                claim = facts.claim_of(item, editor, editor.facts.values() if shown is None else shown)
                if not (grounds := _grounds(quotable, claim.quote)):
                    raise core.Failure("its quote is not in the `text` of a passage of this batch, or is too short")
                for quote in request.fields(item, "more_quotes")[:_MOST_QUOTES]:
                    grounds += _grounds(quotable, quote)
                fact = facts.add(editor, claim, grounds, LEARNED).fact
                if facts.is_dropped(fact):
                    raise core.Failure(f"the user dropped it, as fact {fact['id'][:8]}")
            except core.Failure as error:
                learned["dropped"].append(facts.dropped(item, error))
            else:
                learned["repeated" if fact["id"] in earlier else "recorded"].append(fact["id"])
        reading.progress.close(batch)
    learn_offers.make(learn_offers.name_of(reading.project))
    return learned


def _grounds(quotable: list[tuple[Passage, Quotable]], quote: str) -> list[Ground]:
    return [ground for passage, text in quotable if text.find(quote) for ground in _grounds_in(passage, quote)]


def _grounds_in(passage: Passage, quote: str) -> list[Ground]:
    if passage.cites:
        return [Ground(quote, passage.written_at or core.now(), cites=passage.cites)]
    return [Ground(quote, said.at, said.thread, said.agent, True, passage.key) for said in passage.sayings]


def count_repeats(reading: Reading) -> list[str]:
    """Add evidence wherever a passage that gave a fact has been typed again since. That needs no model. Returns the
    ids of the facts that gained any."""
    typed = {passage.key: passage for passage in reading.typed}
    gained = []
    with editing(reading.scope) as editor:
        reading.check_nothing_was_forgotten()
        events = [event for event in facts.evidence(editor) if str(event.get("passage")) in typed]
        noted = {(event.get("id"), event.get("thread"), event.get("said")) for event in events}
        quotes = {(event.get("id", ""), event["passage"]): str(event.get("quote")) for event in events}
        for (id, key), quote in quotes.items():
            grounds = _grounds_in(typed[key], quote)
            has_new = any((id, ground.thread, core.iso(ground.at)) not in noted for ground in grounds)
            if has_new and (fact := editor.facts.get(id)):
                with suppress(core.Failure):  # It could bring back a fact that the user has erased.
                    claim = Claim(fact["kind"], fact["text"], "", quote, repeats=fact)
                    gained.append(facts.add(editor, claim, grounds, LEARNED).fact["id"])
    return gained

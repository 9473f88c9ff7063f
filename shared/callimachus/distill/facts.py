"""Check what a model claims, and record it as a new fact, a reversal, or more evidence for a known fact.

Every claim needs a quote, and takes the quote's date. Distilling and learning both come through here.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.core import Json
from callimachus.distill.parts import Quotable, folded
from callimachus.distill.request import field, fields
from callimachus.memory import record, scope
from callimachus.memory.authors import Author
from callimachus.memory.editor import LONGEST_QUOTE, Editor, Update, editing
from callimachus.memory.gather import tidy
from callimachus.memory.model import DISTILLED, FROM_HISTORY, Fact
from callimachus.memory.patterns import NO_TRIGGERS, Triggers
from callimachus.memory.record import Proposal
from callimachus.store import thread_rows
from callimachus.store.index import Db
from callimachus.text import words
from callimachus.threads import conversation, listing
from callimachus.threads.listing import Thread

_MOST_PATTERNS = 5
_CARRIED = ("type", "thread", "said", "quote", "passage", "carried")
_ALIKE = 0.75
"""The share of their words that two wordings of one fact have in common."""


class Claim(NamedTuple):
    kind: str
    text: str
    rationale: str
    quote: str
    repeats: Fact | None = None
    reverses: Fact | None = None
    triggers: Triggers = NO_TRIGGERS
    refines: Fact | None = None
    """The fact of which this is a better wording."""


class Ground(NamedTuple):
    """A place where a claim's quote was found: a thread, or else the document or commit in `cites`."""

    quote: str
    at: int
    thread: str | None = None
    agent: str | None = None
    typed: bool = False
    """Whether the user typed it."""
    passage: str | None = None
    """The key of the passage of `learn` that holds it."""
    cites: str | None = None


class Dropped(TypedDict):
    text: str
    reason: str


def dropped(item: object, error: core.Failure) -> Dropped:
    """The report on an item of a model's answer that was refused."""
    return {"text": tidy(field(item, "text") or field(item, "quote"), 200), "reason": error.cause}


def claim_of(item: object, editor: Editor, shown: Iterable[Fact]) -> Claim:
    """Read one item of a model's answer, which may refer to the facts that were `shown`. Raises Failure if it is of no
    known kind, or was overturned."""
    named, relation = field(item, "known").rpartition(" ")[2][:8], field(item, "relation")
    other = next((editor.facts.get(fact["id"]) for fact in shown if fact["id"][:8] == named), None)
    if relation == "repeats" and not field(item, "text") and not other:
        raise core.Failure(f"it repeats {named!r}, which is the id of no known fact")
    if other and relation == "repeats":
        return Claim(other["kind"], other["text"], "", field(item, "quote"), repeats=other)
    if field(item, "kind") not in core.FACT_KINDS:
        raise core.Failure("it is neither a " + " nor a ".join(core.FACT_KINDS))
    if other and relation == "outdated":
        raise core.Failure(f"fact {named} has overturned it since")
    return Claim(
        field(item, "kind"),
        field(item, "text"),
        field(item, "rationale"),
        field(item, "quote"),
        refines=other if relation == "refines" else None,
        reverses=other if relation == "reverses" else None,
        triggers=Triggers(
            _narrow(fields(item, "paths"), _is_narrow_path), _narrow(fields(item, "commands"), _names_a_program)
        ),
    )


def _is_narrow_path(glob: str) -> bool:
    """Whether a glob stays inside the repository, and names a folder, a file or an extension."""
    leads_out = core.is_full_path(glob) or glob[:1] == "~" or ".." in re.split(r"[/\\]", glob)
    return not leads_out and bool(re.search(r"\w", glob))


def _names_a_program(glob: str) -> bool:
    return bool(re.match(r"[./]*\w", glob))


def _narrow(patterns: list[str], is_narrow: Callable[[str], bool]) -> list[str]:
    """The first few of a model's patterns that would not match most work."""
    return [pattern for pattern in patterns if is_narrow(pattern.removeprefix("!"))][:_MOST_PATTERNS]


def ground_in(thread: Thread, quotable: Quotable, quote: str) -> Ground:
    """Where a thread says a quote. Raises Failure if it never does."""
    found = quotable.find(quote)
    if not found:
        raise core.Failure(f"its quote is not in thread {thread['id'][:8]}", "copy a few words from it exactly")
    at = found.at or core.to_millis(thread["updated_at"]) or core.now()
    return Ground(quote, at, thread["id"], thread["source"], found.typed)


def evidence(editor: Editor) -> list[Json]:
    """The journal's records of where the project's facts were said."""
    return [event for event in editor.records.events if event.get("type") == "evidence"]


def last_said(editor: Editor) -> dict[str, str]:
    """By id, when each fact was last said or recorded."""
    times = {id: fact["at"] or "" for id, fact in editor.facts.items()}
    for event in evidence(editor):
        if event.get("id") in times:
            times[event["id"]] = max(times[event["id"]], str(event.get("said", "")))
    return times


def is_dropped(fact: Fact) -> bool:
    """Whether the user took a fact away."""
    return fact["status"] in ("hidden", "retracted")


def add(editor: Editor, claim: Claim, grounds: Sequence[Ground], origin: str, private: bool = False) -> Update:
    """Record a claim as a fact, or as more evidence for a known one. Raises Failure, with the reason, if it cannot be
    accepted. A claim that rests only on documents is recorded as a proposal."""
    grounds = sorted(grounds, key=lambda ground: ground.at)
    if claim.kind == "rule" and not any(ground.typed or ground.cites for ground in grounds):
        raise core.Failure("the user did not type its quote", "a rule needs the user's own words")
    times = last_said(editor)
    claim = _as_replacement_or_repeat(claim, grounds, times)
    old, first = claim.reverses, grounds[0]
    known = claim.repeats or _same(editor, claim)
    if known and (overturned := _overturned_again(editor, known, grounds, times)):
        _note(editor, known["id"], grounds)
        claim = Claim(known["kind"], known["text"], known["rationale"] or "", claim.quote, triggers=Triggers.of(known))
        known, old = None, overturned
    if old and old["status"] != "proposed":
        later = [ground for ground in grounds if core.iso(ground.at) >= times[old["id"]]]
        if not later:
            where = first.cites or "this thread"
            raise core.Failure(f"fact {old['id'][:8]} is later than {where}, which therefore cannot reverse it")
        first = later[0]
    if known:
        id, notice = known["id"], "This is known; the thread was added as evidence."
    else:
        fact, notice = record.add_fact(
            editor,
            claim.kind,
            claim.text,
            claim.rationale,
            old if old and old["in_force"] else None,
            private=private,
            local=True,
            author=Author(origin, first.agent, first.thread, core.iso(first.at)),
            triggers=claim.triggers,
            cites=first.cites,
            draws_on=_threads_behind(editor, claim.refines) if claim.refines else (),
            proposed=Proposal(f"a model read it in {first.cites}", first.quote) if first.cites else None,
        )
        id = fact["id"]
        if claim.refines:
            _carry_evidence(editor, claim.refines["id"], id)
    _note(editor, id, grounds)
    return Update(editor.after(id), notice)


def _as_replacement_or_repeat(claim: Claim, grounds: Sequence[Ground], times: dict[str, str]) -> Claim:
    """A refinement replaces its fact, and keeps its patterns unless it has its own. It is only a repeat if the fact is
    not in force, was said later, or would be reworded on the word of a document."""
    if not (old := claim.refines):
        return claim
    is_later = any(ground.thread and core.iso(ground.at) >= times[old["id"]] for ground in grounds)
    if not old["in_force"] or not is_later or tidy(claim.text) == old["text"]:
        return claim._replace(refines=None, repeats=old)
    return claim._replace(reverses=old, triggers=claim.triggers if any(claim.triggers) else Triggers.of(old))


def _threads_behind(editor: Editor, fact: Fact) -> list[str]:
    """The threads that a model's wording of a fact came from."""
    earlier = editor.records.own_lines.get(fact["id"], {}).get("draws_on", ())
    own = [fact["thread"]] if fact["thread"] and fact["origin"] in FROM_HISTORY else []
    return list(dict.fromkeys([*map(str, earlier), *own]))


def _carry_evidence(editor: Editor, old: str, new: str) -> None:
    """Count what was said for a fact for its refinement too. `carried` names the fact that it was first noted for."""
    copies = [
        {"carried": old, **{name: event[name] for name in _CARRIED if name in event}, "id": new}
        for event in evidence(editor)
        if event.get("id") == old
    ]
    if copies:
        editor.scope.write(*copies)


def _same(editor: Editor, claim: Claim) -> Fact | None:
    """The known fact that a claim says again, though the model did not see that. One that the user has dropped or
    replaced must not come back as new, and a dropped one not in slightly other words either."""
    text, old = tidy(claim.text), claim.reverses
    same = (f for f in editor.facts.values() if (f["kind"], f["text"]) == (claim.kind, text))
    if found := max((f for f in same if not old or f["replaces"] == old["id"]), key=_rank, default=None):
        return found
    gone = (f for f in editor.facts.values() if is_dropped(f) and not (old and old["id"] == f["id"]))
    return next((f for f in gone if _are_alike(f["text"], text)), None)


def _rank(fact: Fact) -> tuple[bool, str]:
    return fact["in_force"], fact["at"] or ""


def _are_alike(one: str, other: str) -> bool:
    first, second = (set(words.split(folded(text))) for text in (one, other))
    return len(first & second) > _ALIKE * len(first | second)


def _overturned_again(editor: Editor, fact: Fact, grounds: Sequence[Ground], times: dict[str, str]) -> Fact | None:
    """The fact that took this one's place, if the user has since gone back to this one. What the user or an agent put
    in its place deliberately is not undone by a mere repeat."""
    if fact["status"] != "superseded":
        return None
    for current in editor.facts.values():
        if current["in_force"] and fact["id"] in editor.records.ancestors(current["id"]):
            is_later = any(ground.typed and core.iso(ground.at) > times[current["id"]] for ground in grounds)
            if any((e.get("id"), e.get("carried")) == (current["id"], fact["id"]) for e in evidence(editor)):
                return None  # It was refined, and not given up.
            if is_later and current["origin"] in FROM_HISTORY and current["text"] != fact["text"]:
                return current
    return None


def _note(editor: Editor, id: str, grounds: Sequence[Ground]) -> None:
    """Record each time that a thread said a fact, unless that is known."""
    noted = {(e.get("thread"), e.get("said"), e.get("passage")) for e in evidence(editor) if e.get("id") == id}
    events = []
    for ground in grounds:
        place = (ground.thread, core.iso(ground.at), ground.passage)
        if ground.thread and place not in noted:
            noted.add(place)
            event: Json = {"type": "evidence", "id": id, "thread": ground.thread, "said": core.iso(ground.at)}
            event |= {"quote": tidy(ground.quote, LONGEST_QUOTE), "heard": ground.typed, "passage": ground.passage}
            events.append({name: value for name, value in event.items() if value})
    if events:
        editor.scope.write(*events)


def quotable_thread(db: Db, number: int, messages: list[core.Message]) -> Quotable:
    """What can be quoted from a thread. The prompts of a subagent or a scripted run are not the user's."""
    row = thread_rows.numbered(db, number)
    return Quotable.of(messages, has_user=not row.subagent and not row.scripted)


def from_agent(db: Db, number: int, claim: Claim, replaces: str, private: bool) -> Update:
    """Record a claim that comes from an agent that has read the thread itself."""
    thread_rows.require_own(db, number, "quoted for a fact")
    thread = listing.describe(db, [number])[0]
    quotable = quotable_thread(db, number, conversation.own_messages(db, number))
    with editing(scope.of_thread(thread["cwd"], thread["project"])) as editor:
        claim = claim._replace(reverses=editor.find(replaces) if replaces else None)
        return add(editor, claim, [ground_in(thread, quotable, claim.quote)], DISTILLED, private)

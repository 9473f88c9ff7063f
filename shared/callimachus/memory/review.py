"""What waits for the user's word, and settling many proposals at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict

from callimachus import core
from callimachus.memory import curate, pairs, share
from callimachus.memory.authors import THE_USER
from callimachus.memory.editor import Editor
from callimachus.memory.model import GONE, LEARNED, Fact

_ISSUES = ("disputed", "flagged", "stranded", "gone", "guard", *pairs.ISSUES, "proposed", "new")
_PROPOSALS = ("proposed", "new")


class Item(Fact):
    issue: str
    """disputed, flagged, stranded, gone (its code is), guard (one is offered), proposed (not in force yet), new
    (in force, but written down by a model and not yet seen by the user), contradiction or duplicate. With those two,
    the item is a proposal that `old` give way to this fact, and `id` and `reason` are the proposal's."""
    old: Fact | None
    """The fact that it replaces, or would."""
    fact_id: str


class Settled(TypedDict):
    kept: list[str]
    dropped: list[str]
    published: list[str]
    waiting: int
    """How many proposals are left."""


def items(editor: Editor) -> list[Item]:
    """The facts that wait for the user, those with trouble first. Among proposals, the most often said lead."""
    stranded = share.stranded(editor)
    editor.judge([fact for fact in editor.facts.values() if fact["status"] not in ("superseded", "retracted")])
    found: list[Item] = [
        {**fact, "fact_id": fact["id"], "issue": issue, "old": editor.facts.get(fact["replaces"] or "")}
        for fact in editor.facts.values()
        if (issue := _issue(editor, fact, stranded))
    ]
    return sorted([*found, *map(_as_item, pairs.waiting(editor))], key=_order)


def _as_item(pair: pairs.Pair) -> Item:
    fact = pair.stays
    return {**fact, "id": pair.id, "reason": pair.reason, "fact_id": fact["id"], "issue": pair.issue, "old": pair.goes}


def is_pair(item: Item) -> bool:
    return item["issue"] in pairs.ISSUES


def id_of(editor: Editor, text: str) -> str:
    """The whole id of the proposal on two facts, or else of the fact, that a text begins."""
    start = text.strip().lower()
    found = [id for id in pairs.filed(editor) if start and id.startswith(start)]
    if len(found) + len(editor.matching(start)) > 1 and found:
        raise core.Failure(f"{text!r} fits several proposals and facts", "give more of the id")
    return found[0] if found else editor.find(text)["id"]


def _issue(editor: Editor, fact: Fact, stranded: set[str]) -> str | None:
    if fact["status"] in ("disputed", "proposed"):
        return fact["status"]
    if fact["id"] in editor.records.flags and fact["status"] in ("active", "flagged"):
        return "flagged"
    if fact["id"] in stranded and fact["status"] == "elsewhere":
        return "stranded"
    if not fact["in_force"]:
        return None
    if fact["guard_offered"]:
        return "guard"
    by_a_model = fact["origin"] == LEARNED or (fact["kind"] == "rule" and fact["origin"] != "user")
    is_unseen = fact["mine"] and fact["visibility"] != "shared" and fact["id"] not in editor.records.accepted
    if by_a_model and is_unseen:
        return "new"
    return "gone" if any(anchor["state"] == GONE for anchor in fact["anchors"]) else None


def _order(item: Item) -> tuple[int, int, str, str, str]:
    repeats = item["said_in"] if item["issue"] in _PROPOSALS else 0
    return _ISSUES.index(item["issue"]), -repeats, item["replaces"] or "", item["at"] or "", item["id"]


def is_proposal(item: Item) -> bool:
    """Whether it can be kept, dropped or published along with others. Anything else needs a look of its own."""
    old = item["old"]
    return item["issue"] in (*_PROPOSALS, *pairs.ISSUES) and not (old and old["in_force"] and pairs.is_protected(old))


def proposals(editor: Editor) -> list[Item]:
    return list(filter(is_proposal, items(editor)))


def settle(editor: Editor, keep: Sequence[str] = (), drop: Sequence[str] = (), publish: Sequence[str] = ()) -> Settled:
    """Carry out the user's verdicts on proposals, which the caller has made sure are the user's. To publish is to keep
    too, and a fact that was kept before can still be published. If one id is wrong, nothing is changed."""
    waiting = {item["id"] for item in proposals(editor)}
    kept, dropped, published = ([*dict.fromkeys(id_of(editor, id) for id in ids)] for ids in (keep, drop, publish))
    _check(editor, waiting, kept, dropped, published)
    filed = pairs.filed(editor)
    _settle_facts(editor, waiting, *([id for id in ids if id not in filed] for ids in (kept, dropped, published)))
    for id in filed.keys() & dropped:
        pairs.close(editor, filed[id])
    lapsed = pairs.accept(editor, [filed[id] for id in dict.fromkeys([*kept, *published]) if id in filed], published)
    kept, published = ([id for id in ids if id not in lapsed] for ids in (kept, published))
    return {"kept": kept, "dropped": dropped, "published": published, "waiting": len(proposals(editor))}


def _settle_facts(editor: Editor, waiting: set[str], kept: list[str], dropped: list[str], published: list[str]) -> None:
    for id in dropped:  # What a dropped fact replaced holds again.
        curate.hide(editor.home_of(editor.facts[id]), editor.facts[id], THE_USER, restores=True)
    for id in waiting.intersection([*kept, *published]):
        editor.home_of(editor.facts[id]).scope.write({"type": "keep", "id": id})
        curate.confirm(editor, editor.facts[id])
    editor.reload()
    if published:
        share.publish(editor, published, everything=False, dry_run=False)


def _check(editor: Editor, waiting: set[str], kept: list[str], dropped: list[str], published: list[str]) -> None:
    if both := set(dropped).intersection([*kept, *published]):
        raise core.BadUsage(f"{min(both)[:8]} is both dropped and kept", "name it once")
    if published and not editor.scope.top:
        raise core.Failure(f"{editor.scope.root} is not in a git repository", "keep the facts without publishing them")
    unshared = {id for id, fact in editor.facts.items() if fact["in_force"] and fact["visibility"] == "local"}
    unshared |= {id for id, pair in pairs.filed(editor).items() if pair.is_accepted}
    if others := ({*kept, *dropped} - waiting) | (set(published) - waiting - unshared):
        remedy = "`callimachus memory review` says how to settle it"
        raise core.Failure(f"{min(others)[:8]} is not a proposal that waits for review", remedy)


def notice(editor: Editor, settled: Settled) -> str:
    """A sentence or two on what `settle` did."""
    counts = {"Kept": settled["kept"], "Dropped": settled["dropped"], "Published": settled["published"]}
    said = [f"{verb} {len(ids)}." for verb, ids in counts.items() if ids] or ["Nothing was changed."]
    filed = pairs.filed(editor)
    for pair in (filed[id] for id in [*settled["kept"], *settled["published"]] if id in filed):
        reach = "" if pair.id in settled["published"] else ", for you alone"
        said.append(f"{pair.goes['id'][:8]} gave way to {pair.stays['id'][:8]}{reach}.")
    if settled["published"]:
        said.append(editor.written_notice("Written to .callimachus/memory/"))
    if settled["waiting"]:
        said.append(f"{settled['waiting']} left to review.")
    return " ".join(said)

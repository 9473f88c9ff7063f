"""Proposals that one of two facts give way to the other, which the weekly review files. Until the user accepts one,
both facts stay exactly as they were."""

from __future__ import annotations

from typing import NamedTuple

from callimachus import core
from callimachus.memory import curate, share
from callimachus.memory.editor import Editor
from callimachus.memory.model import Fact

CONTRADICTION, DUPLICATE = ISSUES = "contradiction", "duplicate"


class Pair(NamedTuple):
    id: str
    """The proposal's own id, since either fact may be waiting for review under its id too."""
    issue: str
    stays: Fact
    goes: Fact
    reason: str

    @property
    def is_open(self) -> bool:
        return self.stays["in_force"] and self.goes["in_force"]

    @property
    def is_accepted(self) -> bool:
        return self.stays["in_force"] and self.goes["replaced_by"] == self.stays["id"]


def id_of(one: str, other: str) -> str:
    """The id of two facts taken together, in either order."""
    return core.digest("pair", *sorted((one, other)))


def is_protected(fact: Fact) -> bool:
    """Whether the user has vouched for a fact, so that it is never the one to go."""
    return fact["pinned"] or fact["guard"]


def file(editor: Editor, issue: str, stays: Fact, goes: Fact, reason: str) -> None:
    editor.scope.write({"type": "pair", "id": stays["id"], "rival": goes["id"], "issue": issue, "reason": reason})


def ids_in(editor: Editor, *types: str) -> set[str]:
    """The ids of the pairs that the journal's records of some types are about."""
    events = (event for event in editor.records.events if event.get("type") in types)
    return {id_of(event["id"], event["rival"]) for event in events if event.get("id") and event.get("rival")}


def filed(editor: Editor) -> dict[str, Pair]:
    """By id, each proposal that was ever filed, unless one of its facts was forgotten or it would remove a protected
    fact. Of a contradiction, the protected side stays."""
    found: dict[str, Pair] = {}
    for event in editor.records.events:
        stays, goes = editor.facts.get(event.get("id", "")), editor.facts.get(event.get("rival") or "")
        if event.get("type") == "pair" and event.get("issue") in ISSUES and stays and goes:
            if event["issue"] == CONTRADICTION and is_protected(goes):
                stays, goes = goes, stays
            if not is_protected(goes):
                id = id_of(stays["id"], goes["id"])
                found.setdefault(id, Pair(id, event["issue"], stays, goes, str(event.get("reason", ""))))
    return found


def waiting(editor: Editor) -> list[Pair]:
    """The proposals that have no verdict yet. One lapses while either of its facts is out of force."""
    settled = ids_in(editor, "pair-settled")
    return [pair for pair in filed(editor).values() if pair.is_open and pair.id not in settled]


def close(editor: Editor, pair: Pair) -> None:
    """Never propose this again."""
    editor.scope.write({"type": "pair-settled", "id": pair.stays["id"], "rival": pair.goes["id"]})


def accept(editor: Editor, chosen: list[Pair], to_publish: list[str]) -> set[str]:
    """Have one fact of each pair give way, for this user, or for everyone if its id is in `to_publish`. Returns the ids
    of the pairs that had lapsed, because another verdict took one of their facts away."""
    going, lapsed = {pair.goes["id"] for pair in chosen}, set()
    # If A gives way to B and B to C, then A must go while B still holds.
    for id in [pair.id for pair in sorted(chosen, key=lambda pair: pair.stays["id"] not in going)]:
        editor.reload()
        pair = filed(editor).get(id)
        if pair and (pair.is_open or pair.is_accepted):
            _give_way(editor, pair, for_everyone=id in to_publish)
        else:
            lapsed.add(id)
    editor.reload()
    return lapsed


def _give_way(editor: Editor, pair: Pair, *, for_everyone: bool) -> None:
    stays, goes = pair.stays["id"], pair.goes["id"]
    if for_everyone:
        share.publish(editor, [stays], everything=False, dry_run=False)
    visibility = "shared" if for_everyone and goes in editor.records.in_checkout else "private"
    editor.add(curate.retraction(pair.goes, winner=stays), visibility, pair.goes["kind"])
    if pair.issue == DUPLICATE:  # What was said for one wording was said for the other.
        for thread, quote in editor.records.quotes.get(goes, {}).items():
            editor.add_evidence(stays, thread, quote)
    close(editor, pair)

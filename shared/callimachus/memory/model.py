"""What the lines add up to. The result depends on which lines there are, never on their order or dates."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise
from typing import TypedDict

from callimachus.core import FactLine, Json
from callimachus.memory.scope import EVERYWHERE

DISTILLED = "distilled"
LONGEST_TEXT = 2000
LONGEST_RATIONALE = 4000


class Fact(TypedDict):
    id: str
    kind: str
    text: str
    rationale: str | None
    status: str
    """active, disputed, flagged, superseded, retracted, hidden, or elsewhere (shared, but not in this checkout)."""
    in_force: bool
    reason: str | None
    replaces: str | None
    replaced_by: str | None
    rivals: list[str]
    origin: str
    agent: str | None
    at: str | None
    thread: str | None
    branch: str | None
    visibility: str
    """shared, local (not published yet) or private."""
    mine: bool
    pinned: bool
    edited: bool
    quote: str | None
    """The words of its thread that it rests on."""
    evidence: list[str]
    """Other threads that said it too."""
    everywhere: bool
    """It holds in every project."""


class Ledger:
    """Everything that bears on one checkout's memory."""

    def __init__(self) -> None:
        self.lines: dict[str, FactLine] = {}
        self.here: set[str] = set()
        """The ids of the lines, retractions too, that the checkout's files hold."""
        self.own: dict[str, Json] = {}
        """The user's journal records of facts and retractions, with `visibility`, `branch` and `held`."""
        self.retractions: list[FactLine] = []
        """Those that apply here."""
        self.pins: dict[str, bool] = {}
        self.hidden: dict[str, Json] = {}
        self.flags: dict[str, str] = {}
        self.disputes: dict[str, list[Json]] = {}
        """What `memory conflicts` filed, under the id of each fact that it is about."""
        self.quotes: dict[str, dict[str, str]] = {}
        """By fact and thread."""
        self.kept: set[str] = set()
        self.seen: set[str] = set()
        self.events: list[Json] = []
        self.problems: list[str] = []

    def visibility(self, id: str) -> str:
        return "shared" if id in self.here else str(self.own.get(id, {}).get("visibility", "private"))

    def is_elsewhere(self, id: str) -> bool:
        return id not in self.here and self.visibility(id) == "shared"

    def ancestors(self, id: str) -> list[str]:
        """Nearest first. Lines edited by hand can form a loop."""
        found = {id: None}
        while (id := self.lines.get(id, {}).get("replaces", "")) and id not in found:
            found[id] = None
        return list(found)[1:]


def resolve(ledger: Ledger) -> dict[str, Fact]:
    return _Resolver(ledger).facts()


class _Resolver:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.retracted = {line["retracts"] for line in ledger.retractions if "in_favour_of" not in line}
        self.undone = {line["retracts"] for line in ledger.retractions if line.get("restores")}
        self.undone |= {id for id, event in ledger.hidden.items() if event.get("restores")}
        self.lost_to = self._settlements()
        self.pinned = {id for id in ledger.lines if self._is_pinned(id)} if ledger.pins else set()
        self.held = {id: reason for id in ledger.lines if (reason := self._why_held(id))}

    def _settlements(self) -> dict[str, str]:
        """Who lost to whom. Where two people settled one dispute opposite ways, the later word stands."""
        lost_to: dict[str, str] = {}
        for line in sorted(self.ledger.retractions, key=lambda line: (line.get("at", ""), line["id"])):
            if winner := line.get("in_favour_of"):
                lost_to[line["retracts"]] = winner
                lost_to.pop(winner, None)
        return {loser: winner for loser, winner in lost_to.items() if winner not in self.undone}

    def _is_pinned(self, id: str) -> bool:
        """A pin passes to the fact's replacement, unless that is an agent's and has not been accepted."""
        for link in (id, *self.ledger.ancestors(id)):
            if link in self.ledger.pins:
                return self.ledger.pins[link]
            if self._needs_consent(link):
                break
        return False

    def _needs_consent(self, id: str) -> bool:
        line = self.ledger.lines.get(id, {})
        return line.get("origin", "user") != "user" and id not in self.ledger.kept

    def _why_held(self, id: str) -> str | None:
        line = self.ledger.lines[id]
        old = line.get("replaces")
        if not old or not self._needs_consent(id):
            return None
        if old in self.pinned:
            return "an agent wants to replace a pinned fact"
        if self.ledger.lines.get(old, {}).get("edited") and not line.get("reviewed"):
            return "an agent wants to replace a fact that a person edited"
        return self.ledger.own.get(id, {}).get("held")

    def facts(self) -> dict[str, Fact]:
        ledger = self.ledger
        successor: dict[str, str] = {}
        for id in sorted(ledger.lines):
            if "replaces" in ledger.lines[id] and id not in self.undone and not ledger.is_elsewhere(id):
                chain = [id, *ledger.ancestors(id)]
                if blocked := next((link for link in chain if link in self.held), None):
                    self.held.setdefault(id, self.held[blocked])
                    chain = chain[: chain.index(blocked) + 1]
                for newer, older in pairwise(chain):
                    if older not in successor or successor[older] in (*self.lost_to, *self.retracted):
                        successor[older] = newer
        successor = self.lost_to | successor
        facts = {id: self._fact(id, line, successor.get(id)) for id, line in ledger.lines.items()}

        heads = defaultdict(list)
        for id, fact in facts.items():
            if fact["in_force"] and fact["replaces"]:
                heads[(ledger.ancestors(id) or [id])[-1]].append(id)
        for rivals in heads.values():
            for id in rivals if len(rivals) > 1 else ():
                facts[id]["status"], facts[id]["reason"] = "disputed", "two facts replace the same one"
                facts[id]["rivals"] = sorted(other for other in rivals if other != id)
        standing = {id for id, fact in facts.items() if fact["in_force"]}
        for id, disputes in ledger.disputes.items():
            for dispute in disputes:
                if standing >= {dispute["id"], dispute.get("rival", id)} and not facts[id]["rivals"]:
                    other = dispute.get("rival") if id == dispute["id"] else dispute["id"]
                    cause = (
                        f"may contradict {other[:8]}" if other else f"thread {dispute['thread'][:8]} may overtake it"
                    )
                    facts[id]["status"], facts[id]["reason"] = "disputed", f"{cause}: {dispute.get('reason')}"
        return {id: fact for id, fact in facts.items() if fact["text"]}

    def _status(self, id: str, line: FactLine, successor: str | None) -> tuple[str, str | None]:
        ledger = self.ledger
        if id in self.retracted or not line.get("text"):
            return "retracted", None
        if id in ledger.hidden:
            return "hidden", None
        if ledger.is_elsewhere(id):
            branch = ledger.own[id].get("branch")
            return "elsewhere", f"recorded on {f'branch {branch}' if branch else 'another checkout'}; not in this one"
        if successor:
            return "superseded", None
        if id in self.held:
            return "disputed", self.held[id]
        if id in ledger.flags:
            return "active" if id in self.pinned or line.get("edited") else "flagged", ledger.flags[id]
        return "active", None

    def _fact(self, id: str, line: FactLine, successor: str | None) -> Fact:
        status, reason = self._status(id, line, successor)
        quotes = self.ledger.quotes.get(id, {})
        return {
            "id": id,
            "kind": line.get("kind", "decision"),
            "text": line.get("text", ""),
            "rationale": line.get("rationale") or None,
            "status": status,
            "in_force": status == "active",
            "reason": reason,
            "replaces": line.get("replaces"),
            "replaced_by": successor,
            "rivals": [],
            "origin": line.get("origin", "user"),
            "agent": line.get("agent"),
            "at": line.get("at"),
            "thread": line.get("thread"),
            "branch": self.ledger.own.get(id, {}).get("branch"),
            "visibility": self.ledger.visibility(id),
            "mine": id in self.ledger.own,
            "pinned": id in self.pinned,
            "edited": bool(line.get("edited")),
            "quote": quotes.get(line.get("thread", "")),
            "evidence": sorted(thread for thread in quotes if thread != line.get("thread")),
            "everywhere": self.ledger.own.get(id, {}).get("root") == EVERYWHERE.root,
        }

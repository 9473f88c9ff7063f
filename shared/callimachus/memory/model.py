"""Derive each fact's status from the lines.

The result depends on which lines there are, never on their order or dates.
"""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypedDict

from callimachus.core import FactLine, Json, StoredAnchor, digest
from callimachus.memory.scope import EVERYWHERE

DISTILLED, LEARNED = FROM_HISTORY = "distilled", "learned"
"""The origins of facts that a model read out of threads. They are erased with those threads."""
LONGEST_TEXT = 2000
LONGEST_RATIONALE = 4000
LONGEST_PATTERN = 200
MOST_PATTERNS = 20
MOST_ANCHORS = 12
MOST_NAMESAKES = 20
INTACT, CHANGED, MOVED, GONE = "intact", "changed", "moved", "gone"


class Anchor(TypedDict):
    symbol: str | None
    """Null for a file or a folder."""
    path: str
    """Where it is now, or where it was if it is gone."""
    state: str
    """intact, changed, moved or gone."""


class Fact(TypedDict):
    id: str
    kind: str
    text: str
    rationale: str | None
    status: str
    """active, proposed, disputed, flagged, superseded, retracted, hidden, or elsewhere (shared, but not in this
    checkout)."""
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
    paths: list[str]
    """Globs for the files that it is about."""
    commands: list[str]
    """Globs for the commands that it is about."""
    guard: bool
    """It stops a matching command or edit, because this user set or accepted that."""
    guard_offered: bool
    """Its author asked for a guard, which this user has neither accepted nor declined."""
    cites: str | None
    """The document or commit that it was learned from."""
    said_in: int
    """How many threads said it."""
    anchors: list[Anchor]
    """The code that it names, and what has become of that."""


def words_of(fact: Fact) -> str:
    return f"{fact['text']} {fact['rationale'] or ''}"


def stale_anchors(fact: Fact) -> list[Anchor]:
    """The anchors whose code has changed or gone."""
    return [anchor for anchor in fact["anchors"] if anchor["state"] in (CHANGED, GONE)]


def guard_terms(line: FactLine) -> str:
    """What a user agrees to with a guard. A line that is later changed under the same id needs a new agreement."""
    return digest(line.get("text", ""), *line.get("paths", ()), "", *line.get("commands", ()))


class Records:
    """Everything that bears on one checkout's memory: lines from every origin, and what the user did to them."""

    def __init__(self) -> None:
        self.lines: dict[str, FactLine] = {}
        self.in_checkout: set[str] = set()
        """The ids of the lines, retractions too, that the checkout's files hold."""
        self.files: dict[str, Path] = {}
        """The file that holds each of those."""
        self.own_lines: dict[str, Json] = {}
        """The user's journal records of facts and retractions, with `visibility`, `branch` and `held`. One that
        was shared without its link to the fact that it replaces also has `private_link`."""
        self.retractions: list[FactLine] = []
        """The retractions that apply in this checkout."""
        self.pins: dict[str, bool] = {}
        self.hidden: dict[str, Json] = {}
        self.flags: dict[str, str] = {}
        self.disputes: dict[str, list[Json]] = {}
        """What `memory conflicts` filed, under the id of each fact that it is about."""
        self.quotes: dict[str, dict[str, str]] = {}
        """The words that each fact rests on, by fact and then by thread."""
        self.accepted: set[str] = set()
        """The facts that the user kept in review."""
        self.heard: set[str] = set()
        """The facts whose quote was found in what the user typed."""
        self.guards: dict[str, Json] = {}
        """The user's last word on each fact's guard."""
        self.confirmed: dict[str, list[StoredAnchor]] = {}
        """The anchors of each fact as they were when the user said that it is still true."""
        self.seen: set[str] = set()
        """Other people's lines that `memory import` has shown."""
        self.events: list[Json] = []
        """All of the journal's records about this project's facts."""
        self.problems: list[str] = []

    def visibility(self, id: str) -> str:
        """Whether a line is shared, local or private."""
        return "shared" if id in self.in_checkout else str(self.own_lines.get(id, {}).get("visibility", "private"))

    def anchors(self) -> dict[str, list[StoredAnchor]]:
        """By id, the anchors that facts were recorded or confirmed with."""
        return {id: line["anchors"] for id, line in self.lines.items() if "anchors" in line} | self.confirmed

    def is_elsewhere(self, id: str) -> bool:
        """Whether a line was shared, but is not in this checkout."""
        return id not in self.in_checkout and self.visibility(id) == "shared"

    def ancestors(self, id: str) -> list[str]:
        """The fact that this one replaces, the one that that replaces, and so on. Lines edited by hand can form a loop,
        which ends the list."""
        found = {id: None}
        while (id := self.lines.get(id, {}).get("replaces", "")) and id not in found:
            found[id] = None
        return list(found)[1:]


def resolve(records: Records) -> dict[str, Fact]:
    """Every fact by its id, with its status. A forgotten fact is left out."""
    return _Resolver(records).facts()


class _Status(NamedTuple):
    name: str
    reason: str | None = None


class _Resolver:
    def __init__(self, records: Records) -> None:
        self.records = records
        self.retracted = {line["retracts"] for line in records.retractions if "in_favour_of" not in line}
        self.undone = {line["retracts"] for line in records.retractions if line.get("restores")}
        self.undone |= {id for id, event in records.hidden.items() if event.get("restores")}
        self.lost_to = self._settlements()
        self.pinned = {id for id in records.lines if self._is_pinned(id)} if records.pins else set()
        self.held = {id: reason for id in records.lines if (reason := self._why_held(id))}

    def _settlements(self) -> dict[str, str]:
        """Who lost to whom. Where two people settled one dispute opposite ways, the later word stands."""
        lost_to: dict[str, str] = {}
        for line in sorted(self.records.retractions, key=lambda line: (line.get("at", ""), line["id"])):
            if (winner := line.get("in_favour_of")) and self._applies_here(line, winner):
                lost_to[line["retracts"]] = winner
                lost_to.pop(winner, None)
        return {loser: winner for loser, winner in lost_to.items() if winner not in self.undone}

    def _applies_here(self, settlement: FactLine, winner: str) -> bool:
        """A private settlement has no effect on a branch that lacks its winner, or neither fact would hold."""
        records = self.records
        return settlement["id"] in records.in_checkout or (winner in records.lines and not records.is_elsewhere(winner))

    def _is_pinned(self, id: str) -> bool:
        """A pin passes to the fact's replacement, unless that is an agent's and has not been accepted."""
        for link in (id, *self.records.ancestors(id)):
            if link in self.records.pins:
                return self.records.pins[link]
            if self._needs_consent(link):
                break
        return False

    def _needs_consent(self, id: str) -> bool:
        line = self.records.lines.get(id, {})
        return line.get("origin", "user") != "user" and id not in self.records.accepted

    def _is_guard(self, id: str) -> bool:
        word = self.records.guards.get(id, {})
        return bool(word.get("on")) and word.get("terms") == guard_terms(self.records.lines.get(id, {}))

    def _is_guard_offered(self, id: str, line: FactLine) -> bool:
        """A guard that the user had on an earlier wording is offered too, so that it does not lapse unseen."""
        word = self.records.guards.get(id, {})
        if word and (not word.get("on") or self._is_guard(id)):
            return False
        earlier = (self.records.guards.get(link, {}).get("on") for link in (id, *self.records.ancestors(id)))
        return bool((line.get("paths") or line.get("commands")) and (line.get("guard") is True or any(earlier)))

    def _why_proposed(self, id: str) -> str | None:
        """Why a fact waits for the user's word before it holds, or None if it need not."""
        records = self.records
        if id in records.accepted or id in records.heard or id in records.in_checkout:
            return None
        return records.own_lines.get(id, {}).get("proposed")

    def _why_held(self, id: str) -> str | None:
        """Why a proposal or an agent's replacement has to wait for the user, or None if it need not."""
        if reason := self._why_proposed(id):
            return reason
        line = self.records.lines[id]
        old = line.get("replaces")
        if not old or not self._needs_consent(id):
            return None
        if old in self.pinned:
            return "an agent wants to replace a pinned fact"
        if self._is_guard(old) and id in self.records.own_lines:
            return "an agent wants to replace a guard"
        if self.records.lines.get(old, {}).get("edited") and not line.get("reviewed"):
            return "an agent wants to replace a fact that a person edited"
        return self.records.own_lines.get(id, {}).get("held")

    def facts(self) -> dict[str, Fact]:
        successors = self._successors()
        facts = {id: self._fact(id, line, successors.get(id)) for id, line in self.records.lines.items()}
        self._mark_rivals(facts)
        self._mark_conflicts(facts)
        return {id: fact for id, fact in facts.items() if fact["text"]}

    def _successors(self) -> dict[str, str]:
        """For each replaced fact, the one that replaced it. Whatever builds on a held replacement is held too."""
        records = self.records
        withdrawn = self.lost_to.keys() | self.retracted
        successors: dict[str, str] = {}
        for id in sorted(records.lines):
            if "replaces" not in records.lines[id] or id in self.undone or records.is_elsewhere(id):
                continue
            chain = [id, *records.ancestors(id)]
            if blocked := next((link for link in chain if link in self.held), None):
                self.held.setdefault(id, self.held[blocked])
                chain = chain[: chain.index(blocked) + 1]
            for newer, older in pairwise(chain):
                if older not in successors or successors[older] in withdrawn:
                    successors[older] = newer
        return self.lost_to | successors

    def _mark_rivals(self, facts: dict[str, Fact]) -> None:
        """Facts in force that descend from the same original dispute each other, as after a merge."""
        by_original = defaultdict(list)
        for id, fact in facts.items():
            if fact["in_force"] and fact["replaces"]:
                original = [id, *self.records.ancestors(id)][-1]
                by_original[original].append(id)
        for rivals in by_original.values():
            if len(rivals) > 1:
                for id in rivals:
                    facts[id]["status"], facts[id]["reason"] = "disputed", "two facts replace the same one"
                    facts[id]["rivals"] = sorted(other for other in rivals if other != id)

    def _mark_conflicts(self, facts: dict[str, Fact]) -> None:
        """Apply the disputes that `memory conflicts` filed, as long as both sides are in force."""
        in_force = {id for id, fact in facts.items() if fact["in_force"]}
        for id, disputes in self.records.disputes.items():
            for dispute in disputes:
                if not in_force >= {dispute["id"], dispute.get("rival", id)} or facts[id]["rivals"]:
                    continue
                other = dispute.get("rival") if id == dispute["id"] else dispute["id"]
                cause = f"may contradict {other[:8]}" if other else f"thread {dispute['thread'][:8]} may overtake it"
                facts[id]["status"], facts[id]["reason"] = "disputed", f"{cause}: {dispute.get('reason')}"

    def _status(self, id: str, line: FactLine, successor: str | None) -> _Status:
        records = self.records
        if id in self.retracted or not line.get("text"):
            return _Status("retracted")
        if id in records.hidden:
            return _Status("hidden")
        if records.is_elsewhere(id):
            branch = records.own_lines[id].get("branch")
            where = f"branch {branch}" if branch else "another checkout"
            return _Status("elsewhere", f"recorded on {where}; not in this one")
        if successor:
            return _Status("superseded")
        if id in self.held:
            return _Status("proposed" if self._why_proposed(id) else "disputed", self.held[id])
        if id in records.flags:
            is_protected = id in self.pinned or line.get("edited") or self._is_guard(id)
            return _Status("active" if is_protected else "flagged", records.flags[id])
        return _Status("active")

    def _threads_that_said(self, id: str) -> set[str]:
        """A person's rewording is still the same fact, so it keeps the threads of the wordings before it."""
        threads: set[str] = set()
        for link in (id, *self.records.ancestors(id)):
            line = self.records.lines.get(link, {})
            threads.update(self.records.quotes.get(link, ()), filter(None, [line.get("thread")]))
            if not line.get("edited"):
                break
        return threads

    def _fact(self, id: str, line: FactLine, successor: str | None) -> Fact:
        status, reason = self._status(id, line, successor)
        quotes = self.records.quotes.get(id, {})
        # A proposal's own quote was never found, so it gives way to any that was.
        claimed = self.records.own_lines.get(id, {}).get("quote")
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
            "branch": self.records.own_lines.get(id, {}).get("branch"),
            "visibility": self.records.visibility(id),
            "mine": id in self.records.own_lines,
            "pinned": id in self.pinned,
            "edited": bool(line.get("edited")),
            "quote": quotes.get(line.get("thread", "")) or (claimed and next(iter(quotes.values()), claimed)),
            "evidence": sorted(thread for thread in quotes if thread != line.get("thread")),
            "everywhere": self.records.own_lines.get(id, {}).get("root") == EVERYWHERE.root,
            "paths": line.get("paths", []),
            "commands": line.get("commands", []),
            "guard": self._is_guard(id),
            "guard_offered": self._is_guard_offered(id, line),
            "cites": line.get("cites"),
            "said_in": len(self._threads_that_said(id)),
            "anchors": [],
        }

"""Open a project's memory for a change, and write lines: to the journal first, and then to the repository."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, cast

from callimachus import core
from callimachus.core import FactLine, Json
from callimachus.memory import layout
from callimachus.memory.anchors import judging
from callimachus.memory.anchors.verdicts import Verdicts
from callimachus.memory.gather import gather, tidy
from callimachus.memory.model import FROM_HISTORY, Fact, resolve
from callimachus.memory.scope import EVERYWHERE, Scope
from callimachus.store import fact_files

LONGEST_QUOTE = 400


class Recorded(Fact):
    file: str | None
    """The repository's file that holds it."""


class Update(NamedTuple):
    """A fact as it stands after a change, and a sentence on what happened."""

    fact: Recorded
    notice: str


class SharedLine(NamedTuple):
    kind: str
    """Names the repository's file. A retraction goes into the file of its fact."""
    line: FactLine


def written_at(record: Json) -> str:
    """When a journal record was written, which for a distilled fact is later than its `at`."""
    return str(record.get("recorded") or record.get("at"))


def is_held(fact: Fact) -> bool:
    """Whether a fact is kept out of force until the user has spoken."""
    return fact["status"] in ("disputed", "proposed") and not fact["in_force"]


class Editor:
    """One project's memory, open for a change."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.reload()

    def reload(self) -> None:
        """Read the records again, after a change."""
        self.records = gather(self.scope)
        self.facts = resolve(self.records)
        if self.scope.top:
            Verdicts(self.scope.top, may_ask_git=False).fill(list(self.facts.values()), self.records.anchors())

    def judge(self, facts: list[Fact], seconds: float = judging.WHILE_ANSWERING) -> None:
        """Bring the `anchors` of some facts up to date. Until then they are what the cache says."""
        if self.scope.top:
            judging.Judge(self.scope.top, seconds).fill(facts, self.records.anchors())

    def matching(self, text: str) -> list[Fact]:
        """The facts whose id is, or begins with, a text."""
        text = text.strip().lower()
        if text in self.facts:
            return [self.facts[text]]
        return [fact for id, fact in self.facts.items() if text and id.startswith(text)]

    def find(self, text: str) -> Fact:
        """The one fact whose id is, or begins with, a text."""
        found = self.matching(text)
        if len(found) > 1:
            raise core.Failure(f"{text!r} fits {len(found)} facts", "give more of the id")
        if not found:
            raise core.Failure(f"{self.scope.root} has no fact with the id {text!r}", "`callimachus memory` shows ids")
        return found[0]

    def after(self, id: str) -> Recorded:
        """A fact as it stands once the change is made."""
        self.reload()
        if self.facts[id]["origin"] not in FROM_HISTORY:  # Those come many at a time, and the worker anchors them.
            self.judge([self.facts[id]], judging.WHILE_RECORDING)
        file = self.records.files.get(id)
        return {**self.facts[id], "file": str(file) if file else None}

    def home_of(self, fact: Fact) -> Editor:
        """The memory in which a change to a fact belongs: the global one for a global fact, else this one. What one
        project did to a global fact stays in that project."""
        is_untouched = fact["status"] in ("active", "hidden") and not fact["reason"]
        is_global = fact["everywhere"] and fact["visibility"] != "shared"
        return Editor(EVERYWHERE) if is_global and (is_untouched or is_held(fact)) else self

    def written_notice(self, place: str, file: str | None = None) -> str:
        """Complete a sentence such as "Recorded in FILE" with what it takes for the team to get the facts."""
        return layout.after_writing(self.scope, self.records.events, place, file)

    def events_today(self, type: str) -> list[Json]:
        """The journal's records of one type from the last 24 hours."""
        start = core.iso(core.now() - core.DAY)
        return [event for event in self.records.events if event.get("type") == type and written_at(event) > start]

    def add(self, line: FactLine, visibility: str, kind: str, **private: object) -> None:
        """Write a line to the journal, and to the repository too if it is shared. `kind` names the repository's file,
        since a retraction goes where its fact is. The `private` fields go to the journal alone."""
        if visibility == "shared" and self.scope.top:
            fact_files.prepare(self.scope.top, kind)
        backdated = {"recorded": core.iso(core.now())} if "at" in line else {}
        line.setdefault("at", core.iso(core.now()))
        record: Json = {"type": "line", **line, "visibility": visibility, "branch": self.scope.branch, **backdated}
        self.scope.write(record | {key: value for key, value in private.items() if value})
        if visibility == "shared" and self.scope.top:
            fact_files.change_fact_log(self.scope.top, kind, [self.public(line)])

    def add_evidence(self, id: str, thread: str, quote: str, *, heard: bool = False) -> None:
        """Note that a thread said a fact. `heard` means that the user typed the quote, which confirms a proposal."""
        if thread not in self.records.quotes.get(id, ()) or (heard and id not in self.records.heard):
            evidence = {"type": "evidence", "id": id, "thread": thread, "quote": tidy(quote, LONGEST_QUOTE)}
            self.scope.write({**evidence, "heard": True} if heard else evidence)

    def public(self, line: FactLine) -> FactLine:
        """A line for the repository: where it replaces a private fact, it names the nearest shared one."""
        shared: FactLine = cast(FactLine, {key: value for key, value in line.items() if key != "v"})
        old = shared.pop("replaces", None)
        if old and not self.records.own_lines.get(line["id"], {}).get("private_link"):
            chain = (old, *self.records.ancestors(old))
            if nearest := next((id for id in chain if self.records.visibility(id) == "shared"), None):
                shared["replaces"] = nearest
        if line["id"] in self.records.accepted and "replaces" in shared:
            shared["reviewed"] = True
        return shared

    def share(self, lines: list[SharedLine]) -> None:
        """Put lines of the journal into this checkout."""
        assert self.scope.top
        for kind in core.FACT_KINDS:
            if chosen := [self.public(shared.line) for shared in lines if shared.kind == kind]:
                fact_files.change_fact_log(self.scope.top, kind, chosen)
        ids = [shared.line["id"] for shared in lines]
        self.scope.write(*({"type": "share", "id": id, "branch": self.scope.branch} for id in ids))

    @property
    def shares(self) -> bool:
        """Whether new facts go into the repository."""
        return bool(self.scope.top and core.setting("memory.share"))


@contextmanager
def editing(scope: Scope) -> Iterator[Editor]:
    """Open a project's memory, holding the lock that keeps other writers out."""
    with core.lock("memory"):
        yield Editor(scope)

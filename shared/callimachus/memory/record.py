"""Record facts: in the journal first, and then in the repository."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, cast

from callimachus import core
from callimachus.core import FactLine, Json
from callimachus.memory.gather import gather, tidy
from callimachus.memory.model import LONGEST_RATIONALE, LONGEST_TEXT, Fact, resolve
from callimachus.memory.scope import EVERYWHERE, Scope

AGENT_REPLACEMENTS_A_DAY = 5


class Author(NamedTuple):
    origin: str = "user"
    agent: str | None = None
    thread: str | None = None
    at: str | None = None
    """When it was said, if that was not just now."""


THE_USER = Author()


class Recorded(Fact):
    file: str | None
    """The repository's file that holds it."""


def written_at(record: Json) -> str:
    return str(record.get("recorded") or record.get("at"))


class Book:
    """One project's memory, open for a change."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.reload()

    def reload(self) -> None:
        self.ledger = gather(self.scope)
        self.facts = resolve(self.ledger)

    def matching(self, text: str) -> list[Fact]:
        text = text.strip().lower()
        return (
            [self.facts[text]]
            if text in self.facts
            else [f for id, f in self.facts.items() if text and id.startswith(text)]
        )

    def find(self, text: str) -> Fact:
        found = self.matching(text)
        if len(found) > 1:
            raise core.Failure(f"{text!r} fits {len(found)} facts", "give more of the id")
        if not found:
            raise core.Failure(f"{self.scope.root} has no fact with the id {text!r}", "`callimachus memory` shows ids")
        return found[0]

    def after(self, id: str) -> Recorded:
        """A fact as it stands once the change is made."""
        self.reload()
        fact, top = self.facts[id], self.scope.top
        return {**fact, "file": str(core.fact_log(top, fact["kind"])) if top and id in self.ledger.here else None}

    def home_of(self, fact: Fact) -> Book:
        """Where a change to a fact belongs. What one project did to a global fact stays in that project."""
        is_global = fact["everywhere"] and fact["visibility"] != "shared" and fact["status"] in ("active", "hidden")
        return Book(EVERYWHERE) if is_global and not fact["reason"] else self

    def events_today(self, type: str) -> list[Json]:
        start = core.iso(core.now() - core.DAY)
        return [event for event in self.ledger.events if event.get("type") == type and written_at(event) > start]

    def add(self, line: FactLine, visibility: str, kind: str, held: str | None = None) -> None:
        """`kind` names the file, since a retraction goes where its fact is."""
        if visibility == "shared" and self.scope.top:
            core.inside_repository(self.scope.top, core.fact_log(self.scope.top, kind))
        backdated = {"recorded": core.iso(core.now())} if "at" in line else {}
        line.setdefault("at", core.iso(core.now()))
        record: Json = {"type": "line", **line, "visibility": visibility, "branch": self.scope.branch, **backdated}
        self.scope.write(record | ({"held": held} if held else {}))
        if visibility == "shared" and self.scope.top:
            core.change_fact_log(self.scope.top, kind, [self.public(line)])

    def public(self, line: FactLine) -> FactLine:
        """A line for the repository: where it replaces a private fact, it names the nearest shared one."""
        shared: FactLine = cast(FactLine, {key: value for key, value in line.items() if key != "v"})
        if old := shared.pop("replaces", None):
            chain = (old, *self.ledger.ancestors(old))
            if nearest := next((id for id in chain if self.ledger.visibility(id) == "shared"), None):
                shared["replaces"] = nearest
        if line["id"] in self.ledger.kept and "replaces" in shared:
            shared["reviewed"] = True
        return shared

    def share(self, lines: list[tuple[str, FactLine]]) -> None:
        """Put lines of the journal, each with the kind of its file, into this checkout."""
        assert self.scope.top
        for kind in core.FACT_KINDS:
            if chosen := [self.public(line) for its_kind, line in lines if its_kind == kind]:
                core.change_fact_log(self.scope.top, kind, chosen)
        self.scope.write(*({"type": "share", "id": line["id"], "branch": self.scope.branch} for _, line in lines))

    @property
    def shares(self) -> bool:
        return bool(self.scope.top and core.setting("memory.share"))


@contextmanager
def editing(scope: Scope) -> Iterator[Book]:
    with core.lock("memory"):
        yield Book(scope)


def checked_text(text: str, what: str, longest: int) -> str:
    if len(text) > longest:
        raise core.BadUsage(f"{what} has {len(text):,} characters, and may have {longest:,}", "say it more briefly")
    return tidy(text)


def remember(
    scope: Scope,
    kind: str,
    text: str,
    rationale: str | None = None,
    replaces: str | None = None,
    *,
    private: bool = False,
    author: Author = THE_USER,
) -> tuple[Recorded, str]:
    """Record a fact, unless it is known. Returns it, with a sentence on what happened."""
    with editing(scope) as book:
        old = book.find(replaces) if replaces else None
        return add_fact(book, kind, text, rationale, old, private=private, author=author)


def add_fact(
    book: Book,
    kind: str,
    text: str,
    rationale: str | None,
    old: Fact | None,
    *,
    private: bool,
    author: Author,
    edited: bool = False,
    local: bool = False,
) -> tuple[Recorded, str]:
    text = checked_text(text, "the fact", LONGEST_TEXT)
    rationale = checked_text(rationale or "", "its rationale", LONGEST_RATIONALE)
    if text in ("", "[private]", "[REDACTED]"):
        raise core.BadUsage("the fact is empty, or holds nothing but a secret", "say what was decided or found")
    replaces = old["id"] if old else None
    id = core.fact_id(kind, text, replaces)
    if not old:
        same = (f for f in book.facts.values() if f["in_force"] and (f["kind"], f["text"]) == (kind, text))
        id = next((fact["id"] for fact in same if fact["origin"] != "claude-memory"), id)
    while id in book.ledger.lines and id not in book.facts:  # It was forgotten, and its id stays dead.
        if author.origin != "user":
            raise core.Failure("the user erased this fact", "only they can record it again")
        replaces, id = id, core.fact_id(kind, text, id)
    if id in book.facts and book.facts[id]["origin"] != "claude-memory":
        return _known(book, book.facts[id], private or local, rationale)
    if old and old["status"] == "superseded":
        raise core.Failure(
            f"{old['id'][:8]} was already replaced by {(old['replaced_by'] or '')[:8]}", "replace that one"
        )

    fields = {"rationale": rationale, "replaces": replaces, **author._asdict(), "edited": edited}
    line = cast(
        FactLine, {"id": id, "kind": kind, "text": text} | {key: value for key, value in fields.items() if value}
    )
    held = None
    if old and author.origin != "user":
        today = [e for e in book.events_today("line") if e.get("replaces") and e.get("origin", "user") != "user"]
        if len(today) >= AGENT_REPLACEMENTS_A_DAY:
            held = f"agents replaced more than {AGENT_REPLACEMENTS_A_DAY} facts here in a day"
    waits = bool(held or (old and author.origin != "user" and (old["pinned"] or old["edited"] or _is_held(old))))
    shared = book.shares and not waits and not local
    book.add(line, "private" if private or book.scope == EVERYWHERE else "shared" if shared else "local", kind, held)
    fact = book.after(id)
    if waits:
        return fact, f"Not in force until the user accepts it in `callimachus memory review`: {fact['reason']}."
    if fact["file"]:
        return fact, f"Recorded in {fact['file']}; commit it to share it."
    return fact, "Recorded in your journal only" + (", for every project." if fact["everywhere"] else ".")


def _is_held(fact: Fact) -> bool:
    return fact["status"] == "disputed" and not fact["in_force"]


def _known(book: Book, fact: Fact, private: bool, rationale: str) -> tuple[Recorded, str]:
    id = fact["id"]
    if fact["status"] in ("superseded", "retracted", "hidden"):
        way_back = f"record it as replacing {(fact['replaced_by'] or id)[:8]}"
        return book.after(id), f"This is known, and was {fact['status']}. To bring it back, {way_back}."
    if book.shares and not private and id not in book.ledger.here and not _is_held(fact):
        book.share([(fact["kind"], book.ledger.lines[id])])
        shared = book.after(id)
        return shared, f"This was in your journal, and is now in {shared['file']} too."
    other_reason = rationale and rationale != fact["rationale"]
    return book.after(id), "This is recorded already." + " To change its reason, replace it." * bool(other_reason)

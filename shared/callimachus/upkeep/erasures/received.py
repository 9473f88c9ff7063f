"""What the tombstones in a restore or a sync erased here, and what they would erase if the user agreed."""

from __future__ import annotations

from typing import TypedDict

from callimachus import core
from callimachus.indexing.sweep import Sweep
from callimachus.store import index, journal, tombstones
from callimachus.store.index import Db
from callimachus.store.tombstones import EVERY_THREAD, OpenRange
from callimachus.upkeep.erasures import reach
from callimachus.upkeep.erasures.reach import Erasure


class Spared(TypedDict):
    """Threads with messages from a forgotten stretch of time. They stay, because its preview did not list them."""

    since: str | None
    until: str
    threads: list[Erasure]
    command: str
    """The command that shows them again, and erases them if the user agrees."""


class Forgetting(TypedDict):
    """What came of the things that were forgotten elsewhere."""

    threads: list[Erasure]
    """What was erased from the threads here."""
    facts: list[str]
    """The ids of the facts that were erased here."""
    purposes: list[str]
    """The folders of the projects whose purpose was erased here."""
    spared: list[Spared]


def nothing() -> Forgetting:
    """The report of a merge that brought no tombstone."""
    return {"threads": [], "facts": [], "purposes": [], "spared": []}


def add(total: Forgetting, more: Forgetting) -> None:
    """Add the report of one merge to that of those before it."""
    total["threads"] += more["threads"]
    total["facts"] += more["facts"]
    total["purposes"] += more["purposes"]
    total["spared"] += more["spared"]


class Arrival:
    """Follows one merge. It is made before anything is merged."""

    def __init__(self, db: Db) -> None:
        self._known = set(map(core.json_line, core.read_journal(journal.TOMBSTONES)))
        self._spared_before = {
            open_range: {erasure["id"] for erasure in erasures} for open_range, erasures in _spared(db).items()
        }
        self._report = nothing()

    def note_what_goes(self, db: Db) -> None:
        """Look at what is here, once the tombstones are merged and before they are applied."""
        new = [record for record in core.read_journal(journal.TOMBSTONES) if core.json_line(record) not in self._known]
        if not new:
            return
        sweep = Sweep(new)
        facts = (event for event in core.read_journal(journal.FACTS) if event.get("kind") in core.FACT_KINDS)
        purposes = (record for record in core.read_journal(journal.PURPOSE) if sweep.erases(journal.PURPOSE, record))
        self._report["threads"] = reach.of_tombstones(db, new)
        self._report["facts"] = sorted({str(fact.get("id")) for fact in facts if sweep.erases(journal.FACTS, fact)})
        self._report["purposes"] = sorted({str(record.get("root")) for record in purposes})

    def report(self, db: Db) -> Forgetting:
        """The report, once the merge is indexed. A range is in it only if it has met a new thread."""
        spared = [
            _described(open_range, erasures)
            for open_range, erasures in _spared(db).items()
            if {erasure["id"] for erasure in erasures} - self._spared_before.get(open_range, set())
        ]
        return {**self._report, "spared": spared}


def _spared(db: Db) -> dict[OpenRange, list[Erasure]]:
    """What each open range would erase."""
    open_ranges = sorted(tombstones.current().open_ranges)
    excluded = reach.excluded_ids(db) if open_ranges else set()
    holding = (
        f"SELECT id FROM threads WHERE no IN (SELECT id >> {index.MESSAGE_BITS} FROM messages WHERE at BETWEEN ? AND ?)"
    )
    found: dict[OpenRange, list[Erasure]] = {}
    for open_range in open_ranges:
        thread, dates = open_range
        ids = {*index.column(db, holding, *dates), *excluded} if thread == EVERY_THREAD else {thread}
        for stored in reach.loaded(ids):
            erasure = reach.erasure_of(db, stored, filter(dates.holds, stored.messages.values()))
            if erasure["messages"]:
                found.setdefault(open_range, []).append(erasure)
    return found


def _described(open_range: OpenRange, erasures: list[Erasure]) -> Spared:
    thread, dates = open_range
    since, until = core.iso(dates.since) if dates.since else None, core.iso(dates.until)
    words = ["callimachus forget"]
    if thread != EVERY_THREAD:
        words.append(thread)
    if since:
        words.append(f"--since {since}")
    words.append(f"--until {until}")
    return {"since": since, "until": until, "threads": erasures, "command": " ".join(words)}

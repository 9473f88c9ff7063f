"""Hold the journal to the tombstones. It runs after a forget, a sync or a restore, and can be run again."""

from __future__ import annotations

from functools import partial

from callimachus import core
from callimachus.core import Json
from callimachus.memory import view
from callimachus.memory.model import DISTILLED
from callimachus.memory.record import written_at
from callimachus.store import backup_log, distilled, journal, vectors

_ABOUT_THREADS = (journal.MARKS, journal.ATTEMPTS, journal.PUBLISHED)


class Sweep:
    def __init__(self, stones: list[Json]) -> None:
        self._whole = {stone.get("thread") for stone in stones if stone.get("whole")} - {None}
        self._trimmed_at = {stone.get("thread"): str(stone.get("at")) for stone in stones if stone.get("messages")}
        self.erased_facts: set[str] = set()
        self._facts: dict[str, list[Json]] = {}
        for stone in stones:
            if "fact" in stone:
                self._facts.setdefault(stone["fact"], []).append(stone)

    def dooms(self, topic: core.Topic, record: Json) -> bool:
        if topic in _ABOUT_THREADS:
            return record.get("thread") in self._whole
        if topic == journal.FACTS and self._is_of_forgotten_fact(record):
            return True
        if record.get("type") == "dispute" and not self.erased_facts.isdisjoint((record["id"], record.get("rival"))):
            return True
        return (topic == journal.DISTILLED or (topic == journal.FACTS and _retells(record))) and self._lost_its_source(
            record
        )

    def _lost_its_source(self, record: Json) -> bool:
        """A model may have drawn on any message, so all that it wrote before a part was forgotten goes."""
        thread = record.get("thread")
        return thread in self._whole or written_at(record) <= self._trimmed_at.get(thread or "", "")

    def _is_of_forgotten_fact(self, record: Json) -> bool:
        return any(
            stone.get("root") == record.get("root") or (stone.get("remote") or "") == record.get("remote")
            for id in (record.get("id"), record.get("rival"))
            for stone in self._facts.get(str(id), ())
        )


def _retells(record: Json) -> bool:
    return record.get("type") in ("evidence", "dispute") or record.get("origin") == DISTILLED


def run() -> None:
    with core.lock("memory"):
        sweep, events = Sweep(core.read_journal(journal.TOMBSTONES)), core.read_journal(journal.FACTS)
        distilled_facts = [e for e in events if e.get("origin") == DISTILLED and sweep.dooms(journal.FACTS, e)]
        sweep.erased_facts = {event["id"] for event in distilled_facts}
        # A fact in the middle of a chain leaves a stand-in, or the one before it would hold again.
        replaced = {event.get("replaces") for event in events}
        if links := [event for event in distilled_facts if event.get("replaces") and event["id"] in replaced]:
            kept = ("replaces", "root", "remote")
            core.write_journal(
                journal.TOMBSTONES, [{"fact": e["id"], **{key: e.get(key) for key in kept}} for e in links]
            )
        for topic in (*_ABOUT_THREADS, journal.DISTILLED, journal.FACTS):
            if any(sweep.dooms(topic, record) for record in core.read_journal(topic)):
                discard_caches()  # First as well, since nothing would tell the next run if this one were cut short.
                core.erase_from_journal(topic, partial(sweep.dooms, topic))
                discard_caches()


def discard_caches() -> None:
    """All but the index that can hold erased text."""
    view.discard()
    distilled.discard()
    vectors.scrub()
    backup_log.scrub()

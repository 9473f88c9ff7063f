"""Erase from the journal what the tombstones cover, after a forget, a sync or a restore. It is safe to repeat."""

from __future__ import annotations

from functools import partial

from callimachus import core
from callimachus.core import Json
from callimachus.memory import view
from callimachus.memory.editor import written_at
from callimachus.memory.model import FROM_HISTORY
from callimachus.store import backup_log, distilled, gates, journal, vectors
from callimachus.store.tombstones import for_purpose

_ABOUT_THREADS = (journal.MARKS, journal.ATTEMPTS, journal.PUBLISHED)


class Sweep:
    """Decides which of the journal's records must go."""

    def __init__(self, tombstones: list[Json]) -> None:
        self._whole = {record.get("thread") for record in tombstones if record.get("whole")} - {None}
        self._trimmed_at = {
            record.get("thread"): str(record.get("at")) for record in tombstones if record.get("messages")
        }
        self._purposes = {record["purpose"] for record in tombstones if "purpose" in record}
        self.erased_facts: set[str] = set()
        self._facts: dict[str, list[Json]] = {}
        for tombstone in tombstones:
            if "fact" in tombstone:
                self._facts.setdefault(tombstone["fact"], []).append(tombstone)

    def note_erased_facts(self, events: list[Json]) -> list[Json]:
        """Find the distilled facts that go, so that the disputes about them go too, and return their records."""
        erased = [
            event for event in events if event.get("origin") in FROM_HISTORY and self.erases(journal.FACTS, event)
        ]
        self.erased_facts |= {event["id"] for event in erased}
        return erased

    def erases(self, topic: core.Topic, record: Json) -> bool:
        """Whether a record is about something forgotten, or was derived from it."""
        if topic in _ABOUT_THREADS:
            return record.get("thread") in self._whole
        if topic == journal.PURPOSE:
            return for_purpose(record)["purpose"] in self._purposes
        if topic == journal.FACTS and self._is_of_forgotten_fact(record):
            return True
        is_about_two = record.get("type") in ("dispute", "pair", "pair-settled")
        if is_about_two and not self.erased_facts.isdisjoint((record.get("id"), record.get("rival"))):
            return True
        if topic == journal.LEARNED and "thread" not in record:
            return for_purpose(record)["purpose"] in self._purposes
        from_a_thread = topic in (journal.DISTILLED, journal.LEARNED) or (
            topic == journal.FACTS and _is_distilled(record)
        )
        return from_a_thread and self._lost_its_source(record)

    def _lost_its_source(self, record: Json) -> bool:
        """A model may have drawn on any message, so all that it wrote before a part was forgotten goes."""
        threads = map(str, (record.get("thread"), *record.get("draws_on", ())))
        return any(id in self._whole or written_at(record) <= self._trimmed_at.get(id, "") for id in threads)

    def _is_of_forgotten_fact(self, record: Json) -> bool:
        return any(
            tombstone.get("root") == record.get("root") or (tombstone.get("remote") or "") == record.get("remote")
            for id in (record.get("id"), record.get("rival"))
            for tombstone in self._facts.get(str(id), ())
        )


def _is_distilled(record: Json) -> bool:
    return record.get("type") in ("evidence", "dispute") or record.get("origin") in FROM_HISTORY


def run() -> None:
    """Erase every record of the journal that a tombstone covers, and the caches that may repeat it."""
    with core.lock("memory"):
        sweep = Sweep(core.read_journal(journal.TOMBSTONES))
        events = core.read_journal(journal.FACTS)
        _keep_chains_whole(sweep.note_erased_facts(events), events)
        for topic in (*_ABOUT_THREADS, journal.PURPOSE, journal.DISTILLED, journal.LEARNED, journal.FACTS):
            if any(sweep.erases(topic, record) for record in core.read_journal(topic)):
                discard_caches()  # First as well, since nothing would tell the next run if this one were cut short.
                journal.erase(topic, partial(sweep.erases, topic))
                discard_caches()


def _keep_chains_whole(erased: list[Json], events: list[Json]) -> None:
    """Leave a tombstone for each fact in the middle of a chain of replacements, or the one before would hold again."""
    replaced = {event.get("replaces") for event in events}
    links = [
        {"fact": fact["id"], "replaces": fact["replaces"], "root": fact.get("root"), "remote": fact.get("remote")}
        for fact in erased
        if fact.get("replaces") and fact["id"] in replaced
    ]
    if links:
        core.write_journal(journal.TOMBSTONES, links)


def discard_caches() -> None:
    """Remove or rewrite every cache that can hold erased text, except the index, which a pass scrubs."""
    view.discard()
    gates.discard()
    distilled.discard()
    vectors.scrub()
    backup_log.scrub()

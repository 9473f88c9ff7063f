"""Look terms up in the full-text tables, within a budget of work."""

import json
from collections import Counter
from math import log
from typing import NamedTuple

from callimachus.search.query import Term
from callimachus.store import index, thread_rows
from callimachus.store.index import PASSAGE_BITS, Db
from callimachus.threads.filters import Filters

BUDGET = {"speech": 24_000, "tools": 8_000}
"""Passages to score for one query. The rarest terms are taken first, since they decide the order.
With 10,000 and 3,000, paraphrase hit@5 fell from 0.83 to 0.72."""
_NO_BUDGET = 1 << 40
_COMMON_SHARE = 4
_FEWEST_TERMS = 3
"""A term that would take over a quarter of the budget is left out while three rarer ones remain. That left coding
hit@5 as it was, and nearly halves a long query's time on 2 GB."""


class Posting(NamedTuple):
    """Where one term is found."""

    term: Term
    passages: list[int]
    """Those that the filters let through, in ascending order."""
    rarity: float
    """Inverse document frequency among passages, times the term's weight."""
    per_thread: Counter[int]
    threads: int
    """How many threads hold the term, filters aside."""


def rarity(holding: float, total: float) -> float:
    """BM25's inverse document frequency of a term that `holding` documents of `total` hold."""
    return log(1 + (max(total - holding, 0) + 0.5) / (holding + 0.5))


class Lookup:
    """Finds passages in the full-text tables `speech` and `tools`, and applies a search's filters to them."""

    def __init__(self, db: Db, filters: Filters) -> None:
        self.db = db
        self.since = filters.since
        self._filters = filters
        self.allowed = filters.allowed(db)
        """The numbers of the threads that may be found, or None for all."""
        self.in_context = {passage for id in filters.live for passage in _in_context(db, id)}
        """Passages that the caller can see already."""
        self.sizes: dict[str, int] = {}
        """By stem, how many passages of speech hold it, counted up to the budget."""
        self.within_budget = True
        """Set this to False to look every term up, however common it is."""
        self.skipped = False
        """Whether a term was left out as too common."""
        self.threads, self.totals = _count_threads_and_passages(db)
        self._looked_up: dict[tuple[object, ...], list[Posting]] = {}

    @property
    def average_length(self) -> float:
        """How many passages of speech a thread has on average."""
        return max(1, self.totals["speech"] / max(1, self.threads))

    def restrict(self, threads: set[int]) -> None:
        """From now on, let only these threads through."""
        self.allowed = threads if self.allowed is None else self.allowed & threads
        self._looked_up.clear()

    def matches(self, table: str, match: str, most: int = -1) -> list[int]:
        """The ids of the passages that match an FTS5 expression, whatever the filters say."""
        found = f"SELECT json_group_array(rowid) FROM (SELECT rowid FROM {table} WHERE {table} MATCH ? LIMIT ?)"
        return list(json.loads(self.db.execute(found, (match, most)).get))

    def count(self, table: str, match: str, most: int) -> int:
        """How many passages match an FTS5 expression. Counting stops at `most`."""
        count = f"SELECT count(*) FROM (SELECT 1 FROM {table} WHERE {table} MATCH ? LIMIT ?)"
        return int(self.db.execute(count, (match, most)).get)

    def filtered(self, passages: list[int], *, by_thread: bool = True) -> list[int]:
        """Those of the passages that the filters let through. Without `by_thread`, only those on messages apply."""
        if by_thread and (allowed := self.allowed) is not None:
            passages = [id for id in passages if id >> PASSAGE_BITS in allowed]
        if in_context := self.in_context:
            passages = [id for id in passages if id not in in_context]
        if passages and (self.since or self._filters.until or self._filters.own_words):
            passages = _of_wanted_messages(self.db, passages, self._filters)
        return passages

    def postings(self, table: str, terms: list[Term]) -> list[Posting]:
        """Look terms up, rarest first, until the budget is spent. In speech the rarest is taken whatever it costs."""
        key = (table, self.within_budget, *terms)
        if key not in self._looked_up:
            self._looked_up[key] = self._look_up(table, terms)
        return self._looked_up[key]

    def _look_up(self, table: str, terms: list[Term]) -> list[Posting]:
        budget = BUDGET[table] if self.within_budget else _NO_BUDGET
        largest = budget // _COMMON_SHARE
        sizes = self._rarest_first(table, terms, largest)
        if table == "speech":
            if sum(0 < size <= largest for size in sizes.values()) < _FEWEST_TERMS:
                largest = budget
                sizes = self._rarest_first(table, terms, largest)
            self.sizes = {term.word: size for term, size in sizes.items()}
        found: list[Posting] = []
        for term, size in sizes.items():
            if size > min(budget, largest):
                self.skipped = True
                if found or table == "tools":
                    break
            if size:
                budget -= size
                found.append(self._posting(table, term))
        return found

    def _rarest_first(self, table: str, terms: list[Term], most: int) -> dict[Term, int]:
        """How many passages hold each term. Counting stops at one more than `most`."""
        sizes = {term: self.count(table, term.match, most + 1) for term in terms}
        return {term: sizes[term] for term in sorted(terms, key=lambda term: (sizes[term], term))}

    def _posting(self, table: str, term: Term) -> Posting:
        every = self.matches(table, term.match)
        per_thread = Counter([id >> PASSAGE_BITS for id in every])
        threads = len(per_thread)
        passages = self.filtered(every)
        if len(passages) < len(every):
            per_thread = Counter([id >> PASSAGE_BITS for id in passages])
        return Posting(term, passages, term.weight * rarity(len(every), self.totals[table]), per_thread, threads)


def _count_threads_and_passages(db: Db) -> tuple[int, dict[str, float]]:
    """How many threads are indexed, and how many passages each full-text table was given."""
    [(threads, speech, tools)] = index.rows(
        db, "SELECT count(*), total(next_speech - 1), total(next_tool) FROM threads"
    )
    return threads, {"speech": speech, "tools": tools}


def _of_wanted_messages(db: Db, passages: list[int], filters: Filters) -> list[int]:
    """The passages whose messages pass the filters on time and speaker."""
    return index.column(
        db,
        "SELECT p.id FROM json_each(?1) j JOIN passages p ON p.id = j.value JOIN messages m ON m.id = p.message "
        "WHERE (?2 IS NULL OR m.at >= ?2) AND (?3 IS NULL OR m.at <= ?3) "
        f"AND (NOT ?4 OR (m.role = {index.USER} AND m.kind IS NOT 'sidechain'))",
        index.as_list(passages),
        filters.since,
        filters.until,
        filters.own_words,
    )


def _in_context(db: Db, id: str) -> list[int]:
    """The passages that a running conversation can still see: all since its last compaction."""
    thread = thread_rows.with_id(db, id)
    if thread is None:
        return []
    first, last = index.message_range(thread.number)
    compacted = db.execute(
        "SELECT max(id) FROM messages WHERE id BETWEEN ? AND ? AND kind = 'summary'", (first, last)
    ).get
    visible = "SELECT id FROM passages WHERE id BETWEEN ? AND ? AND (message IS NULL OR message >= ?)"
    return index.column(db, visible, *index.passage_range(thread.number), compacted or first)

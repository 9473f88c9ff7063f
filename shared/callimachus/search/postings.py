"""Look terms up in the full-text tables, within a budget of work."""

from __future__ import annotations

import json
from collections import Counter
from math import log
from typing import NamedTuple

from callimachus.search.query import Term
from callimachus.store import index
from callimachus.store.index import MESSAGE_BITS, PASSAGE_BITS, Db
from callimachus.threads.filters import Filters

BUDGET = {"speech": 24_000, "tools": 8_000}
"""Passages to score for one query. The rarest terms are taken first, since they decide the order.
With 10,000 and 3,000, paraphrase hit@5 fell from 0.83 to 0.72."""


_COMMON_SHARE = 4
_FEWEST_TERMS = 3
"""A term that would take over a quarter of the budget is left out while three rarer ones remain. That left coding
hit@5 as it was, and nearly halves a long query's time on 2 GB."""


class Posting(NamedTuple):
    term: Term
    passages: list[int]
    """Those that the filters let through."""
    rarity: float
    """Inverse document frequency among passages, times the term's weight."""
    per_thread: Counter[int]
    threads: int
    """How many threads hold the term, filters aside."""


def rarity(holding: float, total: float) -> float:
    return log(1 + (max(total - holding, 0) + 0.5) / (holding + 0.5))


class Lookup:
    def __init__(self, db: Db, filters: Filters) -> None:
        self.db = db
        self.since = filters.since
        self.allowed = filters.allowed(db)
        self.in_context = [_in_context(db, id) for id in filters.live]
        self.sizes: dict[str, int] = {}
        """By stem, how many passages of speech hold it, counted up to the budget."""
        self.thrifty = True
        self.skipped = False
        """Whether a term was left out as too common."""
        self.threads, speech, tools = index.rows(
            db, "SELECT count(*), total(next_speech - 1), total(next_tool) FROM threads"
        )[0]
        self.totals = {"speech": speech, "tools": tools}

    def restrict(self, threads: set[int]) -> None:
        self.allowed = threads if self.allowed is None else self.allowed & threads

    def matches(self, table: str, match: str, most: int = -1) -> list[int]:
        found = f"SELECT json_group_array(rowid) FROM (SELECT rowid FROM {table} WHERE {table} MATCH ? LIMIT ?)"
        return list(json.loads(self.db.execute(found, (match, most)).get))

    def admitted(self, passages: list[int]) -> list[int]:
        if (allowed := self.allowed) is not None:
            passages = [id for id in passages if id >> PASSAGE_BITS in allowed]
        for seen in filter(None, self.in_context):
            passages = [id for id in passages if id not in seen]
        if self.since and passages:
            passages = index.column(
                self.db,
                "SELECT p.id FROM json_each(?) j JOIN passages p ON p.id = j.value "
                "JOIN messages m ON m.id = p.message WHERE m.at >= ?",
                index.as_list(passages),
                self.since,
            )
        return passages

    def postings(self, table: str, terms: list[Term]) -> list[Posting]:
        budget = BUDGET[table] if self.thrifty else 1 << 40
        common = budget // _COMMON_SHARE
        count = f"SELECT count(*) FROM (SELECT 1 FROM {table} WHERE {table} MATCH ? LIMIT ?)"

        def sized(terms: list[Term], most: int) -> list[tuple[int, Term]]:
            return sorted((self.db.execute(count, (term.match, most + 1)).get, term) for term in terms)

        sizes = sized(terms, common)
        if table == "speech" and sum(0 < size <= common for size, _ in sizes) < _FEWEST_TERMS:
            sizes, common = sized(terms, budget), budget
        if table == "speech":
            self.sizes = {term.word: size for size, term in sizes}
        found: list[Posting] = []
        for size, term in sizes:
            if size > min(budget, common):
                self.skipped = True
                if found or table == "tools":
                    break
            if size:
                budget -= size
                found.append(self._posting(table, term))
        return found

    def _posting(self, table: str, term: Term) -> Posting:
        every = self.matches(table, term.match)
        per_thread = Counter([id >> PASSAGE_BITS for id in every])
        threads, passages = len(per_thread), self.admitted(every)
        if len(passages) < len(every):
            per_thread = Counter([id >> PASSAGE_BITS for id in passages])
        return Posting(term, passages, term.weight * rarity(len(every), self.totals[table]), per_thread, threads)


def _in_context(db: Db, thread: str) -> set[int]:
    """The passages that a running conversation can still see: all since its last compaction."""
    number = db.execute("SELECT no FROM threads WHERE id = ?", (thread,)).get
    if number is None:
        return set()
    first, last = index.message_range(number)
    compacted = db.execute(
        "SELECT max(id) FROM messages WHERE id BETWEEN ? AND ? AND kind = 'summary'", (first, last)
    ).get
    visible = "SELECT id FROM passages WHERE id BETWEEN ? AND ? AND (message IS NULL OR message >= ?)"
    return set(index.column(db, visible, *index.passage_range(number), compacted or number << MESSAGE_BITS))

"""Keyword search: `query` reads the words, `postings` looks them up, `rank` orders threads, `snippets` quotes."""

from __future__ import annotations

from typing import NamedTuple

from callimachus import threads
from callimachus.cache import Db, Texts
from callimachus.filters import Filters
from callimachus.search import rank, snippets
from callimachus.search.query import Query
from callimachus.search.snippets import Snippet
from callimachus.threads import Thread


class Hit(Thread):
    score: float
    snippets: list[Snippet]


class Found(NamedTuple):
    hits: list[Hit]
    notice: str | None


def search(db: Db, text: str, filters: Filters, limit: int) -> Found:
    """The best threads for any string, one hit a thread."""
    query, texts, notice = Query(db, text), Texts(db), None
    with db:  # One snapshot, whatever an indexer commits meanwhile.
        ranked = rank.rank(db, texts, query, filters, limit)
        if not ranked and query.phrases and query.looks_pasted:
            query.phrases = []
            ranked = rank.rank(db, texts, query, filters, limit)
            notice = "Nothing holds the quoted words exactly; these match the rest." if ranked else None
        described = threads.describe(db, [candidate.shown for candidate in ranked])
        hits: list[Hit] = [
            {**thread, "score": round(candidate.score, 4), "snippets": snippets.of(db, texts, query, candidate)}
            for candidate, thread in zip(ranked, described, strict=True)
        ]
    if not hits:
        from callimachus.stats import explain_nothing

        advice = "Try other words" if query.terms or query.files else "Give some words to look for"
        advice += ", without the quotes" * bool(query.phrases) + ", or fewer filters" * bool(filters.where()[1])
        notice = explain_nothing(db, f"{advice}.")
    return Found(hits, notice)

"""Search: `query` reads the words, `postings` looks them up, `signals` and `rank` order threads, `snippets` quotes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from callimachus import core
from callimachus.search import rank, snippets
from callimachus.search.query import Query, checked
from callimachus.search.rank import Candidate, Ranking
from callimachus.search.snippets import Snippet
from callimachus.store import index, traces
from callimachus.store.index import Db, Texts
from callimachus.threads import listing, staleness
from callimachus.threads.filters import Filters
from callimachus.threads.listing import Thread

MOST_PHRASINGS = 8
_HITS_CHECKED_FOR_CHANGES = 5
_OTHER_PHRASINGS = 0.25
"""Not measured: a thread that two phrasings find should pass one that only one finds as well."""


class Hit(Thread):
    score: float
    snippets: list[Snippet]
    changed_files: list[str]
    """Files that it edited and that have changed since."""


class Found(NamedTuple):
    hits: list[Hit]
    notice: str | None
    hybrid: bool


def search(db: Db, text: str, filters: Filters, limit: int, *, also: Sequence[str] = (), hybrid: bool = False) -> Found:
    """The best threads for any string, one hit a thread. `also` holds other phrasings of the same question."""
    if len(also) >= MOST_PHRASINGS:
        raise core.BadUsage(f"a search takes at most {MOST_PHRASINGS} phrasings", "leave some out")
    run = _Search(db, filters, limit, hybrid)
    with db:  # One snapshot, whatever an indexer commits meanwhile.
        merged: dict[int, tuple[Query, Candidate]] = {}
        for query, ranked in map(run.ranked, map(checked, (text, *also))):
            for candidate in ranked:
                entry = query, candidate
                if other := merged.get(candidate.shown):
                    worse, entry = sorted((entry, other), key=lambda found: found[1].score)
                    entry[1].score += _OTHER_PHRASINGS * worse[1].score
                merged[candidate.shown] = entry
        best = sorted(merged.values(), key=lambda found: rank.order(found[1]))[:limit]
        hits = run.hits(best)
    _mark_changed_files(hits)
    if not hits:
        from callimachus.threads.stats import explain_nothing

        advice = "Try other words" if query.terms or query.files else "Give some words to look for"
        advice += ", without the quotes" * bool(query.phrases) + ", or fewer filters" * bool(filters.where()[1])
        run.notices[explain_nothing(db, f"{advice}.")] = None
    return Found(hits, " ".join(run.notices) or None, run.hybrid)


def as_prose(text: str) -> str:
    """In a task or a prompt, quotes and `file:` ask for nothing exact."""
    return text.translate(dict.fromkeys(map(ord, '"“”'), " ")).replace("file:", " ")


def similar(db: Db, task: str, filters: Filters, limit: int) -> Found:
    return search(db, as_prose(task), filters, limit, hybrid=True)


def related(db: Db, number: int, filters: Filters, limit: int) -> Found:
    """Other threads on the same subject: a search for this one's title, prompts and file names."""
    id, title, parent = index.rows(db, "SELECT id, title, parent FROM threads WHERE no = ?", number)[0]
    texts = Texts(db)
    asked = "SELECT id FROM messages WHERE id BETWEEN ? AND ? AND role < ? AND NOT inherited ORDER BY role, id LIMIT 4"
    said = [
        (texts.get(message) or {}).get("text", "")[:400]
        for message in index.column(db, asked, *index.message_range(number), index.TOOL)
    ]
    names = [path.rpartition("/")[2].partition(".")[0] for path in traces.values(db, number, traces.EDIT)[:6]]
    subject = " ".join([title, *said[:1], *names, *said[1:]])
    family = index.column(db, "SELECT id FROM threads WHERE parent = ?", id)
    return similar(db, subject, filters._replace(without=[id, *family, *filter(None, [parent])]), limit)


class _Search:
    def __init__(self, db: Db, filters: Filters, limit: int, hybrid: bool) -> None:
        self.db, self.filters, self.limit, self.hybrid = db, filters, limit, hybrid
        self.texts = Texts(db)
        self.notices: dict[str, None] = {}

    def ranked(self, text: str) -> tuple[Query, list[Candidate]]:
        query = Query(self.db, text)
        found = self._rank(query)
        if not found and query.phrases and query.looks_pasted:
            query.phrases = []
            if found := self._rank(query):
                self.notices["Nothing holds the quoted words exactly; these match the rest."] = None
        if not found and not query.phrases and not query.files:
            from callimachus.search.spelling import corrected

            if (respelt := corrected(self.db, query)) and (found := self._rank(guess := Query(self.db, respelt))):
                self.notices[f"Nothing matches as typed; these match words like: {respelt[:200]}"] = None
                return guess, found
        return query, found

    def _rank(self, query: Query) -> list[Candidate]:
        ranking, nearby = Ranking(self.db, self.texts, query, self.filters), None
        if self.hybrid and query.terms:
            from callimachus.search.semantic import meaning

            try:
                nearby, gap = meaning.nearby_threads(self.db, query.subject, ranking.lookup)
                self.notices |= dict.fromkeys(filter(None, [gap]))
            except core.Failure as error:
                self.hybrid = False
                self.notices[f"Searched by keyword only: {error}."] = None
        return ranking.best(self.limit, nearby)

    def hits(self, best: list[tuple[Query, Candidate]]) -> list[Hit]:
        described = listing.describe(self.db, [candidate.shown for _, candidate in best])
        return [
            {
                **thread,
                "score": round(candidate.score, 4),
                "snippets": snippets.of(self.db, self.texts, query, candidate),
                "changed_files": [],
            }
            for (query, candidate), thread in zip(best, described, strict=True)
        ]


def _mark_changed_files(hits: Sequence[Hit]) -> None:
    """Fill in `changed_files` for the first few hits."""
    by_top: dict[str, list[tuple[Hit, int, list[str]]]] = {}
    for hit in hits[:_HITS_CHECKED_FOR_CHANGES]:
        folder = next((path for path in (hit["cwd"], hit["project"]) if path and os.path.isdir(path)), None)
        if folder and hit["files_edited"]:
            checkout = core.find_checkout(folder)
            top = checkout.top if checkout else core.normal_path(folder)
            paths = staleness.inside(hit["cwd"] or "", top, hit["files_edited"])
            by_top.setdefault(top, []).append(
                (hit, core.to_millis(hit["updated_at"]) or 0, paths[: staleness.MOST_FILES])
            )
    for top, entries in by_top.items():
        for (hit, _, _), paths in zip(entries, staleness.changed(top, [entry[1:] for entry in entries]), strict=True):
            hit["changed_files"] = paths

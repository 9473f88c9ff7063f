"""Run a search and put its hits together."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from callimachus import core
from callimachus.search import rank, snippets
from callimachus.search.query import Query, as_prose, checked
from callimachus.search.rank import Candidate, Ranking
from callimachus.search.snippets import Snippet
from callimachus.store import index, thread_rows, traces
from callimachus.store.index import Db, Texts
from callimachus.threads import listing, staleness
from callimachus.threads.filters import Filters
from callimachus.threads.listing import Thread

MOST_PHRASINGS = 8
_HITS_CHECKED_FOR_CHANGES = 5
_SUBJECT_MESSAGES = 4
_SUBJECT_CHARACTERS = 400
_SUBJECT_FILES = 6
"""`related` searches for this many of a thread's messages, each cut to this length, and this many file names."""
_OTHER_PHRASINGS = 0.25
"""Not measured: a thread that two phrasings find should pass one that only one finds as well."""


class Hit(Thread):
    score: float
    snippets: list[Snippet]
    changed_files: list[str]
    """Files that it edited, and that have since lost most of what it wrote there."""


class Found(NamedTuple):
    hits: list[Hit]
    notice: str | None
    hybrid: bool
    """Whether meaning was searched as well as words."""


class _Match(NamedTuple):
    """A ranked thread, with the phrasing that found it."""

    query: Query
    candidate: Candidate


def search(
    db: Db, text: str, filters: Filters, limit: int, *, also: Sequence[str] = (), hybrid: bool | None = None
) -> Found:
    """Find the best threads for any string, one hit a thread. `also` holds other phrasings of the same question.

    `hybrid` says whether to search by meaning too. With None, vectors are used if there are any and the words match
    weakly.
    """
    if len(also) >= MOST_PHRASINGS:
        raise core.BadUsage(f"a search takes at most {MOST_PHRASINGS} phrasings", "leave some out")
    run = _Search(db, filters, limit, bool(hybrid))
    matches: list[_Match] = []
    with db:  # One snapshot, whatever an indexer commits meanwhile.
        for phrasing in (text, *also):
            query, candidates = run.ranked(checked(phrasing))
            matches += [_Match(query, candidate) for candidate in candidates]
        hits = run.hits(_merged(matches)[:limit])
    _mark_changed_files(db, hits, run.add_notice)
    if not hits:
        from callimachus.threads.stats import explain_nothing

        run.add_notice(explain_nothing(db, _advice(query, filters)))
    return Found(hits, " ".join(run.notices) or None, run.hybrid)


def _merged(matches: list[_Match]) -> list[_Match]:
    """One match a thread, best first. Where several phrasings find a thread, the weaker add to the best one."""
    by_thread: dict[int, _Match] = {}
    for match in matches:
        better = match
        if earlier := by_thread.get(match.candidate.shown):
            worse, better = sorted((match, earlier), key=lambda found: found.candidate.score)
            better.candidate.score += _OTHER_PHRASINGS * worse.candidate.score
        by_thread[match.candidate.shown] = better
    return sorted(by_thread.values(), key=lambda found: rank.order(found.candidate))


def _advice(query: Query, filters: Filters) -> str:
    """What to try after a search that found nothing."""
    advice = "Try other words" if query.terms or query.files else "Give some words to look for"
    if query.phrases:
        advice += ", without the quotes"
    _, filter_values = filters.where()
    if filter_values:
        advice += ", or fewer filters"
    return f"{advice}."


def similar(db: Db, task: str, filters: Filters, limit: int) -> Found:
    """Find threads that did something like a task, by meaning too if there are vectors."""
    return search(db, as_prose(task), filters, limit, hybrid=True)


def related(db: Db, number: int, filters: Filters, limit: int) -> Found:
    """Find other threads on the same subject as this one. Every thread of its own conversation is left out."""
    thread = thread_rows.numbered(db, number)
    same_conversation = [other.id for other in thread_rows.shown(db, "conversation = ?", thread.conversation)]
    said = _first_said(db, number)
    edited = traces.values(db, number, traces.EDIT)[:_SUBJECT_FILES]
    file_names = [path.rpartition("/")[2].partition(".")[0] for path in edited]
    subject = " ".join([thread.title, *said[:1], *file_names, *said[1:]])
    return similar(db, subject, filters._replace(without=[*filters.without, *same_conversation]), limit)


def _first_said(db: Db, number: int) -> list[str]:
    """The openings of a thread's first prompts, followed by its first answers if it has few prompts."""
    ids = index.column(
        db,
        "SELECT id FROM messages WHERE id BETWEEN ? AND ? AND role < ? AND NOT inherited ORDER BY role, id LIMIT ?",
        *index.message_range(number),
        index.TOOL,
        _SUBJECT_MESSAGES,
    )
    messages = map(Texts(db).get, ids)
    return [message.get("text", "")[:_SUBJECT_CHARACTERS] for message in messages if message]


class _Search:
    """What the phrasings of one search share."""

    def __init__(self, db: Db, filters: Filters, limit: int, hybrid: bool) -> None:
        self.db = db
        self.filters = filters
        self.limit = limit
        self.hybrid = hybrid
        self.texts = Texts(db)
        self.notices: list[str] = []

    def add_notice(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)

    def ranked(self, text: str) -> tuple[Query, list[Candidate]]:
        """Rank threads for one phrasing. If none matches, it is loosened, so the query that was used is returned."""
        query = Query(self.db, text)
        found = self._rank(query)
        if not found and query.phrases and query.looks_pasted:
            query.phrases = []
            if found := self._rank(query):
                self.add_notice("Nothing holds the quoted words exactly; these match the rest.")
        if not found and not query.phrases and not query.files:
            from callimachus.search.spelling import corrected

            if respelt := corrected(self.db, query):
                guess = Query(self.db, respelt)
                if found := self._rank(guess):
                    self.add_notice(f"Nothing matches as typed; these match words like: {respelt[:200]}")
                    return guess, found
        return query, found

    def _rank(self, query: Query) -> list[Candidate]:
        ranking = Ranking(self.db, self.texts, query, self.filters)
        nearby = None
        if self.hybrid and query.terms:
            from callimachus.search.semantic import meaning

            try:
                nearby, notice = meaning.nearby_threads(self.db, query.subject, ranking.lookup)
                if notice:
                    self.add_notice(notice)
            except core.Failure as error:
                self.hybrid = False
                self.add_notice(f"Searched by keyword only: {error}.")
        return ranking.best(self.limit, nearby)

    def hits(self, matches: list[_Match]) -> list[Hit]:
        described = listing.describe(self.db, [match.candidate.shown for match in matches])
        return [
            {**thread, "score": round(match.candidate.score, 4), "snippets": self._snippets(match), "changed_files": []}
            for match, thread in zip(matches, described, strict=True)
        ]

    def _snippets(self, match: _Match) -> list[Snippet]:
        if self.filters.within or self.filters.own_words:
            from callimachus.search import matching_messages

            most = self.limit if self.filters.within else 2
            return matching_messages.of(self.db, self.texts, match.query, match.candidate, most)
        return snippets.of(self.db, self.texts, match.query, match.candidate)


def _mark_changed_files(db: Db, hits: Sequence[Hit], notify: Callable[[str], None]) -> None:
    """Fill in `changed_files` for the first few hits. Git is asked once for each working tree."""
    by_tree: dict[str, list[Hit]] = {}
    for hit in hits[:_HITS_CHECKED_FOR_CHANGES]:
        if hit["files_edited"] and (top := _working_tree(hit)):
            by_tree.setdefault(top, []).append(hit)
    for top, tree_hits in by_tree.items():
        edits = []
        for hit in tree_hits:
            paths = staleness.inside(hit["cwd"] or "", top, hit["files_edited"])
            at, thread = core.to_millis(hit["updated_at"]) or 0, thread_rows.with_id(db, hit["id"])
            edits.append((at, staleness.overwritten(db, thread.number, top, at, paths) if thread else []))
        for hit, changed in zip(tree_hits, staleness.changed(top, edits, notify), strict=True):
            hit["changed_files"] = changed


def _working_tree(hit: Hit) -> str | None:
    """The top of the checkout that a thread worked in, or its plain folder. None if the folder is gone."""
    for folder in (hit["cwd"], hit["project"]):
        if folder and os.path.isdir(folder):
            checkout = core.find_checkout(folder)
            return checkout.top if checkout else core.normal_path(folder)
    return None

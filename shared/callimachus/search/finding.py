"""Run a search and put its hits together."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from callimachus import core
from callimachus.search import rank, snippets
from callimachus.search.conclusions import Close
from callimachus.search.query import Query, as_prose, checked
from callimachus.search.rank import Candidate, Ranking
from callimachus.search.snippets import Snippet
from callimachus.store import index, thread_rows, traces
from callimachus.store.index import Db, Texts
from callimachus.threads import listing, staleness
from callimachus.threads.filters import Filters
from callimachus.threads.listing import Thread

if TYPE_CHECKING:
    from callimachus.search.semantic.meaning import Neighbours

MOST_PHRASINGS = 8
_HITS_CHECKED_FOR_CHANGES = 5
_SUBJECT_MESSAGES = 4
_SUBJECT_CHARACTERS = 400
_SUBJECT_FILES = 6
"""`related` searches for this many of a thread's messages, each cut to this length, and this many file names."""
_OTHER_PHRASINGS = 0.25
"""Not measured: a thread that two phrasings find should pass one that only one finds as well."""
_MATCHES_WELL = 0.8
"""Where one passage holds this share of a query, vectors hardly change the order and are not used unasked."""
_MATCHES_POORLY = 0.5
_CLOSE_IN_MEANING = 0.4
_VERY_CLOSE_IN_MEANING = 0.55
"""Cosines with the default model. Of the vague questions that have an answer, nine in ten reach the first. The second
outweighs a word that no thread holds."""
_UNKNOWN_WORDS_NAMED = 5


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
    run = _Search(db, filters, limit, hybrid)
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
    elif all(run.doubts):
        run.add_notice(run.doubts[0] or "")
    return Found(hits, " ".join(run.notices) or None, run.used_meaning)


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


def _has_vectors() -> bool:
    from callimachus.store import vectors

    return vectors.model_in_use() is not None


def _doubt(ranking: Ranking, near: "Neighbours | None") -> str | None:
    """A notice that nothing matches a query well, or None if something does."""
    query = ranking.query
    if not query.terms or ranking.covered >= _MATCHES_POORLY:
        return None
    unknown = ranking.unknown_stems()
    spans = (span for span in query.spans(query.subject) if span.stem in unknown)
    words = list(dict.fromkeys(query.subject[span.start : span.end] for span in spans))
    if words and not (near and near.best_cosine >= _VERY_CLOSE_IN_MEANING):
        return f"Nothing matches well. No thread holds: {', '.join(words[:_UNKNOWN_WORDS_NAMED])[:200]}."
    if near and near.best_cosine >= _CLOSE_IN_MEANING:
        return None
    return "Nothing matches well; these are the closest."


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

    def __init__(self, db: Db, filters: Filters, limit: int, hybrid: bool | None) -> None:
        self.db = db
        self.filters = filters
        self.limit = limit
        self.hybrid = hybrid
        """Whether to search by meaning, or None to do so where the words match weakly."""
        self.used_meaning = False
        self.doubts: list[str | None] = []
        """For each phrasing, why its hits are doubtful, or None if they are not."""
        self.texts = Texts(db)
        self.notices: list[str] = []
        self._rankings: dict[Query, Ranking] = {}

    def add_notice(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)

    def ranked(self, text: str) -> tuple[Query, list[Candidate]]:
        """Rank threads for one phrasing. If none matches, it is loosened, so the query that was used is returned."""
        ranking = self._by_words(Query(self.db, text))
        query = ranking.query
        if not ranking.match_words(self.limit) and query.phrases and query.looks_pasted:
            query.phrases = []
            ranking = self._by_words(query)
            if ranking.match_words(self.limit):
                self.add_notice("Nothing holds the quoted words exactly; these match the rest.")
        near = self._by_meaning(ranking)
        is_close = near is not None and near.best_cosine >= _CLOSE_IN_MEANING
        if not ranking.match_words(self.limit) and not is_close and (guess := self._respelt(query)):
            ranking, near = guess, self._by_meaning(guess)
        self.doubts.append(_doubt(ranking, near))
        return ranking.query, ranking.best(self.limit, near.threads if near else None)

    def _by_words(self, query: Query) -> Ranking:
        ranking = self._rankings[query] = Ranking(self.db, self.texts, query, self.filters)
        ranking.match_words(self.limit)
        return ranking

    def _respelt(self, query: Query) -> Ranking | None:
        """The ranking for a query with its spelling corrected, if that finds anything."""
        if query.phrases or query.files:
            return None
        from callimachus.search.spelling import corrected

        if respelt := corrected(self.db, query):
            guess = self._by_words(Query(self.db, respelt))
            if guess.match_words(self.limit):
                self.add_notice(f"Nothing matches as typed; these match words like: {respelt[:200]}")
                return guess
        return None

    def _by_meaning(self, ranking: Ranking) -> "Neighbours | None":
        """What is close in meaning, or None if vectors are not wanted or cannot be used."""
        if self.hybrid is False or not ranking.query.terms:
            return None
        if self.hybrid is None and (ranking.covered >= _MATCHES_WELL or not _has_vectors()):
            return None
        from callimachus.search.semantic import meaning

        try:
            near = meaning.neighbours(self.db, ranking.query.subject, ranking.lookup, ranking.local)
        except core.Failure as error:
            self.hybrid = False
            self.add_notice(f"Searched by keyword only: {error}.")
            return None
        self.used_meaning = True
        if near.notice:
            self.add_notice(near.notice)
        return near

    def hits(self, matches: list[_Match]) -> list[Hit]:
        described = listing.describe(self.db, [match.candidate.shown for match in matches])
        return [
            {
                **thread,
                "score": round(match.candidate.score, 4),
                "snippets": self._snippets(match, position),
                "changed_files": [],
            }
            for position, (match, thread) in enumerate(zip(matches, described, strict=True))
        ]

    def _snippets(self, match: _Match, position: int) -> list[Snippet]:
        if self.filters.within or self.filters.own_words:
            from callimachus.search import matching_messages

            most = self.limit if self.filters.within else 2
            return matching_messages.of(self.db, self.texts, match.query, match.candidate, most)
        close: list[Close] = []
        if self.used_meaning and match.query.terms:
            from callimachus.search.semantic import within

            close = within.closest_places(self.db, match.query.subject, match.candidate.number)
        return snippets.of(self._rankings[match.query], match.candidate, position, close)


def _mark_changed_files(db: Db, hits: Sequence[Hit], notify: Callable[[str], None]) -> None:
    """Fill in `changed_files` for the first few hits. Git is asked once for each working tree."""
    by_tree: dict[str, list[tuple[Hit, staleness.Edited]]] = {}
    for hit in hits[:_HITS_CHECKED_FOR_CHANGES]:
        if hit["files_edited"] and (top := _working_tree(hit)) and (thread := thread_rows.with_id(db, hit["id"])):
            paths = staleness.inside(hit["cwd"] or "", top, hit["files_edited"])
            by_tree.setdefault(top, []).append((hit, staleness.Edited(thread, paths)))
    for top, pairs in by_tree.items():
        lost = staleness.lost_work(db, top, [edited for _, edited in pairs], notify)
        for (hit, _), paths in zip(pairs, lost, strict=True):
            hit["changed_files"] = paths


def _working_tree(hit: Hit) -> str | None:
    """The top of the checkout that a thread worked in, or its plain folder. None if the folder is gone."""
    for folder in (hit["cwd"], hit["project"]):
        if folder and os.path.isdir(folder):
            checkout = core.find_checkout(folder)
            return checkout.top if checkout else core.normal_path(folder)
    return None

"""One run of a search: when to loosen the query, and when to turn to meaning."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from callimachus import core
from callimachus.search import doubts, snippets
from callimachus.search.conclusions import Close
from callimachus.search.query import Query
from callimachus.search.rank import Candidate, Ranking
from callimachus.search.snippets import Snippet
from callimachus.store.index import Db, Texts
from callimachus.threads.filters import Filters

if TYPE_CHECKING:
    from callimachus.search.semantic.meaning import Neighbours

_MATCHES_WELL = 0.8
"""Where one passage holds this share of a query, vectors hardly change the order and are not used unasked."""
_MOST_TERMS_RESPELT = 5
"""A longer query finds its thread by its other words, and an unknown word in it is more often a paraphrase."""


class Match(NamedTuple):
    """A ranked thread, with the ranking of the phrasing that found it."""

    ranking: Ranking
    candidate: Candidate


class Run:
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

    def add_notice(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)

    def ranked(self, text: str) -> list[Match]:
        """Rank threads for one phrasing. If none matches, it is loosened."""
        ranking = self.ranking_for(text)
        if not ranking.match_words(self.limit) and ranking.query.phrases and ranking.query.looks_pasted:
            ranking.query.phrases = []
            ranking = Ranking(self.db, self.texts, ranking.query, self.filters)
            if ranking.match_words(self.limit):
                self.add_notice("Nothing holds the quoted words exactly; these match the rest.")
        guess = self._respelt(ranking)
        if guess and guess.covered >= _MATCHES_WELL:  # Before meaning is asked, since a typo is close to something too.
            ranking = guess
        near = self._by_meaning(ranking)
        is_close = near is not None and near.best_cosine >= doubts.CLOSE_IN_MEANING
        if guess and not ranking.match_words(self.limit) and not is_close:
            ranking, near = guess, self._by_meaning(guess)
        if ranking is guess:
            self.add_notice(f"Nothing matches as typed; these match words like: {guess.query.text[:200]}")
        best = ranking.best(self.limit, near.threads if near else None)
        self.doubts.append(doubts.notice(ranking, near.best_cosine if near else 0))
        return [Match(ranking, candidate) for candidate in best]

    def ranking_for(self, text: str) -> Ranking:
        """The ranking of a text as it was typed."""
        return Ranking(self.db, self.texts, Query(self.db, text), self.filters)

    def snippets(self, match: Match, position: int) -> Iterable[Snippet]:
        """What to quote of the match at a position in the results."""
        query, candidate = match.ranking.query, match.candidate
        if self.filters.within or self.filters.own_words:
            from callimachus.search import matching_messages

            most = self.limit if self.filters.within else 2
            return matching_messages.of(self.db, self.texts, query, candidate, most)
        close: list[Close] = []
        if self.used_meaning and query.terms:
            from callimachus.search.semantic import within

            close = within.closest_places(self.db, query.subject, candidate.number)
        return snippets.of(match.ranking, candidate, position, close)

    def _respelt(self, ranking: Ranking) -> Ranking | None:
        """The ranking for a query with its spelling corrected, if it needs that and then finds anything."""
        query = ranking.query
        if query.phrases or query.files:
            return None
        if self.filters.without:  # The correction could be a word from a thread that the caller must not see.
            return None
        if ranking.match_words(self.limit) and (len(query.terms) > _MOST_TERMS_RESPELT or not ranking.unknown_stems()):
            return None
        from callimachus.search.spelling import corrected

        if respelt := corrected(self.db, query):
            guess = Ranking(self.db, self.texts, Query(self.db, respelt), self.filters)
            if guess.match_words(self.limit):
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


def _has_vectors() -> bool:
    from callimachus.store import vectors

    return vectors.model_in_use() is not None

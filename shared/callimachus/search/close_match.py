"""Whether one place in an earlier thread says nearly what a short request says.

A rank only says which thread is best, and some thread always is. This asks an absolute question: how much of the
request does one place in that thread hold, and how unlikely is that by chance?
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Set
from math import log

from callimachus.search.postings import Lookup, Posting, rarity
from callimachus.search.query import Query
from callimachus.store import index
from callimachus.store.index import PASSAGE_BITS, POSITION_SHIFT, Db, Texts
from callimachus.threads.filters import Filters

_LEAST_SHARE = 0.45
_FEWEST_WORDS = 3
"""Not tuned: they keep a long request from passing on surprise alone, and a short one on share alone."""
_SMALLEST_HISTORY = 200
"""Passages. In a smaller history, counts say nothing about which words are rare."""
_COMMON_RARITY = 2.5
"""The most that a common word weighs: that of a word in one passage in twelve."""
_PLACES_TRIED = 10


def best(
    db: Db, request: str, filters: Filters, common: Set[str], is_enough: Callable[[int, float], bool]
) -> int | None:
    """The number of the conversation that holds the best hit for a request, if that hit matches closely enough.

    `common` holds stems that say nothing of a subject. `is_enough` is given a conversation's number and a strength,
    which is surprise times share: about 1 where chance would give one such place in the whole history. What is enough
    for one strength must be enough for any greater one.
    """
    query, lookup = Query(db, request), Lookup(db, filters)
    words = _RequestWords(lookup, lookup.postings("speech", query.terms), common)
    if not _could_be_enough(db, words, is_enough):  # Most requests end here, and ranking is most of the work.
        return None
    from callimachus.search.rank import Ranking

    for candidate in Ranking(db, Texts(db), query, filters, lookup).best(1, thorough=False):
        centres = [passage >> POSITION_SHIFT for passage in candidate.speech[:_PLACES_TRIED]]
        if is_enough(candidate.shown, words.strongest(words.positions_in(candidate.number), centres)):
            return candidate.shown
    return None


class _RequestWords:
    """What each stem of a request weighs, and where it is said."""

    def __init__(self, lookup: Lookup, speech: list[Posting], common: Set[str]) -> None:
        self.postings = {posting.term.word: posting for posting in speech if posting.term.word}
        self._common = common
        sizes, total = lookup.sizes, max(lookup.totals["speech"], _SMALLEST_HISTORY)
        # A word that the history lacks weighs most. One that was too frequent to look up weighs nothing.
        weights = {stem: rarity(0, total) for stem, size in sizes.items() if stem and not size and stem not in common}
        for stem in self.postings:
            weight = rarity(sizes[stem], total)
            weights[stem] = min(weight, _COMMON_RARITY) if stem in common else weight
        self._weights, self._whole, self._chance = weights, sum(weights.values()), log(total)

    def strength(self, held: Set[str]) -> float:
        """The strength of a place that holds these stems."""
        if len(held - self._common) < _FEWEST_WORDS:
            return 0.0
        weight = sum(self._weights[stem] for stem in held)
        share = weight / self._whole
        return share * weight / self._chance if share >= _LEAST_SHARE else 0.0

    def positions_in(self, thread: int) -> dict[str, set[int]]:
        """For each stem, the messages of a thread that hold it."""
        first, after = thread << PASSAGE_BITS, (thread + 1) << PASSAGE_BITS
        positions = {}
        for stem, posting in self.postings.items():
            ids = posting.passages  # In ascending order.
            positions[stem] = {id >> POSITION_SHIFT for id in ids[bisect_left(ids, first) : bisect_left(ids, after)]}
        return positions

    def strongest(self, positions: dict[str, set[int]], centres: Iterable[int]) -> float:
        """The strength of the best place among these. A place is a message and its two neighbours."""
        places = ((centre - 1, centre, centre + 1) for centre in centres)
        held = ({stem for stem in positions if not positions[stem].isdisjoint(place)} for place in places)
        return max(map(self.strength, held), default=0.0)


def _could_be_enough(db: Db, words: _RequestWords, is_enough: Callable[[int, float], bool]) -> bool:
    """Whether any place at all is strong enough. No place is stronger than its whole thread would be."""
    held: dict[int, set[str]] = {}
    for stem, posting in words.postings.items():
        for thread in posting.per_thread:
            held.setdefault(thread, set()).add(stem)
    at_most = {thread: strength for thread, stems in held.items() if (strength := words.strength(stems))}
    select = "SELECT no, conversation FROM threads WHERE no IN (SELECT value FROM json_each(?))"
    for thread, conversation in index.rows(db, select, index.as_list(at_most)):
        if is_enough(conversation, at_most[thread]):
            positions = words.positions_in(thread)
            centres = {position + step for some in positions.values() for position in some for step in (-1, 0, 1)}
            if is_enough(conversation, words.strongest(positions, centres)):
                return True
    return False

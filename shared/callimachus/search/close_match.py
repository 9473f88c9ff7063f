"""Whether one place in an earlier thread says nearly what a short request says.

A rank only says which thread is best, and some thread always is. This asks an absolute question: how much of the
request does one place in that thread hold, and how unlikely is that by chance?
"""

from collections.abc import Set
from math import log
from typing import NamedTuple

from callimachus.search.postings import rarity
from callimachus.search.query import Query
from callimachus.search.rank import Candidate, Ranking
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


class CloseMatch(NamedTuple):
    conversation: int
    strength: float
    """Surprise times share. It is about 1 where chance would give one such place in the whole history."""


def best(db: Db, request: str, filters: Filters, common: Set[str]) -> CloseMatch | None:
    """How closely the best hit for a request matches it. `common` holds stems that say nothing of a subject."""
    ranking = Ranking(db, Texts(db), Query(db, request), filters)
    for candidate in ranking.best(1, thorough=False):
        return CloseMatch(candidate.shown, _strength(ranking, candidate, common))
    return None


def _strength(ranking: Ranking, candidate: Candidate, common: Set[str]) -> float:
    sizes, total = ranking.lookup.sizes, max(ranking.lookup.totals["speech"], _SMALLEST_HISTORY)
    # A word that the history lacks weighs most. One that was too frequent to look up weighs nothing.
    weights = {stem: rarity(0, total) for stem, size in sizes.items() if stem and not size and stem not in common}
    positions: dict[str, set[int]] = {}
    for posting in ranking.speech:
        if stem := posting.term.word:
            weight = rarity(sizes[stem], total)
            weights[stem] = min(weight, _COMMON_RARITY) if stem in common else weight
            positions[stem] = {
                id >> POSITION_SHIFT for id in posting.passages if id >> PASSAGE_BITS == candidate.number
            }

    strongest = 0.0
    for passage in candidate.speech[:_PLACES_TRIED]:
        centre = passage >> POSITION_SHIFT
        held = {stem for stem in positions if not positions[stem].isdisjoint((centre - 1, centre, centre + 1))}
        weight = sum(weights[stem] for stem in held)
        if len(held - common) >= _FEWEST_WORDS and (share := weight / sum(weights.values())) >= _LEAST_SHARE:
            strongest = max(strongest, share * weight / log(total))
    return strongest

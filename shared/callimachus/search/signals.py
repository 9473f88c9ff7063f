"""The keyword signals of a thread, each from the same lists of passage ids.

The evidence beside each constant is from benchmarks/quality.py: hit@1 on LoCoMo and hit@5 on the coding
questions, with the other constants near their present values.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from callimachus.search.postings import Lookup, Posting, rarity
from callimachus.search.query import Query
from callimachus.store import index
from callimachus.store.index import PASSAGE_BITS, POSITION_SHIFT, Db
from callimachus.text.passages import TYPICAL_LENGTHS

KIND_WEIGHTS = {
    index.PROMPT: 1.0,
    index.ANSWER: 1.0,  # 0.8 cost 2 points of hit@1 on the coding questions.
    index.HEADING: 1.0,
    index.ASIDE: 0.6,  # Summaries repeat everything; 0.5 beat 0.8 by one coding question.
    index.ABANDONED: 0.5,  # Not measured: enough to put it below the same words in a live message.
    index.CALL: 1.0,
    index.LOOKUP: 0.6,  # Not measured: a file that was merely read says less than a command's output.
    index.ABANDONED_CALL: 0.4,
}
PASSAGE_LENGTH_EFFECT = 0.5
"""BM25's b. Coding hit@5 was 0.93 at 0.1, 0.94 at 0.3 and 0.95 at 0.55; LoCoMo did not move."""
THREAD_LENGTH_EFFECT = 0.6
THREAD_SATURATION = 1.5
"""BM25's b and k1 for whole threads. b = 0.9, and k1 from 0.7 to 3, were within noise on both sets."""
WINDOW_REACH = (0.7, 0.4)
WINDOW_SATURATION = 0.5
"""What a word counts for one and two passages away. Reaching three, or only one, was no better on either set.
A saturation of 0.2 suits the coding questions and 1.2 LoCoMo, each within noise."""
_OPENING = 2
"""The title and this many passages say what a thread was for."""

_MOST_PAIRS = 32

Signal = dict[int, float]
"""A score for each passage id, or for each thread number."""


def _factor(low_bits: int) -> float:
    """The weight of a passage's kind, times BM25's correction for its length (k1 = 1.2, 300 characters on average)."""
    length = TYPICAL_LENGTHS[index.length_class_of(low_bits)]
    return KIND_WEIGHTS[index.kind_of(low_bits)] * 2.2 / (1 + 1.2 * (1 + PASSAGE_LENGTH_EFFECT * (length / 300 - 1)))


_LOW_BITS = (1 << POSITION_SHIFT) - 1
_FACTORS = [_factor(low_bits) for low_bits in range(_LOW_BITS + 1)]
"""Worked out ahead, by the bits of a passage's id that hold its kind and its length class."""


def passage_scores(postings: list[Posting]) -> Signal:
    """Score each passage by the rarity of the terms that it holds, and by its kind and length."""
    sums: Signal = defaultdict(float)
    for posting in postings:
        weight = posting.rarity
        for id in posting.passages:
            sums[id] += weight
    return {id: score * _FACTORS[id & _LOW_BITS] for id, score in sums.items()}


def best(scores: Signal, count: int, local: set[int]) -> list[int]:
    """The best passages, and the best of enough other threads that one long thread cannot crowd them out.

    The `local` threads compete among themselves as well, so that other projects cannot crowd them out either.
    """
    ordered = sorted(scores, key=scores.__getitem__, reverse=True)
    kept = [*ordered[:count], *_leaders(ordered, count // 4)]
    if local and len(ordered) > count:
        kept += _leaders((id for id in ordered if id >> PASSAGE_BITS in local), count // 8)
    return list(dict.fromkeys(kept))


def _leaders(ordered: Iterable[int], threads: int) -> Iterable[int]:
    """The first passage of each of the first few threads."""
    leaders: dict[int, int] = {}
    for id in ordered:
        leaders.setdefault(id >> PASSAGE_BITS, id)
        if len(leaders) == threads:
            break
    return leaders.values()


def per_thread(scores: Signal) -> Signal:
    """Give each thread the score of its best passage."""
    return {id >> PASSAGE_BITS: scores[id] for id in sorted(scores, key=scores.__getitem__)}


def window_scores(postings: list[Posting], centres: list[int]) -> Signal:
    """Score passages together with their neighbours, since a question and its answer often hold half of the words
    each."""
    around: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for id in centres:
        position = id >> POSITION_SHIFT
        around[position].append((id, 1.0))
        for distance, weight in enumerate(WINDOW_REACH, 1):
            around[position - distance].append((id, weight))
            around[position + distance].append((id, weight))
    scores: Signal = defaultdict(float)
    for posting in postings:
        counts: Signal = defaultdict(float)
        for id in [id for id in posting.passages if id >> POSITION_SHIFT in around]:
            factor = _FACTORS[id & _LOW_BITS]
            for centre, weight in around[id >> POSITION_SHIFT]:
                counts[centre] += weight * factor
        for centre, count in counts.items():
            scores[centre] += posting.rarity * count / (count + WINDOW_SATURATION)
    return scores


def thread_scores(lookup: Lookup, postings: list[Posting], numbers: set[int]) -> Signal:
    """BM25 over whole threads, with the passages that hold a term as its frequency."""
    average = lookup.average_length
    damping = {
        number: THREAD_SATURATION * (1 + THREAD_LENGTH_EFFECT * (length / average - 1))
        for number, length in _lengths(lookup.db, numbers).items()
    }
    scores: Signal = defaultdict(float)
    for posting in postings:
        weight = posting.term.weight * rarity(posting.threads, lookup.threads)
        for number in numbers.intersection(posting.per_thread):
            count = posting.per_thread[number]
            scores[number] += weight * count / (count + damping[number])
    return scores


def _lengths(db: Db, numbers: set[int]) -> dict[int, int]:
    """How many passages of speech each of these threads has."""
    return dict(
        index.rows(db, "SELECT no, next_speech FROM json_each(?) JOIN threads ON no = value", index.as_list(numbers))
    )


def near_scores(lookup: Lookup, query: Query, postings: list[Posting]) -> Signal:
    """Score the passages in which two neighbouring words of the query stand close together."""
    used = {posting.term.word for posting in postings}
    scores: Signal = defaultdict(float)
    for match, stems in list(query.pairs.items())[:_MOST_PAIRS]:
        if stems <= used:
            found = lookup.matches("speech", match)
            weight = rarity(len(found), lookup.totals["speech"])
            for id in lookup.filtered(found):
                scores[id] += weight * _FACTORS[id & _LOW_BITS]
    return scores


def opening_scores(postings: list[Posting]) -> Signal:
    """The share of the query that a thread's title and first words hold."""
    scores: Signal = defaultdict(float)
    total = sum(posting.rarity for posting in postings)
    within_thread = (1 << PASSAGE_BITS) - 1
    end_of_opening = (_OPENING + 1) << POSITION_SHIFT
    for posting in postings:
        for number in {id >> PASSAGE_BITS for id in posting.passages if (id & within_thread) < end_of_opening}:
            scores[number] += posting.rarity / total
    return scores

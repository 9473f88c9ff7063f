"""Order threads for a query.

A thread is scored by its best passage, its best window of neighbouring passages, its words as a whole, how
close together the query's words stand, and its best tool call. Each signal is divided by the best score
that any thread has for it. docs/benchmarks.md says how the weights were measured.
"""

from __future__ import annotations

from collections import defaultdict
from heapq import nlargest

from callimachus import cache, files
from callimachus.cache import PASSAGE_BITS, POSITION_SHIFT, Db, Texts
from callimachus.filters import Filters
from callimachus.passages import TYPICAL_LENGTHS
from callimachus.search import answers
from callimachus.search.postings import Lookup, Posting, rarity
from callimachus.search.query import Query

WEIGHTS = {"window": 0.5, "passage": 0.25, "thread": 0.4, "near": 0.1, "tool": 0.3, "exact": 0.4}
KIND_WEIGHTS = {
    cache.PROMPT: 1.0,
    cache.ANSWER: 1.0,
    cache.HEADING: 1.0,
    cache.ASIDE: 0.8,
    cache.ABANDONED: 0.5,
    cache.CALL: 1.0,
    cache.LOOKUP: 0.6,
    cache.ABANDONED_CALL: 0.4,
}
PASSAGE_LENGTH_EFFECT = 0.3
THREAD_LENGTH_EFFECT = 0.6
THREAD_SATURATION = 1.5
WINDOW_SATURATION = 0.5
WINDOW_REACH = (0.7, 0.4)
SUBAGENT_WEIGHT = 0.75
NON_ANSWER_WEIGHT = 0.1
_PASSAGES_KEPT = 400
_CHECKED_FOR_ECHOES = 8


class Candidate:
    def __init__(self, number: int) -> None:
        self.number = number
        self.shown = number
        """The thread that stands for this one in the results: a subagent's parent, or itself."""
        self.score = 0.0
        self.tie_break: tuple[int, str] = (0, "")
        self.speech: list[int] = []
        self.tools: list[int] = []
        """Matching passages, best first."""
        self.tool_leads = False
        """Whether a tool call matches clearly better than anything said."""
        self.touched: int | None = None
        """The message that touched the file that a `file:` term names."""


Signal = dict[int, float]


def rank(db: Db, texts: Texts, query: Query, filters: Filters, limit: int) -> list[Candidate]:
    lookup = Lookup(db, filters)
    exact: list[int] = []
    for phrase in query.phrases:
        holding = lookup.admitted(lookup.matches("speech", phrase) + lookup.matches("tools", phrase))
        lookup.restrict({id >> PASSAGE_BITS for id in holding})
        exact += holding
    touched: dict[int, list[files.Touch]] = {}
    for path in query.files:
        touched = files.touches(db, path)
        lookup.restrict(set(touched))

    candidates = _scored(lookup, query, set(exact), limit)
    if len(candidates) < limit and lookup.skipped:
        lookup.thrifty = False
        candidates = _scored(lookup, query, set(exact), limit)
    if not query.terms:
        for number in (lookup.allowed or ()) if query.files else ():
            touch = max(touched[number], key=lambda touch: (touch.edited, touch.message))
            candidate = candidates[number] = Candidate(number)
            candidate.touched, candidate.score = touch.message, 1.0 if touch.edited else 0.5
    ranked = _by_shown_thread(db, list(candidates.values()), filters)
    for candidate in ranked[: max(_CHECKED_FOR_ECHOES, min(limit, 50))]:
        if candidate.speech and answers.is_unanswered_echo(db, texts, query, candidate.speech[0]):
            candidate.score *= NON_ANSWER_WEIGHT
    return sorted(ranked, key=_order)[:limit]


def _order(candidate: Candidate) -> tuple[float, tuple[int, str]]:
    return -round(candidate.score, 6), candidate.tie_break


def _scored(lookup: Lookup, query: Query, exact: set[int], limit: int) -> dict[int, Candidate]:
    speech, tools = lookup.postings("speech", query.terms), lookup.postings("tools", query.terms)
    kept = max(_PASSAGES_KEPT, limit * 20)
    spoken, ran = _passage_scores(speech), _passage_scores(tools)
    best_spoken, best_ran = _best(spoken, kept), _best(ran, kept // 2)
    windows = _window_scores(speech, best_spoken)
    near = _near_scores(lookup, query, speech)
    whole = (
        lookup.admitted([id for table in ("speech", "tools") for id in lookup.matches(table, query.whole, 2000)])
        if query.whole
        else []
    )

    top_passage = max([*(spoken[id] for id in best_spoken[:1]), *(ran[id] for id in best_ran[:1])], default=1)
    # Where a tool call matches far better than anything said, stray words in speech should count for little.
    speech_share = spoken[best_spoken[0]] / top_passage if best_spoken else 0
    signals: dict[str, tuple[Signal, float]] = {
        "passage": (_per_thread({id: spoken[id] for id in best_spoken}), speech_share),
        "window": (_per_thread(windows), speech_share),
        "thread": (_thread_scores(lookup, speech), speech_share),
        "near": (_per_thread(near), speech_share),
        "tool": (_per_thread({id: ran[id] for id in best_ran}), ran[best_ran[0]] / top_passage if best_ran else 0),
        "exact": (_per_thread({id: _FACTORS[id & 56 | 3] for id in (*whole, *exact)}), 1),
    }
    candidates: dict[int, Candidate] = {}
    for name, (scores, share) in signals.items():
        scale = WEIGHTS[name] * share / max(scores.values(), default=1)
        for number, score in scores.items():
            if number not in candidates:
                candidates[number] = Candidate(number)
            candidates[number].score += score * scale

    verbatim = exact.union(whole)
    quoted = sorted(
        {*best_spoken, *best_ran, *verbatim}, key=lambda id: (id not in verbatim, -spoken.get(id, ran.get(id, 0)), id)
    )
    for id in quoted:
        candidate = candidates[id >> PASSAGE_BITS]
        (candidate.speech if cache.kind_of(id) < cache.CALL else candidate.tools).append(id)
    for candidate in candidates.values():
        if candidate.speech and candidate.tools and candidate.speech[0] not in verbatim:
            said, call = candidate.speech[0], candidate.tools[0]
            candidate.tool_leads = call in verbatim or ran[call] > 1.5 * spoken[said]
    return {number: candidate for number, candidate in candidates.items() if candidate.speech or candidate.tools}


def _factors() -> list[float]:
    """By the six low bits of a passage's id: the weight of its kind, and BM25's correction for its length."""
    return [
        KIND_WEIGHTS[bits >> 3] * 2.2 / (1 + 1.2 * (1 + PASSAGE_LENGTH_EFFECT * (TYPICAL_LENGTHS[bits & 7] / 300 - 1)))
        for bits in range(64)
    ]


_FACTORS = _factors()


def _passage_scores(postings: list[Posting]) -> Signal:
    sums: Signal = defaultdict(float)
    for posting in postings:
        weight = posting.rarity
        for id in posting.passages:
            sums[id] += weight
    return {id: score * _FACTORS[id & 63] for id, score in sums.items()}


def _best(scores: Signal, count: int) -> list[int]:
    """The best passages, and the best of enough other threads that one long thread cannot crowd them out."""
    ordered = sorted(scores, key=scores.__getitem__, reverse=True)
    firsts = {id >> PASSAGE_BITS: id for id in reversed(ordered)}
    leaders = nlargest(count // 4, firsts.values(), key=scores.__getitem__)
    return list(dict.fromkeys([*ordered[:count], *leaders]))


def _per_thread(scores: Signal) -> Signal:
    return {id >> PASSAGE_BITS: scores[id] for id in sorted(scores, key=scores.__getitem__)}


def _window_scores(postings: list[Posting], centres: list[int]) -> Signal:
    """A question and its answer often hold half of the words each."""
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
            factor = _FACTORS[id & 63]
            for centre, weight in around[id >> POSITION_SHIFT]:
                counts[centre] += weight * factor
        for centre, count in counts.items():
            scores[centre] += posting.rarity * count / (count + WINDOW_SATURATION)
    return scores


def _thread_scores(lookup: Lookup, postings: list[Posting]) -> Signal:
    """BM25 over whole threads, with the passages that hold a term as its frequency."""
    numbers = set[int]().union(*(posting.per_thread for posting in postings))
    average = max(1, lookup.totals["speech"] / max(1, lookup.threads))
    damping = {
        number: THREAD_SATURATION * (1 + THREAD_LENGTH_EFFECT * (length / average - 1))
        for number, length in lookup.db.execute(
            "SELECT no, next_speech FROM json_each(?) JOIN threads ON no = value", (cache.as_list(numbers),)
        )
    }
    scores: Signal = defaultdict(float)
    for posting in postings:
        weight = posting.term.weight * rarity(posting.threads, lookup.threads)
        for number, count in posting.per_thread.items():
            scores[number] += weight * count / (count + damping[number])
    return scores


def _near_scores(lookup: Lookup, query: Query, postings: list[Posting]) -> Signal:
    used = {posting.term.match.lower() for posting in postings}
    scores: Signal = defaultdict(float)
    for first, second in query.pairs[:32]:
        if first.lower() in used and second.lower() in used:
            found = lookup.matches("speech", f"NEAR({first} {second}, 3)")
            weight = rarity(len(found), lookup.totals["speech"])
            for id in lookup.admitted(found):
                scores[id] += weight * _FACTORS[id & 63]
    return scores


def _by_shown_thread(db: Db, candidates: list[Candidate], filters: Filters) -> list[Candidate]:
    """Let each subagent count for the conversation that started it, and keep the best for each."""
    by_number = {candidate.number: candidate for candidate in candidates}
    for number, id, subagent, at, top in db.execute(
        """WITH RECURSIVE up (start, no, id, parent, depth) AS (
            SELECT no, no, id, parent, 0 FROM threads WHERE no IN (SELECT value FROM json_each(?)) AND size > 0
            UNION SELECT start, t.no, t.id, t.parent, depth + 1 FROM up JOIN threads t ON t.id = up.parent
            WHERE depth < 10 AND t.size > 0)
        SELECT t.no, t.id, t.subagent, t.updated_at, top.no
        FROM (SELECT start, no, id, max(depth) FROM up GROUP BY start) top JOIN threads t ON t.no = start""",
        (cache.as_list(by_number),),
    ):
        candidate = by_number[number]
        candidate.tie_break = (-(at or 0), id)
        if subagent:
            candidate.score *= SUBAGENT_WEIGHT
            candidate.shown = number if filters.subagents else top
    best: dict[int, Candidate] = {}
    for candidate in sorted(candidates, key=_order):
        if candidate.tie_break[1]:  # A thread that an indexer has yet to settle has no title to show.
            best.setdefault(candidate.shown, candidate)
    return list(best.values())

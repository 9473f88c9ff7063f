"""Order threads for a query: add up the signals, then weigh what kind of thread each is.

The evidence beside each constant is from benchmarks/quality.py; docs/benchmarks.md has the method.
"""

from __future__ import annotations

from typing import NamedTuple

from callimachus import core
from callimachus.search import answers, signals
from callimachus.search.postings import Lookup, Posting
from callimachus.search.query import Query
from callimachus.search.signals import Signal
from callimachus.store import index
from callimachus.store.index import PASSAGE_BITS, Db, Texts
from callimachus.threads import files
from callimachus.threads.filters import Filters

# Each of these signals is first divided by the best score that any thread has for it.
WINDOW = 0.5  # 0.35 and 0.7 each cost LoCoMo a few questions in a thousand.
PASSAGE = 0.25  # Without it, coding hit@1 fell by 4 points.
THREAD = 0.3  # 0.2 cost LoCoMo half a point; 0.6 cost the coding questions 4.
NEAR = 0.2  # Without it, coding hit@1 fell by 3 points and LoCoMo by half of one.
TOOL = 0.3  # 0.2 and 0.4 each cost one coding question. Speech always outweighs it.
EXACT = 0.4  # Not tuned: it lets a pasted error's own line outweigh stray words in speech.

OPENING = 0.15  # Worth one coding question and 0.3 points on LoCoMo; 0.5 cost LoCoMo 1.5.
DATE = 1.0  # Worth 3.5 points on LoCoMo, and anything from 0.7 to 1.5 did as well.
DATE_FADES = 10 * core.DAY  # 10 and 20 days did equally well on LoCoMo, and 4 a little worse.
MEANING = (1.5, 3.5)
"""Times the cosine over the hundredth best: from the first where one passage holds the whole query to the second
where none holds any. A fixed 1.5 left paraphrase hit@5 at 0.83, and a fixed 3 cost coding hit@1 6 points."""
LENGTH = 0.2  # A long thread holds any words somewhere. This took paraphrase hit@5 from 0.67 to 0.83.

# Neither set has such threads, so these are set to put each below an equal match that is not one.
SUBAGENT = 0.75
SCRIPTED = 0.7
NON_ANSWER = 0.1

_PASSAGES_KEPT = 400
_CHECKED_FOR_ECHOES = 8
_MOST_VERBATIM = 2000


class Nearby(NamedTuple):
    """A thread that is close in meaning, and where in it."""

    closeness: float
    message: int
    start: int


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
        self.nearby: Nearby | None = None


def order(candidate: Candidate) -> tuple[float, tuple[int, str]]:
    return -round(candidate.score, 6), candidate.tie_break


class Ranking:
    """One query's pass. `lookup.allowed` holds every filter, quotes and files too, once this is made."""

    def __init__(self, db: Db, texts: Texts, query: Query, filters: Filters) -> None:
        self.db, self.texts, self.query, self.filters = db, texts, query, filters
        self.lookup = lookup = Lookup(db, filters)
        self.speech: list[Posting] = []
        self._covered = 0.0
        """The share of the query's weight that the best passage holds."""
        self._quoted: set[int] = set()
        self._touched: dict[int, list[files.Touch]] = {}
        for phrase in query.phrases:
            holding = lookup.admitted(lookup.matches("speech", phrase) + lookup.matches("tools", phrase))
            lookup.restrict({id >> PASSAGE_BITS for id in holding})
            self._quoted.update(holding)
        for path in query.files:
            self._touched = files.touches(db, path)
            lookup.restrict(set(self._touched))

    def best(self, limit: int, nearby: dict[int, Nearby] | None = None, *, thorough: bool = True) -> list[Candidate]:
        candidates = self._by_words(limit)
        if thorough and len(candidates) < limit and self.lookup.skipped:
            self.lookup.thrifty = False
            candidates = self._by_words(limit)
        if not self.query.terms and self.query.files:
            for number in self.lookup.allowed or ():
                touch = max(self._touched[number], key=lambda touch: (touch.edited, touch.message))
                candidate = candidates[number] = Candidate(number)
                candidate.touched, candidate.score = touch.message, 1.0 if touch.edited else 0.5
        for number, near in (nearby or {}).items():
            candidate = candidates.setdefault(number, Candidate(number))
            candidate.nearby = near
        ranked = self._weighed(candidates)
        for candidate in ranked[: max(_CHECKED_FOR_ECHOES, min(limit, 50))]:
            if candidate.speech and answers.is_unanswered_echo(self.db, self.texts, self.query, candidate.speech[0]):
                candidate.score *= NON_ANSWER
        return sorted(ranked, key=order)[:limit]

    def _by_words(self, limit: int) -> dict[int, Candidate]:
        lookup, query = self.lookup, self.query
        self.speech = speech = lookup.postings("speech", query.terms)
        spoken, ran = signals.passage_scores(speech), signals.passage_scores(lookup.postings("tools", query.terms))
        kept = max(_PASSAGES_KEPT, limit * 20)
        best_spoken, best_ran = signals.best(spoken, kept), signals.best(ran, kept // 2)
        verbatim = set(self._quoted)
        for table in ("speech", "tools") if query.whole else ():
            verbatim.update(lookup.admitted(lookup.matches(table, query.whole or "", _MOST_VERBATIM)))

        # Where a tool call matches far better than anything said, stray words in speech should count for little.
        top_said, top_ran = spoken[best_spoken[0]] if best_spoken else 0, ran[best_ran[0]] if best_ran else 0
        top = max(top_said, top_ran) or 1
        said = top_said / top
        if best_spoken:
            held = sum(posting.rarity for posting in speech if best_spoken[0] in posting.passages)
            self._covered = 1 if verbatim else held / sum(posting.rarity for posting in speech)
        weighed: list[tuple[float, Signal]] = [
            (PASSAGE * said, signals.per_thread({id: spoken[id] for id in best_spoken})),
            (WINDOW * said, signals.per_thread(signals.window_scores(speech, best_spoken))),
            (
                THREAD * said,
                signals.thread_scores(lookup, speech, {id >> PASSAGE_BITS for id in (*best_spoken, *best_ran)}),
            ),
            (NEAR * said, signals.per_thread(signals.near_scores(lookup, query, speech))),
            (TOOL * top_ran / top, signals.per_thread({id: ran[id] for id in best_ran})),
            (EXACT, signals.per_thread({id: signals.KIND_WEIGHTS[index.kind_of(id)] for id in verbatim})),
        ]
        candidates: dict[int, Candidate] = {}
        for id in sorted(
            {*best_spoken, *best_ran, *verbatim},
            key=lambda id: (id not in verbatim, -spoken.get(id, ran.get(id, 0)), id),
        ):
            candidate = candidates.get(id >> PASSAGE_BITS) or Candidate(id >> PASSAGE_BITS)
            candidates[candidate.number] = candidate
            (candidate.speech if index.kind_of(id) < index.CALL else candidate.tools).append(id)
        scaled = [(weight / max(scores.values()), scores) for weight, scores in weighed if scores]
        scaled.append((OPENING * said, signals.opening_scores(speech)))
        for number, candidate in candidates.items():
            candidate.score = sum(scale * scores.get(number, 0) for scale, scores in scaled)
            if candidate.speech and candidate.tools and candidate.speech[0] not in verbatim:
                call = candidate.tools[0]
                candidate.tool_leads = call in verbatim or ran[call] > 1.5 * spoken[candidate.speech[0]]
        return candidates

    def _weighed(self, candidates: dict[int, Candidate]) -> list[Candidate]:
        """Weigh each thread, let a subagent count for the conversation that started it, and keep the best of each."""
        average = max(1, self.lookup.totals["speech"] / max(1, self.lookup.threads))
        meaning = MEANING[1] - (MEANING[1] - MEANING[0]) * self._covered
        for number, id, subagent, scripted, length, start, end, top in self.db.execute(
            """WITH RECURSIVE up (start, no, parent, depth) AS (
                SELECT no, no, parent, 0 FROM threads WHERE no IN (SELECT value FROM json_each(?)) AND size > 0
                UNION SELECT start, t.no, t.parent, depth + 1 FROM up JOIN threads t ON t.id = up.parent
                WHERE depth < 10 AND t.size > 0)
            SELECT t.no, t.id, t.subagent, t.scripted AND t.prompts < 2, t.next_speech,
                t.started_at, t.updated_at, top.no
            FROM (SELECT start, no, max(depth) FROM up GROUP BY start) top JOIN threads t ON t.no = start""",
            (index.as_list(candidates),),
        ):
            candidate = candidates[number]
            candidate.tie_break = (-(end or 0), id)
            candidate.score += meaning * candidate.nearby.closeness if candidate.nearby else 0
            candidate.score *= (1 + length / average) ** -LENGTH * (
                SUBAGENT if subagent else SCRIPTED if scripted else 1
            )
            candidate.score += DATE * self._nearness_in_time(number, start, end)
            candidate.shown = number if self.filters.subagents else top
        best: dict[int, Candidate] = {}
        for candidate in sorted(candidates.values(), key=order):
            if candidate.tie_break[1]:  # A thread that an indexer has yet to settle has no title to show.
                best.setdefault(candidate.shown, candidate)
        return list(best.values())

    def _nearness_in_time(self, number: int, start: int, end: int) -> float:
        """1 for a thread with a message inside a period that the query names. For a calendar date it fades over
        the days that follow, when the date was still talked about."""
        first = "SELECT min(at) FROM messages WHERE id BETWEEN ? AND ? AND at >= ? AND NOT inherited"
        nearness = 0.0
        for period in self.query.times:
            if end < period.start or start > period.end + DATE_FADES:
                continue
            at = self.db.execute(first, (*index.message_range(number), period.start)).get
            if at and at <= period.end:
                return 1
            if at and period.is_calendar_date:
                nearness = max(nearness, 1 - (at - period.end) / DATE_FADES)
        return nearness

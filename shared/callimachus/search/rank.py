"""Order threads for a query: add up the signals, then weigh what kind of thread each is.

The evidence beside each constant is from benchmarks/quality.py; docs/benchmarks.md has the method.
"""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

from callimachus import core
from callimachus.search import answers, signals
from callimachus.search.postings import Lookup, Posting, rarity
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
LEAST_MEANING = 1.0
MOST_MEANING = 15.0
_MEANING_CURVE = 3
"""What closeness in meaning is multiplied by: the least where one passage holds the whole query, and the most where
none holds any of it. Anything from 10 to 20 did as well at the top. The curve keeps the weight low while the words
match fairly well, which LoCoMo needs."""
_FULL_SCALE = 2.5
"""Scores are scaled down by as much as meaning's weight exceeds this, so that phrasings of a query stay comparable."""
LEAST_FAVOUR = 0.5
MOST_FAVOUR = 1.5
"""The share that is added to the best thread of the user's own project. It too is the most where the words match
least: a vague question is mostly about the work at hand, while exact words say by themselves which thread is meant."""
FAVOUR_FADES = 0.8
"""Each further thread of that project gets this much of the last one's favour, which leaves room for other projects."""
LENGTH = 0.2  # A long thread holds any words somewhere. This took paraphrase hit@5 from 0.67 to 0.83.

# Neither set has such threads, so these are set to put each below an equal match that is not one.
SUBAGENT = 0.75
SCRIPTED = 0.7
NON_ANSWER = 0.1

_PASSAGES_KEPT = 400
_PASSAGES_TRIED = 10
_RIVAL = 5
_FEWEST_ECHO_CHECKS = 8
_MOST_ECHO_CHECKS = 50
_MOST_VERBATIM = 2000
_CLEARLY_BETTER = 1.5
"""A tool call is quoted first if it scores this many times as much as anything said."""


class Nearby(NamedTuple):
    """A thread that is close in meaning, and where in it."""

    closeness: float
    """By how much the cosine of its closest piece exceeds what chance gives."""
    message: int
    start: int
    total: float
    """The closeness of all its pieces together."""


class _ThreadTraits(NamedTuple):
    """What ranking knows of a thread apart from its words. It is narrower than a `ThreadRow`, as hundreds are read."""

    number: int
    id: str
    conversation: int
    subagent: bool
    scripted: bool
    """Whether a program started it and nobody followed up."""
    length: int
    """In passages of speech."""
    started_at: int
    updated_at: int


def _traits_of_shown(db: Db, numbers: Iterable[int]) -> list[_ThreadTraits]:
    select = (
        "SELECT no, id, conversation, subagent, scripted AND prompts < 2, next_speech, coalesce(started_at, 0), "
        "coalesce(updated_at, 0) FROM shown_threads WHERE no IN (SELECT value FROM json_each(?))"
    )
    return [_ThreadTraits(*row) for row in index.rows(db, select, index.as_list(numbers))]


def _threads_of_project(db: Db, project: str) -> set[int]:
    return set(index.column(db, "SELECT no FROM threads WHERE project = ?", project))


def _share_in(passage: int, postings: list[Posting], missing: float) -> float:
    """The share of a query's weight that a passage holds. `missing` is the weight of the words with no posting."""
    held = 0.0
    for posting in postings:
        at = bisect_left(posting.passages, passage)
        if posting.passages[at : at + 1] == [passage]:
            held += posting.rarity
    return min(1, held / (sum(posting.rarity for posting in postings) + missing))


def _first_message_time(db: Db, number: int, since: int) -> int | None:
    """When a thread's first own message from `since` on was written."""
    select = "SELECT min(at) FROM messages WHERE id BETWEEN ? AND ? AND at >= ? AND NOT inherited"
    at: int | None = db.execute(select, (*index.message_range(number), since)).get
    return at


class _PassageScores:
    """The scores of the passages in one full-text table."""

    def __init__(self, postings: list[Posting], kept: int, local: set[int]) -> None:
        self.scores = signals.passage_scores(postings)
        self.best = signals.best(self.scores, kept, local)
        """The passages that stay in the running, best first."""
        self.top_score = self.scores[self.best[0]] if self.best else 0

    def per_thread(self) -> Signal:
        return signals.per_thread({id: self.scores[id] for id in self.best})


class Candidate:
    """A thread that matches, with its score and the places where it matches."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.shown = number
        """The thread that stands for this one in the results: a subagent's conversation, or itself."""
        self.score = 0.0
        self.id = ""
        self.updated_at = 0
        self.speech: list[int] = []
        self.tools: list[int] = []
        """Matching passages, best first."""
        self.tool_leads = False
        """Whether a tool call matches clearly better than anything said."""
        self.touched: int | None = None
        """The message that touched the file that a `file:` term names."""
        self.nearby: Nearby | None = None


def order(candidate: Candidate) -> tuple[float, int, str]:
    """The key that sorts candidates best first, and the newest first among equals."""
    return -round(candidate.score, 6), -candidate.updated_at, candidate.id


class Ranking:
    """Ranks threads for one query. Once this is made, `lookup.allowed` holds every filter, quotes and files too."""

    def __init__(self, db: Db, texts: Texts, query: Query, filters: Filters, lookup: Lookup | None = None) -> None:
        """`lookup` is one with the same filters that has already been used for this query."""
        self.db = db
        self.texts = texts
        self.query = query
        self.filters = filters
        self.lookup = lookup = lookup or Lookup(db, filters)
        self.speech: list[Posting] = []
        self.covered = 0.0
        """The share of the query's weight that the best passage holds. `match_words` sets it."""
        self.strength = 0.0
        """The share of the query that the best place holds, times how many of the rarest words that is worth.
        `match_words` sets it."""
        self.lead = 1.0
        """The best thread's score over the fifth's, before any is favoured. `best` sets it, if there are five."""
        self.local = _threads_of_project(db, filters.here) if filters.here and not filters.project else set()
        """The numbers of the threads to favour."""
        self.in_order: list[Candidate] = []
        """All that `best` ranked, beyond its limit too."""
        self._candidates: dict[int, Candidate] | None = None
        self._quoted: set[int] = set()
        self._touched: dict[int, list[files.Touch]] = {}
        for phrase in query.phrases:
            holding = lookup.filtered(lookup.matches("speech", phrase) + lookup.matches("tools", phrase))
            lookup.restrict({id >> PASSAGE_BITS for id in holding})
            self._quoted.update(holding)
        for path in query.files:
            self._touched = files.touches(db, path)
            lookup.restrict(set(self._touched))

    def match_words(self, limit: int, *, thorough: bool = True) -> dict[int, Candidate]:
        """The threads that hold the query's words, by number. They are looked up once, however often this is called.

        If too few are found within the budget, a `thorough` search looks up the common words as well.
        """
        if self._candidates is None:
            self._candidates = self._by_words(limit)
            if thorough and len(self._candidates) < limit and self.lookup.skipped:
                self.lookup.within_budget = False
                self._candidates = self._by_words(limit)
            if not self.query.terms and self.query.files:
                self._candidates |= self._by_file()
        return self._candidates

    def unknown_stems(self) -> list[str]:
        """The stems of the query that nothing in the whole history holds. Call `match_words` first."""
        never_said = [term for term in self.query.terms if term.word and self.lookup.sizes.get(term.word) == 0]
        return [term.word for term in never_said if not self.lookup.matches("tools", term.match, 1)]

    def best(self, limit: int, nearby: dict[int, Nearby] | None = None, *, thorough: bool = True) -> list[Candidate]:
        """The best threads, in order. `nearby` holds those that are close in meaning, by number. Call this once."""
        candidates = self.match_words(limit, thorough=thorough)
        for number, near in (nearby or {}).items():
            candidates.setdefault(number, Candidate(number)).nearby = near
        ranked = _best_of_each_conversation(self._weighed(candidates, by_meaning=bool(nearby)))
        if len(ranked) >= _RIVAL and ranked[_RIVAL - 1].score:
            self.lead = ranked[0].score / ranked[_RIVAL - 1].score
        if self.local:
            ranked = self._with_favour(ranked)
        checked = max(_FEWEST_ECHO_CHECKS, min(limit, _MOST_ECHO_CHECKS)) if thorough else _FEWEST_ECHO_CHECKS
        for candidate in ranked[:checked]:
            if candidate.speech and answers.is_unanswered_echo(self.db, self.texts, self.query, candidate.speech[0]):
                candidate.score *= NON_ANSWER
        self.in_order = sorted(ranked, key=order)
        return self.in_order[:limit]

    def _by_file(self) -> dict[int, Candidate]:
        """For a query that only names files: the threads that edited them, above those that read them."""
        candidates = {}
        for number in self.lookup.allowed or ():
            touch = max(self._touched[number], key=lambda touch: (touch.edited, touch.message))
            candidate = candidates[number] = Candidate(number)
            candidate.touched = touch.message
            candidate.score = 1.0 if touch.edited else 0.5
        return candidates

    def _by_words(self, limit: int) -> dict[int, Candidate]:
        """The threads that hold the query's words, by number, each scored by the sum of its signals."""
        kept = max(_PASSAGES_KEPT, limit * 20)
        self.speech = self.lookup.postings("speech", self.query.terms)
        in_tools = self.lookup.postings("tools", self.query.terms)
        speech = _PassageScores(self.speech, kept, self.local)
        tools = _PassageScores(in_tools, kept // 2, self.local)
        verbatim = self._verbatim_passages()
        self.covered = 1 if verbatim else self._share_held(speech, tools, in_tools)
        windows = signals.window_scores(self.speech, speech.best)
        self.strength = self._strength_of(max(windows.values(), default=0))

        candidates = _group_by_thread(speech, tools, verbatim)
        weighted = self._weighted_signals(speech, tools, windows, verbatim)
        for number, candidate in candidates.items():
            candidate.score = sum(weight * signal.get(number, 0) for weight, signal in weighted)
            if candidate.speech and candidate.tools and candidate.speech[0] not in verbatim:
                call, said = candidate.tools[0], candidate.speech[0]
                candidate.tool_leads = call in verbatim or tools.scores[call] > _CLEARLY_BETTER * speech.scores[said]
        return candidates

    def _verbatim_passages(self) -> set[int]:
        """The passages that hold a quoted phrase, or the whole query word for word."""
        found: set[int] = set()
        if whole := self.query.whole:
            for table in index.FULL_TEXT_TABLES:
                found.update(self.lookup.filtered(self.lookup.matches(table, whole, _MOST_VERBATIM)))
        # The quotes in a pasted error are only a part of it, and mark nothing that the user cares for more.
        return found if found and self.query.looks_pasted else found | self._quoted

    def _share_held(self, speech: _PassageScores, tools: _PassageScores, in_tools: list[Posting]) -> float:
        """The greatest share of the query's weight that one of the best passages holds.

        Tool calls are long and hold many words by chance, so they count only where they match better than anything
        said.
        """
        never_said = self._weight_never_said()
        shares = [_share_in(passage, self.speech, never_said) for passage in speech.best[:_PASSAGES_TRIED]]
        if tools.top_score > speech.top_score:
            shares.append(_share_in(tools.best[0], in_tools, len(self.unknown_stems()) * self._heaviest_word()))
        return max(shares, default=0)

    def _strength_of(self, held: float) -> float:
        whole = sum(posting.rarity for posting in self.speech) + self._weight_never_said()
        return held / whole * held / self._heaviest_word() if held else 0

    def _heaviest_word(self) -> float:
        """What a word weighs that is found nowhere."""
        return rarity(0, self.lookup.totals["speech"])

    def _weight_never_said(self) -> float:
        return self._heaviest_word() * sum(1 for stem, size in self.lookup.sizes.items() if stem and not size)

    def _weighted_signals(
        self, speech: _PassageScores, tools: _PassageScores, windows: Signal, verbatim: set[int]
    ) -> list[tuple[float, Signal]]:
        """Each signal by thread, with what to multiply it by."""
        # Where a tool call matches far better than anything said, stray words in speech should count for little.
        top_score = max(speech.top_score, tools.top_score) or 1
        speech_share = speech.top_score / top_score
        threads = {id >> PASSAGE_BITS for id in (*speech.best, *tools.best)}
        relative: list[tuple[float, Signal]] = [
            (PASSAGE * speech_share, speech.per_thread()),
            (WINDOW * speech_share, signals.per_thread(windows)),
            (THREAD * speech_share, signals.thread_scores(self.lookup, self.speech, threads)),
            (NEAR * speech_share, signals.per_thread(signals.near_scores(self.lookup, self.query, self.speech))),
            (TOOL * tools.top_score / top_score, tools.per_thread()),
            (EXACT, signals.per_thread({id: signals.KIND_WEIGHTS[index.kind_of(id)] for id in verbatim})),
        ]
        scaled = [(weight / max(signal.values()), signal) for weight, signal in relative if signal]
        return [*scaled, (OPENING * speech_share, signals.opening_scores(self.speech))]

    def _weighed(self, candidates: dict[int, Candidate], *, by_meaning: bool) -> list[Candidate]:
        """Adjust each score for the thread's meaning, length, kind and date. Threads that are not shown drop out."""
        meaning = self._weight_of_meaning()
        scale = max(1, meaning / _FULL_SCALE) if by_meaning else 1
        average_length = self.lookup.average_length
        weighed = []
        for thread in _traits_of_shown(self.db, candidates):
            candidate = candidates[thread.number]
            candidate.id = thread.id
            candidate.updated_at = thread.updated_at
            if not self.filters.subagents:
                candidate.shown = thread.conversation
            if candidate.nearby:
                candidate.score += meaning * candidate.nearby.total
            candidate.score *= (1 + thread.length / average_length) ** -LENGTH * _weight_of_kind(thread)
            candidate.score += DATE * self._nearness_in_time(thread)
            candidate.score /= scale
            weighed.append(candidate)
        return weighed

    def _weight_of_meaning(self) -> float:
        """More as the words match less. A pasted line that names files or identifiers is no paraphrase, though."""
        if self.query.looks_pasted and any(not term.word for term in self.query.terms):
            return LEAST_MEANING
        return LEAST_MEANING + (MOST_MEANING - LEAST_MEANING) * (1 - self.covered) ** _MEANING_CURVE

    def _with_favour(self, ranked: list[Candidate]) -> list[Candidate]:
        """The ranked threads in their new order, once those of the user's project have been raised."""
        favour = MOST_FAVOUR - (MOST_FAVOUR - LEAST_FAVOUR) * self.covered
        for candidate in ranked:
            if candidate.number in self.local:
                candidate.score *= 1 + favour
                favour *= FAVOUR_FADES
        return sorted(ranked, key=order)

    def _nearness_in_time(self, thread: _ThreadTraits) -> float:
        """1 for a thread with a message inside a period that the query names. For a calendar date it fades over
        the days that follow, when the date was still talked about."""
        nearness = 0.0
        for period in self.query.times:
            if thread.updated_at < period.start or thread.started_at > period.end + DATE_FADES:
                continue
            at = _first_message_time(self.db, thread.number, period.start)
            if at and at <= period.end:
                return 1
            if at and period.is_calendar_date:
                nearness = max(nearness, 1 - (at - period.end) / DATE_FADES)
        return nearness


def _group_by_thread(speech: _PassageScores, tools: _PassageScores, verbatim: set[int]) -> dict[int, Candidate]:
    """A candidate for each thread, with its passages in order: the verbatim ones first, and then by score."""

    def passage_order(id: int) -> tuple[bool, float, int]:
        return id not in verbatim, -speech.scores.get(id, tools.scores.get(id, 0)), id

    candidates: dict[int, Candidate] = {}
    for id in sorted({*speech.best, *tools.best, *verbatim}, key=passage_order):
        number = id >> PASSAGE_BITS
        if number not in candidates:
            candidates[number] = Candidate(number)
        if index.is_speech(id):
            candidates[number].speech.append(id)
        else:
            candidates[number].tools.append(id)
    return candidates


def _weight_of_kind(thread: _ThreadTraits) -> float:
    if thread.subagent:
        return SUBAGENT
    if thread.scripted:
        return SCRIPTED
    return 1


def _best_of_each_conversation(candidates: list[Candidate]) -> list[Candidate]:
    """In order, keeping only the best of the candidates that are shown as the same thread."""
    best: dict[int, Candidate] = {}
    for candidate in sorted(candidates, key=order):
        best.setdefault(candidate.shown, candidate)
    return list(best.values())

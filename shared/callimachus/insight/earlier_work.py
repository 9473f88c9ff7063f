"""Choose the one earlier conversation that would help with a prompt, or none.

Four things speak for a conversation: it is about the same subject, it was on the same branch, it ended lately, and it
edited the files in play. They are added up as log-odds. benchmarks/recall.py fits the weights, and docs/benchmarks.md
gives the results. No model is loaded.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from math import hypot, log, sqrt
from typing import NamedTuple

from callimachus import core
from callimachus.search import stemmer, subjects
from callimachus.search.subjects import StoredSubject, Subject
from callimachus.store import index, thread_rows, traces
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.store.thread_rows import ThreadRow
from callimachus.text import references
from callimachus.threads import branches
from callimachus.threads.filters import Filters


class Evidence(NamedTuple):
    """What speaks for one earlier conversation. Each is at most 1."""

    subject: float
    """The cosine of its subject and this conversation's, less that of the project's average conversation."""
    branch: float
    """0 on another branch. On this one it is larger the fewer conversations there are, and the later this came."""
    lately: float
    """1 for the project's latest conversation, and a half for one that ended a day before that."""
    files: float
    """How much of the files in play it edited. A file that many conversations edited counts for little."""


WEIGHTS = Evidence(subject=25.7, branch=6.2, lately=2.3, files=2.3)
ENOUGH = 6.9
"""The sum at which a conversation is cited."""
_SAME_REFERENCE = 3.0
"""Added for the same pull request or ticket. Too few prompts name one to fit this; with any recency it is enough."""
_ENOUGH_AGAIN = 2.0
"""A conversation that has had its citation, or that is only being steered, needs this much more."""
_CLOSE_MATCH = 1.6
_CLOSE_MATCH_TERMS = 40
"""A short request has too few terms to reach ENOUGH for older work. A close match in search will do for it, if its
strength, times its subject's lead over every other conversation's, comes to _CLOSE_MATCH. Strength alone was wrong
on six of seven real prompts."""
_SAME_SUBJECT = 0.85
"""A later conversation with this share of the best one's similarity is taken to have had the last word."""

_MOST_CANDIDATES = 400
_MOST_TERMS = 100
_SMALLEST_PROJECT = 10
"""A project with fewer conversations is averaged as if it had this many, the others being about something else."""
_FILE_NAME = r"\b[\w-]{1,80}(?:\.[\w-]{1,20}){0,3}\.[A-Za-z]{1,6}\b"
_LONGEST_PROMPT = 6000


class Situation(NamedTuple):
    """All that is known when a prompt is typed."""

    prompt: str
    project: str
    branch: str | None
    is_opening: bool
    """Whether this is the conversation's first prompt."""
    has_citation: bool = False
    """Whether the conversation has been given an earlier one already."""
    so_far: Subject | None = None
    """The subject of the conversation before this prompt, if that has been indexed."""
    edited: Sequence[str] = ()
    """The files that it has edited so far."""
    without: Sequence[str] = ()
    """The ids of threads that are not earlier work, such as its own."""


class Rating(NamedTuple):
    thread: ThreadRow
    evidence: Evidence
    same_reference: bool

    def score(self, weights: Evidence) -> float:
        total = sum(weight * value for weight, value in zip(weights, self.evidence, strict=True))
        return total + _SAME_REFERENCE if self.same_reference else total


class Choice(NamedTuple):
    thread: ThreadRow | None
    reason: str
    """Why this conversation, or why none, in words for the user."""


class Assessment:
    """A prompt held against the earlier conversations of its project."""

    def __init__(self, db: Db, situation: Situation) -> None:
        self._db, self._situation = db, situation
        self.subject = Subject()
        self.subject.add_prompt(situation.prompt[:_LONGEST_PROMPT], subjects.OPENING)
        self._own_terms = stemmer.own_terms(self.subject.counts)
        self.steers = stemmer.only_steers(self._own_terms) and not self.subject.references
        self._vetoed: set[int] = set()
        self.ratings = [] if self.steers and not situation.is_opening else self._rate()

    def _rate(self) -> list[Rating]:
        """Rate the project's conversations, newest first, less those about another pull request or ticket."""
        db, situation = self._db, self._situation
        condition = "project = ? AND NOT subagent AND id NOT IN (SELECT value FROM json_each(?))"
        earlier = thread_rows.shown(
            db, condition, situation.project, index.as_list(situation.without), limit=_MOST_CANDIDATES
        )
        if not earlier:
            return []
        stored = subjects.stored(db, (thread.number for thread in earlier))
        similarity = _similarities(self._counts(), stored)
        on_branch = _branch_evidence(earlier, situation.branch)
        files = _file_evidence(db, earlier, self._files_in_play())
        in_prompt = self.subject.references
        in_branch = references.named_in(situation.branch or "", is_branch=True)
        ratings = []
        for thread in earlier:
            theirs = stored[thread.number].references
            if in_prompt or in_branch:
                theirs |= _references_of_branch(thread.branch)
            if in_prompt and references.conflict(in_prompt, theirs):
                self._vetoed.add(thread.number)
                continue
            days = (earlier[0].updated_at - thread.updated_at) / core.DAY
            evidence = Evidence(
                similarity[thread.number], on_branch.get(thread.number, 0), 1 / (1 + days), files.get(thread.number, 0)
            )
            is_elsewhere = thread.number not in on_branch  # Or the branch's own ticket would count twice.
            shared = in_prompt & theirs or (is_elsewhere and in_branch & theirs)
            ratings.append(Rating(thread, evidence, bool(shared)))
        return ratings

    def _counts(self) -> Counter[str]:
        """The terms of the prompt and of the conversation so far. A prompt that only steers has none."""
        counts = Counter[str]() if self.steers else self.subject.counts.copy()
        if self._situation.so_far:
            counts.update({term: count // 2 for term, count in self._situation.so_far.counts.items()})
        return counts

    def _files_in_play(self) -> set[str]:
        named = re.findall(_FILE_NAME, self._situation.prompt[:_LONGEST_PROMPT])
        return {*named, *(path.rpartition("/")[2] for path in self._situation.edited)}

    def choice(self, weights: Evidence = WEIGHTS, enough: float = ENOUGH) -> Choice:
        """The conversation to cite, if any."""
        situation = self._situation
        if self.steers and not situation.is_opening:
            return Choice(None, "the prompt steers the conversation, and opens no task")
        if not self.ratings:
            other_work = "every earlier conversation here was about another pull request or ticket"
            return Choice(None, other_work if self._vetoed else "this project has no earlier conversation")
        if situation.has_citation:
            enough += _ENOUGH_AGAIN
        best = max(self.ratings, key=lambda rating: rating.score(weights))
        if best.score(weights) >= enough:
            best = self._last_word(best)
            return Choice(best.thread, _reasons(best, weights))
        if situation.is_opening and (matched := self._closely_matched):
            return Choice(matched, "one place in it says nearly what the prompt says")
        scores = f"scores {best.score(weights):.1f} of the {enough:.1f} needed"
        return Choice(None, f"no earlier conversation is close enough; the best, {best.thread.id[:8]}, {scores}")

    def _last_word(self, best: Rating) -> Rating:
        """The latest conversation that is as much about the subject as the best one is."""
        if best.evidence.subject <= 0:
            return best
        return next(
            rating
            for rating in self.ratings
            if rating.evidence.subject >= _SAME_SUBJECT * best.evidence.subject
            and rating.evidence.branch >= best.evidence.branch
            and rating.same_reference >= best.same_reference
        )

    @cached_property
    def _closely_matched(self) -> ThreadRow | None:
        """The conversation that a search for the prompt finds, if it matches closely and its subject agrees."""
        if self.steers or len(self._own_terms) > _CLOSE_MATCH_TERMS:
            return None
        from callimachus.search import close_match
        from callimachus.search.query import as_prose

        filters = Filters(project=self._situation.project, without=self._situation.without)
        by_number = {rating.thread.number: rating for rating in self.ratings}
        leaders = sorted(self.ratings, key=lambda rating: -rating.evidence.subject)[:2]

        def is_enough(conversation: int, strength: float) -> bool:
            if (matched := by_number.get(conversation)) is None:
                return False
            rival = max((rating.evidence.subject for rating in leaders if rating is not matched), default=0)
            return strength * matched.evidence.subject > _CLOSE_MATCH * max(rival, 0)

        request = as_prose(self._situation.prompt)
        found = close_match.best(self._db, request, filters, stemmer.steering_terms(), is_enough)
        return None if found is None else by_number[found].thread


@cache
def _references_of_branch(branch: str | None) -> set[str]:
    return references.named_in(branch or "", is_branch=True)


def _similarities(counts: Counter[str], stored: dict[int, StoredSubject]) -> dict[int, float]:
    """For each thread, the cosine of its subject and these terms, less the average cosine.

    A term weighs more the fewer of the threads use it.
    """
    terms = {term for term, _ in counts.most_common(_MOST_TERMS)}
    shared = {number: subject.counts_of(terms) for number, subject in stored.items()}
    threads_using = Counter(term for some in shared.values() for term in some)
    size = max(len(stored), _SMALLEST_PROJECT)
    weights = {term: subjects.weight_of(counts[term]) * log((size + 1) / (threads_using[term] + 0.5)) for term in terms}
    length = hypot(*weights.values()) or 1
    # A thread of a few words would match any prompt that has one of them, so none counts as shorter than the median.
    shortest = sorted(subject.length for subject in stored.values())[len(stored) // 2] or 1
    cosines = {}
    for number, subject in stored.items():
        product = sum(weights[term] * subjects.weight_of(count) for term, count in shared[number].items())
        cosines[number] = product / length / max(subject.length, shortest)
    average = sum(cosines.values()) / size
    return {number: cosine - average for number, cosine in cosines.items()}


def _branch_evidence(newest_first: list[ThreadRow], branch: str | None) -> dict[int, float]:
    if not branches.is_for_one_task(branch):
        return {}
    on_branch = [thread.number for thread in newest_first if thread.branch == branch]
    return {number: (1 / sqrt(len(on_branch)) + 1 / place) / 2 for place, number in enumerate(on_branch, 1)}


def _file_evidence(db: Db, threads: list[ThreadRow], names: set[str]) -> dict[int, float]:
    if not names:
        return {}
    editors: dict[str, set[int]] = {}
    for number, path in db.execute(
        f"SELECT DISTINCT t.value, r.value FROM json_each(?) t JOIN traces r "
        f"ON message BETWEEN t.value << {MESSAGE_BITS} AND ((t.value + 1) << {MESSAGE_BITS}) - 1 WHERE kind = ?",
        (index.as_list(thread.number for thread in threads), traces.EDIT),
    ):
        if (name := path.rpartition("/")[2]) in names:
            editors.setdefault(name, set()).add(number)
    evidence: dict[int, float] = {}
    for numbers in editors.values():
        for number in numbers:
            evidence[number] = evidence.get(number, 0) + 1 / sqrt(len(numbers)) / len(editors)
    return evidence


def _reasons(rating: Rating, weights: Evidence) -> str:
    """The evidence that added at least a point, in words."""
    evidence = rating.evidence
    holds = {
        "it was for the same pull request or ticket": rating.same_reference,
        "it is on the same subject": weights.subject * evidence.subject >= 1,
        "it was on this branch": evidence.branch > 0,
        "it edited the same files": weights.files * evidence.files >= 0.5,
        "it is among the latest here": weights.lately * evidence.lately >= 1,
    }
    return ", and ".join(reason for reason in holds if holds[reason])

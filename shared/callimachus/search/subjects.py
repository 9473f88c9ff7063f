"""What a thread is about, as the words that it used most and the pull requests and tickets that it was for.

Search finds a place in a thread. Recall asks whether two whole conversations are about the same thing, and compares
their subjects.
"""

from collections import Counter
from collections.abc import Iterable
from math import hypot, log1p
from typing import NamedTuple

from callimachus.core import Message
from callimachus.search import stemmer
from callimachus.store import index
from callimachus.store.index import Db
from callimachus.text import git_output, references, words, wrappers

# How often one use of a word is counted, by where it stands. What the agent says between tool calls is not counted.
OPENING = 4
_PROMPT = _ANSWER = 2
_PLAN_OR_SUMMARY = 1
_FILE_NAME = 4
_MOST_COUNT = 255
"""A count is stored in a byte."""

_COMPARED = 200
"""The terms that stand for a thread. 150 and 300 did as well on the replay."""
_KEPT = 600
"""More are stored, so that a word can rise among those as the thread goes on."""
_COUNTED = 80
"""The conversations that show how common a term is. Reading more would slow every prompt."""
_LONGEST_READ = 6000
_NAMES_ITS_WORK = 300
"""A prompt names the ticket that it is for within this many characters. Further on, a plan also mentions others."""
_SHORTEST_OPENING = 30
_PLAN_FOOTER = "If you need specific details from before exiting plan mode"
_FEW_TERMS = 12
"""Up to this many terms, finding each in a subject's text is quicker than splitting the text."""


class Subject:
    """The counts of a text's or a thread's terms, and the references that it names."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.references: set[str] = set()

    def add_text(self, text: str, weight: int) -> None:
        for word, count in Counter(words.split(text[:_LONGEST_READ])).items():
            for term in stemmer.terms_of(word):
                self.counts[term] += count * weight

    def add_prompt(self, text: str, weight: int) -> None:
        text = text.removeprefix("Implement the following plan:").partition(_PLAN_FOOTER)[0]
        self.add_text(text, weight)
        self.references |= references.named_in(text[:_NAMES_ITS_WORK])

    def add(self, other: "Subject") -> None:
        self.counts.update(other.counts)
        self.references |= other.references


def of_messages(messages: Iterable[Message], *, from_start: bool) -> Subject:
    """The subject of a thread's messages. They are all of them if `from_start`, and otherwise its latest turn."""
    subject, is_opening = Subject(), from_start
    answer, file_names = "", set()
    for message in messages:
        role, text = message["role"], message.get("text", "")
        if message.get("abandoned") or message.get("sidechain"):
            continue
        if role == "user":
            subject.add_text(answer, _ANSWER)
            subject.add_prompt(wrappers.real_prompt(text), OPENING if is_opening else _PROMPT)
            answer, is_opening = "", is_opening and len(text) < _SHORTEST_OPENING
        elif role == "assistant" and "kind" in message:
            subject.add_text(text, _PLAN_OR_SUMMARY)
        elif role == "assistant":
            answer = text
        elif message.get("action") == "edit":
            file_names |= {path.rpartition("/")[2] for path in message.get("paths", ())}
        elif message.get("action") == "shell":
            for url in git_output.pull_requests(message):
                subject.references |= references.named_in(url)
    subject.add_text(answer, _ANSWER)
    subject.add_text(" ".join(file_names), _FILE_NAME)
    return subject


def weight_of(count: int) -> float:
    """What a term weighs for its count. A second use adds less than the first."""
    return log1p(count / _PROMPT)


class StoredSubject(NamedTuple):
    """A thread's subject in the form in which it is compared."""

    terms: str
    """With a space on each side of each."""
    counts: bytes
    length: float
    """The length of its vector of weights."""
    references: set[str]

    def counts_of(self, wanted: set[str]) -> dict[str, int]:
        """The count of each of these terms that it has."""
        text = self.terms
        if len(wanted) > _FEW_TERMS:
            terms = text.split()
            return {term: self.counts[terms.index(term)] for term in wanted.intersection(terms)}
        return {term: self.counts[text.count(" ", 0, at)] for term in wanted if (at := text.find(f" {term} ")) >= 0}


def stored(db: Db, numbers: Iterable[int]) -> dict[int, StoredSubject]:
    """The subjects of threads, by their numbers."""
    select = "SELECT thread, terms, counts, length, named FROM json_each(?) JOIN subjects ON thread = value"
    return {
        number: StoredSubject(f" {terms} ", counts, length, set(named.split()))
        for number, terms, counts, length, named in db.execute(select, (index.as_list(numbers),))
    }


class Usage(NamedTuple):
    """How many of some conversations use each of some terms."""

    conversations: int
    using: Counter[str]


def usage(db: Db, project: str, terms: set[str], without: str | None = None) -> Usage:
    """How common some terms are in a project's latest conversations, less the one whose id is `without`."""
    latest = "SELECT no FROM shown_threads WHERE project = ? AND NOT subagent AND id IS NOT ? ORDER BY updated_at DESC"
    select = f"SELECT terms || ' ' || more_terms FROM subjects WHERE thread IN ({latest} LIMIT {_COUNTED})"
    each = index.column(db, select, project, without)
    return Usage(len(each), Counter(term for used in each for term in terms.intersection(used.split())))


def load(db: Db, number: int) -> Subject:
    """All that is stored of a thread's subject. It is empty for a thread that has none."""
    subject = Subject()
    select = "SELECT terms || ' ' || more_terms, counts, named FROM subjects WHERE thread = ?"
    for terms, counts, named in index.rows(db, select, number):
        subject.counts.update(dict(zip(terms.split(), counts, strict=True)))
        subject.references = set(named.split())
    return subject


def extend(db: Db, number: int, addition: Subject) -> None:
    """Add to a thread's stored subject."""
    subject = load(db, number)
    subject.add(addition)
    terms = sorted(sorted(subject.counts), key=subject.counts.__getitem__, reverse=True)[:_KEPT]
    counts = bytes(min(subject.counts[term], _MOST_COUNT) for term in terms)
    db.execute(
        "INSERT OR REPLACE INTO subjects (thread, terms, counts, length, named, more_terms) VALUES (?, ?, ?, ?, ?, ?)",
        (
            number,
            " ".join(terms[:_COMPARED]),
            counts,
            hypot(*map(weight_of, counts[:_COMPARED])),
            " ".join(sorted(subject.references)),
            " ".join(terms[_COMPARED:]),
        ),
    )

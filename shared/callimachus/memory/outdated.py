"""Keep from an agent what a thread concluded, once a recorded fact has reversed it."""

from collections.abc import Iterable
from typing import NamedTuple

from callimachus import core
from callimachus.memory.model import Fact
from callimachus.search import stemmer
from callimachus.text import words

_SAME_SITTING = 3_600_000
"""A fact is often recorded a little after the conversation that settled it."""


class _Reversal(NamedTuple):
    old_phrase: str
    new_terms: set[str]
    """The terms that the replacement has and the old fact lacks. A retracted fact has none."""
    thread: str | None
    at: int | None
    """Where and when it was replaced."""


class Outdated:
    """Facts that no longer hold, each with the fact that replaced it if there is one."""

    def __init__(self, facts: Iterable[tuple[Fact, Fact | None]]) -> None:
        self._reversals = [_reversal(old, new) for old, new in facts if words.split(old["text"])]

    def is_stated_in(self, text: str, thread: str | None = None, ended_at: int = 0) -> bool:
        """Whether a text from a thread repeats such a fact as if it still held.

        The thread that explains why a fact was replaced repeats it too. That one is known by naming what came in its
        place, by having recorded the replacement, or by having gone on until then.
        """
        if not self._reversals:
            return False
        phrase, terms = _phrase(text), stemmer.terms_in(text)
        for reversal in self._reversals:
            names_the_new = reversal.new_terms and 2 * len(reversal.new_terms & terms) >= len(reversal.new_terms)
            recorded_it = thread and thread == reversal.thread
            knew_of_it = reversal.at and ended_at > reversal.at - _SAME_SITTING
            if reversal.old_phrase in phrase and not (names_the_new or recorded_it or knew_of_it):
                return True
        return False


def _phrase(text: str) -> str:
    return f" {' '.join(stemmer.stems(words.spaced(text)))} "


def _reversal(old: Fact, new: Fact | None) -> _Reversal:
    if new is None:
        return _Reversal(_phrase(old["text"]), set(), None, None)
    new_terms = stemmer.terms_in(new["text"]) - stemmer.terms_in(old["text"])
    return _Reversal(_phrase(old["text"]), new_terms, new["thread"], core.to_millis(new["at"]))

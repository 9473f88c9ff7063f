"""The index's own stemmer, for text that is not in the index."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import cast

import apsw

from callimachus.store import index
from callimachus.text import words

_STEERING = """actually add address again ahead all back both branch change check clear comment commit continue create
    diff done draft everything failing feedback fine first fix go good great last let lets look make merge need next
    nice no nope not now ok okay one open option please pls pr proceed push rebase resume revert review right run see
    show something sound still stop sure test tests thanks thing try undo update use wait want work works yeah yep
    yes"""
"""What people say to any agent about any work."""
_FEWEST_TERMS = 3
"""A prompt with fewer terms of its own only steers."""


@cache
def _tokenizer() -> apsw.FTS5Tokenizer:
    return index.Db(":memory:").fts5_tokenizer(index.TOKENIZER[0], list(index.TOKENIZER[1:]))


def stems(text: str) -> list[str]:
    """The stems of a text's words, in their order."""
    data = text.encode("utf-8", "replace")
    found = _tokenizer()(data, apsw.FTS5_TOKENIZE_QUERY, None, include_offsets=False, include_colocated=False)
    return cast(list[str], found)


@lru_cache(maxsize=50_000)
def terms_of(word: str) -> tuple[str, ...]:
    """What one word says of a subject: the stem of each of its parts, and an identifier as a whole too."""
    parts = words.parts(word)
    found = ["".join(stems(part)) for part in parts if len(part) > 1 and part.lower() not in words.STOP_WORDS]
    if len(parts) > 1:
        found.append(word.lower())
    return tuple(filter(None, found))


def terms_in(text: str) -> set[str]:
    """The terms of all of a text's words."""
    return {term for word in words.split(text) for term in terms_of(word)}


@cache
def steering_terms() -> frozenset[str]:
    """The stems that say nothing of a prompt's subject."""
    return frozenset(stems(_STEERING))


def own_terms(terms: Iterable[str]) -> set[str]:
    """Those of a prompt's terms that can tell one subject from another."""
    return {term for term in terms if term not in steering_terms() and not term.isdecimal()}


def only_steers(terms: Iterable[str]) -> bool:
    """Whether a prompt with these terms names no subject, as "yeah, 2 and 3" does not."""
    return len(own_terms(terms)) < _FEWEST_TERMS

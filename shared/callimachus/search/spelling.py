"""When nothing matches, try the closest words that the index does hold."""

from __future__ import annotations

import re

from callimachus.search.query import Query
from callimachus.store import index
from callimachus.store.index import Db

_SHORTEST = 5
"""In shorter words, one letter's difference is usually another word."""
_TWO_TYPOS_FROM = 10
"""A word of this many letters may have two typos, and a shorter one only one."""
_MOST_WORDS = 8


def corrected(db: Db, query: Query) -> str | None:
    """The query's text with its misspelt words replaced by indexed stems, if any can be."""
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.vocabulary USING fts5vocab(main, speech, row)")
    text = query.text
    words = list(dict.fromkeys(re.findall(rf"\b[A-Za-z]{{{_SHORTEST},30}}\b", text)))[:_MOST_WORDS]
    for word, stem in zip(words, query.stem(words), strict=True):
        if closest := _closest_stem(db, word, stem):
            text = re.sub(rf"\b{word}\b", closest, text)
    return text if text != query.text else None


def _closest_stem(db: Db, word: str, stem: str) -> str | None:
    """The indexed stem that is fewest typos away from a word. Among equals, the commonest."""
    most_typos = 2 if len(word) >= _TWO_TYPOS_FROM else 1
    # The first letter is rarely the wrong one, and trusting it spares reading the whole vocabulary.
    counts = _vocabulary(db, first_letter=stem[0], shortest=max(_SHORTEST, len(stem) - 4))
    distances = {}
    for term in counts:
        # A typo can keep the stemmer from taking an ending off, so a stem may also match the word's start.
        start = word.lower()[: max(len(term), len(word) - 3)]
        distance = min(_distance(stem, term, most_typos), _distance(start, term, most_typos))
        if distance <= most_typos and term.isalpha():
            distances[term] = distance
    return min(distances, key=lambda term: (distances[term], -counts[term], term), default=None)


def _vocabulary(db: Db, first_letter: str, shortest: int) -> dict[str, int]:
    """Some of the stems in speech, with how many passages hold each."""
    select = "SELECT term, doc FROM vocabulary WHERE term >= ?1 AND term < ?1 || char(127) AND length(term) >= ?2"
    return dict(index.rows(db, select, first_letter, shortest))


def _distance(one: str, other: str, most: int) -> int:
    """Insertions, deletions, changes and swaps of neighbours, counted up to one more than `most`."""
    if abs(len(one) - len(other)) > most or len(set(one) ^ set(other)) > 2 * most:
        return most + 1
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    if not one or not other or not most:
        return min(most + 1, len(one) + len(other))
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[:2][::-1]:  # Two neighbours are swapped.
        rests.append((one[2:], other[2:]))
    return 1 + min(_distance(*rest, most - 1) for rest in rests)

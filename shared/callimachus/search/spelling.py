"""When nothing matches, try the closest words that the index does hold."""

from __future__ import annotations

import re

from callimachus.search.query import Query
from callimachus.store import index
from callimachus.store.index import Db

_SHORTEST = 5
"""In shorter words, one letter's difference is usually another word."""
_TWO_SLIPS_FROM = 10
_MOST_WORDS = 8


def corrected(db: Db, query: Query) -> str | None:
    """The query's text with its misspelt words replaced by indexed stems, if any can be."""
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.vocabulary USING fts5vocab(main, speech, row)")
    text = query.text
    for word in list(dict.fromkeys(re.findall(rf"\b[A-Za-z]{{{_SHORTEST},30}}\b", text)))[:_MOST_WORDS]:
        stem, slips = query.stem([word])[0], 1 + (len(word) >= _TWO_SLIPS_FROM)
        # The first letter is rarely the wrong one, and trusting it spares reading the whole vocabulary.
        nearby = "SELECT term, doc FROM vocabulary WHERE term >= ?1 AND term < ?1 || char(127) AND length(term) >= ?2"
        close = []
        for term, count in index.rows(db, nearby, stem[0], max(_SHORTEST, len(stem) - 4)):
            # A slip can keep the stemmer from taking an ending off, so a stem may also match the word's start.
            start = word.lower()[: max(len(term), len(word) - 3)]
            distance = min(_distance(stem, term, slips), _distance(start, term, slips))
            if distance <= slips and term.isalpha():
                close.append((distance, -count, term))
        if close:
            text = re.sub(rf"\b{word}\b", min(close)[2], text)
    return text if text != query.text else None


def _distance(one: str, other: str, most: int) -> int:
    """Insertions, deletions, changes and swaps of neighbours, counted up to one more than `most`."""
    if abs(len(one) - len(other)) > most or len(set(one) ^ set(other)) > 2 * most:
        return most + 1
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    if not one or not other or not most:
        return min(most + 1, len(one) + len(other))
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    rests += [(one[2:], other[2:])] * (one[:2] == other[1::-1])
    return 1 + min(_distance(*rest, most - 1) for rest in rests)

"""When nothing matches, try the closest words that the index does hold."""

from __future__ import annotations

import re
from string import ascii_lowercase

from callimachus.search import stemmer
from callimachus.search.query import Query
from callimachus.store import index, thread_rows
from callimachus.store.index import Db, Texts
from callimachus.text import words

_SHORTEST = 5
"""In shorter words, one letter's difference is usually another word."""
_TWO_TYPOS_FROM = 10
"""A word of this many letters may have two typos, and a shorter one only one."""
_MOST_WORDS = 8
_MOST_STEMS = 4
_PASSAGES_READ = 12
_MOST_COMPARED = 3
"""Beyond this many typos, one form of a word is as good as another."""


def corrected(db: Db, query: Query) -> str | None:
    """The query's text with its misspelt words replaced by words of the history, if any can be.

    The index holds stems, which will not do in a query: the stem of `database` is `databas`, and the stem of that is
    `databa`. So each is turned back into a word that was really written.
    """
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.vocabulary USING fts5vocab(main, speech, row)")
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.occurrences USING fts5vocab(main, speech, instance)")
    text = query.text
    typed = list(dict.fromkeys(re.findall(rf"\b[A-Za-z]{{{_SHORTEST},30}}\b", text)))[:_MOST_WORDS]
    for word in typed:
        if meant := _meant(db, word.lower()):
            text = re.sub(rf"\b{word}\b", meant, text)
    return text if text != query.text else None


def _meant(db: Db, word: str) -> str | None:
    """The written word that is fewest typos away, and among equals the commonest. None for a word that is known."""
    [stem] = stemmer.stems(word)
    if word in words.STOP_WORDS or _counts(db, [stem]):
        return None
    stems = _one_typo_away(db, word) or _close_stems(db, word, stem)
    texts = Texts(db)
    written = [
        form
        for close in stems[:_MOST_STEMS]
        for form in _written_forms(db, texts, close)
        if len(close) >= _SHORTEST or _distance(word, form, 1) <= 1  # Otherwise `nothing` would lead to `notes`.
    ]
    return min(written, key=lambda form: _distance(word, form, _MOST_COMPARED), default=None)


def _one_typo_away(db: Db, word: str) -> list[str]:
    """The indexed stems of all that one typo could have made into a word, commonest first.

    Whole words are varied, since a typo can change where the stemmer cuts.
    """
    variants = []
    for position in range(len(word) + 1):
        before, after = word[:position], word[position:]
        variants += [before + after[1:], before + after[:2][::-1] + after[2:]]
        variants += [before + letter + rest for letter in ascii_lowercase for rest in (after, after[1:])]
    counts = _counts(db, stemmer.stems(" ".join(variant for variant in variants if len(variant) >= _SHORTEST)))
    return sorted(counts, key=lambda stem: (-counts[stem], stem))


def _counts(db: Db, stems: list[str]) -> dict[str, int]:
    """Those of some stems that are in speech, with how many passages hold each."""
    select = "SELECT term, doc FROM vocabulary WHERE term IN (SELECT value FROM json_each(?))"
    return dict(index.rows(db, select, index.as_list(set(stems))))


def _close_stems(db: Db, word: str, stem: str) -> list[str]:
    """The indexed stems that are few typos away from a word's, closest first and then commonest first."""
    most_typos = 2 if len(word) >= _TWO_TYPOS_FROM else 1
    # The first letter is rarely the wrong one, and trusting it spares reading the whole vocabulary.
    counts = _vocabulary(db, first_letter=stem[0], shortest=max(_SHORTEST, len(stem) - 4))
    distances = {}
    for term in counts:
        # A typo can keep the stemmer from taking an ending off, so a stem may also match the word's start.
        start = word[: max(len(term), len(word) - 3)]
        distance = min(_distance(stem, term, most_typos), _distance(start, term, most_typos))
        if distance <= most_typos and term.isalpha():
            distances[term] = distance
    return sorted(distances, key=lambda term: (distances[term], -counts[term], term))


def _written_forms(db: Db, texts: Texts, stem: str) -> list[str]:
    """The words with a stem in the first few passages that hold it, in lower case."""
    select = """SELECT p.id, p.message, p.start, p.end FROM passages p
        WHERE p.id IN (SELECT DISTINCT doc FROM occurrences WHERE term = ? LIMIT ?)"""
    written: dict[str, None] = {}
    for passage, message, start, end in index.rows(db, select, stem, _PASSAGES_READ):
        if message is None:
            text = thread_rows.numbered(db, passage >> index.PASSAGE_BITS).title
        else:
            text = (texts.get(message) or {}).get("text", "")[start:end]
        written |= {form.lower(): None for word in words.split(text) for form in (word, *words.parts(word))}
    return [form for form in written if stemmer.stems(form) == [stem]]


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

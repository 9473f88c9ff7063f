"""Find the other forms of a word that is not English among the words that an index holds.

The index is stemmed for English alone. Widening the query costs indexing nothing, and leaves quoted phrases exact.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Callable
from os.path import commonprefix

from callimachus.store import index
from callimachus.store.index import Db

_SHORTEST_STEM = 3
_MOST_FORMS = 40
_AS_RUSSIAN = str.maketrans("іїєґё", "ииеге")
"""Snowball has no Ukrainian stemmer. Spelt with Russian letters, most endings of its nouns are Russian ones."""
_ACCENTED = {"е": "ё", "α": "ά", "ε": "έ", "η": "ή", "ι": "ί", "ο": "ό", "υ": "ύ", "ω": "ώ"}
"""The index keeps these accents, and they come and go as a word is inflected."""
_UNACCENTED = str.maketrans({accented: plain for plain, accented in _ACCENTED.items()})
_TAKEN_FOR_ENGLISH = ("", "e", "é", "s", "es", "le", "er", "ent", "ant", "ement", "ation")
"""What the English stemmer may have cut off a word in Latin letters before the index got it."""
_ACCENTED_ENDINGS = {"cao": "ção", "coes": "ções"}
"""The index drops these accents, and the Portuguese stemmer knows the endings only with them."""


class Forms:
    """The forms of words in the full-text tables of one database. `indexed` gives words as those tables store them."""

    def __init__(self, db: Db, indexed: Callable[[list[str]], list[str]]) -> None:
        self._db = db
        self._indexed = indexed
        self._tables = index.column(db, "SELECT name FROM sqlite_schema WHERE instr(sql, ?)", index.FULL_TEXT)
        for table in self._tables:
            db.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS temp.{table}_terms USING fts5vocab(main, {table}, row)")

    def of(self, word: str, language: str) -> list[str]:
        """Words with the same stem as this one, which is in lower case. Without the stemmer there are none."""
        try:
            from Stemmer import Stemmer
        except ImportError:  # A hook's script does without it.
            return []
        stemmer = Stemmer(language)

        def stem(form: str) -> str:
            return _without_accents(stemmer.stemWord(form.translate(_AS_RUSSIAN)))

        bare = _without_accents(word)
        stems = {stem(word), stem(bare)}
        start = bare[: len(commonprefix([bare.translate(_AS_RUSSIAN), *stems]))]  # noqa: RUF071 (words, not paths)
        if len(start) < _SHORTEST_STEM:
            return []
        if _is_latin(word):
            terms = self._terms_from(start[: max(_SHORTEST_STEM, len(start) - 2)])
            guesses = {term + ending: term for term in terms for ending in _TAKEN_FOR_ENGLISH}
        else:
            guesses = {term: term for spelling in _spellings(start) for term in self._terms_from(spelling)}
        for plain, accented in _ACCENTED_ENDINGS.items():
            ending_so = [guess for guess in guesses if guess.endswith(plain)]
            guesses |= {guess.removesuffix(plain) + accented: guesses[guess] for guess in ending_so}
        alike = [guess for guess in guesses if stem(guess) in stems]
        by_term: dict[str, str] = {}
        for guess, term in zip(alike, self._indexed(alike), strict=True):
            if term == guesses[guess]:
                by_term.setdefault(term, guess)
        return sorted(by_term.values(), key=len)[:_MOST_FORMS]

    def _terms_from(self, start: str) -> list[str]:
        """The indexed words that begin with these letters."""
        select = "SELECT term FROM temp.{}_terms WHERE term >= ?1 AND term < ?1 || char(0x10ffff)"
        return [term for table in self._tables for term in index.column(self._db, select.format(table), start)]


def _is_latin(word: str) -> bool:
    return word[-1:] < "\u0370"


def _without_accents(word: str) -> str:
    if _is_latin(word):
        return "".join(letter for letter in unicodedata.normalize("NFD", word) if not unicodedata.combining(letter))
    return word.translate(_UNACCENTED)


def _spellings(start: str) -> list[str]:
    """The start of a word as it is, and with an accent on each letter in turn that can have one."""
    return [start] + [
        start[:position] + _ACCENTED[letter] + start[position + 1 :]
        for position, letter in enumerate(start)
        if letter in _ACCENTED
    ]

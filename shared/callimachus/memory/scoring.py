"""How facts are matched against text, wherever that is done.

Words are stemmed as the full-text index stems them, and a word weighs more the fewer of the project's facts hold it.
That ranks facts for someone who asked. `prompt_match` decides whether one is worth giving unasked.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from callimachus.search import stemmer
from callimachus.search.postings import rarity
from callimachus.store.index import Db
from callimachus.text import words

if TYPE_CHECKING:
    from callimachus.memory.model import Fact
    from callimachus.search.query import Query

_FEWEST_FACTS = 20
"""A smaller memory is scored as if it had this many facts, since its own counts say little about what is rare."""


class Scores(NamedTuple):
    by_row: dict[int, float]
    """For each row of the facts' cache, the weight of the query's terms that its fact holds."""
    total: float
    """The weight of all the query's terms."""

    def best_first(self) -> list[int]:
        """The rows by falling weight. Equal ones stay in the order in which facts are listed."""
        return sorted(self.by_row, key=lambda row: (-round(self.by_row[row], 6), row))


def _keywords_of(text: str) -> dict[str, str]:
    """By stem, a text's words, with identifiers in their parts and without stop words."""
    found = dict.fromkeys(part for word in words.split(text) for part in words.parts(word))
    return {" ".join(stemmer.stems(word)): word for word in found if word.lower() not in words.STOP_WORDS}


class Scorer:
    """Scores the facts of one checkout, which are the rows `first` to `last` of the facts' cache."""

    def __init__(self, db: Db, first: int, last: int) -> None:
        self._db = db
        self._span = first, last
        self._count = max(
            db.execute("SELECT count(*) FROM facts WHERE no BETWEEN ? AND ?", self._span).get, _FEWEST_FACTS
        )
        self._matches: dict[str, list[int]] = {}

    @cached_property
    def _keywords(self) -> Callable[[str], dict[str, str]]:
        """Each fact is stemmed once, however many texts it is compared with."""
        return cache(_keywords_of)

    def _rows_holding(self, match: str) -> list[int]:
        if match not in self._matches:
            select = "SELECT json_group_array(rowid) FROM fact_words WHERE fact_words MATCH ? AND rowid BETWEEN ? AND ?"
            self._matches[match] = json.loads(self._db.execute(select, (match, *self._span)).get)
        return self._matches[match]

    def _weight(self, match: str) -> float:
        return rarity(len(self._rows_holding(match)), self._count)

    def against_query(self, query: Query) -> Scores:
        """How much of a query each fact holds."""
        by_row: dict[int, float] = defaultdict(float)
        total = 0.0
        for term in query.terms:
            weight = term.weight * self._weight(term.match)
            total += weight
            for row in self._rows_holding(term.match):
                by_row[row] += weight
        return Scores(by_row, total)

    def mentioned_in(self, text: str, facts: Iterable[Fact]) -> list[Fact]:
        """The facts that share words with a text that is too long to be a query. Those of which it holds the largest
        share come first."""
        in_text = self._keywords(text).keys()
        shares: dict[str, float] = {}
        found = []
        for fact in facts:
            keywords = self._keywords(fact["text"])
            if shared := keywords.keys() & in_text:
                weights = {stem: self._weight(f'"{word}"') for stem, word in keywords.items()}
                shares[fact["id"]] = sum(weights[stem] for stem in shared) / sum(weights.values())
                found.append(fact)
        return sorted(found, key=lambda fact: (-round(shares[fact["id"]], 6), fact["id"]))

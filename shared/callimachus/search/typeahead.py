"""Search while a query is being typed: its last word may be unfinished, and most of it was looked up a moment ago."""

from __future__ import annotations

import re
from typing import NamedTuple

from callimachus.search.postings import Lookup
from callimachus.search.query import Query, Term, WordSpan
from callimachus.search.rank import Ranking
from callimachus.search.run import Match, Run
from callimachus.store import index
from callimachus.store.index import Db, Texts
from callimachus.text import words
from callimachus.threads.filters import Filters

_COMPLETION_WEIGHT = 0.5
"""Where the last word is a word already, as `log` is, the longer words that it begins count for this much."""
_ENDINGS = "ing ed ation ization ness ment ity ive able ible ous ence ance ent ant ful ly al er ism ize ate ies".split()
"""What the stemmer takes off. A word that is typed halfway into one of these is longer than its stem in the index."""
_LONGEST_WORD = 60
_MOST_REMEMBERED = 200


def _last_word(text: str) -> str:
    """The letters and digits that a text ends in, unless they are part of a `file:` term."""
    found = re.search(r"[^\W_]+\Z", text[-_LONGEST_WORD:])
    if not found or text.split()[-1].startswith("file:") or words.unspaced_runs(found[0]):
        return ""
    return words.parts(found[0])[-1]


def worth_searching(text: str) -> str:
    """A text without a last word of one letter, which begins too many words to say anything."""
    if len(_last_word(text)) == 1 and not text[-2:-1].strip():
        return text[:-1]
    return text


class UnfinishedQuery(Query):
    """A query whose last word also matches the words that it begins, unless a space or a mark follows it."""

    def __init__(self, db: Db, text: str, lookup: Lookup) -> None:
        super().__init__(db, text)
        self._beginning = ""
        word = _last_word(text).lower()
        if len(word) < 2:
            return
        [stem] = self.stem([word])
        typed = next((term for term in self.terms if term.word == stem), None)
        if typed is None:  # It is a stop word or part of a date, and was left out.
            return
        self._beginning, self._last_stem = word, stem
        finished = self._finished_forms(word, stem)
        self.stems |= set(finished)
        longer = " OR ".join([f'"{word}"*', *(f'"{form}"' for form in finished.values())])
        if lookup.matches("speech", typed.match, 1):
            self.terms.append(Term(f"({longer}) NOT ({typed.match})", _COMPLETION_WEIGHT))
        else:
            self.terms[self.terms.index(typed)] = typed._replace(match=f"{longer} OR {typed.match}")

    def _finished_forms(self, word: str, stem: str) -> dict[str, str]:
        """By stem, the words that this one may become and that no prefix finds: `running` for `runn`."""
        forms = [word + "ing"]
        for ending in _ENDINGS:
            forms += [word + ending[typed:] for typed in range(1, len(ending)) if word.endswith(ending[:typed])]
        by_stem = dict(zip(self.stem(forms), forms, strict=True))
        return {other: form for other, form in by_stem.items() if not other.startswith(stem) and word.startswith(other)}

    def spans(self, text: str) -> list[WordSpan]:
        """Where the query's words stand in a text, and the words that its last one begins."""
        found = super().spans(text)
        if self._beginning:
            starts = {span.start for span in found}
            begun = re.finditer(rf"(?i)(?<![^\W_]){re.escape(self._beginning)}[^\W_]*", text)
            found += [WordSpan(*word.span(), self._last_stem) for word in begun if word.start() not in starts]
        return sorted(found)


class _RememberingLookup(Lookup):
    """A lookup that shares what the index answered with those before and after it."""

    def __init__(self, db: Db, filters: Filters, remembered: dict[tuple[str, str, int], list[int]]) -> None:
        self._remembered = remembered
        super().__init__(db, filters)

    def matches(self, table: str, match: str, most: int = -1) -> list[int]:
        key = (table, match, most)
        if key not in self._remembered:
            self._remembered[key] = super().matches(table, match, most)
        return list(self._remembered[key])

    def count(self, table: str, match: str, most: int) -> int:
        """A word's beginning costs as much to count as to list, so the list is kept for the lookup that follows."""
        found = self.matches(table, match, most)
        if len(found) < most:
            self._remembered[table, match, -1] = found
        return len(found)


class _TypedRun(Run):
    """A run whose query may end in the middle of a word."""

    def __init__(self, db: Db, filters: Filters, limit: int, hybrid: bool | None, lookup: Lookup) -> None:
        super().__init__(db, filters, limit, hybrid)
        self._lookup = lookup

    def ranking_for(self, text: str) -> Ranking:
        return Ranking(self.db, self.texts, UnfinishedQuery(self.db, text, self._lookup), self.filters, self._lookup)


class Ranked(NamedTuple):
    run: Run
    matches: list[Match]

    @property
    def notice(self) -> str | None:
        return next(filter(None, [*self.run.notices, *self.run.doubts]), None) if self.matches else None


class Typeahead:
    """Ranks threads at each keystroke. It runs no git, and quotes a thread only when it is asked to."""

    def __init__(self, db: Db) -> None:
        self.db = db
        self.texts = Texts(db)
        self._remembered: dict[tuple[str, str, int], list[int]] = {}
        self._version = db.execute("PRAGMA data_version").get

    def index_has_changed(self) -> bool:
        """Whether another process has written to the index since the last call. What was remembered is then dropped."""
        version = self.db.execute("PRAGMA data_version").get
        if version == self._version:
            return False
        self._version, self.texts = version, Texts(self.db)
        self._remembered.clear()
        return True

    def quickly(self, text: str, filters: Filters, limit: int) -> Ranked:
        """Rank by words, within the budget of work."""
        run = self._run(filters, limit, hybrid=False)
        ranking = run.ranking_for(text)
        return Ranked(run, [Match(ranking, candidate) for candidate in ranking.best(limit, thorough=False)])

    def thoroughly(self, text: str, filters: Filters, limit: int, *, hybrid: bool | None) -> Ranked:
        """Rank for a query that has stopped changing, as `search` does."""
        run = self._run(filters, limit, hybrid)
        return Ranked(run, run.ranked(text))

    def sources(self, filters: Filters) -> list[str]:
        """The names of the sources that have a thread which passes the filters."""
        condition, values = filters.where()
        return index.column(self.db, f"SELECT DISTINCT source FROM shown_threads WHERE {condition}", *values)

    def _run(self, filters: Filters, limit: int, hybrid: bool | None) -> Run:
        if len(self._remembered) > _MOST_REMEMBERED:
            self._remembered.clear()
        run = _TypedRun(self.db, filters, limit, hybrid, _RememberingLookup(self.db, filters, self._remembered))
        run.texts = self.texts
        return run

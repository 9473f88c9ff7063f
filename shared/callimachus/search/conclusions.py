"""Choose the messages of a thread that most likely hold the answer to a query. Only the index is read.

An answer is seldom where the query's words are. It is mostly at the start of what the agent said when it stopped
work, in an exchange that matches. docs/benchmarks.md has the method behind the weights.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from math import log
from typing import NamedTuple

from callimachus.search.postings import Posting
from callimachus.store import index
from callimachus.store.index import Db
from callimachus.text.quotable import Stretch
from callimachus.threads import exchanges
from callimachus.threads.exchanges import Exchange

# What a message is worth, beside the logarithm of its length. Halving or doubling any of these changes the answers
# shown by 3 in 76 at most.
WORDS = 1.5
"""For holding as much of the query as the thread's best passage, and as much again for doing so in its opening."""
EXCHANGE_MEANING = 3.0
"""For being in the exchange that is closest in meaning."""
CONCLUDES = 2.0
"""For being said when the agent stopped work, and not between two tool calls."""
SECOND_HAND = -1.5
"""A plan, a summary or an abandoned message."""

_SUBSTANTIAL = 600
"""Characters. Up to here, a longer message is likelier to settle something."""
_COSINE_RANGE = 0.2
"""A place this much further from the query than the thread's closest counts for nothing."""
_PLACES_BY_WORDS = 6
_PLACES_BY_MEANING = 4
_CLOSE_STRETCH = 300


class Close(NamedTuple):
    """A place in a message that is close in meaning to the query."""

    message: int
    first_passage: int | None
    start: int
    cosine: float


class Choice(NamedTuple):
    """A message that is worth quoting."""

    message: int
    worth: float = 0
    words: float = 0
    """The summed rarity of the query's terms in its best passage."""
    is_prompt: bool = False
    concludes: bool = False
    length: int = _SUBSTANTIAL
    passage: int | None = None
    """The one that matches best by words."""
    close: Sequence[Stretch] = ()
    """Where it matches best by meaning."""

    def matching(self, db: Db) -> list[Stretch]:
        """Where it matches best, by words and by meaning."""
        by_words = index.rows(db, "SELECT start, end FROM passages WHERE id = ?", self.passage)
        return [*map(Stretch._make, by_words), *self.close]


class _Said(NamedTuple):
    id: int
    role: int
    is_second_hand: bool
    first_passage: int
    last_passage: int
    length: int
    is_followed_by_call: bool


class Chooser:
    """Weighs the messages of one thread."""

    def __init__(self, db: Db, number: int, postings: list[Posting], close: Sequence[Close]) -> None:
        self._db, self._close = db, close
        self._weights: dict[int, float] = {}
        """By passage, the summed rarity of the query's terms in it."""
        first, last = index.passage_range(number)
        for posting in postings:
            passages = posting.passages
            for passage in passages[bisect_left(passages, first) : bisect_right(passages, last)]:
                self._weights[passage] = self._weights.get(passage, 0) + posting.rarity
        self._passages = sorted(self._weights)
        self._most_weight = max(self._weights.values(), default=1)

    def best_first(self, passages: list[int], others: Sequence[int] = ()) -> list[Choice]:
        """The speech of the exchanges that hold the best of some passages, a close place or one of the `others`."""
        select = "SELECT message FROM passages WHERE id IN (SELECT value FROM json_each(?)) AND message NOTNULL"
        places = index.column(self._db, select, index.as_list(passages[:_PLACES_BY_WORDS]))
        places += [close.message for close in self._close[:_PLACES_BY_MEANING]]
        choices: list[Choice] = []
        weighed_up_to = -1
        for message in sorted([*places, *others]):
            if message > weighed_up_to:
                exchange = exchanges.around(self._db, message)
                choices += self._choices_in(exchange, message)
                weighed_up_to = exchange.last
        return sorted(choices, key=lambda choice: -choice.worth)

    def _choices_in(self, exchange: Exchange, message: int) -> list[Choice]:
        first = exchange.prompt or index.message_range(message >> index.MESSAGE_BITS)[0]
        close = [place for place in self._close if first <= place.message <= exchange.last]
        meaning = max(0, 1 - (self._close[0].cosine - close[0].cosine) / _COSINE_RANGE) if close else 0
        choices = []
        for said in self._speech_between(first, exchange.last):
            matching = self._passages[
                bisect_left(self._passages, said.first_passage) : bisect_right(self._passages, said.last_passage)
            ]
            best = max(matching, key=self._weights.__getitem__, default=None)
            starts = [place.start for place in close if place.message == said.id][:1]
            concludes = said.role == index.ASSISTANT and not said.is_followed_by_call
            if best is None and not starts and not concludes and said.id != exchange.answer:
                continue
            worth = log(min(said.length, _SUBSTANTIAL) + 1) + EXCHANGE_MEANING * meaning
            worth += WORDS * self._weights.get(said.first_passage, 0) / self._most_weight
            stretches = [Stretch(start, start + _CLOSE_STRETCH) for start in starts]
            if best is not None:
                worth += WORDS * self._weights[best] / self._most_weight
            if said.is_second_hand:
                worth += SECOND_HAND
            elif concludes:
                worth += CONCLUDES
            words = self.weight_of(best or 0)
            is_prompt = said.role == index.USER
            choices.append(Choice(said.id, worth, words, is_prompt, concludes, said.length, best, stretches))
        return choices

    def _speech_between(self, first: int, last: int) -> list[_Said]:
        select = """SELECT m.id, role, abandoned OR coalesce(kind, 'goal') != 'goal', first_passage, last_passage,
            p.end, (SELECT role = ?3 FROM messages n WHERE n.id > m.id AND n.id <= ?2 AND n.role <= ?3 LIMIT 1)
            FROM messages m JOIN passages p ON p.id = m.last_passage
            WHERE m.id BETWEEN ?1 AND ?2 AND role < ?3 AND NOT inherited"""
        return [_Said(*row) for row in index.rows(self._db, select, first, last, index.TOOL)]

    def weight_of(self, passage: int) -> float:
        """The summed rarity of the query's terms that a passage holds."""
        return self._weights.get(passage, 0)

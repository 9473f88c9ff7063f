"""Exchanges: which prompt a passage belongs to, what the answer was, and whether it was one."""

from __future__ import annotations

import re

from callimachus.search.query import Query
from callimachus.store import index
from callimachus.store.index import MESSAGE_BITS, Db, Texts
from callimachus.text import words
from callimachus.threads import exchanges

_NON_ANSWER = (
    r"(?i)\b(?:(?:do not|don.t|didn.t|did not|couldn.t|could not|can.t|cannot|unable to) "
    r"(?:have|find|recall|remember|see|locate) (?:\w+ ){0,4}"
    r"(?:record|memory|information|context|history|anything|mention|stored|that|notes?|access)"
    r"|I (?:do not|don.t) (?:know|recall|remember)|I.m not sure|no (?:record|memory|information) (?:of|about|on))"
)
_SHORT_ANSWER = 500


def message_of(db: Db, passage: int) -> int | None:
    message: int | None = db.execute("SELECT message FROM passages WHERE id = ?", (passage,)).get
    return message


def is_non_answer(text: str) -> bool:
    return len(text) < _SHORT_ANSWER and bool(re.search(_NON_ANSWER, text))


def is_unanswered_echo(db: Db, texts: Texts, query: Query, passage: int) -> bool:
    """Whether a match is only the same question, asked before and not answered then."""
    message = message_of(db, passage)
    if message is None:
        return False
    exchange = exchanges.around(db, message)
    if exchange.answer:
        answer = texts.get(exchange.answer)
        return bool(answer and message in (exchange.prompt, exchange.answer) and is_non_answer(answer["text"]))
    if exchange.last != index.message_range(message >> MESSAGE_BITS)[1]:
        return False  # The user went on, and may have answered it themselves.
    prompt = texts.get(message)
    if not prompt or len(prompt["text"]) > _SHORT_ANSWER or not prompt["text"].endswith(("?", "？")):
        return False
    telling = [word for word in words.split(prompt["text"]) if word.lower() not in words.STOP_WORDS]
    return sum(stem in query.stems for stem in query.stem(telling)) >= len(telling) * 0.6

"""Tell a real answer from a question that was asked before and never answered."""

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
_SHORT_MESSAGE = 500
"""Characters. Anything longer says more than a bare question or an "I don't know"."""
_ECHO_SHARE = 0.6
"""A prompt is the same question if the query holds this share of its keywords."""


def message_of(db: Db, passage: int) -> int | None:
    """The id of the message that a passage is part of. A thread's title is part of none."""
    message: int | None = db.execute("SELECT message FROM passages WHERE id = ?", (passage,)).get
    return message


def is_non_answer(text: str) -> bool:
    """Whether a reply only says that the agent does not know or remember."""
    if len(text) >= _SHORT_MESSAGE or not any(word in text.lower() for word in ("not ", "no ", "n't", "n’t", "unable")):
        return False  # Most answers end here, which spares compiling the pattern.
    return bool(re.search(_NON_ANSWER, text))


def _is_long(db: Db, message: int) -> bool:
    """Whether the index shows that a message is too long to be a non-answer, which spares reading the archive."""
    select = "SELECT p.end FROM messages m JOIN passages p ON p.id = m.last_passage WHERE m.id = ?"
    return (db.execute(select, (message,)).get or 0) >= _SHORT_MESSAGE


def is_unanswered_echo(db: Db, texts: Texts, query: Query, passage: int) -> bool:
    """Whether a match is only the same question, asked before and not answered then."""
    message = message_of(db, passage)
    if message is None:
        return False
    exchange = exchanges.around(db, message)
    if exchange.answer:
        if message not in (exchange.prompt, exchange.answer) or _is_long(db, exchange.answer):
            return False
        return is_non_answer((texts.get(exchange.answer) or {}).get("text", ""))
    _, end_of_thread = index.message_range(message >> MESSAGE_BITS)
    if exchange.last != end_of_thread:
        return False  # The user went on, and may have answered it themselves.
    prompt = texts.get(message)
    if not prompt or len(prompt["text"]) > _SHORT_MESSAGE or not prompt["text"].endswith(("?", "？")):
        return False
    keywords = [word for word in words.split(prompt["text"]) if word.lower() not in words.STOP_WORDS]
    return sum(stem in query.stems for stem in query.stem(keywords)) >= len(keywords) * _ECHO_SHARE

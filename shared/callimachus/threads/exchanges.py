"""Exchanges: the prompt that a message follows, and the answer that the agent ended with."""

from typing import NamedTuple

from callimachus.store import index
from callimachus.store.index import MESSAGE_BITS, Db

_SPEECH = "SELECT id FROM messages WHERE id BETWEEN ? AND ? AND role = ? AND coalesce(kind, 'goal') = 'goal'"
"""A goal starts an exchange as a prompt does. What the person says in mid-turn belongs to the exchange under way."""


class Exchange(NamedTuple):
    """A prompt and all that follows it up to the next one. Each field is a message's id in the index."""

    prompt: int | None
    last: int
    answer: int | None
    """The last thing that the agent said, which is where it concludes."""


def around(db: Db, message: int) -> Exchange:
    """The exchange that holds a message."""
    first, last = index.message_range(message >> MESSAGE_BITS)
    prompt = last_said(db, index.USER, first, message)
    following = db.execute(f"{_SPEECH} ORDER BY id LIMIT 1", (message + 1, last, index.USER)).get
    end = following - 1 if following else last
    return Exchange(prompt, end, last_said(db, index.ASSISTANT, prompt or first, end))


def last_said(db: Db, role: int, first: int, last: int) -> int | None:
    """The last plain prompt or answer among the messages from `first` to `last`."""
    message: int | None = db.execute(f"{_SPEECH} ORDER BY id DESC LIMIT 1", (first, last, role)).get
    return message

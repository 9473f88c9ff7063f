"""Cut a thread into the pieces that are embedded.

Embedding costs a thousand times what indexing does, so only what carries a thread's meaning goes in: its title,
its prompts and what each led to. Pieces are packed from the start, so an appended turn changes only the last.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from callimachus.store import index
from callimachus.store.index import Db, Texts
from callimachus.text.passages import cuts

SIZE = 300
"""Characters. On LoCoMo, hybrid hit@1 is 2 points higher than with 600, for the same text embedded."""
_PIECES_OF_A_MESSAGE = 6
"""A long message says what it is about early on. A note is all there is of its thread, and is taken whole."""
_PIECES_OF_A_NOTE = 400


class Chunk(NamedTuple):
    text: str
    message: int
    """The key of the message in which it begins."""
    start: int
    at: int


class _Speech(NamedTuple):
    """The row of a prompt or of something that the agent said."""

    id: int
    key: int
    at: int
    role: int
    kind: str | None


def _own_speech(db: Db, number: int) -> list[_Speech]:
    select = (
        "SELECT id, key, at, role, kind FROM messages WHERE id BETWEEN ? AND ? AND role < ? AND NOT inherited "
        "AND NOT abandoned AND kind IS NOT 'sidechain'"
    )
    return [_Speech(*row) for row in index.rows(db, select, *index.message_range(number), index.TOOL)]


def _worth_embedding(db: Db, number: int) -> Iterator[_Speech]:
    """Prompts, plans, summaries and each turn's last answer; not the remarks between tool calls."""
    answer = None
    for message in _own_speech(db, number):
        if message.role == index.ASSISTANT and message.kind is None:
            answer = message
            continue
        if message.role == index.USER and answer:
            yield answer
            answer = None
        yield message
    if answer:
        yield answer


def _given_title(db: Db, number: int) -> str | None:
    """The title, if the user or the agent gave one. Any other repeats a prompt, which is embedded already."""
    select = "SELECT title FROM threads WHERE no = ? AND coalesce(name, given_title) != ''"
    title: str | None = db.execute(select, (number,)).get
    return title


def of_thread(db: Db, texts: Texts, number: int) -> Iterator[Chunk]:
    """A thread's chunks in order, with its title last. Short messages share a chunk."""
    packed: Chunk | None = None
    for message in _worth_embedding(db, number):
        text = (texts.get(message.id) or {}).get("text", "")
        most = _PIECES_OF_A_NOTE if message.kind == "note" else _PIECES_OF_A_MESSAGE
        for start, end in islice(cuts(text, 0, len(text), SIZE, overlap=0), most):
            piece = " ".join(text[start:end].split())
            if packed and len(packed.text) + len(piece) <= SIZE:
                packed = packed._replace(text=f"{packed.text}\n{piece}", at=message.at)
                continue
            if packed:
                yield packed
            packed = Chunk(piece, message.key, start, message.at)
    if packed and packed.text:
        yield packed
        if title := _given_title(db, number):
            yield packed._replace(text=title)

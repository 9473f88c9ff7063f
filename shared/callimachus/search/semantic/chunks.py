"""Cut a thread into the pieces that are embedded.

Embedding costs a thousand times what indexing does, so only what carries a thread's meaning goes in: its title,
its prompts, what each led to, and the lines that name its work, such as commit subjects. Pieces are packed from
the start, so an appended turn changes only the last.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from callimachus.store import index, traces
from callimachus.store.index import Db, Texts
from callimachus.text.passages import cuts

VERSION = 2
"""Raise it when the chunks change. Each thread is then cut again, and its old chunks serve until that is done."""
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


def of_thread(db: Db, texts: Texts, number: int) -> Iterator[Chunk]:
    """A thread's chunks: what was said, in order, and then each headline that adds a new text."""
    messages = list(_worth_embedding(db, number))
    seen = set()
    for chunk in _packed(texts, messages):
        seen.add(chunk.text)
        yield chunk
    if seen:
        for chunk in _headlines(db, number, messages):
            if chunk.text and chunk.text not in seen:
                seen.add(chunk.text)
                yield chunk


def _headlines(db: Db, number: int, messages: list[_Speech]) -> Iterator[Chunk]:
    """The title, commit subjects, pull request titles and plan headings, each in a chunk of its own.

    Such a line says in a few words what was done, much as a person remembers it. A search quotes only speech, so the
    title stands at the first message, and any other line at the message that follows it.
    """
    title = db.execute("SELECT title FROM threads WHERE no = ?", (number,)).get
    yield Chunk(title or "", messages[0].key, 0, messages[0].at)
    ids = [message.id for message in messages]
    for trace in traces.of_kinds(db, number, traces.HEADLINES):
        if db.execute("SELECT NOT inherited AND NOT abandoned FROM messages WHERE id = ?", (trace.message,)).get:
            following = messages[min(bisect_left(ids, trace.message), len(ids) - 1)]
            yield Chunk(trace.value, following.key, 0, following.at)


def _packed(texts: Texts, messages: list[_Speech]) -> Iterator[Chunk]:
    """The chunks of some messages, in order. Short messages share a chunk."""
    packed: Chunk | None = None
    for message in messages:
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

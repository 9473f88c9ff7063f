"""Cut a thread into the pieces that are embedded.

Embedding costs a thousand times what indexing does, so only what carries a thread's meaning goes in: its title,
its prompts and what each led to. Pieces are packed from the start, so an appended turn changes only the last.
"""

from __future__ import annotations

from collections.abc import Iterator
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


def _telling(db: Db, number: int) -> Iterator[tuple[int, int, int, str | None]]:
    """Prompts, plans, summaries and each turn's last answer; not the remarks between tool calls."""
    answer = None
    for id, key, at, role, kind in index.rows(
        db,
        "SELECT id, key, at, role, kind FROM messages WHERE id BETWEEN ? AND ? AND role < ? AND NOT inherited "
        "AND NOT abandoned AND kind IS NOT 'sidechain'",
        *index.message_range(number),
        index.TOOL,
    ):
        if role == index.ASSISTANT and kind is None:
            answer = id, key, at, kind
            continue
        if role == index.USER and answer:
            yield answer
            answer = None
        yield id, key, at, kind
    if answer:
        yield answer


def of_thread(db: Db, texts: Texts, number: int) -> Iterator[Chunk]:
    packed: Chunk | None = None
    for id, key, at, kind in _telling(db, number):
        text = (texts.get(id) or {}).get("text", "")
        most = _PIECES_OF_A_NOTE if kind == "note" else _PIECES_OF_A_MESSAGE
        for _, (start, end) in zip(range(most), cuts(text, 0, len(text), SIZE, 0), strict=False):
            piece = " ".join(text[start:end].split())
            if packed and len(packed.text) + len(piece) <= SIZE:
                packed = packed._replace(text=f"{packed.text}\n{piece}", at=at)
                continue
            if packed:
                yield packed
            packed = Chunk(piece, key, start, at)
    if packed and packed.text:
        yield packed
        title, given = index.rows(db, "SELECT title, coalesce(name, given_title) FROM threads WHERE no = ?", number)[0]
        if given:
            yield packed._replace(text=title)

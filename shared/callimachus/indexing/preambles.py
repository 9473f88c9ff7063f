"""Learn which tagged blocks open many threads alike, and so are a launcher's and not the person's.

The archive keeps each prompt whole. Only the index notes where the person's words begin, so what is learned depends on
nothing but the threads that are there, and a mistake costs no text.
"""

from __future__ import annotations

import json

from callimachus.store import index, traces
from callimachus.store.index import Db
from callimachus.text import wrappers
from callimachus.text.wrappers import Likeness

_OUTDATED = "wrappers_outdated"


def traces_of(prompt: str) -> list[tuple[str, str]]:
    """A trace for each block at the start of a prompt that may turn out to be a wrapper."""
    candidates = filter(None, map(wrappers.likeness_of, wrappers.opening_blocks(prompt)))
    return [(traces.OPENING_BLOCK, json.dumps([block.tag, sorted(block.phrases)])) for block in candidates]


def note_change(db: Db, first: int, last: int) -> None:
    """Have the wrappers learned again, if any of these messages bears on them. They are new, or about to go."""
    select = f"SELECT 1 FROM traces WHERE message BETWEEN ? AND ? AND kind = '{traces.OPENING_BLOCK}' LIMIT 1"
    if index.rows(db, select, first, last):
        index.set_meta(db, _OUTDATED, 1)


def learn(db: Db) -> set[int]:
    """Bring what is learned up to date. Returns the numbers of the threads that must be indexed again because of it."""
    if not index.get_meta(db, _OUTDATED):
        return set()
    by_thread: dict[int, list[Likeness]] = {}
    for message, value in index.rows(db, f"SELECT message, value FROM traces WHERE kind = '{traces.OPENING_BLOCK}'"):
        tag, phrases = json.loads(value)
        by_thread.setdefault(message >> index.MESSAGE_BITS, []).append(Likeness(tag, frozenset(phrases)))
    before, now = wrappers.learned_in(db), wrappers.learn(by_thread.values())
    index.set_meta(db, wrappers.META_KEY, json.dumps({tag: sorted(phrases) for tag, phrases in now.items()}))
    index.set_meta(db, _OUTDATED, 0)
    changed = {
        number
        for number, blocks in by_thread.items()
        if any(block.is_common(before) != block.is_common(now) for block in blocks)
    }
    if changed:  # So that the next pass finds them, should this one be cut short.
        db.executemany("UPDATE threads SET archived = NULL WHERE no = ?", [(number,) for number in changed])
        index.set_meta(db, "archive", None)
    return changed

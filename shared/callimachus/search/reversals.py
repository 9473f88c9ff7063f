"""Tell when a later thread undid what a hit is about.

The evidence is a line in which the later thread named its own work, such as the commit subject "Remove the plugin
layer". It is quoted, so that the reader can judge it.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.search import stemmer
from callimachus.store import index, thread_rows, traces
from callimachus.store.index import Db
from callimachus.store.thread_rows import ThreadRow

_START = r"(?:^|: |, | and )\W*"
_UNDOING = (
    rf"{_START}(?:revert|remove|drop|undo|roll back|get rid of|stop using) (.+?)(?: (?:from|in|for|that|and) |[,(]|$)",
    rf"{_START}replace (.+?) (?:with|by) ",
    rf"{_START}(?:switch|move|migrate|go back)\b.* from (.+?) to ",
    r"\buse .+ instead of (.+)",
)
"""Each captures the thing that was undone."""
_CUES = ("revert", "remove", "drop", "undo", "roll", "rid of", "stop", "replace", " from ", "instead")
"""Looked for first, since most searches then need not compile the patterns."""
_TIDYING = {"redund", "unus", "duplic", "dead", "unnecessari", "stale", "extra", "obsolet", "leftov"}
"""Stems that mark a clean-up, which takes back no decision."""
_FEWEST_TERMS = 2
_LEAST_SHARE = 0.65


class Reversal(TypedDict):
    id: str
    """The later thread."""
    at: str | None
    text: str
    """Its title, commit subject or plan heading that says so."""


class _Undoing(NamedTuple):
    thread: ThreadRow
    line: str
    terms: set[str]
    """Of the thing that was undone."""


def undone_by(db: Db, hits: Sequence[int], others: Sequence[int], asked: set[str]) -> list[Reversal | None]:
    """For each hit, the thread among `others` that undid its work, if that work is what the `asked` stems are about."""
    undoings = [each for number in others for each in _undoings(db, number) if each.terms & asked]
    return [_reversal_of(db, number, undoings) if undoings else None for number in hits]


def _reversal_of(db: Db, number: int, undoings: list[_Undoing]) -> Reversal | None:
    thread = thread_rows.numbered(db, number)
    own = [each.terms for each in undoings if each.thread.number == number]
    later = [each for each in undoings if each.thread.project == thread.project]
    later = [each for each in later if each.thread.started_at > thread.updated_at]
    named = [stemmer.terms_in(line) for line in _headlines(db, number)] if later else []
    for undoing in sorted(later, key=lambda each: each.thread.started_at):
        if any(terms & undoing.terms for terms in own):  # It planned or began the same removal.
            continue
        was_its_work = any(len(undoing.terms & terms) >= _LEAST_SHARE * len(undoing.terms) for terms in named)
        if was_its_work and _edited(db, number) & _edited(db, undoing.thread.number):
            return {"id": undoing.thread.id, "at": core.iso(undoing.thread.updated_at), "text": undoing.line}
    return None


def _undoings(db: Db, number: int) -> Iterator[_Undoing]:
    for line in _headlines(db, number):
        lower = line.lower()
        if not any(cue in lower for cue in _CUES):
            continue
        for pattern in _UNDOING:
            found = re.search(pattern, line, re.IGNORECASE)
            terms = stemmer.own_terms(stemmer.terms_in(found[1])) if found else set()
            if len(terms) >= _FEWEST_TERMS and not terms & _TIDYING:
                yield _Undoing(thread_rows.numbered(db, number), line, terms)


def _headlines(db: Db, number: int) -> list[str]:
    select = """SELECT coalesce(title, '') FROM threads WHERE no = ? UNION SELECT value FROM traces
        WHERE message BETWEEN ? AND ? AND kind IN (SELECT value FROM json_each(?))"""
    return index.column(db, select, number, *index.message_range(number), index.as_list(traces.HEADLINES))


def _edited(db: Db, number: int) -> set[str]:
    """The names of the files that a conversation edited. Their folders differ between worktrees."""
    family = thread_rows.with_subagents(db, [number])
    return {path.rpartition("/")[2] for each in family for path in traces.values(db, each, traces.EDIT)}

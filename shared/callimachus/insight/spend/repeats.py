"""Tasks that opened more than one thread of a project, in nearly the same words."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple, TypedDict

from callimachus.store import index
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.text import words
from callimachus.threads.filters import Filters

_ALIKE = 0.7
"""The share of their words that two prompts must have in common."""
_FEWEST_WORDS = 4
"""A shorter prompt, such as "go on", names no task."""


class Repeat(TypedDict):
    task: str
    threads: list[str]


class _Opening(NamedTuple):
    """The start of a conversation's first prompt."""

    thread: str
    project: str | None
    text: str
    words: frozenset[str]


def asked_twice(db: Db, filters: Filters, limit: int) -> list[Repeat]:
    """The tasks that opened several conversations of one project, most repeated first."""
    openings = _openings(db, filters)
    frequency = Counter(word for opening in openings for word in opening.words)
    groups: dict[int, Repeat] = {}  # By the position of the group's first opening, which stands for it.
    groups_by_word: dict[tuple[str | None, str], list[int]] = {}
    for position, opening in enumerate(openings):
        if len(opening.words) < _FEWEST_WORDS:
            continue
        # Two prompts that are alike enough share one of these rarest words, which spares comparing every pair.
        may_differ = len(opening.words) - math.ceil(_ALIKE * len(opening.words))
        rare = sorted(opening.words, key=lambda word: (frequency[word], word))[: may_differ + 1]
        candidates = sorted({other for word in rare for other in groups_by_word.get((opening.project, word), ())})
        match = next((other for other in candidates if _are_alike(opening, openings[other])), None)
        if match is not None:
            groups[match]["threads"].append(opening.thread)
        else:
            groups[position] = {"task": opening.text, "threads": [opening.thread]}
            for word in rare:
                groups_by_word.setdefault((opening.project, word), []).append(position)
    repeated = [group for group in groups.values() if len(group["threads"]) > 1]
    return sorted(repeated, key=lambda group: -len(group["threads"]))[:limit]


def _are_alike(one: _Opening, other: _Opening) -> bool:
    return len(one.words & other.words) >= _ALIKE * len(one.words | other.words)


def _openings(db: Db, filters: Filters) -> list[_Opening]:
    """How each conversation that a person began was opened, newest first."""
    condition, values = filters.where()
    first_prompt = (
        f"SELECT preview FROM messages m WHERE m.id BETWEEN no << {MESSAGE_BITS} AND ((no + 1) << {MESSAGE_BITS}) - 1 "
        f"AND role = {index.USER} AND kind IS NULL AND NOT inherited AND NOT abandoned ORDER BY m.id LIMIT 1"
    )
    rows = index.rows(
        db,
        f"SELECT id, project, coalesce(({first_prompt}), '') FROM shown_threads WHERE {condition} AND NOT subagent "
        "AND NOT coalesce(scripted, 0) AND coalesce(started_at, 0) >= ? ORDER BY started_at DESC, id",
        *values,
        filters.since or 0,
    )
    return [
        _Opening(id, project, text, frozenset(words.split(words.spaced(text.lower())))) for id, project, text in rows
    ]

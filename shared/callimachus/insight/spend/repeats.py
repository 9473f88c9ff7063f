"""Tasks that opened more than one thread of a project, in nearly the same words."""

from __future__ import annotations

import math
from collections import Counter
from typing import TypedDict

from callimachus.store import index
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.text import words
from callimachus.threads.filters import Filters

_ALIKE = 0.7
_FEWEST_WORDS = 4
"""A shorter prompt, such as "go on", names no task."""


class Repeat(TypedDict):
    task: str
    threads: list[str]


def asked_twice(db: Db, filters: Filters, limit: int) -> list[Repeat]:
    condition, values = filters.where()
    openings = index.rows(
        db,
        f"SELECT id, project, (SELECT preview FROM messages m WHERE m.id BETWEEN no << {MESSAGE_BITS} AND "
        f"((no + 1) << {MESSAGE_BITS}) - 1 AND role = {index.USER} AND kind IS NULL AND NOT inherited AND NOT "
        f"abandoned ORDER BY m.id LIMIT 1) FROM shown_threads WHERE {condition} AND NOT subagent AND NOT "
        "coalesce(scripted, 0) AND coalesce(started_at, 0) >= ? ORDER BY started_at DESC, id",
        *values,
        filters.since or 0,
    )
    bags = [set(words.split(words.spaced((text or "").lower()))) for _, _, text in openings]
    frequency = Counter(word for bag in bags for word in bag)
    groups: dict[int, Repeat] = {}
    holders: dict[tuple[str | None, str], list[int]] = {}
    for position, ((id, project, text), bag) in enumerate(zip(openings, bags, strict=True)):
        if len(bag) < _FEWEST_WORDS:
            continue
        # Two bags that are alike enough share one of these rarest words, which spares comparing every pair.
        rare = sorted(bag, key=lambda word: (frequency[word], word))[: len(bag) - math.ceil(_ALIKE * len(bag)) + 1]
        for other in sorted({other for word in rare for other in holders.get((project, word), ())}):
            if len(bag & bags[other]) >= _ALIKE * len(bag | bags[other]):
                groups[other]["threads"].append(id)
                break
        else:
            groups[position] = {"task": text, "threads": [id]}
            for word in rare:
                holders.setdefault((project, word), []).append(position)
    repeated = [group for group in groups.values() if len(group["threads"]) > 1]
    return sorted(repeated, key=lambda group: -len(group["threads"]))[:limit]

"""For each agent: whether it is here, where, and how well its history could be read."""

from __future__ import annotations

import json
import os
from collections import Counter

from callimachus import sources
from callimachus.indexing.refresh import discover, present_roots
from callimachus.store import index
from callimachus.store.index import Db, Problem
from callimachus.threads import stats
from callimachus.threads.stats import SourceStats

_LATEST_ITEMS = 5
_FEWEST_UNKNOWN = 10
_USUAL_SHARE = 0.05


class Health(SourceStats):
    label: str
    found: bool
    excluded: bool
    paths: list[str]
    """Where its history is or, if there is none, where it would be."""
    problems: list[Problem]
    warning: str | None


def _format_warning(db: Db, source: str) -> str | None:
    """Unknown records are normal in small numbers. Far more in the newest files than before are not."""
    items = index.rows(
        db, "SELECT records, unknown FROM items WHERE source = ? AND records > 0 ORDER BY changed DESC", source
    )
    counts = [(records, Counter[str](json.loads(unknown or "{}"))) for records, unknown in items]

    def share(some: list[tuple[int, Counter[str]]]) -> float:
        return sum(kinds.total() for _, kinds in some) / max(1, sum(records for records, _ in some))

    for latest in range(1, _LATEST_ITEMS + 1):
        kinds = sum((kinds for _, kinds in counts[:latest]), Counter[str]())
        if kinds.total() >= _FEWEST_UNKNOWN and share(counts[:latest]) > _USUAL_SHARE + 3 * share(counts[latest:]):
            names = ", ".join(name for name, _ in kinds.most_common(3))
            return (
                f"{share(counts[:latest]):.0%} of its newest records are of unknown types ({names}), so its format "
                "may have changed; update Callimachus"
            )
    return None


def of_every_source(db: Db) -> list[Health]:
    (items, unlisted), roots = discover(db), present_roots(db)
    counted, problems = {row["source"]: row for row in stats.by_source(db)}, unlisted + stats.problems(db)
    found: list[Health] = []
    for name, source in sources.SOURCES.items():
        paths = [path for source_name, path in items if source_name == name]
        used = [root for root in roots.get(name, ()) if any(path.startswith(root) for path in paths)]
        own = [problem for problem in problems if problem["source"] == name]
        found.append(
            {
                **counted.get(name, stats.nothing_from(name)),
                "label": source.label,
                "found": bool(paths or own),
                "excluded": name not in roots,
                "paths": used or roots.get(name) or source.roots([os.getcwd()]),
                "problems": own,
                "warning": _format_warning(db, name),
            }
        )
    return found

"""For each agent: whether it is here, where, and how well its history could be read."""

from __future__ import annotations

import os
from collections import Counter

from callimachus import sources
from callimachus.indexing import stalls
from callimachus.indexing.items import RecordCounts, record_counts
from callimachus.indexing.refresh import discover, present_roots
from callimachus.sources import unread_tables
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
    stalled: bool
    """Whether its store holds, or keeps gaining, something that yields no messages."""


def _unknown_share(counts: list[RecordCounts]) -> float:
    return sum(item.unknown.total() for item in counts) / max(1, sum(item.records for item in counts))


def _format_warning(db: Db, source: str) -> str | None:
    """Warn if the newest files hold far more unknown records than those before. Small numbers are normal."""
    counts = record_counts(db, source)
    for how_many in range(1, _LATEST_ITEMS + 1):
        newest, older = counts[:how_many], counts[how_many:]
        unknown = sum((item.unknown for item in newest), Counter[str]())
        share = _unknown_share(newest)
        if unknown.total() >= _FEWEST_UNKNOWN and share > _USUAL_SHARE + 3 * _unknown_share(older):
            names = ", ".join(name for name, _ in unknown.most_common(3))
            return (
                f"{share:.0%} of its newest records are of unknown types ({names}), so its format "
                "may have changed; update Callimachus"
            )
    return None


def _stall_warning(db: Db, source: str, databases: list[str]) -> str | None:
    """Warn of sessions in a table that the reader does not know, or of a store that keeps growing in vain."""
    tables = {table for path in databases for table in unread_tables.row_counts(source, path)}
    if unread := ", ".join(sorted(filter(unread_tables.holds_sessions, tables))):
        return f"its database has sessions in tables that this version cannot read ({unread}); update Callimachus"
    if (changes := stalls.changes_in_vain(db, source)) >= stalls.CHANGES:
        return (
            f"its store has changed {changes} times with no new messages, so its format may have changed; "
            "update Callimachus"
        )
    return None


def of_every_source(db: Db) -> list[Health]:
    """The health of each source that Callimachus can read, whether or not it is on this machine."""
    items, listing_problems = discover(db)
    roots = present_roots(db)
    counted = {row["source"]: row for row in stats.by_source(db)}
    problems = listing_problems + stats.problems(db)
    found: list[Health] = []
    for name, source in sources.SOURCES.items():
        paths = [path for source_name, path in items if source_name == name]
        used = [root for root in roots.get(name, ()) if any(path.startswith(root) for path in paths)]
        own = [problem for problem in problems if problem["source"] == name]
        stall = _stall_warning(db, name, [path for path in paths if items[name, path].splits]) if paths else None
        found.append(
            {
                **counted.get(name, stats.nothing_from(name)),
                "label": source.label,
                "found": bool(paths or own),
                "excluded": name not in roots,
                "paths": used or roots.get(name) or source.roots([os.getcwd()]),
                "problems": own,
                "warning": "; also, ".join(filter(None, (stall, _format_warning(db, name)))) or None,
                "stalled": bool(stall),
            }
        )
    return found

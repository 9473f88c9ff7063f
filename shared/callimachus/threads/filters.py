"""Which threads a search or a listing covers."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from callimachus import core
from callimachus.store import index
from callimachus.store.index import Db
from callimachus.store.marks import Marks

_UNITS = {"h": core.DAY // 24, "d": core.DAY, "w": 7 * core.DAY, "m": 30 * core.DAY, "y": 365 * core.DAY}


class Filters(NamedTuple):
    sources: Sequence[str] = ()
    project: str | None = None
    """A project's key."""
    since: int | None = None
    subagents: bool = False
    """Show subagents as threads of their own, not as part of their parent."""
    starred: bool = False
    tag: str | None = None
    live: Sequence[str] = ()
    """Conversations that the caller is in. What they still have in context is left out."""
    without: Sequence[str] = ()
    """Threads to leave out altogether."""

    def where(self) -> tuple[str, list[Any]]:
        """A condition on `shown_threads`, and its values."""
        terms, values = ["1"], list[Any]()
        if self.sources:
            terms.append("source IN (SELECT value FROM json_each(?))")
            values.append(index.as_list(self.sources))
        if self.without:
            terms.append("id NOT IN (SELECT value FROM json_each(?))")
            values.append(index.as_list(self.without))
        if self.project:
            terms.append("project = ?")
            values.append(self.project)
        if self.since:
            terms.append("updated_at >= ?")
            values.append(self.since)
        if self.starred or self.tag:
            marks = Marks()
            marked = marks.tagged(self.tag) if self.tag else marks.starred
            if self.starred:
                marked &= marks.starred
            numbers = "SELECT no FROM threads WHERE id IN (SELECT value FROM json_each(?))"
            terms.append(f"(no IN ({numbers}) OR conversation IN ({numbers}))")
            values += [index.as_list(marked), index.as_list(marked)]
        return " AND ".join(terms), values

    def allowed(self, db: Db) -> set[int] | None:
        """The numbers of the threads that pass, or None if all do."""
        condition, values = self.where()
        return set(index.column(db, f"SELECT no FROM shown_threads WHERE {condition}", *values)) if values else None


def moment(text: str, *, end: bool = False) -> int:
    """Turn a time that the user typed into milliseconds.

    `30` and `30d` mean that many days ago, and h, w, m and y are the other units. A date or a time is in the local
    zone. With `end`, a date means its last instant.
    """
    word = text.strip().lower()
    count, unit = (word[:-1], word[-1]) if word[-1:] in _UNITS else (word, "d")
    if count.isascii() and count.isdigit() and len(count) < 7:
        return max(1, core.now() - int(count) * _UNITS[unit])
    if word == "today":
        word = core.today().isoformat()
    elif word == "yesterday":
        word = (core.today() - timedelta(days=1)).isoformat()
    try:
        start = datetime.fromisoformat(word.upper())
        if end and len(word) <= len("2026-01-31"):
            return int((start + timedelta(days=1)).timestamp() * 1000) - 1
        return max(1, int(start.timestamp() * 1000))
    except (ValueError, OverflowError, OSError):
        raise core.BadUsage(
            f"{text!r} is not a time", "use days (30), a span (12h, 2w) or a date (2026-03-01)"
        ) from None

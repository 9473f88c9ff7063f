"""Which threads a search or a listing covers."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from callimachus import core
from callimachus.store import index
from callimachus.store.index import Db
from callimachus.store.marks import Marks

_HOUR = core.DAY // 24
_UNITS = {
    "min": _HOUR // 60,
    "h": _HOUR,
    "": core.DAY,
    "d": core.DAY,
    "w": 7 * core.DAY,
    "m": 30 * core.DAY,
    "mo": 30 * core.DAY,
    "y": 365 * core.DAY,
}
_DIGITS_OF_A_DATE = len("20260131")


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
    here: str | None = None
    """The key of the project that the user is in. A search favours its threads, and leaves none out for it."""

    until: int | None = None
    branch: str | None = None
    """A name or a glob."""
    type: str | None = None
    """The type of its handoff, which only a distilled thread has."""
    own_words: bool = False
    """Search only what the user typed."""
    teammates: bool = True
    """Whether the threads that teammates shared count."""
    within: int | None = None
    """The number of the one thread to search, with its subagents."""

    def inside(self, thread: int) -> "Filters":
        """These filters, kept to one thread. Even the caller's own may be searched, and its subagents come apart."""
        return self._replace(within=thread, live=(), subagents=True)

    def checked(self) -> "Filters":
        """These filters, unless they could never match."""
        if self.since and self.until and self.since > self.until:
            raise core.BadUsage("the period ends before it begins", "`since` must be earlier than `until`")
        if self.type:
            from callimachus.store.distilled import TYPES

            if self.type not in TYPES:
                raise core.BadUsage(f"{self.type!r} is not a type of thread", f"use one of {', '.join(TYPES)}")
        return self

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
        if self.until:
            terms.append("started_at <= ?")
            values.append(self.until)
        if self.branch:
            terms.append("(branch = ? OR branch GLOB ?)")
            values += [self.branch, self.branch]
        if self.own_words:  # No person types a subagent's prompts.
            terms.append("subagent = ?")
            values.append(False)
        if self.own_words or not self.teammates:
            terms.append("author IS ?")
            values.append(None)
        if self.within:
            terms.append("? IN (no, conversation)")
            values.append(self.within)
        if self.type:
            from callimachus.store import distilled

            of_type = [id for id, handoff in distilled.handoffs().items() if handoff["type"] == self.type]
            terms.append("conversation IN (SELECT no FROM threads WHERE id IN (SELECT value FROM json_each(?)))")
            values.append(index.as_list(of_type))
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

    `30` and `30d` mean that many days ago, and the other units are min, h, w, mo (or m) and y. A date or a time is in
    the local zone. With `end`, a date means its last instant.
    """
    word = text.strip().lower()
    count, unit = _count_and_unit(word)
    if 0 < len(count) < 7 and unit in _UNITS:
        return max(1, core.now() - int(count) * _UNITS[unit])
    if word == "today":
        word = core.today().isoformat()
    elif word == "yesterday":
        word = (core.today() - timedelta(days=1)).isoformat()
    try:
        start = datetime.fromisoformat(word.upper())
        if end and len(word) <= len("2026-01-31"):
            return int((start + timedelta(days=1)).timestamp() * 1000) - 1
        return max(1, round(start.timestamp() * 1000))
    except (ValueError, OverflowError, OSError):
        raise core.BadUsage(
            f"{text!r} is not a time", "use days (30), a span (45min, 12h, 2w, 6mo) or a date (2026-03-01)"
        ) from None


def unambiguous_moment(text: str, *, end: bool = False) -> int:
    """As `moment`, for a command that cannot be undone. It refuses what a person could mean in another way."""
    count, unit = _count_and_unit(text.strip().lower())
    if count and unit == "m":
        raise core.BadUsage(f"{text!r} could be minutes or months", f"write {count}min or {count}mo")
    could_be_a_date = len(count) > 3 or (len(count) > 1 and count.startswith("0"))
    if not unit and could_be_a_date and len(count) != _DIGITS_OF_A_DATE:
        example = f"{count}-12-31" if end else f"{count}-01-01"
        date = example if len(count) == 4 and count[0] == "2" else "2026-03-01"
        raise core.BadUsage(
            f"{text!r} could be a date or a number of days", f"write {count}d, or a whole date ({date})"
        )
    if unit == "y" and len(count) > 3:
        raise core.BadUsage(f"{text!r} could be a year or a number of years", f"write a whole date ({count}-01-01)")
    return moment(text, end=end)


def _count_and_unit(word: str) -> tuple[str, str]:
    """Split a word after its leading digits."""
    unit = word.lstrip("0123456789")
    return word.removesuffix(unit), unit

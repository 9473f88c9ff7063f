"""What the picker holds: the query, the filters, the threads that they find, and the one that is selected."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cached_property

from callimachus import core, sources
from callimachus.cli.picker.preview import Preview
from callimachus.search import typeahead
from callimachus.search.run import Match, Run
from callimachus.search.snippets import Snippet
from callimachus.store import marks, thread_rows
from callimachus.store.index import Db
from callimachus.store.thread_rows import ThreadRow
from callimachus.threads import listing, stats
from callimachus.threads.filters import Filters

_PAGE = 20
"""Threads to find at a time. More are found when the list is scrolled to its end."""


@dataclass
class Row:
    """A thread in the list. It is read from the index, and quoted, only once it comes into view."""

    search: typeahead.Typeahead
    number: int
    run: Run | None = None
    match: Match | None = None

    @cached_property
    def thread(self) -> ThreadRow:
        return thread_rows.numbered(self.search.db, self.number)

    @cached_property
    def snippet(self) -> Snippet | None:
        return next(iter(self.run.snippets(self.match, 0)), None) if self.run and self.match else None


class Browser:
    """Changes only mark the list as outdated, so that several keystrokes in a row cost one search."""

    def __init__(self, db: Db, filters: Filters, most: int | None = None) -> None:
        """The list grows as it is scrolled, to `most` threads if that is given."""
        self._most = most or sys.maxsize
        self.db = db
        self.filters = filters
        self._project = filters.project or filters.here
        self.text = ""
        self.starred = marks.Marks().starred
        self.position = 0
        self.first_in_view = 0
        self.by_meaning = False
        """Whether meaning had a part in the present list."""
        self._given_sources = filters.sources
        self._search = typeahead.Typeahead(db)
        self._rows: list[Row] | None = None
        self._limit = min(_PAGE, self._most)
        self.is_settled = False
        """Whether the thorough search has been run for the present query and filters."""
        self._preview: Preview | None = None

    @property
    def rows(self) -> list[Row]:
        """The threads that were found, best or newest first."""
        if self._rows is None:
            self._rows = self._find()
        return self._rows

    @property
    def selected(self) -> Row | None:
        """None if nothing was found."""
        return self.rows[self.position] if self.rows else None

    @property
    def has_query(self) -> bool:
        """Whether enough is typed to search for."""
        return bool(self.text.strip())

    @property
    def may_have_more(self) -> bool:
        """Whether scrolling to the end of the list could make it longer."""
        return self._limit <= len(self.rows) < self._most

    def type(self, text: str) -> None:
        """Take the whole of the query, as it now stands."""
        text = typeahead.worth_searching(text)
        if text != self.text:
            self.text = text
            self._start_over()

    def switch_project(self) -> None:
        """Narrow the list to the project, or widen it to all."""
        self.filters = self.filters._replace(project=None if self.filters.project else self._project)
        self._start_over()

    def next_agent(self) -> None:
        """Narrow the list to the next agent that has threads here. After the last come all, and those of --source."""
        present = self._search.sources(self.filters._replace(sources=()))
        choices = [[], *([name] for name in sources.SOURCES if name in present)]
        if list(self._given_sources) not in choices:
            choices.append(list(self._given_sources))
        current = list(self.filters.sources)
        following = choices.index(current) + 1 if current in choices else 0
        self.filters = self.filters._replace(sources=choices[following % len(choices)])
        self._start_over()

    def move(self, rows: int) -> None:
        """Select a thread further down, or up for a negative number."""
        self.reach(self.position + rows + 1)
        position = max(0, min(self.position + rows, len(self.rows) - 1))
        if position != self.position:
            self.position, self._preview = position, None

    def reach(self, count: int) -> None:
        """Find more threads, if fewer than `count` are listed. Those that are listed keep their order."""
        if len(self.rows) < count and self.may_have_more:
            self._limit = min(max(count, 2 * self._limit), self._most)
            listed = {row.number for row in self.rows}
            self.rows.extend(row for row in self._find() if row.number not in listed)

    def star(self) -> None:
        """Give the selected thread a star, or take it away."""
        id = self.chosen().id
        marks.star(id, id not in self.starred)
        self.starred = marks.Marks().starred

    def chosen(self) -> ThreadRow:
        """The selected thread, for a key that needs one."""
        if not self.selected:
            raise core.Failure("no thread is selected", "change the words or the filters")
        return self.selected.thread

    def preview(self, width: int, height: int) -> Preview | None:
        """The selected thread's preview, which keeps its place until the selection or the size changes."""
        if (row := self.selected) and (self._preview is None or self._preview.size != (width, height)):
            self._preview = Preview(self.db, self._search.texts, row.thread, row.snippet, (width, height))
        return self._preview

    def search_thoroughly(self, *, hybrid: bool | None) -> typeahead.Ranked:
        """Do the search that is too slow for a keystroke. Nothing changes until it is given to `settle`."""
        return self._search.thoroughly(self.text, self.filters, self._limit, hybrid=hybrid)

    def settle(self, ranked: typeahead.Ranked) -> None:
        """Show a thorough search. A thread that the user has moved to stays selected."""
        before = self.selected
        kept = before if self.position else None
        self._rows = self._rows_of(ranked)
        self._select(kept)
        if (
            not before
            or not (after := self.selected)
            or (after.number, after.snippet) != (before.number, before.snippet)
        ):
            self._preview = None

    def catch_up(self) -> None:
        """Search again if another process has changed the index, since a listed thread may be gone."""
        if not self._search.index_has_changed() or not self._rows:
            return
        before = self._rows[self.position]
        self._rows = self._find()
        numbers = [row.number for row in self._rows]
        self.position = numbers.index(before.number) if before.number in numbers else 0
        self._preview = None

    def why_empty(self) -> str:
        """What to tell someone whose list is empty."""
        if not thread_rows.count_shown(self.db):
            return stats.explain_nothing(self.db, "")
        advice = ["Try other words."] if self.has_query else []
        if self.filters.project:
            advice.append("Tab looks in all projects.")
        if self.filters.sources:
            advice.append("Ctrl-G changes the agent.")
        return " ".join(["No thread matches.", *advice])

    def _start_over(self) -> None:
        self._rows = self._preview = None
        self.position = self.first_in_view = 0
        self.by_meaning = self.is_settled = False
        self._limit = min(_PAGE, self._most)

    def _select(self, row: Row | None) -> None:
        """Select a row of an earlier list, and put it back where it was if it has dropped out."""
        numbers = [each.number for each in self.rows]
        if row is None:
            self.position = 0
        elif row.number in numbers:
            self.position = numbers.index(row.number)
        else:
            self.position = min(self.position, len(numbers))
            self.rows.insert(self.position, row)

    def _find(self) -> list[Row]:
        if not self.has_query:
            return [Row(self._search, number) for number in listing.recent_numbers(self.db, self.filters, self._limit)]
        if self.is_settled:
            return self._rows_of(self.search_thoroughly(hybrid=self.by_meaning))
        return self._rows_of(self._search.quickly(self.text, self.filters, self._limit))

    def _rows_of(self, ranked: typeahead.Ranked) -> list[Row]:
        self.by_meaning = ranked.run.used_meaning
        return [Row(self._search, match.candidate.shown, ranked.run, match) for match in ranked.matches]

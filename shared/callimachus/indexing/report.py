"""What an indexing pass is given, and what it reports."""

import os
from collections.abc import Callable
from typing import NamedTuple, TypedDict

from callimachus.sources.contract import FolderMarks, Item
from callimachus.store.index import Problem

Progress = Callable[[int, int], None]
"""Told the bytes done and the bytes to do."""
FoundItems = dict[tuple[str, str], Item]
"""The history on this machine, by the name of its source and the key of the item."""
MARKS = "folder_marks"
"""The key in the index's `meta` of each source's `FolderMarks`. They hold only while `items` is set there."""


class Listing(NamedTuple):
    """The history on this machine, apart from the files of folders in which nothing has changed."""

    found: FoundItems
    marks: dict[str, FolderMarks]
    """By source, for those whose reader has `find_changed`."""
    problems: list[Problem]

    @property
    def is_partial(self) -> bool:
        """Whether any file may have been left out."""
        return any(marks.before for marks in self.marks.values())

    def is_marked(self, source: str, key: str) -> bool:
        """Whether an item is covered by the mark of its folder."""
        return source in self.marks and os.path.dirname(key) in self.marks[source].now


class IndexReport(TypedDict):
    items_read: int
    threads_changed: int
    messages_indexed: int
    problems: list[Problem]

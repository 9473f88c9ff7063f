"""What an indexing pass is given, and what it reports."""

from collections.abc import Callable
from typing import TypedDict

from callimachus.sources.contract import Item
from callimachus.store.index import Problem

Progress = Callable[[int, int], None]
"""Told the bytes done and the bytes to do."""
FoundItems = dict[tuple[str, str], Item]
"""The history on this machine, by the name of its source and the key of the item."""


class IndexReport(TypedDict):
    items_read: int
    threads_changed: int
    messages_indexed: int
    problems: list[Problem]

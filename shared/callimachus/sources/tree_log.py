"""Logs whose records name their parents, so that going back starts a branch in the same file."""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

from callimachus.sources.contract import Item
from callimachus.sources.jsonl import LogParser


class _NodeStart(NamedTuple):
    node: str
    first_message: int


class TreeLog(LogParser):
    """Base for such logs. The live branch ends at the last record, and messages off it are marked as abandoned.

    A log that grows in a straight line is read incrementally.
    """

    def __init__(self, item: Item) -> None:
        super().__init__(item)
        self._parents: dict[str, str | None] = {}
        self._starts: list[_NodeStart] = []
        self._calls: dict[str, list[str]] = {}

    def enter(self, node: str, parent: object) -> None:
        """Say that the next messages belong to the record `node`.

        A parent of None starts a new root. A parent that is not in the log counts as the last record, so nothing is cut
        off.
        """
        leaf = self.state.get("leaf")
        if parent != leaf and parent != "":
            self.needs_earlier_lines()
        if parent is not None and not (isinstance(parent, str) and parent in self._parents):
            parent = leaf
        self._parents.setdefault(node, parent)
        self._starts.append(_NodeStart(node, len(self.thread.messages)))
        self.state["leaf"] = node

    def expect(self, call: str, id: str) -> None:
        """Note that the provider's id `call` is our message `id`, which awaits a result. Providers reuse their ids."""
        self._calls.setdefault(call, []).append(id)
        self.waiting.add(id)

    def answered(self, call: str, fallback: str) -> str:
        """The id of the message that a result belongs to."""
        ids = self._calls.get(call)
        if not ids:
            self.needs_earlier_lines()
            return fallback
        id = next((id for id in ids if id in self.waiting), ids[-1])
        self.waiting.discard(id)
        return id

    def finish(self) -> None:
        """Mark the messages off the live branch as abandoned."""
        live, node = set(), self.state.get("leaf")
        while node is not None and node not in live:
            live.add(node)
            node = self._parents.get(node)
        end, backwards = len(self.thread.messages), reversed(self.thread.messages.values())
        for node, start in reversed(self._starts):
            for message in islice(backwards, end - start):
                if node not in live and message["role"] != "usage":  # Those tokens were spent all the same.
                    message["abandoned"] = True
            end = start

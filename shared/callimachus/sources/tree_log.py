"""Logs whose records name their parents, so that going back starts a branch in the same file."""

from __future__ import annotations

from itertools import islice

from callimachus.sources.contract import Item
from callimachus.sources.jsonl import LogParser


class TreeLog(LogParser):
    """The live branch ends at the last record. A log that grows in a straight line is read incrementally."""

    def __init__(self, item: Item) -> None:
        super().__init__(item)
        self._parents: dict[str, str | None] = {}
        self._starts: list[tuple[str, int]] = []
        self._calls: dict[str, list[str]] = {}

    def enter(self, node: str, parent: object) -> None:
        """The next messages are this record's. None starts a new root; a parent that is lost cuts nothing off."""
        leaf = self.state.get("leaf")
        if parent != leaf and parent != "":
            self.needs_earlier_lines()
        if parent is not None and not (isinstance(parent, str) and parent in self._parents):
            parent = leaf
        self._parents.setdefault(node, parent)
        self._starts.append((node, len(self.thread.messages)))
        self.state["leaf"] = node

    def expect(self, call: str, id: str) -> None:
        """Providers reuse their call ids, so each call has a message id of ours."""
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

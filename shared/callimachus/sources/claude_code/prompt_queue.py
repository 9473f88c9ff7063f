"""Follow Claude Code's queue of what is typed while it works, to find the words that are logged nowhere else.

An entry leaves the queue by `dequeue` (it becomes the next prompt), by `popAll` (the person takes it back) or by
`remove` (the model gets it in mid-turn). Only some versions repeat a removed entry in a record of its own. That record
comes before the model's next reply, so a removed entry is given out only once that reply is seen.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from callimachus.sources.claude_code.speakers import typed

_NOT_FOR_THE_MODEL = re.compile(r'/[\w:-]+(?:\s|\Z)|\{"task_id":|<bash-input>')
_PROMPTS_OUTLIVED = 3
"""An entry that is still queued after this many other prompts was lost when Claude Code ended."""
_LONGEST_QUEUE = 200


@dataclass
class Entry:
    id: str
    text: str
    at: int | None
    words: str
    """What the person said. It is empty for a notification or a command."""
    status: Literal["queued", "dequeued", "removed"] = "queued"
    removed_at: int | None = None
    prompts_outlived: int = 0


class PromptQueue:
    """The entries whose fate is not known yet, oldest first."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []

    def apply(self, operation: str, id: str, text: str, at: int | None) -> None:
        """Follow one logged operation. One that names no text is about the oldest entry."""
        queued = [entry for entry in self.entries if entry.status == "queued"]
        meant = next((entry for entry in queued if not text or entry.text == text), None)
        if operation == "enqueue":
            words = "" if _NOT_FOR_THE_MODEL.match(text) else typed(text)
            self.entries = [*self.entries[-_LONGEST_QUEUE:], Entry(id, text, at, words)]
        elif operation == "popAll":
            taken_back = [meant] if text and meant else queued
            self.entries = [entry for entry in self.entries if entry not in taken_back]
        elif meant and operation == "dequeue":
            meant.status = "dequeued"
        elif meant and operation == "remove":
            meant.status, meant.removed_at = "removed", at

    def drop_repeated(self, text: str) -> None:
        """Drop the entries that a record repeats. Several can be sent as one text, each on lines of its own."""
        rest = f"\n{text}\n"
        for entry in list(self.entries):
            if f"\n{entry.text}\n" in rest:
                rest = rest.replace(f"\n{entry.text}\n", "\n", 1)
                self.entries.remove(entry)

    def take_delivered(self, now: int | None) -> list[Entry]:
        """Take out the person's entries that were removed by this time. A reply can be logged after later records."""
        due = [entry for entry in self.entries if entry.status == "removed" and (entry.removed_at or 0) <= (now or 0)]
        self.entries = [entry for entry in self.entries if entry not in due]
        return [entry for entry in due if entry.words]

    def drop_notifications(self, now: int | None) -> None:
        """Drop what a program queued before this time. Its removal is often not logged, and it would take another's."""
        self.entries = [entry for entry in self.entries if entry.words or (entry.at or 0) > (now or 0)]

    def start_turn(self) -> list[Entry]:
        """Take out what was delivered in the turn that has ended, and drop what can no longer be delivered."""
        delivered = [entry for entry in self.entries if entry.status == "removed" and entry.words]
        self.entries = [entry for entry in self.entries if entry.status == "queued" and entry.words]
        for entry in self.entries:
            entry.prompts_outlived += 1
        self.entries = [entry for entry in self.entries if entry.prompts_outlived <= _PROMPTS_OUTLIVED]
        return delivered

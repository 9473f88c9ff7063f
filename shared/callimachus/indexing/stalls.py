"""Notice an agent whose store keeps growing while its reader finds no new message in it.

It looks at what a reader returns, before anything is excluded or forgotten, and at rows and records, not file times.
"""

from __future__ import annotations

import json
from typing import NamedTuple

from callimachus import core, sources
from callimachus.sources import unread_tables
from callimachus.sources.contract import Item
from callimachus.sources.transcript import Reading
from callimachus.store import archive, index
from callimachus.store.index import Db

CHANGES = 3
"""So many passes must see growth without a message."""
_BOOKKEEPING_RECORDS = 20
_BOOKKEEPING_BYTES = 100_000
"""An agent that is merely opened writes less than either to a session."""


class LastMessage(NamedTuple):
    mark: str
    """Changes when a reading gains a message or its last one grows. It holds no text."""
    is_running: bool
    """Whether it is a call with no result yet, during which an agent may log any amount of progress."""


class _ItemState(NamedTuple):
    last: str = ""
    is_running: bool = False
    records: int = 0
    size: int = 0
    """Both are as they were when the last message came."""
    size_seen: int = 0
    not_understood: int = 0
    """How many records were unknown or malformed. For a database, how many rows its unread tables had."""


def last_message(reading: Reading) -> LastMessage | None:
    """What shows whether a reading holds anything new. None if it has no message at all."""
    said = [
        message
        for thread in reading.threads
        for message in thread.messages.values()
        if message["role"] in ("user", "assistant", "tool")
    ]
    if not said:
        return None
    last = said[-1]
    length = len(last.get("text", "")) + len(last.get("output", ""))
    return LastMessage(core.digest(ascii((len(said), last["id"], length))), archive.is_pending(last))


class StallWatch:
    """Follows the items of one pass, and counts for each source the passes in a row in which it grew in vain."""

    def __init__(self, db: Db) -> None:
        self.db = db
        self.yielded: set[str] = set()
        self.grew: set[str] = set()

    def note(self, source: str, item: Item, reading: Reading, last: LastMessage | None) -> str | None:
        """Take in an item that was just read, and return the state to keep with it."""
        saved: str | None = self.db.execute(
            "SELECT growth FROM items WHERE source = ? AND path = ?", (source, item.key)
        ).get
        if sources.SOURCES[source].mirrors or (reading.problem and not reading.malformed):
            return saved
        before = _ItemState(*json.loads(saved or "[]"))
        if item.splits:
            rows = sum(unread_tables.row_counts(source, item.path).values())
            if saved and rows > before.not_understood:
                self.grew.add(source)
            return json.dumps(_ItemState(not_understood=rows))
        not_understood = reading.unknown.total() + reading.malformed
        if last and last.mark != before.last:
            self.yielded.add(source)
            return json.dumps(_ItemState(*last, reading.records, item.size, item.size, not_understood))
        is_much = (
            reading.records - before.records > _BOOKKEEPING_RECORDS or item.size - before.size > _BOOKKEEPING_BYTES
        )
        has_grown = reading.records > 0 and item.size > before.size_seen
        if not before.is_running and (not_understood > before.not_understood or (has_grown and is_much)):
            self.grew.add(source)
        return json.dumps(before._replace(size_seen=item.size, not_understood=not_understood))

    def finish(self) -> None:
        """Store the counts. Any new message from a source ends its run."""
        for source in self.yielded:
            index.set_meta(self.db, f"stalled {source}", 0)
        for source in self.grew - self.yielded:
            index.set_meta(self.db, f"stalled {source}", changes_in_vain(self.db, source) + 1)


def changes_in_vain(db: Db, source: str) -> int:
    """How many passes have seen a source grow since it last gave a message."""
    return int(index.get_meta(db, f"stalled {source}") or 0)

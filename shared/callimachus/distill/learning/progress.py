"""Which passages a model has read. The journal keeps this, as hashes, so that nothing is paid for twice.

A batch is noted when it is handed out, in one record for each thread, so that forgetting a thread reaches its share.
It counts as read once a record closes it.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from callimachus import core
from callimachus.core import Json
from callimachus.distill.learning.passages import Passage
from callimachus.memory.scope import Scope
from callimachus.store import journal


class Progress:
    """The progress in one project. `threads` are the ids of its conversations."""

    def __init__(self, scope: Scope, threads: Collection[str]) -> None:
        self._scope = scope
        self._threads = threads
        self.reload()

    def reload(self) -> None:
        """Read the journal again."""
        records = core.read_journal(journal.LEARNED)
        of_documents = self._scope.own([record for record in records if "thread" not in record])
        self._records = [*of_documents, *(record for record in records if record.get("thread") in self._threads)]

    def _closed(self) -> set[tuple[str, str | None]]:
        return {(record.get("batch", ""), record.get("thread")) for record in self._records if record.get("read")}

    def read(self) -> set[str]:
        """The keys of the passages that were read."""
        closed = self._closed()
        done = (record for record in self._records if (record.get("batch"), record.get("thread")) in closed)
        return {str(key) for record in done for key in record.get("passages", ())}

    def is_closed(self, batch: str) -> bool:
        """Whether the findings for a batch were taken."""
        keys = self.keys_of(batch)
        return bool(keys) and keys <= self.read()

    def keys_of(self, batch: str) -> set[str]:
        """The keys of the passages in a batch that was handed out. It is empty for any other."""
        of_batch = (record for record in self._records if record.get("batch") == batch)
        return {str(key) for record in of_batch for key in record.get("passages", ())}

    def hand_out(self, passages: Sequence[Passage]) -> str:
        """Note a batch, and return its id. The same passages always get the same id."""
        by_thread: dict[str | None, list[str]] = {}
        for passage in passages:
            by_thread.setdefault(passage.sayings[0].thread if passage.sayings else None, []).append(passage.key)
        batch = core.digest(*(f"{thread} {keys}" for thread, keys in by_thread.items()))[:10]
        if self.keys_of(batch) != {passage.key for passage in passages}:
            self._write(
                [{**self._about(thread), "batch": batch, "passages": keys} for thread, keys in by_thread.items()]
            )
        return batch

    def close(self, batch: str) -> None:
        """Note that a batch was read."""
        closed = self._closed()
        threads = dict.fromkeys(record.get("thread") for record in self._records if record.get("batch") == batch)
        still_open = [thread for thread in threads if (batch, thread) not in closed]
        self._write([{**self._about(thread), "batch": batch, "read": True} for thread in still_open])

    def _about(self, thread: str | None) -> Json:
        return {"thread": thread} if thread else self._scope.stamp()

    def _write(self, records: list[Json]) -> None:
        if records:
            core.write_journal(journal.LEARNED, records)
            self._records += records

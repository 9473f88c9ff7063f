"""What is still to be read in a project, cut into batches."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NotRequired, TypedDict, cast

from callimachus import core
from callimachus.distill.engines.contract import rough_tokens
from callimachus.distill.learning import documents, passages
from callimachus.distill.learning.passages import Passage
from callimachus.distill.learning.progress import Progress
from callimachus.memory.scope import Scope
from callimachus.store import index, journal, thread_rows
from callimachus.store.index import Db
from callimachus.threads import projects

BATCH_SIZE = 24_000
"""Bytes of JSON. With the known facts, a batch stays under the 10,000 tokens at which hosts cut a tool's result."""
_STRETCH = 1.1
"""The last batch may be this much larger, so that a few passages do not cost a call of their own."""
_TOKENS_BESIDES = 3000
"""For each batch: about what the instructions, the known facts and the answer take."""


class Printed(TypedDict):
    """A passage as `learn --print` shows it."""

    thread: str | None
    at: str | None
    text: str
    before: str
    """What it answered."""
    repeats: list[str]
    """The other threads in which the same was typed."""
    cites: str | None
    """The document or commit that it is from, if nobody typed it."""


class ForModel(TypedDict):
    """A passage as a model is shown it."""

    day: NotRequired[str]
    """Left out while it stays the same."""
    chat: NotRequired[int]
    """Tells the conversations of one batch apart."""
    before: NotRequired[str]
    cites: NotRequired[str]
    text: str
    again: NotRequired[str]


class Size(TypedDict):
    passages: int
    batches: int
    tokens: int
    """An estimate for reading them and answering."""


class Reading:
    """All that can be read in one project, and how far that has come.

    The documents are read if `with_documents` is set, or if nothing was typed outside the `live` threads, in which
    the user may only have asked for this.
    """

    def __init__(self, db: Db, scope: Scope, live: Collection[str] = (), *, with_documents: bool = False) -> None:
        self.scope = scope
        self._db = db
        self._texts = index.Texts(db)
        self._before: dict[str, str] = {}
        self._forgotten = core.journal_stamp(journal.TOMBSTONES)
        self.project = projects.key_at(db, scope.folder)
        self.typed = passages.typed_in(db, self.project)
        self.progress = Progress(scope, {thread.id for thread in thread_rows.conversations_in(db, self.project)})
        has_history = any(saying.thread not in live for passage in self.typed for saying in passage.sayings)
        self._reads_documents = with_documents or not has_history

    @cached_property
    def _documents(self) -> list[Passage]:
        return documents.of(self.scope)

    def unread(self) -> list[Passage]:
        """The passages that no model has read, in the order in which they are to be read."""
        read = self.progress.read()
        everything = [*self._documents, *self.typed] if self._reads_documents else self.typed
        return [passage for passage in everything if passage.key not in read]

    def leaves_documents(self) -> bool:
        """Whether there are unread documents that this reading does not take in."""
        return not self._reads_documents and not {passage.key for passage in self._documents} <= self.progress.read()

    def handed_out(self, batch: str) -> list[Passage]:
        """The passages of a batch that was handed out, less any that were forgotten since."""
        keys = self.progress.keys_of(batch)
        found = [passage for passage in self.typed if passage.key in keys]
        if keys and not found:
            return [passage for passage in self._documents if passage.key in keys]
        return found

    def batches(self, size: int = BATCH_SIZE) -> Iterator[list[Passage]]:
        """The unread passages in batches. A batch holds either typed words or documents, and at least one passage."""
        for _, group in groupby(self.unread(), lambda passage: bool(passage.cites)):
            waiting = list(group)
            while waiting:
                count = self._fitting(waiting, size)
                if self._fitting(waiting, int(size * _STRETCH)) == len(waiting):
                    count = len(waiting)
                yield waiting[:count]
                waiting = waiting[count:]

    def _fitting(self, waiting: list[Passage], size: int) -> int:
        """How many of the first passages fit in `size` bytes. It is at least one."""
        for count, passage in enumerate(waiting):
            size -= size_of(self.for_model([passage]))
            if size < 0:
                return max(count, 1)
        return len(waiting)

    def size(self, batches: Sequence[Sequence[Passage]]) -> Size:
        """How much there is to read in some batches."""
        tokens = sum(rough_tokens(as_json(self.for_model(batch))) + _TOKENS_BESIDES for batch in batches)
        return {"passages": sum(map(len, batches)), "batches": len(batches), "tokens": round(tokens, -3)}

    def check_nothing_was_forgotten(self) -> None:
        """Raise Failure if the passages may hold words that the user has erased since they were collected."""
        if core.journal_stamp(journal.TOMBSTONES) != self._forgotten:
            raise core.Failure("something was forgotten while this batch was being read", "start again")

    def before(self, passage: Passage) -> str:
        """What a passage answered, the first time that it was typed."""
        if passage.sayings and passage.key not in self._before:
            self._before[passage.key] = passages.before(self._db, self._texts, passage)
        return self._before.get(passage.key, "")

    def printed(self, passage: Passage) -> Printed:
        """A passage as `learn --print` shows it."""
        threads = list(dict.fromkeys(saying.thread for saying in passage.sayings))
        at = _first_at(passage)
        return {
            "thread": next(iter(threads), None),
            "at": core.iso(at) if at else None,
            "text": passage.text,
            "before": self.before(passage),
            "repeats": threads[1:],
            "cites": passage.cites,
        }

    def for_model(self, batch: Sequence[Passage]) -> list[ForModel]:
        """A batch as a model is shown it."""
        shown = []
        chats: dict[str, int] = {}
        last_day = ""
        for passage in batch:
            fields: core.Json = {}
            if (at := _first_at(passage)) and (day := core.iso(at)[:10]) != last_day:
                fields["day"] = last_day = day
            if passage.sayings:
                fields["chat"] = chats.setdefault(passage.sayings[0].thread, len(chats) + 1)
            fields |= {"before": self.before(passage), "cites": passage.cites, "text": passage.text}
            if len(passage.sayings) > 1:
                fields["again"] = f"{len(passage.sayings) - 1}x, last {core.iso(passage.sayings[-1].at)[:10]}"
            shown.append(cast(ForModel, {name: value for name, value in fields.items() if value}))
        return shown


def _first_at(passage: Passage) -> int | None:
    return passage.sayings[0].at if passage.sayings else passage.written_at


def as_json(value: object) -> str:
    """A value as the compact JSON that a model is sent."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def size_of(value: object) -> int:
    """The bytes that a value takes as JSON. They say more about tokens than characters do."""
    return len(as_json(value).encode("utf-8", "replace"))

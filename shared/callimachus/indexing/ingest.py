"""Read an item and work out what the archive and the cache should gain. Nothing here writes."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple, cast

import apsw

from callimachus import core, sources
from callimachus.core import Header, Json, Message
from callimachus.indexing.rows import Row, row_of
from callimachus.sources.contract import Item
from callimachus.sources.transcript import Reading, Transcript
from callimachus.store import archive, index, tombstones
from callimachus.store.archive import Stored
from callimachus.text.redact import redact, redact_header, redact_message
from callimachus.threads import projects


class Job(NamedTuple):
    """An item of a source to read or, without one, an archived thread to index again."""

    source: str = ""
    item: Item | None = None
    cursor: Json | None = None
    thread: str = ""


class Change:
    """What is to happen to one thread. As created, it only drops the thread from the cache."""

    def __init__(self, thread: str, base: dict[str, int]) -> None:
        self.thread = thread
        self.base = base
        """The archive files' sizes that this plan rests on."""
        self.header: Header = {}
        self.rows: list[Row] = []
        self.whole = True
        """Whether the rows are all of the thread's, or only new ones."""
        self.frames = b""
        self.offset = 0
        """Where the frames go in this machine's file. What follows that point is an unfinished frame."""
        self.rewrite = False
        """Whether the frames replace all of the thread's files."""
        self.erases = False
        """Whether text is being removed, so that no trace of it may stay anywhere."""
        self.has_gaps = False
        """Whether part of it was forgotten, which only a whole reading can take into account."""
        self.damaged: list[str] = []


class Outcome(NamedTuple):
    job: Job
    changes: list[Change]
    reading: Reading
    """Its counts and cursor; the threads are gone from it."""
    retry: bool = False
    """Whether the item should be tried again even if it does not change."""


def run(job: Job) -> Outcome:
    if job.item is None:
        return Outcome(job, [_plan_whole(job.thread, None, "")], Reading())
    try:
        reading = sources.SOURCES[job.source].reader.read(job.item, job.cursor)
    except Exception as error:  # Whatever one item does to a reader, the others are still read.
        return failed(job, error)
    if not reading.whole and any(map(_may_be_finished_elsewhere, reading.threads)):
        return run(job._replace(cursor=None))
    changes = []
    for thread in reading.threads:
        if not thread.header["native_id"]:
            continue
        _prepare(thread)
        if reading.whole:
            changes.append(_plan_whole(thread.id, thread, job.item.path))
        elif change := _plan_addition(thread):
            changes.append(change)
    reading.threads = []
    if any(change.has_gaps for change in changes):
        reading.cursor = None
    return Outcome(job, changes, reading)


def _may_be_finished_elsewhere(thread: Transcript) -> bool:
    """Another machine may hold the result of a call that has none here, which only a whole reading takes in."""
    pending = any(map(archive.is_pending, thread.messages.values()))
    return pending and bool(archive.sizes_of(thread.id).keys() - {core.machine()})


def failed(job: Job, error: Exception) -> Outcome:
    reading = Reading()
    cause = error.strerror if isinstance(error, OSError) and error.strerror else f"{error}"[:200]
    reading.problem = f"cannot be read: {redact(cause) or type(error).__name__}"
    passing = isinstance(error, OSError | apsw.BusyError | apsw.LockedError) and not isinstance(error, PermissionError)
    return Outcome(job, [], reading, retry=passing)


def plan_import(thread: Transcript) -> Change:
    """An export may be older than the last one, so what it lacks is not taken as dropped."""
    _prepare(thread)
    return _plan_whole(thread.id, thread, "")


def run_all(jobs: list[Job]) -> list[Outcome]:
    return [run(job) for job in jobs]


def _prepare(thread: Transcript) -> None:
    """Redact, and note which repository the folder belongs to while there is still a folder to ask."""
    header = thread.header
    header["id"] = thread.id
    header["reader"] = sources.SOURCES[thread.source].version
    header["redactor"] = index.REDACTOR
    if checkout := core.find_checkout(header.get("cwd", "")):
        header["root"] = checkout.root
        if checkout.remote:
            header.setdefault("remote", checkout.remote)
    redact_header(header)
    for id, message in list(thread.messages.items()):
        if (role := message["role"]) != "usage":
            redact_message(message)
        if role in ("user", "assistant") and not message["text"].strip():
            del thread.messages[id]


def _plan_addition(thread: Transcript) -> Change | None:
    """Append what followed the cursor, without opening what is archived already."""
    header, stones = thread.header, tombstones.current()
    if stones.covers(header) or projects.is_excluded(header):
        return None
    erased = stones.erased(header, thread.messages.values())
    messages = [message for id, message in thread.messages.items() if id not in erased]
    _date(messages, core.now())
    change = Change(thread.id, archive.sizes_of(thread.id))
    change.header, change.whole = header, False
    change.offset = change.base.get(core.machine(), 0)
    change.frames, places = archive.encode([archive.header_record(header), *messages], core.machine(), change.offset)
    change.rows = [row_of(header, message, place) for message, place in zip(messages, places[1:], strict=True)]
    return change


def _plan_whole(id: str, thread: Transcript | None, origin: str) -> Change:
    """Bring a thread's archive up to date with its source, if it has one, and index all of it."""
    stored, stones = archive.load(id), tombstones.current()
    change = Change(id, stored.sizes)
    change.damaged = [str(path) for path in stored.damaged]
    source = sources.SOURCES.get(stored.header.get("source", ""))
    later = (
        stored.later_format
        or max(stored.redactors, default=0) > index.REDACTOR
        or (bool(stored.header) and stored.header.get("reader", 0) > (source.version if source else 0))
    )
    if later or (thread and _is_stale_copy(stored, thread, origin)):
        thread = None
    header = _merged_header(stored.header, thread, origin)
    if id in stones.whole or stones.covers(header):
        change.rewrite = change.erases = bool(stored.sizes)
        return change
    if "source" not in header:
        return change
    if hidden := projects.is_excluded(header):  # It gains nothing, but what must be erased from it still is.
        thread, header = None, stored.header.copy()
        if not header:
            return change

    if min(stored.redactors, default=index.REDACTOR) < index.REDACTOR and not later:
        header["redactor"] = index.REDACTOR
        redact_header(header)
        for message in stored.messages.values():
            redact_message(message)
        change.rewrite = change.erases = True
    messages, records = dict(stored.messages), []
    mirrored = bool(thread and stored.messages and sources.SOURCES[thread.source].mirrors)
    if thread and mirrored:
        messages = thread.messages
        change.rewrite = messages != stored.messages
    elif thread:
        records = _merge_messages(stored, messages, thread, origin)
    if erased := stones.erased(header, messages.values()):
        change.erases = change.erases or not erased.isdisjoint(stored.messages)
        messages = {id: message for id, message in messages.items() if id not in erased}
        records = [record for record in records if record.get("id") not in erased]
    if erased:
        change.has_gaps = True
        header.pop("title", None)  # Either may quote the part that was forgotten.
        header.pop("name", None)
    change.rewrite = change.rewrite or change.erases or (bool(stored.damaged) and not later)
    if not messages:
        return change

    if change.rewrite:
        records = [archive.header_record(header), *messages.values(), *stored.unknown]
    else:
        change.offset = stored.torn.get(core.machine(), stored.sizes.get(core.machine(), 0))
        if records or header != stored.header:
            records.insert(0, archive.header_record(header))
    change.frames, new_places = archive.encode(records, core.machine(), change.offset)
    places = stored.places | {
        record["id"]: place
        for record, place in zip(records, new_places, strict=True)
        if isinstance(record, dict) and "role" in record and "v" not in record
    }
    if not hidden:
        change.header = header
        change.rows = [row_of(header, message, places[id]) for id, message in messages.items()]
    return change


def _is_stale_copy(stored: Stored, thread: Transcript, origin: str) -> bool:
    """An earlier state of the thread in another file, which comes to light when the agent deletes the latest."""
    live = {id for id, message in stored.messages.items() if not message.get("abandoned")}
    others = stored.header.get("origins", ())
    chosen = thread.best_copy and any(map(os.path.exists, others))
    return origin not in ("", *others) and not chosen and bool(thread.messages) and thread.messages.keys() < live


def _merged_header(old: Header, thread: Transcript | None, origin: str) -> Header:
    header = old.copy()
    if thread:
        header.update(thread.header)
        if "root" in old:  # What the folder was then says more than what it is now.
            header.update(cast(Header, {key: value for key, value in old.items() if key in ("root", "remote")}))
        header["origins"] = sorted(filter(os.path.exists, {origin, *old.get("origins", ())}))
    return header


def _date(messages: Iterable[Message], fallback: int) -> None:
    messages = list(messages)
    at = next((message["at"] for message in messages if "at" in message), fallback)
    for message in messages:
        at = message.setdefault("at", at)


def _merge_messages(stored: Stored, messages: dict[str, Message], thread: Transcript, origin: str) -> list[Any]:
    """Fold a whole reading into `messages`, and return the records that make the same happen on disk."""
    fresh, records, modified = thread.messages, list[Any](), core.now()
    with suppress(OSError):
        modified = int(os.stat(origin).st_mtime * 1000)
    if not messages:
        _date(fresh.values(), modified)
        messages.update(fresh)
        return list(fresh.values())
    for id, message in fresh.items():
        if "at" not in message:
            message["at"] = messages.get(id, {}).get("at", modified)

    same_reader = stored.header.get("reader") == thread.header["reader"]
    for id, message in fresh.items():
        if old := messages.get(id):
            message = _updated(old, message)
            if message == old:
                continue
            if same_reader and _loses_text(old, message):
                kept: Message = {**old, "id": f"{id}~{core.digest(str(old))[:8]}", "abandoned": True}
                records.append(messages.setdefault(kept["id"], kept))
        messages[id] = message
        records.append(message)

    # An emptied source drops nothing, and neither does one copy of a thread that is also somewhere else.
    others = (path for path in stored.header.get("origins", ()) if path != origin and not thread.best_copy)
    elsewhere = not origin or any(map(os.path.exists, others))
    if not elsewhere and any(message["role"] != "title" for message in fresh.values()):
        for id, message in messages.items():
            mine = id in stored.places and stored.places[id][0] == core.machine()
            if mine and id not in fresh and not message.get("abandoned"):
                messages[id] = {**message, "abandoned": True}
                records.append(messages[id])
        if [id for id in messages if id in fresh] != list(fresh):
            order = iter(fresh)
            ids = [next(order) if id in fresh else id for id in messages]
            messages.update({id: messages.pop(id) for id in ids})
            records.append({"type": "order", "ids": ids})
    return records


def _updated(old: Message, new: Message) -> Message:
    """The new message, with the fields that we do not know and an output that the source has pruned."""
    kept = {key: value for key, value in old.items() if key not in Message.__annotations__}
    if old.get("output") and not new.get("output") and old.get("text") == new.get("text"):
        kept |= {key: value for key, value in old.items() if key in ("output", "exit", "failed", "commits")}
    return cast(Message, new | kept)


def _loses_text(old: Message, new: Message) -> bool:
    if old["role"] == "title":
        return False
    if old["role"] == "tool" and "added" not in old and ("output" not in old or ("exit" in new and "exit" not in old)):
        return False  # A call that was still running.
    fields = cast(dict[str, str], old), cast(dict[str, str], new)
    return any(not fields[1].get(key, "").startswith(fields[0].get(key, "")) for key in ("text", "output", "added"))

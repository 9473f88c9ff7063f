"""Read an item and work out what the archive and the cache should gain. Nothing here writes."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import apsw

from callimachus import core, sources
from callimachus.core import Header, Json, Message
from callimachus.indexing import reclassify, stalls
from callimachus.indexing.rows import MessageRow, row_of
from callimachus.search import subjects
from callimachus.search.subjects import Subject
from callimachus.sources.contract import Item
from callimachus.sources.transcript import Reading, Transcript
from callimachus.store import archive, index, occupants, tombstones
from callimachus.store.archive import Place, Stored
from callimachus.text.redact import is_redacted, redact, redact_header, redact_messages
from callimachus.threads import exclusion


class IndexJob(NamedTuple):
    """An item of a source to read or, without one, an archived thread to index again."""

    source: str = ""
    item: Item | None = None
    cursor: Json | None = None
    thread: str = ""


class ThreadChange:
    """What is to happen to one thread. As created, it only drops the thread from the cache."""

    def __init__(self, thread: str, base: dict[str, int]) -> None:
        self.thread = thread
        self.base = base
        """The archive files' sizes that this plan rests on."""
        self.machine = archive.team_in(base) or core.machine()
        """Whose file is written. A teammate's thread never moves into the user's own archive."""
        self.header: Header = {}
        """Empty if the thread is not to be in the cache."""
        self.excluded: Header = {}
        """The header, if the settings keep the thread out."""
        self.rows: list[MessageRow] = []
        self.subject = Subject()
        """What the rows add to the thread's subject."""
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
        """The paths of its damaged archive files."""
        self.tombstones: list[Json] = []
        """Those that it takes over from the thread that started it, and that are to be written."""


class JobResult(NamedTuple):
    job: IndexJob
    changes: list[ThreadChange]
    reading: Reading
    """Its counts and cursor; the threads are gone from it."""
    retry: bool = False
    """Whether the item should be tried again even if it does not change."""
    last_message: stalls.LastMessage | None = None


def run(job: IndexJob) -> JobResult:
    """Read a job's item, or its archived thread, and plan a change for each thread in it."""
    if job.item is None:
        return JobResult(job, [_plan_whole(job.thread, None, "")], Reading())
    try:
        reading = sources.SOURCES[job.source].reader.read(job.item, job.cursor)
    except Exception as error:  # Whatever one item does to a reader, the others are still read.
        return failed(job, error)
    if not reading.whole and any(map(_may_be_finished_elsewhere, reading.threads)):
        return run(job._replace(cursor=None))
    last_message = stalls.last_message(reading)
    changes = []
    for thread in reading.threads:
        if not thread.header["native_id"]:
            continue
        _prepare(thread, job.item.path if len(reading.threads) == 1 else "")
        if reading.whole:
            changes.append(_plan_whole(thread.id, thread, job.item.path))
        elif change := _plan_addition(thread):
            changes.append(change)
    reading.threads = []
    if any(change.has_gaps for change in changes):
        reading.cursor = None
    return JobResult(job, changes, reading, last_message=last_message)


def _may_be_finished_elsewhere(thread: Transcript) -> bool:
    """Another machine may hold the result of a call that has none here, which only a whole reading takes in."""
    pending = any(map(archive.is_pending, thread.messages.values()))
    return pending and bool(archive.sizes_of(thread.id).keys() - {core.machine()})


def failed(job: IndexJob, error: Exception) -> JobResult:
    """The result of a job whose item could not be read. It is retried if the fault may pass by itself."""
    reading = Reading()
    cause = error.strerror if isinstance(error, OSError) and error.strerror else f"{error}"[:200]
    reading.problem = f"cannot be read: {redact(cause) or type(error).__name__}"
    temporary = isinstance(error, OSError | apsw.BusyError | apsw.LockedError) and not isinstance(
        error, PermissionError
    )
    return JobResult(job, [], reading, retry=temporary)


def plan_import(thread: Transcript) -> ThreadChange:
    """Plan the change for a thread from a data export.

    An export may be older than the last one, so what it lacks is not taken as dropped.
    """
    _prepare(thread)
    return _plan_whole(thread.id, thread, "")


def run_all(jobs: list[IndexJob]) -> list[JobResult]:
    """Run a batch of jobs, as a worker process does."""
    return [run(job) for job in jobs]


def _prepare(thread: Transcript, own_file: str = "") -> None:
    """Redact, and note which repository the folder belongs to while there is still a folder to ask.

    `own_file` holds this thread alone, so its time says when the agent last worked on it.
    """
    header = thread.header
    header["id"] = thread.id
    header["reader"] = sources.SOURCES[thread.source].version
    header["redactor"] = index.REDACTOR
    if checkout := core.find_checkout(header.get("cwd", "")):
        times = [message["at"] for message in thread.messages.values() if "at" in message]
        if own_file:
            times.append(_modified_at(own_file))
        occupants.note_in(header, checkout, max(times, default=core.now()))
    redact_header(header)
    redact_messages(thread.messages.values())
    for id, message in list(thread.messages.items()):
        if message["role"] in ("user", "assistant") and not message["text"].strip():
            del thread.messages[id]


def _plan_addition(thread: Transcript) -> ThreadChange | None:
    """Append what followed the cursor, without opening what is archived already."""
    header = thread.header
    forgotten = tombstones.current()
    if forgotten.covers(header) or exclusion.is_excluded(header):
        return None
    occupants.leave_out_if_reused(header)
    erased = forgotten.erased(header, thread.messages.values())
    messages = [message for id, message in thread.messages.items() if id not in erased]
    _fill_in_times(messages, core.now())
    change = ThreadChange(thread.id, archive.sizes_of(thread.id))
    change.header = header
    change.whole = False
    change.offset = change.base.get(core.machine(), 0)
    change.frames, places = archive.encode([archive.header_record(header), *messages], core.machine(), change.offset)
    message_places = places[1:]  # The first is the header's.
    change.rows = [row_of(header, message, place) for message, place in zip(messages, message_places, strict=True)]
    change.subject = subjects.of_messages(messages, from_start=False)
    return change


def _plan_whole(id: str, thread: Transcript | None, origin: str) -> ThreadChange:
    """Bring a thread's archive up to date with its source, if it has one, and index all of it.

    `origin` is the path that `thread` was read from, and is empty for an export.
    """
    stored = archive.load(id)
    change = ThreadChange(id, stored.sizes)
    change.damaged = [str(path) for path in stored.damaged]
    read_only = _written_by_later_version(stored)
    if read_only or (thread and _is_stale_copy(stored, thread, origin)):
        thread = None
    header = _merged_header(stored.header, thread, origin)
    forgotten = tombstones.current()
    change.tombstones = forgotten.handed_down({**header, "id": id})
    if id in forgotten.whole or forgotten.covers(header):
        change.rewrite = change.erases = bool(stored.sizes)
        return change
    if "source" not in header:
        return change
    if excluded := exclusion.is_excluded(header):  # It gains nothing, but what must be erased from it still is.
        change.excluded = header
        thread, header = None, stored.header.copy()
        if not header:
            return change

    draft = _Draft(stored, header, change)
    if not read_only and min(stored.redactors, default=index.REDACTOR) < index.REDACTOR:
        draft.redact_again()
    if thread:
        draft.take_in(thread, origin)
    draft.erase(forgotten)
    if not read_only and not excluded and draft.reclassify(thread):
        draft.erase(forgotten)  # Another machine may have added the same messages, and then forgotten them.
    if change.erases or (stored.damaged and not read_only):
        change.rewrite = True
    if draft.messages:
        places = draft.encode()
        if not excluded:
            change.header = header
            change.rows = [row_of(header, message, places[id]) for id, message in draft.messages.items()]
            change.subject = subjects.of_messages(draft.messages.values(), from_start=True)
    return change


class _Draft:
    """A thread as the archive is to hold it. Each step notes in `change` what it means for the files."""

    def __init__(self, stored: Stored, header: Header, change: ThreadChange) -> None:
        self.stored = stored
        self.header = header
        self.change = change
        self.messages = dict(stored.messages)
        self.appended: list[Any] = []
        """The records that turn what is stored into `messages`, if the file need not be rewritten."""

    def redact_again(self) -> None:
        """Apply today's rules to what older ones wrote. If that changes nothing, the files are left alone."""
        header, messages = self.header.copy(), {id: message.copy() for id, message in self.messages.items()}
        redact_header(self.header)
        redact_messages(self.messages.values())
        if self.header != header or self.messages != messages:
            self.change.erases = True
            self.header["redacted_again"] = self._was_read_under_older_rules()
            self.header["redactor"] = index.REDACTOR

    def _was_read_under_older_rules(self) -> bool:
        """Whether the source, if it survives, may still give back text that older rules of redaction took."""
        header = self.stored.header
        return header.get("redactor", index.REDACTOR) < index.REDACTOR or header.get("redacted_again", False)

    def take_in(self, thread: Transcript, origin: str) -> None:
        """Add a whole reading. A mirrored thread, such as a note, is replaced by it instead."""
        if self.messages and sources.SOURCES[thread.source].mirrors:
            self.change.rewrite = thread.messages != self.messages
            self.messages = thread.messages
        else:
            rules_changed = self._was_read_under_older_rules()
            self.appended = _merge_messages(self.stored, self.messages, thread, origin, rules_changed=rules_changed)
            replaced = (record for record in self.appended if record.get("id") in self.stored.messages)
            if rules_changed and any(map(is_redacted, replaced)):  # The source can reveal a secret that we had clipped.
                self.change.erases = True
        if "redacted_again" in self.header:
            self.header["redacted_again"] = False

    def reclassify(self, thread: Transcript | None) -> bool:
        """Correct what an older reader archived and `thread` no longer holds. Returns whether anything changed."""
        fresh = thread.messages if thread else {}
        if self.messages.keys() <= fresh.keys():
            return False
        before = self.messages
        self.messages = reclassify.corrected(self.stored.header, before, fresh)
        changed = [message for id, message in self.messages.items() if message != before.get(id)]
        self.appended += changed
        if len(self.messages) > len(before):
            self.appended.append({"type": "order", "ids": list(self.messages)})
        return bool(changed)

    def erase(self, forgotten: tombstones.Tombstones) -> None:
        erased = forgotten.erased(self.header, self.messages.values(), self.stored.messages)
        if not erased:
            return
        self.messages = {id: message for id, message in self.messages.items() if id not in erased}
        self.appended = [record for record in self.appended if record.get("id") not in erased]
        self.header.pop("title", None)  # Either may quote the part that was forgotten.
        self.header.pop("name", None)
        self.change.has_gaps = True
        if not erased.isdisjoint(self.stored.messages):
            self.change.erases = True

    def encode(self) -> dict[str, Place]:
        """Put the frames to write in `change`, and return where each message will be, by its id."""
        stored, change, machine = self.stored, self.change, self.change.machine
        records = []
        if change.rewrite:
            records = [archive.header_record(self.header), *self.messages.values(), *stored.unknown]
        else:
            change.offset = stored.torn.get(machine, stored.sizes.get(machine, 0))
            if self.appended or self.header != stored.header:
                records = [archive.header_record(self.header), *self.appended]
        change.frames, places = archive.encode(records, machine, change.offset)
        return stored.places | {
            record["id"]: place
            for record, place in zip(records, places, strict=True)
            if isinstance(record, dict)
            and "role" in record
            and "v" not in record  # With a `v`, it is a later format's.
        }


def _written_by_later_version(stored: Stored) -> bool:
    """Whether a later format, redactor or reader has written to a thread, which this version must then leave alone."""
    if stored.later_format or max(stored.redactors, default=0) > index.REDACTOR:
        return True
    source = sources.SOURCES.get(stored.header.get("source", ""))
    return stored.header.get("reader", 0) > (source.version if source else 0)


def _is_stale_copy(stored: Stored, thread: Transcript, origin: str) -> bool:
    """Whether this is an earlier state of the thread in another file, as shows when the agent deletes the latest."""
    live = {id for id, message in stored.messages.items() if not message.get("abandoned")}
    known_origins = stored.header.get("origins", ())
    if not origin or origin in known_origins:
        return False
    if thread.best_copy and any(map(os.path.exists, known_origins)):  # The reader chose it over the others.
        return False
    return bool(thread.messages) and thread.messages.keys() < live


def _merged_header(old: Header, thread: Transcript | None, origin: str) -> Header:
    header = old.copy()
    if thread:
        header.update(thread.header)
        occupants.merge_into(header, old)
        header["origins"] = sorted(filter(os.path.exists, {origin, *old.get("origins", ())}))
    return header


def _fill_in_times(messages: Iterable[Message], fallback: int) -> None:
    """Give each undated message the time of the one before it, or at the start that of the first dated one."""
    messages = list(messages)
    at = next((message["at"] for message in messages if "at" in message), fallback)
    for message in messages:
        at = message.setdefault("at", at)


def _merge_messages(
    stored: Stored, messages: dict[str, Message], thread: Transcript, origin: str, *, rules_changed: bool
) -> list[Any]:
    """Fold a whole reading into `messages`, and return the records that make the same happen on disk.

    `rules_changed` says that the source was last read under older rules of redaction.
    """
    fresh = thread.messages
    modified = _modified_at(origin)
    if not messages:
        _fill_in_times(fresh.values(), modified)
        messages.update(fresh)
        return list(fresh.values())
    for id, message in fresh.items():
        if "at" not in message:
            message["at"] = messages.get(id, {}).get("at", modified)
    if stored.header.get("reader") != thread.header["reader"]:
        read_differently = set(fresh)
    elif rules_changed:
        read_differently = {id for id, new in fresh.items() if is_redacted(new) or is_redacted(messages.get(id, new))}
    else:
        read_differently = set()
    records: list[Any] = _add_and_update(messages, fresh, read_differently)
    if _shows_what_was_dropped(stored, thread, origin):
        records += _abandon_missing(stored, messages, fresh)
        records += _reorder(messages, fresh)
    return records


def _modified_at(path: str) -> int:
    try:
        return int(os.stat(path).st_mtime * 1000)
    except OSError:
        return core.now()


def _add_and_update(
    messages: dict[str, Message], fresh: dict[str, Message], read_differently: set[str]
) -> list[Message]:
    """Returns what is new or changed.

    A message that loses text leaves an abandoned copy, unless it is among those that we now read differently.
    """
    changed = []
    for id, message in fresh.items():
        if old := messages.get(id):
            message = _updated(old, message)
            if message == old:
                continue
            if id not in read_differently and _loses_text(old, message):
                kept: Message = {**old, "id": f"{id}~{core.digest(str(old))[:8]}", "abandoned": True}
                changed.append(messages.setdefault(kept["id"], kept))
        messages[id] = message
        changed.append(message)
    return changed


def _shows_what_was_dropped(stored: Stored, thread: Transcript, origin: str) -> bool:
    """An emptied source drops nothing, and neither does an export or one copy of a thread that is also elsewhere."""
    if not origin or all(message["role"] == "title" for message in thread.messages.values()):
        return False
    others = (path for path in stored.header.get("origins", ()) if path != origin)
    return thread.best_copy or not any(map(os.path.exists, others))


def _abandon_missing(stored: Stored, messages: dict[str, Message], fresh: dict[str, Message]) -> list[Message]:
    """Mark and return the messages that this machine archived and that the source no longer has."""
    abandoned = []
    for id, message in messages.items():
        archived_here = id in stored.places and stored.places[id].machine == core.machine()
        if archived_here and id not in fresh and not message.get("abandoned"):
            messages[id] = {**message, "abandoned": True}
            abandoned.append(messages[id])
    return abandoned


def _reorder(messages: dict[str, Message], fresh: dict[str, Message]) -> list[Json]:
    """Put the source's messages in its order, around the others. Returns the record that says so, if any moved."""
    if [id for id in messages if id in fresh] == list(fresh):
        return []
    source_order = iter(fresh)
    ids = [next(source_order) if id in fresh else id for id in messages]
    messages.update({id: messages.pop(id) for id in ids})
    return [{"type": "order", "ids": ids}]


def _updated(old: Message, new: Message) -> Message:
    """The new message, with the fields that we do not know and an output that the source has pruned."""
    kept = {key: value for key, value in old.items() if key not in Message.__annotations__}
    if old.get("output") and not new.get("output") and old.get("text") == new.get("text"):
        kept |= {key: value for key, value in old.items() if key in ("output", "exit", "failed", "commits")}
    return cast(Message, new | kept)


def _loses_text(old: Message, new: Message) -> bool:
    """Whether the new state of a message does more than add to the old one."""
    if old["role"] == "title":
        return False
    was_running = "output" not in old or ("exit" in new and "exit" not in old)
    if old["role"] == "tool" and "added" not in old and was_running:
        return False
    before, after = cast(dict[str, str], old), cast(dict[str, str], new)
    return any(not after.get(key, "").startswith(before.get(key, "")) for key in ("text", "output", "added"))

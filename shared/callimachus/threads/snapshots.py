"""Snapshots: a thread as it stood at one time. The archive never loses text, so a snapshot only points into it."""

from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from callimachus import core
from callimachus.core import Json
from callimachus.store import journal, thread_rows, tombstones
from callimachus.store.index import Db
from callimachus.store.tombstones import Tombstones
from callimachus.text.frame import one_line
from callimachus.text.redact import redact, redact_fields
from callimachus.threads import conversation, listing
from callimachus.threads.conversation import Conversation

BUDGET = 24_000
BEFORE_COMPACTION = "before compaction"
_FIELDS = {"id": str, "thread": str, "until": int, "label": str | None, "summary": str | None}


class Snapshot(TypedDict):
    id: str
    thread: str
    label: str | None
    at: str
    source: str
    title: str
    project: str | None


class Loaded(Snapshot):
    summary: str | None
    conversation: Conversation


def _path(id: str) -> Path:
    return core.data_dir() / "snapshots" / f"{id}.json"


def parsed(data: bytes) -> Json | None:
    """The snapshot in a file's bytes, or None if they hold none."""
    record = core.parse_record(data, _FIELDS)
    return record if record and all(record.get(key) for key in ("id", "thread", "at")) else None


def records() -> list[Json]:
    """Every stored snapshot, newest first."""
    found = []
    for path in _path("").parent.glob("*.json"):
        with suppress(OSError):
            if (record := parsed(path.read_bytes())) and record["id"] == path.stem:
                found.append(record)
    return sorted(found, key=lambda record: (record["at"], record["id"]), reverse=True)


def save(record: Json) -> None:
    core.replace_file(_path(record["id"]), core.json_line(record))


def take(thread: str, label: str | None, until: int | None = None) -> str:
    """Snapshot a thread up to a time, or to now. It need not be indexed yet."""
    label = one_line(redact(label or ""), 200) or None
    until = until or core.now()
    id = core.digest("snapshot", thread, str(until), label or "")
    if not _path(id).exists():
        at = journal.time_after(tombstones.current().snapshots.get(id))
        save({"v": core.FORMAT, "id": id, "thread": thread, "label": label, "at": at, "until": until})
    return id


def keep_summary(thread: str, summary: str) -> None:
    """Add a compaction's summary to the snapshot that was taken just before it."""
    if summary := redact(summary.partition("</analysis>")[2] or summary).strip():
        own = [record for record in records() if (record["thread"], record.get("label")) == (thread, BEFORE_COMPACTION)]
        if not own or own[0].get("summary", summary) != summary:
            own = [find(take(thread, BEFORE_COMPACTION))]
        save(own[0] | {"summary": summary})


def take_indexed(db: Db, number: int, label: str | None) -> Snapshot:
    """Snapshot an indexed thread up to its last message."""
    thread = thread_rows.numbered(db, number)
    return _described(db, [find(take(thread.id, label, thread.updated_at))])[0]


def _described(db: Db, found: list[Json], project: str | None = None) -> list[Snapshot]:
    return [
        {
            "id": record["id"],
            "thread": record["thread"],
            "label": redact_fields(record, "label").get("label"),
            "at": record["at"],
            "source": thread.source,
            "title": thread.title,
            "project": thread.project_path,
        }
        for record in found
        for thread in thread_rows.shown(db, "id = ?", record["thread"])
        if project in (None, thread.project)
    ]


def newest(db: Db, project: str | None, limit: int) -> list[Snapshot]:
    """The newest snapshots, of one project or of all."""
    return _described(db, records(), project)[:limit]


def matching(text: str) -> list[Json]:
    """The snapshots whose id begins with the text."""
    return [record for record in records() if text and record["id"].startswith(text.lower())]


def find(text: str) -> Json:
    """The one snapshot whose id begins with the text."""
    found = matching(text)
    if len(found) != 1:
        cause = f"{text!r} fits {len(found)} snapshots" if found else f"no snapshot has the id {text!r}"
        raise core.Failure(f"{cause}", "`callimachus snapshots` lists them")
    return found[0]


def load(db: Db, text: str, budget: int = BUDGET) -> Loaded:
    """A snapshot with its summary and its conversation, together within `budget` characters."""
    record = find(text)
    summary = conversation.shorten(redact(record.get("summary") or ""), budget // 3)
    thread = conversation.read(db, listing.find(db, record["thread"]), budget - len(summary), until=record.get("until"))
    return {**_described(db, [record])[0], "summary": summary or None, "conversation": thread}


def delete(text: str) -> str:
    """Delete a snapshot, on other machines too once they sync, and return its id."""
    record = find(text)
    id: str = record["id"]
    core.write_journal(journal.TOMBSTONES, [{"snapshot": id, "at": journal.time_after(record["at"])}])
    _path(id).unlink(missing_ok=True)
    return id


def what_stays(record: Json, forgotten: Tombstones, trimmed: set[str]) -> Json | None:
    """A snapshot goes with its thread, and its summary with any part of it. `trimmed` is `forgotten.threads`."""
    if record["thread"] in forgotten.whole or record["at"] <= forgotten.snapshots.get(record["id"], ""):
        return None
    if record["thread"] in trimmed and record.get("summary"):
        return {key: value for key, value in record.items() if key != "summary"}
    return record


def erase(forgotten: Tombstones) -> None:
    """Remove from the stored snapshots what was forgotten."""
    trimmed = forgotten.threads
    core.remove_drafts(_path("").parent)
    for record in records():
        left = what_stays(record, forgotten, trimmed)
        if left is None:
            _path(record["id"]).unlink(missing_ok=True)
        elif left != record:
            save(left)

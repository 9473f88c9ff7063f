"""Carry out planned changes: the archive first, then the cache. The caller holds the index lock."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from callimachus import core
from callimachus.core import Header
from callimachus.indexing import preambles
from callimachus.indexing.ingest import ThreadChange
from callimachus.indexing.rows import MessageRow, Passage, unwrap
from callimachus.search import subjects
from callimachus.store import archive, index, occupants, traces
from callimachus.store.index import Db
from callimachus.text import wrappers

_OPEN_WORK = (traces.TODO, traces.PUT_OFF, traces.UNFINISHED, traces.NOT_NOW)
_HEADER_COLUMNS = (
    "parent",
    "forked_from",
    "cwd",
    *occupants.HEADER_FIELDS,
    "branch",
    "name",
    "title",
    "born",
    "author",
    "shared_as",
)
_INSERT_MESSAGE = (
    "INSERT INTO messages (id, key, checksum, role, kind, at, abandoned, machine, frame, line, preview, model, "
    "input, output, cache_read, cache_write, billing, first_passage, last_passage, prompt_start) "
    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
)


def sizes_text(sizes: dict[str, int]) -> str:
    """The sizes of a thread's archive files as the column `archived` holds them."""
    return json.dumps(sizes, sort_keys=True)


def still_holds(db: Db, change: ThreadChange) -> bool:
    """Whether the archive, and for an addition the cache too, are as the plan assumed."""
    if archive.sizes_of(change.thread) != change.base:
        return False
    indexed = db.execute("SELECT archived FROM threads WHERE id = ?", (change.thread,)).get
    return change.whole or indexed == sizes_text(change.base)


class Leftovers:
    """The archive's damaged copies and unfinished drafts, which must go when text is erased from their thread.

    The folders are listed once, on first need, since listing them for each thread would take quadratic time.
    """

    def __init__(self) -> None:
        self._by_thread: dict[str, list[Path]] | None = None

    def set_aside(self, path: Path) -> None:
        """Keep a copy of a damaged file."""
        archive.set_aside(path)
        self._by_thread = None

    def remove(self, thread: str) -> None:
        """Delete those of one thread."""
        if self._by_thread is None:
            self._by_thread = archive.leftovers()
        for path in self._by_thread.pop(thread, ()):
            path.unlink(missing_ok=True)


def write_archive(change: ThreadChange, leftovers: Leftovers, *, flush: bool = True) -> Path:
    """Carry out the archive's part of a change, and return the path of the file that it writes."""
    path = archive.path_of(change.thread, change.machine)
    if change.rewrite:
        if change.erases:
            leftovers.remove(change.thread)
        else:
            for damaged in change.damaged:
                leftovers.set_aside(Path(damaged))
        if change.frames:
            core.replace_file(path, change.frames)
        archive.remove(change.thread, change.machine if change.frames else "")
    elif change.frames:
        if change.offset < change.base.get(change.machine, 0):
            os.truncate(path, change.offset)
        core.append_file(path, change.frames, flush=flush)
    return path


def begin(db: Db) -> None:
    """Start a transaction in which new words wait in temporary tables until `commit`.

    FTS5 would otherwise write a segment for each thread, and spend most of its time merging them.
    """
    db.execute("PRAGMA cache_size = -16000; PRAGMA temp.cache_size = -8000")
    for table in index.FULL_TEXT_TABLES:
        db.execute(f"CREATE TEMP TABLE IF NOT EXISTS new_{table} (id INTEGER PRIMARY KEY, text)")
    db.execute("BEGIN IMMEDIATE")


def commit(db: Db) -> None:
    """Move the waiting words into the full-text tables, and end the transaction."""
    for table in index.FULL_TEXT_TABLES:
        db.execute(f"INSERT INTO {table} (rowid, text) SELECT * FROM new_{table} ORDER BY id; DELETE FROM new_{table}")
    db.execute("COMMIT")


def write_cache(db: Db, change: ThreadChange) -> None:
    """Carry out the cache's part of a change. The thread is left unsettled."""
    number = db.execute("SELECT no FROM threads WHERE id = ?", (change.thread,)).get
    if change.erases:
        index.set_meta(db, "scrub", 1)
    if number is not None and change.whole:
        _clear(db, number)
    if change.header:
        number = _save_header(db, change.header, change.whole)
        _add_rows(db, number, change.rows, may_replace=not change.whole)
        if url := change.header.get("pull_request"):
            _note_pull_request(db, number, url)
        subjects.extend(db, number, change.subject)
        sizes = sizes_text(archive.sizes_of(change.thread))
        db.execute("UPDATE threads SET archived = ? WHERE no = ?", (sizes, number))
    elif number is not None:
        _remove_thread(db, number, change.thread)


def _note_pull_request(db: Db, number: int, url: str) -> None:
    """Put the pull request that an agent linked to a thread on its last message, unless a call has shown it."""
    if url not in traces.values(db, number, traces.PULL_REQUEST):
        db.execute(
            "INSERT INTO traces (message, kind, value) SELECT id, ?, ? FROM messages WHERE id BETWEEN ? AND ? "
            f"AND role <= {index.TOOL} AND NOT abandoned AND NOT inherited ORDER BY id DESC LIMIT 1",
            (traces.PULL_REQUEST, url, *index.message_range(number)),
        )


def _remove_thread(db: Db, number: int, id: str) -> None:
    """Its subagents stand alone until they are settled again, so that none counts for a number that is reused."""
    db.execute("DELETE FROM threads WHERE no = ?", (number,))
    db.execute("UPDATE threads SET unsettled = coalesce(unsettled, next_message) WHERE parent = ?", (id,))
    db.execute("UPDATE threads SET conversation = no WHERE conversation = ?", (number,))
    _regroup_projects(db)


def _regroup_projects(db: Db) -> None:
    """Have this pass derive the projects again, as it does when the user's links change."""
    index.set_meta(db, "links", None)


def _save_header(db: Db, header: Header, whole: bool) -> int:
    """Create or update a thread's row, and return its number. Only a whole header clears the fields that it lacks."""
    evidence = "SELECT cwd, root, remote, first_commit FROM threads WHERE id = ?"
    before = index.rows(db, evidence, header["id"])
    db.execute(
        "INSERT OR IGNORE INTO threads (id, source, native_id) VALUES (?, ?, ?)",
        (header["id"], header["source"], header["native_id"]),
    )
    values: dict[str, Any] = {name: header.get(name) for name in _HEADER_COLUMNS if whole or name in header}
    values |= {name: bool(header.get(name)) for name in ("subagent", "scripted") if whole or name in header}
    if "title" in values:
        values["given_title"] = values.pop("title")
    columns = ", ".join(f"{name} = ?" for name in ("source", *values))
    columns += ", conversation = coalesce(conversation, no)"
    number: int = db.execute(
        f"UPDATE threads SET {columns} WHERE id = ? RETURNING no", (header["source"], *values.values(), header["id"])
    ).get
    if before and index.rows(db, evidence, header["id"]) != before:  # A new thread shows by having no project.
        _regroup_projects(db)
    return number


def drop_passages(db: Db, ids: list[int]) -> None:
    """Remove passages and their words, whether those are committed or still waiting."""
    for id in ids:
        table = "speech" if index.is_speech(id) else "tools"
        if not index.rows(db, f"DELETE FROM new_{table} WHERE id = ? RETURNING 1", id):
            db.execute(f"DELETE FROM {table} WHERE rowid = ?", (id,))
        db.execute("DELETE FROM passages WHERE id = ?", (id,))


def drop_passages_of(db: Db, message: int) -> None:
    """Remove the passages of one message."""
    ids = index.column(
        db,
        "SELECT p.id FROM messages m JOIN passages p ON p.id BETWEEN m.first_passage AND m.last_passage "
        "WHERE m.id = ?1 AND p.message = ?1",
        message,
    )
    drop_passages(db, ids)


def _clear(db: Db, number: int) -> None:
    """Remove all that is indexed of a thread but its own row, and have its relatives settled again."""
    span = index.message_range(number)
    unsettle_titled(db, *span)
    preambles.note_change(db, *span)
    drop_passages(
        db, index.column(db, "SELECT id FROM passages WHERE id BETWEEN ? AND ?", *index.passage_range(number))
    )
    db.execute("DELETE FROM messages WHERE id BETWEEN ? AND ?", span)
    db.execute("DELETE FROM subjects WHERE thread = ?", (number,))
    db.execute("DELETE FROM traces WHERE message BETWEEN ? AND ?", span)
    db.execute("UPDATE threads SET unsettled = 0 WHERE no IN (SELECT b FROM relatives WHERE a = ?)", (number,))
    for other in index.column(db, "DELETE FROM relatives WHERE a = ? RETURNING b", number):  # `b` has no index.
        db.execute("DELETE FROM relatives WHERE a = ? AND b = ?", (other, number))
    db.execute(
        "UPDATE threads SET next_message = 0, next_speech = 1, next_tool = 0, title = NULL, unsettled = 0 WHERE no = ?",
        (number,),
    )


def unsettle_titled(db: Db, first: int, last: int) -> None:
    """Have the threads that these messages give a title to looked at again."""
    db.execute(
        f"UPDATE threads SET unsettled = coalesce(unsettled, next_message) WHERE no IN ("
        f"SELECT b.id >> {index.MESSAGE_BITS} FROM messages a CROSS JOIN messages b USING (key) "
        f"WHERE a.id BETWEEN ? AND ? AND a.role = {index.TITLE} UNION SELECT no FROM messages m "
        f"CROSS JOIN threads t ON t.id = printf('%016x', key) WHERE m.id BETWEEN ? AND ? AND role = {index.TITLE})",
        (first, last, first, last),
    )


def _add_rows(db: Db, number: int, rows: list[MessageRow], *, may_replace: bool) -> None:
    """Add messages to the end of a thread. With `may_replace`, a new state of a message takes the old one's place."""
    new = _NewRows(db, number)
    has_tags = any(row.tagged for row in rows)
    learned = wrappers.learned_in(db) if has_tags else {}
    for row in rows:
        if row.tagged:
            unwrap(row, row.tagged, learned)
        replaced = _drop_earlier_state(db, number, row) if may_replace else None
        new.add(row, replaced)
    new.insert()
    if has_tags:
        preambles.note_change(db, *index.message_range(number))


def _drop_earlier_state(db: Db, number: int, row: MessageRow) -> int | None:
    """Remove this message from a thread if it is there already, and return the id that it had."""
    id: int | None = db.execute(
        "SELECT max(id) FROM messages WHERE key = ? AND id BETWEEN ? AND ? AND role = ?",
        (row.key, *index.message_range(number), row.role),
    ).get
    if id is not None:
        drop_passages_of(db, id)
        db.execute("DELETE FROM messages WHERE id = ?; DELETE FROM traces WHERE message = ?", (id, id))
    return id


class _NewRows:
    """Gives ids to a thread's new messages and passages, and gathers their values to insert them a table at a time."""

    def __init__(self, db: Db, number: int) -> None:
        self._db = db
        self._number = number
        self._first_id, _ = index.message_range(number)
        self._next_message, next_speech, next_tool = db.execute(
            "SELECT next_message, next_speech, next_tool FROM threads WHERE no = ?", (number,)
        ).get
        self._first_new = self._next_message
        self._next_position = {"speech": next_speech, "tools": next_tool}
        self._messages: list[tuple[Any, ...]] = []
        self._passages: list[tuple[int, int, int, int]] = []
        self._traces: list[tuple[int, str, str]] = []
        self._words: dict[str, list[tuple[int, bytes]]] = {"speech": [], "tools": []}

    def add(self, row: MessageRow, id: int | None) -> None:
        """Without an `id`, the message gets the thread's next one."""
        if id is None:
            id = self._first_id + self._next_message
            self._next_message += 1
        table = "tools" if row.role == index.TOOL else "speech"
        first_passage = last_passage = None
        for passage in row.passages:
            last_passage = self._add_passage(table, id, passage)
            if first_passage is None:
                first_passage = last_passage
        self._messages.append(
            (
                id,
                row.key,
                row.checksum,
                row.role,
                row.kind,
                row.at,
                row.abandoned,
                row.machine,
                row.frame,
                row.line,
                row.preview,
                row.model,
                *row.tokens,
                row.billing,
                first_passage,
                last_passage,
                row.prompt_start,
            )
        )
        for kind, value in row.traces:
            self._traces.append((id, kind, value))

    def _add_passage(self, table: str, message: int, passage: Passage) -> int:
        id = index.passage_id(self._number, self._next_position[table], passage.kind, passage.length_class)
        self._next_position[table] += 1
        self._passages.append((id, message, passage.start, passage.end))
        self._words[table].append((id, passage.searchable))
        return id

    def insert(self) -> None:
        db = self._db
        db.executemany(_INSERT_MESSAGE, self._messages)
        db.executemany("INSERT INTO passages (id, message, start, end) VALUES (?, ?, ?, ?)", sorted(self._passages))
        db.executemany("INSERT OR IGNORE INTO traces (message, kind, value) VALUES (?, ?, ?)", self._traces)
        for table, words in self._words.items():
            db.executemany(f"INSERT INTO new_{table} (id, text) VALUES (?, ?)", words)
        if any(kind in _OPEN_WORK for _, kind, _ in self._traces):
            db.execute("UPDATE threads SET todos = 1 WHERE no = ?", (self._number,))
        positions = self._next_position
        db.execute(
            "UPDATE threads SET next_message = ?, next_speech = ?, next_tool = ?, unsettled = coalesce(unsettled, ?) "
            "WHERE no = ?",
            (self._next_message, positions["speech"], positions["tools"], self._first_new, self._number),
        )


def add_heading(db: Db, number: int, title: Passage) -> None:
    """Make a thread's title searchable, as a passage that is part of no message."""
    id = index.passage_id(number, 0, title.kind, title.length_class)
    db.execute("INSERT INTO passages VALUES (?, NULL, ?, ?)", (id, title.start, title.end))
    db.execute("INSERT INTO new_speech VALUES (?, ?)", (id, title.searchable))


def headings(db: Db, number: int) -> list[int]:
    """The id of the passage that holds a thread's title, if it has one."""
    first = index.passage_id(number, 0, 0, 0)
    following = index.passage_id(number, 1, 0, 0)
    return index.column(db, "SELECT id FROM passages WHERE id >= ? AND id < ? AND message IS NULL", first, following)


def scrub(db: Db) -> bool:
    """Rewrite the index, since deleted words linger in the full-text tables, in free pages and in the log.

    Returns False if a reader still holds the log, so that it has to be tried again.
    """
    for table in index.FULL_TEXT_TABLES:
        db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
    db.execute("VACUUM")
    [busy] = index.column(db, "PRAGMA wal_checkpoint(TRUNCATE)")
    return not busy

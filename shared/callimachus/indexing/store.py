"""Carry out planned changes: the archive first, then the cache. The caller holds the index lock."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from callimachus import core
from callimachus.core import Header
from callimachus.indexing.ingest import Change
from callimachus.indexing.rows import Row
from callimachus.store import archive, index
from callimachus.store.index import Db

_FULL_TEXT = ("speech", "tools")
_HEADER_COLUMNS = ("parent", "forked_from", "cwd", "root", "remote", "branch", "name", "title", "born")
_MESSAGE = "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)"


def sizes_text(sizes: dict[str, int]) -> str:
    return json.dumps(sizes, sort_keys=True)


def still_holds(db: Db, change: Change) -> bool:
    """Whether the archive, and for an addition the cache too, are as the plan assumed."""
    if archive.sizes_of(change.thread) != change.base:
        return False
    indexed = db.execute("SELECT archived FROM threads WHERE id = ?", (change.thread,)).get
    return change.whole or indexed == sizes_text(change.base)


def write_archive(change: Change, *, flush: bool = True) -> Path:
    path = archive.path_of(change.thread, core.machine())
    if change.rewrite:
        for damaged in change.damaged:
            archive.set_aside(Path(damaged))
        if change.frames:
            core.replace_file(path, change.frames)
        archive.remove(change.thread, core.machine() if change.frames else "", damaged_too=change.erases)
    elif change.frames:
        if change.offset < change.base.get(core.machine(), 0):
            os.truncate(path, change.offset)
        core.append_file(path, change.frames, flush=flush)
    return path


def begin(db: Db) -> None:
    """Words wait in these tables until `commit`. FTS5 would otherwise write a segment for each thread, and spend
    most of its time merging them."""
    db.execute("PRAGMA cache_size = -16000; PRAGMA temp.cache_size = -8000")
    for table in _FULL_TEXT:
        db.execute(f"CREATE TEMP TABLE IF NOT EXISTS new_{table} (id INTEGER PRIMARY KEY, text)")
    db.execute("BEGIN IMMEDIATE")


def commit(db: Db) -> None:
    for table in _FULL_TEXT:
        db.execute(f"INSERT INTO {table} (rowid, text) SELECT * FROM new_{table} ORDER BY id; DELETE FROM new_{table}")
    db.execute("COMMIT")


def write_cache(db: Db, change: Change) -> None:
    number = db.execute("SELECT no FROM threads WHERE id = ?", (change.thread,)).get
    if change.erases:
        index.set_meta(db, "scrub", 1)
    if number is not None and change.whole:
        _clear(db, number)
    if not change.header:
        if number is not None:
            db.execute("DELETE FROM threads WHERE no = ?", (number,))
            orphans = "UPDATE threads SET unsettled = coalesce(unsettled, next_message) WHERE parent = ?"
            db.execute(orphans, (change.thread,))
            db.execute("UPDATE threads SET conversation = no WHERE conversation = ?", (number,))
            index.set_meta(db, "links", None)
        return
    number = _save_header(db, change.header, change.whole)
    _add_rows(db, number, change.rows, may_replace=not change.whole)
    db.execute("UPDATE threads SET archived = ? WHERE no = ?", (sizes_text(archive.sizes_of(change.thread)), number))


def _save_header(db: Db, header: Header, whole: bool) -> int:
    evidence = "SELECT cwd, root, remote FROM threads WHERE id = ?"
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
    if index.rows(db, evidence, header["id"]) != before:
        index.set_meta(db, "links", None)  # Has the projects derived again.
    return number


def drop_passages(db: Db, ids: list[int]) -> None:
    for id in ids:
        table = "speech" if index.kind_of(id) < index.CALL else "tools"
        if not index.rows(db, f"DELETE FROM new_{table} WHERE id = ? RETURNING 1", id):
            db.execute(f"DELETE FROM {table} WHERE rowid = ?", (id,))
        db.execute("DELETE FROM passages WHERE id = ?", (id,))


def drop_passages_of(db: Db, message: int) -> None:
    ids = index.column(
        db,
        "SELECT p.id FROM messages m JOIN passages p ON p.id BETWEEN m.first_passage AND m.last_passage "
        "WHERE m.id = ?1 AND p.message = ?1",
        message,
    )
    drop_passages(db, ids)


def _clear(db: Db, number: int) -> None:
    span = index.message_range(number)
    unsettle_titled(db, *span)
    drop_passages(
        db, index.column(db, "SELECT id FROM passages WHERE id BETWEEN ? AND ?", *index.passage_range(number))
    )
    db.execute("DELETE FROM messages WHERE id BETWEEN ? AND ?", span)
    db.execute("DELETE FROM traces WHERE message BETWEEN ? AND ?", span)
    db.execute("UPDATE threads SET unsettled = 0 WHERE no IN (SELECT b FROM relatives WHERE a = ?)", (number,))
    db.execute("DELETE FROM relatives WHERE a = ?1 OR b = ?1", (number,))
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
        (first, last) * 2,
    )


def _add_rows(db: Db, number: int, rows: list[Row], *, may_replace: bool) -> None:
    first, last = index.message_range(number)
    start, *positions = db.execute(
        "SELECT next_message, next_speech, next_tool FROM threads WHERE no = ?", (number,)
    ).get
    following, base = start, number << index.PASSAGE_BITS
    messages, passages, traces = [], [], []
    texts: tuple[list[tuple[int, bytes]], ...] = ([], [])
    for fields, pieces, marks in rows:
        id = None
        if may_replace:
            id = db.execute(
                "SELECT max(id) FROM messages WHERE key = ? AND id BETWEEN ? AND ? AND role = ?",
                (fields[0], first, last, fields[2]),
            ).get
        if id is None:
            id = first + following
            following += 1
        else:
            drop_passages_of(db, id)
            db.execute("DELETE FROM messages WHERE id = ?; DELETE FROM traces WHERE message = ?", (id, id))
        table, ids = int(fields[2] == index.TOOL), []
        for bits, begin, end, text in pieces:
            ids.append(base | positions[table] << index.POSITION_SHIFT | bits)
            positions[table] += 1
            passages.append((ids[-1], id, begin, end))
            texts[table].append((ids[-1], text))
        messages.append((id, *fields, *((ids[0], ids[-1]) if ids else (None, None))))
        traces += [(id, *mark) for mark in marks]
    db.executemany(_MESSAGE, messages)
    db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?)", sorted(passages))
    db.executemany("INSERT OR IGNORE INTO traces VALUES (?, ?, ?)", traces)
    if any(kind in ("todo", "put-off", "up-next") for _, kind, _ in traces):
        db.execute("UPDATE threads SET todos = 1 WHERE no = ?", (number,))
    db.executemany("INSERT INTO new_speech VALUES (?, ?)", texts[0])
    db.executemany("INSERT INTO new_tools VALUES (?, ?)", texts[1])
    db.execute(
        "UPDATE threads SET next_message = ?, next_speech = ?, next_tool = ?, unsettled = coalesce(unsettled, ?) "
        "WHERE no = ?",
        (following, *positions, start, number),
    )


def scrub(db: Db) -> bool:
    """Deleted words linger in the full-text index, in free pages and in the log until these are rewritten.
    Returns False if a reader still holds the log, so that it has to be tried again."""
    for table in _FULL_TEXT:
        db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
    db.execute("VACUUM")
    return not index.rows(db, "PRAGMA wal_checkpoint(TRUNCATE)")[0][0]

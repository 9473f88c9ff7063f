"""Goose: sessions.db or, before 1.10, a <name>.jsonl for each session."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress

import apsw

from callimachus import core
from callimachus.core import Json
from callimachus.sources import billing, jsonl, session_tables, sqlite
from callimachus.sources.contract import Item, file_item, names_in
from callimachus.sources.goose.messages import MessageParser
from callimachus.sources.jsonl import embedded
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_count, as_dict, as_text

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_SESSION = """id name description user_set_name session_type schedule_id parent_session_id working_dir created_at
    updated_at model_config_json accumulated_cost """ + " ".join(f"accumulated_{name}" for name in _COUNTS)
_MESSAGE = "message_id role content_json created_timestamp metadata_json"


def find(roots: list[str]) -> Iterable[Item]:
    """List the databases, and the files that older versions wrote for each session."""
    paths = list(roots)
    for root in roots:
        for folder in (root, os.path.join(root, "sessions"), os.path.join(root, "data", "sessions")):
            names = [name for name in names_in(folder) if name == "sessions.db" or name.endswith(".jsonl")]
            paths += [os.path.join(folder, name) for name in names]
    databases = session_tables.distinct(path for path in paths if not path.endswith(".jsonl"))
    older = dict.fromkeys(path for path in paths if path.endswith(".jsonl"))
    return [*map(sqlite.database_item, databases), *map(file_item, older)]


def split(item: Item) -> Iterable[Item]:
    """List the sessions in a database."""
    watched = {"messages": "content_json metadata_json", "usage_ledger": ""}
    return session_tables.split(item, "sessions", _SESSION, watched)


def can_reopen(path: str) -> bool:
    """Goose resumes from its database. An older file that was never imported into it is not there."""
    return not path.endswith(".jsonl")


def read(item: Item, cursor: Json | None) -> Reading:
    """Read one session whole, from its rows or from its file."""
    return _read_rows(item.path, item.part) if item.part else _read_file(item.path)


def _read_rows(path: str, id: str) -> Reading:
    with sqlite.opened(path) as db:
        if not (session := session_tables.session_row(db, "sessions", _SESSION, id)):
            return Reading()
        thread = _thread(id, session)
        thread.best_copy = True
        if parent := as_text(session.get("parent_session_id")):
            # Not `set_parent`, since the parent has a scope of its own.
            scope = _scope(parent, session_tables.session_row(db, "sessions", _SESSION, parent))
            thread.header["parent"] = core.thread_id("goose", parent, scope)
            thread.set_parent("")
        messages = [
            {
                "id": row.get("message_id"),
                "role": row.get("role"),
                "created": row.get("created_timestamp"),
                "content": embedded(row.get("content_json")),
                "metadata": embedded(row.get("metadata_json")),
            }
            for row in session_tables.rows_of(db, "messages", _MESSAGE, id, "created_timestamp")
        ]
        fields = " ".join(("id", "created_timestamp", "model", "cost", *_COUNTS))
        usage_rows = list(session_tables.rows_of(db, "usage_ledger", fields, id, ""))
    return _fill(Reading(thread), session, messages, usage_rows)


def _read_file(path: str) -> Reading:
    folder, name = os.path.split(path)
    id, reading = name.removesuffix(".jsonl"), Reading()
    # The database imported these files and left them. If it is broken, its own item says so.
    with suppress(apsw.Error), sqlite.opened(os.path.join(folder, "sessions.db")) as db:
        if list(sqlite.select(db, "messages", "role", "WHERE session_id = ? LIMIT 1", id)):
            return reading
    messages = list(jsonl.records(path, reading))
    session = messages.pop(0) if messages and "role" not in messages[0] else {}
    reading.threads.append(_thread(id, session))
    return _fill(reading, session, messages, [])


def _scope(id: str, session: Json) -> str:
    """What must be added to a session's id to make it unique.

    An id of a day and a counter recurs on other machines and after a deletion, so it gets the session's start. A name
    that the user chose recurs in other folders, so it gets the folder. Both survive the import into the database.
    """
    if re.fullmatch(r"\d{8}_\d{1,5}", id):
        return str((core.to_millis(session.get("created_at")) or 0) // 1000)
    return "" if re.fullmatch(r"\d{8}_\d{6}", id) else as_text(session.get("working_dir"))


def _thread(id: str, session: Json) -> Transcript:
    thread, kind = Transcript("goose", id, _scope(id, session)), session.get("session_type")
    thread.set_time(session.get("created_at"))
    thread.set_folder(session.get("working_dir"))
    title = as_text(session.get("name")) or as_text(session.get("description"))
    if session.get("user_set_name"):
        thread.describe(name=title)
    elif title not in ("CLI Session", "New Chat"):
        thread.describe(title=title)
    if kind == "sub_agent":
        thread.set_parent("")
    elif kind in ("scheduled", "hidden") or session.get("schedule_id"):
        thread.header["scripted"] = True
    return thread


def _fill(reading: Reading, session: Json, messages: list[Json], usage_rows: list[Json]) -> Reading:
    thread = reading.threads[0]
    model = as_text(as_dict(embedded(session.get("model_config_json"))).get("model_name"))
    MessageParser(reading, model).add_all(messages)
    if not thread.messages:
        return reading
    # The totals also cover what was spent before the database had a table of usage.
    rest = [
        max(0, as_count(session.get(f"accumulated_{name}")) - sum(as_count(row.get(name)) for row in usage_rows))
        for name in _COUNTS
    ]
    _usage(thread, "session", model, rest)
    itemised = sum(billing.dollars(row.get("cost")) for row in usage_rows)
    billing.note(thread, "session", usd=billing.dollars(session.get("accumulated_cost")) - itemised)
    for row in usage_rows:
        thread.set_time(row.get("created_timestamp"))
        counts = [as_count(row.get(name)) for name in _COUNTS]
        _usage(thread, str(row.get("id")), as_text(row.get("model")) or model, counts)
        billing.note(thread, str(row.get("id")), usd=row.get("cost"))
    return reading


def _usage(thread: Transcript, id: str, model: str, counts: list[int]) -> None:
    input, output, *cached = counts
    if any(counts):
        thread.usage(id, model, max(0, input - sum(cached)), output, *cached)

"""OpenCode: sessions, messages and parts, as rows of opencode.db or, up to 1.1, as a tree of JSON files."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress

import apsw

from callimachus import core
from callimachus.core import Json
from callimachus.sources import session_tables, sqlite
from callimachus.sources.contract import Item, names_in
from callimachus.sources.jsonl import embedded
from callimachus.sources.opencode import tree
from callimachus.sources.opencode.session import MessagePart, SessionBuilder
from callimachus.sources.transcript import Reading
from callimachus.sources.values import as_dict, as_text

_SESSION = "id parent_id workspace_id directory title time_created time_updated revert permission"
_WATCHED = {"message": "time_updated data", "part": "time_updated data", "session_message": ""}


def find(roots: list[str]) -> Iterable[Item]:
    """List the databases, and the sessions in the older tree of files."""
    return find_stores("opencode", roots)


def split(item: Item) -> Iterable[Item]:
    """List the sessions in a database."""
    return session_tables.split(item, "session", _SESSION, _WATCHED)


def read(item: Item, cursor: Json | None) -> Reading:
    """Read one session whole."""
    return read_session("opencode", item)


def find_stores(source: str, roots: list[str]) -> list[Item]:
    """Do `find` for OpenCode or for Kilo Code. Each hint lists the databases, since any may hold a later copy."""
    chosen = os.environ.get(f"{source.upper()}_DB", "")  # A bare name is meant within the data folder.
    paths = []
    for root in roots:
        names = [name for name in names_in(root) if name.startswith((source, "opencode")) and name.endswith(".db")]
        paths += [root, *(os.path.join(root, name) for name in [*names, chosen] if name)]
    databases = tuple(session_tables.distinct(paths))
    trees = (item._replace(hint=databases) for root in roots for item in tree.find(root))
    return [*(sqlite.database_item(path, databases) for path in databases), *trees]


def read_session(source: str, item: Item) -> Reading:
    """Do `read` for OpenCode or for Kilo Code. The reading is empty if another store has a later copy."""
    if not item.part:
        id = os.path.basename(item.path).removesuffix(".json")
        imported = any(_last_change(path, id) is not None for path in item.hint)
        return Reading() if imported else tree.read(source, id, item.path)
    with sqlite.opened(item.path) as db:
        row = session_tables.session_row(db, "session", _SESSION, item.part)
        # Every release channel has a database, and each may have imported the same tree.
        own = core.to_millis(row.get("time_updated")) or 0, item.path
        others = ((_last_change(path, item.part), path) for path in item.hint if path != item.path)
        if not row or any(changed is not None and (changed, path) > own for changed, path in others):
            return Reading()
        return _read_rows(source, db, row)


def _last_change(path: str, id: str) -> int | None:
    """When a database's copy of a session last changed. None if it has no messages of it, or is broken."""
    with suppress(apsw.Error), sqlite.opened(path) as db:
        if list(sqlite.select(db, "message", "id", "WHERE session_id = ? LIMIT 1", id)):
            row = session_tables.session_row(db, "session", "id time_updated", id)
            return (core.to_millis(row.get("time_updated")) or 0) if row else None
    return None


def _read_rows(source: str, db: apsw.Connection, row: Json) -> Reading:
    id = row["id"]
    described = {name: embedded(row.get(name)) for name in ("revert", "permission")}
    described |= {"parentID": row.get("parent_id"), "time": {"created": row.get("time_created")}}
    session = SessionBuilder(source, id, row | described)
    session.thread.best_copy = True
    if workspace := as_text(row.get("workspace_id")):
        session.thread.describe(branch=session_tables.session_row(db, "workspace", "branch", workspace).get("branch"))
    parts: dict[str, list[MessagePart]] = {}
    for part in session_tables.rows_of(db, "part", "id message_id data", id, "id"):
        parts.setdefault(as_text(part.get("message_id")), []).append(MessagePart(str(part.get("id")), part.get("data")))
    for message in session_tables.rows_of(db, "message", "id time_created data", id, "time_created id"):
        key = str(message.get("id"))
        session.thread.set_time(message.get("time_created"))
        session.add(key, as_dict(embedded(message.get("data"))), parts.pop(key, []))
    if not session.thread.messages:  # A later release may move to this table, and that must not go unnoticed.
        for message in session_tables.rows_of(db, "session_message", "type", id, ""):
            session.reading.records += 1
            session.reading.note_unknown(f"session_message/{message['type']}")
    return session.finish()

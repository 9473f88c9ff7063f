"""OpenCode: sessions, messages and parts, as rows of opencode.db or, up to 1.1, as a tree of JSON files.

OpenCode 2 copies each session into tables of its own, and leaves the older tables as they are.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile

import apsw

from callimachus import core
from callimachus.core import Json
from callimachus.sources import session_tables, sqlite
from callimachus.sources.contract import Item, names_in
from callimachus.sources.jsonl import embedded
from callimachus.sources.opencode import tree, version_2
from callimachus.sources.opencode.session import MessagePart, SessionBuilder
from callimachus.sources.transcript import Reading
from callimachus.sources.values import as_dict, as_text

_SESSION = "id parent_id workspace_id directory path title time_created time_updated revert permission"
_SESSION_2 = f"{_SESSION} fork_session_id"
_WATCHED = {"message": "time_updated data", "part": "time_updated data", "session_message": "time_updated data"}
_WATCHED_2 = {"session_message": "time_updated data", "session_part": "time_updated data", "session_inbox": "payload"}


def find(roots: list[str]) -> Iterable[Item]:
    """List the databases, and the sessions in the older tree of files."""
    return find_stores("opencode", roots)


def split(item: Item) -> Iterable[Item]:
    """List the sessions in a database."""
    with sqlite.opened(item.path) as db:
        has_old, has_new = (bool(sqlite.columns(db, table)) for table in ("session", "session_v2"))
    old = session_tables.split(item, "session", _SESSION, _WATCHED) if has_old or not has_new else []
    sessions = {session.part: session for session in old}
    for session in session_tables.split(item, "session_v2", _SESSION_2, _WATCHED_2) if has_new else []:
        earlier = sessions.get(session.part)  # OpenCode 1 may still be writing to it.
        sessions[session.part] = session._replace(stamp=f"{session.stamp} {earlier.stamp}") if earlier else session
    return list(sessions.values())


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
        row = _session_row(db, item.part)
        # Every release channel has a database, and each may have imported the same tree.
        own = _updated_at(row), item.path
        others = ((_last_change(path, item.part), path) for path in item.hint if path != item.path)
        if not row or any(changed is not None and (changed, path) > own for changed, path in others):
            return Reading()
        return _read_rows(source, db, row)


def _session_row(db: apsw.Connection, id: str) -> Json:
    """The later of a session's rows in the two versions' tables. It is empty if neither has one."""
    rows = [session_tables.session_row(db, table, _SESSION_2, id) for table in ("session_v2", "session")]
    return max(filter(None, rows), key=_updated_at, default={})


def _updated_at(row: Json) -> int:
    return core.to_millis(row.get("time_updated")) or 0


def _last_change(path: str, id: str) -> int | None:
    """When a database's copy of a session last changed. None if it has no messages of it, or is broken."""
    with suppress(apsw.Error), sqlite.opened(path) as db:
        for table in ("message", "session_message"):
            if list(sqlite.select(db, table, "id", "WHERE session_id = ? LIMIT 1", id)):
                row = _session_row(db, id)
                return _updated_at(row) if row else None
    return None


def _read_rows(source: str, db: apsw.Connection, row: Json) -> Reading:
    id = row["id"]
    described = {name: embedded(row.get(name)) for name in ("revert", "permission")}
    described |= {"parentID": row.get("parent_id"), "time": {"created": row.get("time_created")}}
    session = SessionBuilder(source, id, row | described)
    session.thread.best_copy = True
    session.thread.set_forked_from(as_text(row.get("fork_session_id")))
    if workspace := as_text(row.get("workspace_id")):
        session.thread.describe(branch=session_tables.session_row(db, "workspace", "branch", workspace).get("branch"))
    # What both versions hold is read from the older tables, since only those have the ids of its parts.
    old_messages = _add_old_messages(session, db, id)
    new_row = session_tables.session_row(db, "session_v2", "id time_updated", id)
    if old_messages and _updated_at(new_row) > _updated_at(session_tables.session_row(db, "session", _SESSION, id)):
        _abandon_undone(session, db, old_messages)
    if new_row or not old_messages:
        version_2.add_messages(session, db, row, set(old_messages))
    return session.finish()


def _add_old_messages(session: SessionBuilder, db: apsw.Connection, id: str) -> list[str]:
    """Add a session's messages from OpenCode 1's tables, and return their ids in order."""
    parts: dict[str, list[MessagePart]] = {}
    for part in session_tables.rows_of(db, "part", "id message_id data", id, "id"):
        parts.setdefault(as_text(part.get("message_id")), []).append(MessagePart(str(part.get("id")), part.get("data")))
    ids = []
    for message in session_tables.rows_of(db, "message", "id time_created data", id, "time_created id"):
        ids.append(key := str(message.get("id")))
        session.thread.set_time(message.get("time_created"))
        session.add(key, as_dict(embedded(message.get("data"))), parts.pop(key, []))
    return ids


def _abandon_undone(session: SessionBuilder, db: apsw.Connection, old_messages: list[str]) -> None:
    """An undo in OpenCode 2 deletes only its own copies, so the last prompts that it lacks were undone."""
    native_id = session.thread.header["native_id"]
    kept = {row.get("id") for row in session_tables.rows_of(db, "session_message", "id", native_id, "")}
    for id in takewhile(lambda id: id not in kept, reversed(old_messages)):
        if id in session.thread.messages:
            session.thread.abandon_from(id)

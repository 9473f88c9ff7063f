"""The tables of an agent's database that seem to hold conversations, and that its reader does not know."""

from __future__ import annotations

import re
from contextlib import suppress

import apsw

from callimachus.sources import sqlite

_OPENCODE = """session message part session_v2 session_message session_part session_inbox session_input session_pending
    session_entry session_context_epoch todo instruction_entry instruction_state job schedule blob_ref"""
_KNOWN = {
    "opencode": _OPENCODE,
    "kilo": _OPENCODE,
    "crush": "sessions messages files read_files",
    "goose": "sessions messages usage_ledger threads thread_messages",
}
"""The tables that each reader reads, or knows to hold nothing more."""
_CONVERSATION = r"(?:session|chat|conversation|thread|message|turn)"
_OF_SESSIONS = rf"(?:{_CONVERSATION}_)?{_CONVERSATION}s?(?:_?v?\d+|_new|_next)?"
_MAY_HOLD_SECRETS = r"share|account|credential|secret|token|auth"


def row_counts(source: str, path: str) -> dict[str, int]:
    """How many rows each such table has, if any. No row is read, and a database that cannot be opened has none."""
    counts = {}
    with suppress(apsw.Error, OSError), sqlite.opened(path) as db:
        for table in list(sqlite.select(db, "sqlite_schema", "name", "WHERE type = 'table' AND rootpage")):
            name = table["name"]
            if not name.isidentifier() or name in _KNOWN.get(source, "").split() or re.search(_MAY_HOLD_SECRETS, name):
                continue
            names_one = any(re.fullmatch(rf"{_CONVERSATION}_id|role", column) for column in sqlite.columns(db, name))
            if names_one or re.search(_CONVERSATION, name.lower()):
                counts[name] = db.execute(f'SELECT count(*) FROM "{name}"').get
    return {name: count for name, count in counts.items() if count}


def holds_sessions(table: str) -> bool:
    """Whether a table's name says that it is the very list of sessions or of messages, as `session_v3` does."""
    return bool(re.fullmatch(_OF_SESSIONS, table.lower()))

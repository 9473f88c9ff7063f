"""Databases with a row for each session and further tables of rows that name it in `session_id`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import apsw

from callimachus import core
from callimachus.core import Json
from callimachus.sources import sqlite
from callimachus.sources.contract import Item

_TAIL = 24
"""How many of a session's newest rows are watched for changes in place. Agents rewrite only the turn in progress."""
_ROW_SIZE = 2000
"""Bytes, roughly. Measuring would mean reading the whole database."""


def distinct(paths: Iterable[str]) -> list[str]:
    """The files that exist, each under the first of its names."""
    names: dict[str, str] = {}
    for path in filter(os.path.isfile, paths):
        names.setdefault(os.path.realpath(path), path)
    return list(names.values())


def split(item: Item, table: str, fields: str, children: Mapping[str, str]) -> list[Item]:
    """List an item for each session in a database.

    Its stamp covers `fields` and, in each child table, the number of rows and the named columns of the newest. Counting
    needs only an index, so old rows are never visited.
    """
    with sqlite.opened(item.path) as db:
        if "id" not in sqlite.columns(db, table):
            raise ValueError(f"it has no table of sessions called {table!r}")
        queries = list(filter(None, (_summary_query(db, *child) for child in children.items())))
        parts = []
        for session in sqlite.select(db, table, fields):
            if (id := session["id"]) and isinstance(id, str):
                marks: list[Any] = [db.execute(query, (id,)).fetchall()[0] for query in queries]
                rows = sum(mark[0] for mark in marks)
                updated = core.to_millis(session.get("time_updated") or session.get("updated_at")) or 0
                stamp = f"{rows}:{updated * 1_000_000}:{core.digest(ascii((session, marks)))}"  # Sorts as a file's.
                parts.append(Item(item.path, stamp, rows * _ROW_SIZE, item.hint, part=id))
        return parts


def _summary_query(db: apsw.Connection, table: str, watched: str) -> str:
    """A query for a session's row count and what shows a change in its newest rows. Empty if the table is absent."""
    present = sqlite.columns(db, table)
    if "session_id" not in present:
        return ""
    # A time can be too coarse to tell two writes apart, so the size of the content is watched too.
    terms = [
        f"total({name})" if "updated" in name else f"total(octet_length({name}))"
        for name in watched.split()
        if name in present
    ]
    own = f"FROM {table} WHERE session_id = ?1"
    newest = f"SELECT rowid {own} ORDER BY rowid DESC LIMIT {_TAIL}"
    return (
        f"SELECT {', '.join([f'(SELECT count(*) {own})', 'max(rowid)', *terms])} FROM {table} WHERE rowid IN ({newest})"
    )


def session_row(db: apsw.Connection, table: str, fields: str, id: str) -> Json:
    """The named fields of one session. It is empty if the session is not there."""
    return next(iter(list(sqlite.select(db, table, fields, "WHERE id = ?", id))), {})


def rows_of(db: apsw.Connection, table: str, fields: str, session: str, order: str) -> Iterable[Json]:
    """A session's rows, by those columns of `order` that the table has and then as they were inserted."""
    present = sqlite.columns(db, table)
    keys = ", ".join([*(name for name in order.split() if name in present), "rowid"])
    return sqlite.select(db, table, fields, f"WHERE session_id = ? ORDER BY {keys}", session)

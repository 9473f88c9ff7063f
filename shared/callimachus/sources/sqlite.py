"""Read another program's database while it is in use. Select named tables and keys only: some hold credentials."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import apsw

from callimachus.sources.contract import Item, file_item


def database_item(path: str, hint: Any = None) -> Item:
    """An item for a database, which also counts as changed when its write-ahead log does.

    Recent rows live only in that log. Merely reading can create an empty one, which is no change.
    """
    log = f"{path}-wal"
    try:
        status = os.stat(log)
    except OSError:
        status = None
    item = file_item(path, hint=hint)
    # Not the log's change time, which a reader moves when it sets the log's owner.
    logged = f" {status.st_size}:{status.st_mtime_ns}" if status and status.st_size else ""
    return item._replace(stamp=item.stamp + logged, splits=True)


@contextmanager
def opened(path: str) -> Iterator[apsw.Connection]:
    """Open a database read-only. Every query inside sees the same snapshot."""
    try:
        db = _connect(path, "mode=ro")
    except (apsw.CantOpenError, apsw.ReadOnlyError):
        if os.path.exists(f"{path}-wal"):
            raise
        db = _connect(path, "immutable=1")  # Closed cleanly, in a folder where no sidecar can be made.
    with closing(db):
        yield db


def _connect(path: str, options: str) -> apsw.Connection:
    db = apsw.Connection(f"{Path(path).as_uri()}?{options}", apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
    db.set_busy_timeout(2000)
    # A database can come with a cloned repository, and a view can run for ever.
    db.config(apsw.SQLITE_DBCONFIG_ENABLE_VIEW, 0)
    db.config(apsw.SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0)
    db.execute("BEGIN; SELECT count(*) FROM sqlite_schema").fetchall()
    return db


def columns(db: apsw.Connection, table: str) -> set[str]:
    """The names of a table's columns. It is empty if there is no such table."""
    return {str(name) for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))}


def select(db: apsw.Connection, table: str, wanted: str, rest: str = "", *values: Any) -> Iterator[dict[str, Any]]:
    """Yield rows with whichever wanted columns this version of the table has.

    Bytes that are not UTF-8 become U+FFFD. `table`, `wanted` and `rest` are ours; anything from outside goes in
    `values`.
    """
    present = columns(db, table)
    if names := [name for name in wanted.split() if name in present]:
        fields = ", ".join(f"""iif(typeof("{name}") = 'text', CAST("{name}" AS BLOB), "{name}")""" for name in names)
        for row in db.execute(f'SELECT {fields} FROM "{table}" {rest}', values):
            cells = (cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in row)
            yield dict(zip(names, cells, strict=True))

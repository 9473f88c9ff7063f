"""The table `items`: how far each piece of an agent's history was read, and how well that went."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from callimachus import sources
from callimachus.core import Json
from callimachus.indexing.report import Listing
from callimachus.sources.contract import Item
from callimachus.sources.transcript import Reading
from callimachus.store import index
from callimachus.store.index import Db


class RecordCounts(NamedTuple):
    records: int
    unknown: Counter[str]
    """How many of them the reader did not know, by type."""


def stamps(db: Db, listing: Listing) -> dict[tuple[str, str], Any]:
    """The stamp that each item had when it was read, by its source and key.

    The files of unchanged folders are left out, as they are in the listing.
    """
    found: dict[tuple[str, str], Any] = {}
    for source in sources.SOURCES:
        marks = listing.marks.get(source)
        if marks and marks.before:
            folders = {folder for folder, mark in marks.before.items() if marks.now.get(folder) != mark}
            folders |= {os.path.dirname(key) for name, key in listing.found if name == source}
            rows = [row for folder in folders for row in _directly_in(db, source, folder)]
        else:
            rows = index.rows(db, "SELECT path, stamp FROM items WHERE source = ?", source)
        found |= {(source, key): stamp for key, stamp in rows}
    return found


def _directly_in(db: Db, source: str, folder: str) -> list[tuple[str, Any]]:
    """The key and stamp of each item in a folder, but not in its subfolders."""
    select = "SELECT path, stamp FROM items WHERE source = ? AND path > ? AND path < ?"
    below = index.rows(db, select, source, folder + os.sep, folder + chr(ord(os.sep) + 1))
    return [(key, stamp) for key, stamp in below if os.path.dirname(key) == folder]


def cursor(db: Db, source: str, key: str) -> Json | None:
    """Where the reader stopped, if it can go on from there."""
    saved = db.execute("SELECT cursor FROM items WHERE source = ? AND path = ?", (source, key)).get
    return json.loads(saved) if saved else None


def problem(db: Db, source: str, key: str) -> str | None:
    """What went wrong when an item was last read."""
    found: str | None = db.execute("SELECT problem FROM items WHERE source = ? AND path = ?", (source, key)).get
    return found


def record_counts(db: Db, source: str) -> list[RecordCounts]:
    """The counts of each of a source's items that has any records, newest first."""
    select = "SELECT records, unknown FROM items WHERE source = ? AND records > 0 ORDER BY changed DESC"
    return [
        RecordCounts(records, Counter(json.loads(unknown or "{}")))
        for records, unknown in index.rows(db, select, source)
    ]


def save(db: Db, source: str, item: Item, reading: Reading, growth: str | None, *, retry: bool) -> None:
    """Note that an item was read. With `retry` its stamp is left out, so that the next pass reads it again.

    `growth` is what `stalls` keeps of it.
    """
    db.execute(
        "INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            source,
            item.key,
            None if retry else item.stamp,
            json.dumps(reading.cursor) if reading.cursor else None,
            reading.records,
            reading.malformed,
            json.dumps(reading.unknown) if reading.unknown else None,
            reading.problem or None,
            changed_at(item),
            growth,
        ),
    )


def remove(db: Db, sources_and_keys: Iterable[tuple[str, str]]) -> None:
    """Drop what is noted of items that are gone."""
    db.executemany("DELETE FROM items WHERE source = ? AND path = ?", sources_and_keys)


def remove_all(db: Db) -> None:
    """Have every item read again."""
    db.execute("DELETE FROM items")


def drop_cursors(db: Db, keys: Iterable[str]) -> None:
    """Have these items read from their start when they next change."""
    db.execute("UPDATE items SET cursor = NULL WHERE path IN (SELECT value FROM json_each(?))", (index.as_list(keys),))


def changed_at(item: Item | None) -> float:
    """When an item's file was last written, in seconds, or 0 if there is none."""
    try:
        return os.stat(item.path).st_mtime if item else 0
    except OSError:
        return 0

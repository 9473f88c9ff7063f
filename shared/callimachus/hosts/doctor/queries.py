"""Look at the caches without changing them, and the queries that only the doctor has."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from callimachus import core
from callimachus.store import index
from callimachus.store.index import Db


class NothingIndexed(Exception):
    """Ends a check that needs the index. The check `last pass` says why there is none."""


class ItemName(NamedTuple):
    """A piece of an agent's history, such as a file, as the index names it."""

    source: str
    path: str


class IndexedArchive(NamedTuple):
    """How much of a thread's archive the index has taken in."""

    number: int
    sizes: dict[str, int]
    """The size that each machine's file had at that time."""


class MessagePlace(NamedTuple):
    """A message's key in the index, and where the archive has it."""

    key: int
    machine: str
    frame: int
    line: int


@contextmanager
def read_only(path: Path) -> Iterator[Db]:
    """Open a cache so that nothing can be written, and so that an indexer's commits meanwhile do not show."""
    with closing(core.connect(path, 5)) as db:
        db.execute("PRAGMA query_only = ON")
        with db:
            yield db


@contextmanager
def opened_index() -> Iterator[Db]:
    """The index, read only. If there is none, NothingIndexed is raised and none is made."""
    path = index.path()
    if not path.exists():
        raise NothingIndexed
    with read_only(path) as db:
        if not has_tables(db):
            raise NothingIndexed
        yield db


def has_tables(db: Db) -> bool:
    """False for a cache whose creation was cut short."""
    return bool(db.execute("PRAGMA user_version").get == 1)


def passes_integrity_check(db: Db) -> bool:
    return bool(db.execute("PRAGMA integrity_check(1)").get == "ok")


def known_items(db: Db) -> set[ItemName]:
    """Every piece of history that the last pass saw."""
    return {ItemName(*row) for row in index.rows(db, "SELECT source, path FROM items")}


def unreadable_items(db: Db) -> Counter[str]:
    """By source, how many items could not be read at all. Any other problem comes with a malformed record."""
    return Counter(index.column(db, "SELECT source FROM items WHERE problem IS NOT NULL AND malformed = 0"))


def item_of_each_thread(db: Db) -> dict[str, ItemName]:
    """By id, where each of the user's threads was last read from. The path is empty if only the archive has it."""
    found = index.rows(db, "SELECT id, source, coalesce(item, '') FROM own_threads ORDER BY id")
    return {id: ItemName(source, path) for id, source, path in found}


def newest_conversation(db: Db, source: str, started_after: float) -> str | None:
    """The id of the last conversation that an agent began after a time, even if it is not shown."""
    select = "SELECT id FROM threads WHERE source = ? AND started_at > ? AND NOT subagent AND author IS NULL"
    ids = index.column(db, f"{select} ORDER BY started_at DESC LIMIT 1", source, started_after)
    return ids[0] if ids else None


def indexed_archive(db: Db, id: str) -> IndexedArchive | None:
    """None if the index does not have the thread."""
    for number, sizes in index.rows(db, "SELECT no, archived FROM threads WHERE id = ?", id):
        return IndexedArchive(number, json.loads(sizes or "{}"))
    return None


def message_places(db: Db, number: int) -> set[MessagePlace]:
    """Those of all the messages of one thread."""
    select = "SELECT key, machine, frame, line FROM messages WHERE id BETWEEN ? AND ?"
    return {MessagePlace(*row) for row in index.rows(db, select, *index.message_range(number))}

"""The layout of vectors.db.

A vector is keyed by its model and its text, so nothing is embedded twice, whatever is rebuilt.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from callimachus import core
from callimachus.store import index
from callimachus.store.index import Db

_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE vectors (key INTEGER PRIMARY KEY, vector);
CREATE TABLE threads (no INTEGER PRIMARY KEY, id TEXT UNIQUE, state);
-- `signs` is a vector's signs, one bit each: all that the first scan of a search reads.
CREATE TABLE chunks (id INTEGER PRIMARY KEY, at, signs, vector, message, start)
"""
CHUNK_BITS = 20
"""A chunk's id is its thread's number here, shifted by this much, plus its position."""


def path() -> Path:
    """Where the vectors are. They are outside the index's folder, so that they outlive it."""
    return core.cache_dir() / "vectors1" / "vectors.db"


@contextmanager
def opened(*, reset: bool = False) -> Iterator[Db]:
    """Open the vectors, creating the file if need be. `reset` empties it first."""
    with closing(core.open_cache(path(), _SCHEMA, reset=reset)) as db:
        yield db


def model_in_use() -> str | None:
    """The model that `embed` last ran with. Until then search is by keyword, and nothing runs in the background."""
    if not path().exists():
        return None
    with suppress(*core.DAMAGE), opened() as db:
        return index.get_meta(db, "model") or None
    return None


def key_of(model: str, text: str) -> int:
    """The key of the vector that a model gives a text."""
    return index.thread_key(core.digest(model, text))


def chunk_range(number: int) -> tuple[int, int]:
    """The lowest and the highest id that a thread's chunks can have."""
    return number << CHUNK_BITS, ((number + 1) << CHUNK_BITS) - 1


def held(db: Db, keys: Iterable[int]) -> dict[int, bytes]:
    """The vectors that are stored under any of these keys."""
    return dict(
        index.rows(
            db, "SELECT v.key, vector FROM json_each(?) j JOIN vectors v ON v.key = j.value", index.as_list(keys)
        )
    )


def save(db: Db, by_key: dict[int, bytes]) -> None:
    """Store vectors, in a transaction of their own."""
    with db:
        db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", by_key.items())


def count_threads(db: Db) -> int:
    """How many threads have their chunks here."""
    return int(db.execute("SELECT count(*) FROM threads").get)


def signs(vector: bytes) -> bytes:
    """One bit for each signed byte of a vector, set where it is not negative."""
    bits = vector.translate(b"1" * 128 + b"0" * 128)
    return int(bits, 2).to_bytes((len(vector) + 7) // 8)


def drop(db: Db, threads: Iterable[str]) -> None:
    """Remove the chunks of the threads with these ids. Their vectors stay until `scrub`."""
    for number in index.column(
        db, "DELETE FROM threads WHERE id IN (SELECT value FROM json_each(?)) RETURNING no", index.as_list(threads)
    ):
        db.execute("DELETE FROM chunks WHERE id BETWEEN ? AND ?", chunk_range(number))


def drop_threads(threads: Iterable[str]) -> None:
    """Open the vectors, if there are any, and remove the chunks of these threads."""
    if path().exists():
        with suppress(*core.DAMAGE), opened() as db, db:
            drop(db, threads)


def scrub() -> None:
    """Erase every vector that no thread uses. Forgetting needs this, since a vector gives much of its text away."""
    if path().exists():
        try:
            with opened() as db:
                db.execute("DELETE FROM vectors WHERE key NOT IN (SELECT vector FROM chunks)")
                db.execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        except core.DAMAGE:
            with opened(reset=True):
                pass

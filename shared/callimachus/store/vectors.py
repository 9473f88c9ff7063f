"""vectors.db. A vector is keyed by its model and its text, so nothing is embedded twice, whatever is rebuilt."""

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


def path() -> Path:
    return core.cache_dir() / "vectors1" / "vectors.db"


@contextmanager
def opened(*, reset: bool = False) -> Iterator[Db]:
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
    return index.thread_key(core.digest(model, text))


def chunk_range(number: int) -> tuple[int, int]:
    return number << CHUNK_BITS, ((number + 1) << CHUNK_BITS) - 1


def held(db: Db, keys: Iterable[int]) -> dict[int, bytes]:
    return dict(
        index.rows(
            db, "SELECT v.key, vector FROM json_each(?) j JOIN vectors v ON v.key = j.value", index.as_list(keys)
        )
    )


def signs(vector: bytes) -> bytes:
    bits = vector.translate(b"1" * 128 + b"0" * 128)
    return int(bits, 2).to_bytes((len(vector) + 7) // 8)


def drop(db: Db, threads: Iterable[str]) -> None:
    for number in index.column(
        db, "DELETE FROM threads WHERE id IN (SELECT value FROM json_each(?)) RETURNING no", index.as_list(threads)
    ):
        db.execute("DELETE FROM chunks WHERE id BETWEEN ? AND ?", chunk_range(number))


def drop_threads(threads: Iterable[str]) -> None:
    if path().exists():
        with suppress(*core.DAMAGE), opened() as db, db:
            drop(db, threads)


def scrub() -> None:
    """A vector gives much of its text away, so forgetting takes every one that no thread uses."""
    if path().exists():
        try:
            with opened() as db:
                db.execute("DELETE FROM vectors WHERE key NOT IN (SELECT vector FROM chunks)")
                db.execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        except core.DAMAGE:
            with opened(reset=True):
                pass

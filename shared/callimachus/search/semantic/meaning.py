"""Find what is close in meaning to a query.

The signs of the vectors, which are quick to compare, pick the candidates. The whole vectors then order them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import apsw

from callimachus import core
from callimachus.search.rank import Nearby
from callimachus.search.semantic import model
from callimachus.store import index, thread_rows, vectors
from callimachus.store.index import Db
from callimachus.store.vectors import CHUNK_BITS

if TYPE_CHECKING:
    from callimachus.search.postings import Lookup

_LONGEST_QUERY = 2000
_BY_SIGNS = 1500
"""How many chunks the comparison of signs keeps."""
_DEPTH = 100
"""A thread's closeness is its best cosine less that of the chunk at this depth."""
_UNRELATED = 0.15
"""The least that is subtracted. With the default model, unrelated sentences have cosines around 0.1."""
_EMBEDDED_ON_THE_SPOT = 200


class _CloseChunk(NamedTuple):
    thread: str
    message_key: int
    start: int
    cosine: float


class _Located(NamedTuple):
    """Where a chunk's message is in the index."""

    thread: int
    message: int
    first_passage: int | None


@contextmanager
def _opened_for_search() -> Iterator[Db]:
    """Open the vectors for searching, or raise a Failure that says why they cannot be used."""
    in_use = vectors.model_in_use()
    if in_use != model.configured():
        cause = "there are no vectors yet" if in_use is None else "embeddings.model has changed"
        raise core.Failure(cause, "run `callimachus embed`")
    import sqlite_vec

    try:
        with vectors.opened() as db:
            db.enable_load_extension(True)
            db.load_extension(sqlite_vec.loadable_path())
            yield db
    except core.DAMAGE:
        with vectors.opened(reset=True):
            raise core.Failure("the vectors were damaged", "run `callimachus embed`") from None
    except (AttributeError, apsw.ExtensionLoadingError):
        raise core.Failure("this SQLite cannot load sqlite-vec", "reinstall apsw and sqlite-vec from wheels") from None


def nearby_threads(index_db: Db, text: str, lookup: Lookup) -> tuple[dict[int, Nearby], str | None]:
    """The threads that are close to a text and pass the filters, by number, and a notice if many have no vectors."""
    with _opened_for_search() as db:
        [vector] = model.load().embed([text[:_LONGEST_QUERY]], query=True)
        allowed = None if lookup.allowed is None else _ids_of(index_db, lookup.allowed)
        closest = _closest_chunks(db, vector, lookup.since or 0, allowed)
        embedded = vectors.count_threads(db)
    floor = _UNRELATED
    if len(closest) == _DEPTH:
        floor = max(floor, closest[-1].cosine)
    found: dict[int, Nearby] = {}
    for chunk in closest:
        for place in _locate(index_db, chunk):
            if chunk.cosine > floor and lookup.filtered([place.first_passage or 0], by_thread=False):
                found.setdefault(place.thread, Nearby(chunk.cosine - floor, place.message, chunk.start))
    total = thread_rows.count_shown(index_db)
    if embedded < total * 0.9 - 2:  # The newest few are always waiting for the background pass.
        return found, f"{embedded:,} of {total:,} threads have vectors; `callimachus embed` does the rest."
    return found, None


def _ids_of(index_db: Db, numbers: set[int]) -> list[str]:
    """The vectors outlive the index, so the two number their threads differently and share only the ids."""
    select = "SELECT t.id FROM json_each(?) j JOIN threads t ON t.no = j.value"
    return index.column(index_db, select, index.as_list(numbers))


def _closest_chunks(db: Db, vector: bytes, since: int, threads: list[str] | None) -> list[_CloseChunk]:
    """The chunks that are closest to a vector, closest first, in these threads or in all."""
    condition = "at >= ?"
    values: list[int | str] = [since]
    if threads is not None:
        condition += f" AND id >> {CHUNK_BITS} IN (SELECT no FROM threads WHERE id IN (SELECT value FROM json_each(?)))"
        values.append(index.as_list(threads))
    select = f"""SELECT t.id, c.message, c.start, 1 - vec_distance_cosine(vec_int8(v.vector), vec_int8(?)) AS cosine
        FROM (SELECT id FROM chunks WHERE {condition}
              ORDER BY vec_distance_hamming(vec_bit(signs), vec_bit(?)) LIMIT {_BY_SIGNS}) first
        JOIN chunks c USING (id) JOIN vectors v ON v.key = c.vector JOIN threads t ON t.no = c.id >> {CHUNK_BITS}
        ORDER BY cosine DESC LIMIT {_DEPTH}"""
    return [_CloseChunk(*row) for row in index.rows(db, select, vector, *values, vectors.signs(vector))]


def _locate(index_db: Db, chunk: _CloseChunk) -> list[_Located]:
    """Empty if the chunk's message has left the index, or now belongs to another thread."""
    select = (
        "SELECT t.no, m.id, m.first_passage FROM threads t JOIN messages m ON m.key = ? "
        f"AND m.id >> {index.MESSAGE_BITS} = t.no WHERE t.id = ? AND NOT m.inherited AND m.role < {index.TOOL}"
    )
    return [_Located(*row) for row in index.rows(index_db, select, chunk.message_key, chunk.thread)]


def cosines(text: str, others: Sequence[str]) -> list[float]:
    """The cosine of a text with each of some short ones, such as facts.

    Those that have no vector yet get one, up to a limit. Beyond it their cosine is 0.
    """
    import numpy

    with _opened_for_search() as db:
        embedder = model.load()
        keys = [vectors.key_of(model.configured(), other) for other in others]
        embeddings = vectors.held(db, keys)
        missing = {key: other for key, other in zip(keys, others, strict=True) if key not in embeddings}
        batch = dict(islice(missing.items(), _EMBEDDED_ON_THE_SPOT))
        made = dict(zip(batch, embedder.embed(list(batch.values())), strict=True))
        vectors.save(db, made)
    embeddings |= made
    [query] = embedder.embed([text[:_LONGEST_QUERY]], query=True)
    rows = b"".join([query, *(embeddings.get(key, bytes(len(query))) for key in keys)])
    matrix = numpy.frombuffer(rows, numpy.int8).reshape(-1, len(query)).astype(numpy.float32)
    matrix /= numpy.maximum(numpy.linalg.norm(matrix, axis=1, keepdims=True), 1)
    return list(map(float, matrix[1:] @ matrix[0]))

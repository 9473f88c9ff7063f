"""What is close in meaning to a query. Signs pick the candidates, and whole vectors order them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import apsw

from callimachus import core
from callimachus.search.rank import Nearby
from callimachus.search.semantic import model
from callimachus.store import index, vectors
from callimachus.store.index import Db
from callimachus.store.vectors import CHUNK_BITS

if TYPE_CHECKING:
    from callimachus.search.postings import Lookup

_BY_SIGNS = 1500
_DEPTH = 100
"""A thread's closeness is its best cosine less that of the chunk at this depth."""
_UNRELATED = 0.15
"""The least that is subtracted. With the default model, unrelated sentences have cosines around 0.1."""
_EMBEDDED_ON_THE_SPOT = 200


@contextmanager
def _ready() -> Iterator[Db]:
    in_use = vectors.model_in_use()
    if in_use != model.configured():
        cause = "there are no vectors yet" if in_use is None else "embeddings.model has changed"
        raise core.Failure(f"{cause}", "run `callimachus embed`")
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
    """By thread number, among those that the filters let through; and a sentence if many have no vectors yet."""
    with _ready() as db:
        [vector] = model.load().embed([text[:2000]], query=True)
        condition, values = "at >= ?", [lookup.since or 0]
        if lookup.allowed is not None:
            wanted = "SELECT t.id FROM json_each(?) j JOIN threads t ON t.no = j.value"
            ids = index.as_list(index.column(index_db, wanted, index.as_list(lookup.allowed)))
            condition += (
                f" AND id >> {CHUNK_BITS} IN (SELECT no FROM threads WHERE id IN (SELECT value FROM json_each(?)))"
            )
            values.append(ids)  # type: ignore[arg-type]
        closest = index.rows(
            db,
            f"""SELECT t.id, c.message, c.start, 1 - vec_distance_cosine(vec_int8(v.vector), vec_int8(?)) AS cosine
            FROM (SELECT id FROM chunks WHERE {condition}
                  ORDER BY vec_distance_hamming(vec_bit(signs), vec_bit(?)) LIMIT {_BY_SIGNS}) first
            JOIN chunks c USING (id) JOIN vectors v ON v.key = c.vector JOIN threads t ON t.no = c.id >> {CHUNK_BITS}
            ORDER BY cosine DESC LIMIT {_DEPTH}""",
            vector,
            *values,
            vectors.signs(vector),
        )
        covered = db.execute("SELECT count(*) FROM threads").get
    floor = max(_UNRELATED, closest[-1][3] if len(closest) == _DEPTH else 0)
    found: dict[int, Nearby] = {}
    seen = set[int]().union(*lookup.in_context)
    for id, key, start, cosine in closest:
        place = "SELECT t.no, m.id, m.first_passage FROM threads t JOIN messages m ON m.key = ? "
        place += f"AND m.id >> {index.MESSAGE_BITS} = t.no WHERE t.id = ? AND NOT m.inherited AND m.role < {index.TOOL}"
        for number, message, passage in index.rows(index_db, place, key, id):
            if cosine > floor and passage not in seen:
                found.setdefault(number, Nearby(cosine - floor, message, start))
    total = index_db.execute("SELECT count(*) FROM threads WHERE size > 0").get
    gap = f"{covered:,} of {total:,} threads have vectors; `callimachus embed` does the rest."
    return found, gap if covered < total * 0.9 - 2 else None


def cosines(text: str, others: Sequence[str]) -> list[float]:
    """Of a text with each of some short ones, such as facts. Those that have no vector yet get one, up to a limit."""
    import numpy

    with _ready() as db:
        embedder = model.load()
        keys = [vectors.key_of(model.configured(), other) for other in others]
        embeddings = vectors.held(db, keys)
        missing = dict(
            [pair for pair in zip(keys, others, strict=True) if pair[0] not in embeddings][:_EMBEDDED_ON_THE_SPOT]
        )
        made = dict(zip(missing, embedder.embed(list(missing.values())), strict=True))
        with db:
            db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", made.items())
    embeddings |= made
    [query] = embedder.embed([text[:2000]], query=True)
    rows = b"".join([query, *(embeddings.get(key, bytes(len(query))) for key in keys)])
    matrix = numpy.frombuffer(rows, numpy.int8).reshape(-1, len(query)).astype(numpy.float32)
    matrix /= numpy.maximum(numpy.linalg.norm(matrix, axis=1, keepdims=True), 1)
    return list(map(float, matrix[1:] @ matrix[0]))

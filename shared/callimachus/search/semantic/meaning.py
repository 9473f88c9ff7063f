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

_BY_SIGNS = 1500
"""How many chunks the comparison of signs keeps, among all projects and again in the user's own."""
_SAMPLE = 1000
_BY_CHANCE = 100
"""A chunk's closeness is its cosine less the hundredth best among a thousand chunks taken at random. That floor does
not rise with the size of the history."""
_UNRELATED = 0.15
"""The least that is subtracted. With the default model, unrelated sentences have cosines around 0.1."""
_USUAL_FLOOR, _BUNCHED_FLOOR = 0.3, 0.65
"""The default model's floor reaches the first. A floor above the second is that of a model such as E5, whose cosines
all lie close together."""
_FURTHER_CHUNKS = 0.5
"""Each further chunk of a thread counts this much of the last. With 0, vague questions lost 4 points of hit@1."""
_EMBEDDED_ON_THE_SPOT = 200


class Neighbours(NamedTuple):
    """What is close in meaning to a query."""

    threads: dict[int, Nearby]
    """By number."""
    best_cosine: float
    notice: str | None
    """Says so if many threads have no vectors."""


class _CloseChunk(NamedTuple):
    thread: str
    message_key: int
    start: int
    cosine: float


class _Located(NamedTuple):
    """A chunk, with where its message is in the index."""

    chunk: _CloseChunk
    thread: int
    message: int
    first_passage: int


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


def neighbours(index_db: Db, text: str, lookup: Lookup, local: set[int]) -> Neighbours:
    """The threads that are close to a text and pass the filters. Other threads cannot crowd the `local` ones out."""
    groups = [lookup.allowed]
    if local:
        groups.append(local if lookup.allowed is None else local & lookup.allowed)
    with _opened_for_search() as db:
        vector = model.load().embed_query(text)
        floor = _chance_cosine(db, vector)
        closest: set[_CloseChunk] = set()
        for group in groups:
            ids = None if group is None else _ids_of(index_db, group)
            closest.update(_closest_chunks(db, vector, floor, lookup.since or 0, ids))
        embedded = vectors.count_threads(db)
    closest = {chunk._replace(cosine=_spread(chunk.cosine, floor)) for chunk in closest}
    floor = _spread(floor, floor)
    places = _locate(index_db, sorted(closest, key=lambda chunk: (-chunk.cosine, chunk)))
    wanted = set(lookup.filtered([place.first_passage for place in places], by_thread=False))
    places = [place for place in places if place.first_passage in wanted]
    total = thread_rows.count_shown(index_db)
    notice = None
    if embedded < total * 0.9 - 2:  # The newest few are always waiting for the background pass.
        notice = f"{embedded:,} of {total:,} threads have vectors; `callimachus embed` does the rest."
    return Neighbours(_per_thread(places, floor), places[0].chunk.cosine if places else 0, notice)


def _per_thread(places: list[_Located], floor: float) -> dict[int, Nearby]:
    """Add up each thread's chunks, which come closest first."""
    by_thread: dict[int, list[_Located]] = {}
    for place in places:
        by_thread.setdefault(place.thread, []).append(place)
    found = {}
    for number, its_places in by_thread.items():
        total = sum((place.chunk.cosine - floor) * _FURTHER_CHUNKS**rank for rank, place in enumerate(its_places))
        best = its_places[0]
        found[number] = Nearby(best.chunk.cosine - floor, best.message, best.chunk.start, total)
    return found


def _chance_cosine(db: Db, vector: bytes) -> float:
    """The cosine that says nothing, since so many chunks reach it. Keys are hashes, so the lowest are a fair sample."""
    select = f"""SELECT 1 - vec_distance_cosine(vec_int8(v.vector), vec_int8(?)) AS cosine
        FROM (SELECT vector FROM chunks ORDER BY vector LIMIT {_SAMPLE}) sample JOIN vectors v ON v.key = sample.vector
        ORDER BY cosine DESC LIMIT 1 OFFSET {_BY_CHANCE - 1}"""
    return max(_UNRELATED, float(db.execute(select, (vector,)).get or 0))


def _spread(cosine: float, floor: float) -> float:
    """A cosine on the default model's scale, for which our weights and thresholds were chosen."""
    return 1 - (1 - cosine) * (1 - _USUAL_FLOOR) / (1 - floor) if _BUNCHED_FLOOR < floor < 1 else cosine


def _ids_of(index_db: Db, numbers: set[int]) -> list[str]:
    """The vectors outlive the index, so the two number their threads differently and share only the ids."""
    select = "SELECT t.id FROM json_each(?) j JOIN threads t ON t.no = j.value"
    return index.column(index_db, select, index.as_list(numbers))


def _closest_chunks(db: Db, vector: bytes, floor: float, since: int, threads: list[str] | None) -> list[_CloseChunk]:
    """The chunks that are closest to a vector, with a cosine over the floor, in these threads or in all."""
    condition = "at >= ?"
    values: list[int | str] = [since]
    if threads is not None:
        condition += f" AND id >> {CHUNK_BITS} IN (SELECT no FROM threads WHERE id IN (SELECT value FROM json_each(?)))"
        values.append(index.as_list(threads))
    select = f"""SELECT t.id, c.message, c.start, 1 - vec_distance_cosine(vec_int8(v.vector), vec_int8(?)) AS cosine
        FROM (SELECT id FROM chunks WHERE {condition}
              ORDER BY vec_distance_hamming(vec_bit(signs), vec_bit(?)) LIMIT {_BY_SIGNS}) first
        JOIN chunks c USING (id) JOIN vectors v ON v.key = c.vector JOIN threads t ON t.no = c.id >> {CHUNK_BITS}
        WHERE cosine > ?"""
    return [_CloseChunk(*row) for row in index.rows(db, select, vector, *values, vectors.signs(vector), floor)]


def _locate(index_db: Db, chunks: list[_CloseChunk]) -> list[_Located]:
    """The chunks in the same order, without any whose message has left the index or now belongs to another thread."""
    select = (
        "SELECT j.key, t.no, m.id, t.id, coalesce(m.first_passage, 0) FROM json_each(?) j "
        f"CROSS JOIN messages m ON m.key = j.value CROSS JOIN threads t ON t.no = m.id >> {index.MESSAGE_BITS} "
        f"WHERE NOT m.inherited AND m.role < {index.TOOL} ORDER BY j.key"
    )
    rows = index.rows(index_db, select, index.as_list(chunk.message_key for chunk in chunks))
    return [
        _Located(chunks[position], number, message, passage)
        for position, number, message, thread, passage in rows
        if thread == chunks[position].thread
    ]


def cosines(text: str, others: Sequence[str]) -> list[float]:
    """The cosine of a text with each of some short ones, such as facts.

    Those that have no vector yet get one, up to a limit. Beyond it their cosine is 0.
    """
    with _opened_for_search() as db:
        embedder = model.load()
        keys = [vectors.key_of(model.configured(), other) for other in others]
        embeddings = vectors.held(db, keys)
        missing = {key: other for key, other in zip(keys, others, strict=True) if key not in embeddings}
        batch = dict(islice(missing.items(), _EMBEDDED_ON_THE_SPOT))
        made = dict(zip(batch, embedder.embed(list(batch.values())), strict=True))
        vectors.save(db, made)
        query = embedder.embed_query(text)
        floor = _chance_cosine(db, query)
    embeddings |= made
    found = model.cosines(query, [embeddings.get(key, bytes(len(query))) for key in keys])
    return [max(0, _spread(float(cosine), floor)) for cosine in found]

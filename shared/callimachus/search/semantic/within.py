"""Find where in a thread a query is closest in meaning, from the vectors that it already has."""

from functools import lru_cache

from callimachus.search.conclusions import Close
from callimachus.search.semantic import model
from callimachus.store import index, thread_rows, vectors
from callimachus.store.index import Db

_MOST_PLACES = 12


def closest_places(index_db: Db, text: str, number: int) -> list[Close]:
    """The places of a thread that are closest to a text, closest first. The model must be on this machine."""
    with vectors.opened() as db:
        return _closest_in(index_db, db, _embedded(model.load(), text), number)


@lru_cache(maxsize=8)
def _embedded(embedder: model.EmbeddingModel, text: str) -> bytes:
    return embedder.embed_query(text)


def _closest_in(index_db: Db, db: Db, vector: bytes, number: int) -> list[Close]:
    own_number = db.execute("SELECT no FROM threads WHERE id = ?", (thread_rows.numbered(index_db, number).id,)).get
    if own_number is None:
        return []
    # A title has no place of its own, and is filed under that of an earlier chunk.
    select = """SELECT c.message, c.start, v.vector, min(c.id) FROM chunks c JOIN vectors v ON v.key = c.vector
        WHERE c.id BETWEEN ? AND ? AND length(v.vector) = ? GROUP BY c.message, c.start"""
    chunks = index.rows(db, select, *vectors.chunk_range(own_number), len(vector))
    cosines = model.cosines(vector, [embedding for _, _, embedding, _ in chunks])
    locate = (
        "SELECT id, first_passage FROM messages WHERE key = ? AND id BETWEEN ? AND ? AND role < ? AND NOT inherited"
    )
    found = []
    for position in (-cosines).argsort()[:_MOST_PLACES]:
        key, start, _, _ = chunks[position]
        for message, passage in index.rows(index_db, locate, key, *index.message_range(number), index.TOOL):
            found.append(Close(message, passage, start, float(cosines[position])))
    return found

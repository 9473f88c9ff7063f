"""Give every thread its vectors, newest first. It commits as it goes, so it can stop at any time and resume."""

from __future__ import annotations

import time
from contextlib import closing
from typing import TypedDict

from callimachus import core
from callimachus.indexing.report import Progress
from callimachus.memory import view
from callimachus.search.semantic import chunks, model
from callimachus.store import index, journal, vectors
from callimachus.store.index import Db

_BATCH = 32
_STATE = "archived || ' ' || size || ' ' || title"


class Embedded(TypedDict):
    model: str
    embedded: int
    """Pieces of text that the model was run on."""
    threads: int
    threads_left: int


def waiting(index_db: Db, embeddings: Db) -> list[tuple[int, str, str, int]]:
    """The number, id, state and size of each thread whose vectors are missing or behind."""
    done = dict(index.rows(embeddings, "SELECT id, state FROM threads"))
    threads = index.rows(
        index_db, f"SELECT no, id, {_STATE}, prompts + 1 FROM threads WHERE size > 0 ORDER BY updated_at DESC"
    )
    states = ((number, id, core.digest(str(state)), size) for number, id, state, size in threads)
    return [thread for thread in states if done.get(thread[1]) != thread[2]]


def embed(
    progress: Progress | None = None, *, download: bool = False, cpu_seconds: float | None = None, wait: float = 0
) -> Embedded:
    """With `cpu_seconds` it uses one core, and stops once it has spent that much."""
    with core.lock("embed", wait), closing(index.open_index()) as index_db:
        try:
            return _Run(index_db, download, cpu_seconds).run(progress, reset=False)
        except core.DAMAGE:
            return _Run(index_db, download, cpu_seconds).run(progress, reset=True)


class _Run:
    def __init__(self, index_db: Db, download: bool, cpu_seconds: float | None) -> None:
        self.index, self.name, self.download = index_db, model.configured(), download
        self.threads = None if cpu_seconds is None else 1
        self.deadline = time.process_time() + (float("inf") if cpu_seconds is None else cpu_seconds)
        self.embedded = 0
        self.tombstones = core.journal_stamp(journal.TOMBSTONES)

    def _model(self) -> model.Model:
        return model.load(download=self.download, threads=self.threads)

    def run(self, progress: Progress | None, *, reset: bool) -> Embedded:
        index_db = self.index
        with vectors.opened(reset=reset) as db:
            if self.download or index.get_meta(db, "model") != self.name:
                self._model()
            with db:
                if index.get_meta(db, "model") != self.name:
                    db.execute("DELETE FROM threads; DELETE FROM chunks")
                    index.set_meta(db, "model", self.name)
            self._vectors(db, view.cached_texts())
            todo, texts = waiting(index_db, db), index.Texts(index_db)
            left, done, total = len(todo), 0, sum(size for _, _, _, size in todo)
            for number, id, state, size in todo:
                with index_db:
                    same = index.rows(index_db, "SELECT 1 FROM threads WHERE no = ? AND id = ?", number, id)
                    pieces = list(chunks.of_thread(index_db, texts, number)) if same else []
                if not self._save(db, id, state, pieces):
                    break
                left, done = left - 1, done + size
                if progress:
                    progress(done, total)
            count = index_db.execute("SELECT count(*) FROM threads WHERE size > 0").get
        return {"model": self.name, "embedded": self.embedded, "threads": count - left, "threads_left": left}

    def _vectors(self, db: Db, texts: list[str]) -> dict[int, bytes] | None:
        """None if the budget ran out first, or if something was forgotten meanwhile, which may be this."""
        wanted = {vectors.key_of(self.name, text): text for text in texts}
        embeddings = vectors.held(db, wanted)
        missing = [pair for pair in wanted.items() if pair[0] not in embeddings]
        for start in range(0, len(missing), _BATCH):
            if time.process_time() > self.deadline:
                return None
            batch = dict(missing[start : start + _BATCH])
            made = dict(zip(batch, self._model().embed(list(batch.values())), strict=True))
            with db:
                db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", made.items())
            embeddings |= made
            self.embedded += len(made)
            if core.journal_stamp(journal.TOMBSTONES) != self.tombstones:
                self.tombstones = core.journal_stamp(journal.TOMBSTONES)
                db.execute("DELETE FROM vectors WHERE key IN (SELECT value FROM json_each(?))", (index.as_list(made),))
                return None
        return embeddings

    def _save(self, db: Db, id: str, state: str, pieces: list[chunks.Chunk]) -> bool:
        keys = [vectors.key_of(self.name, piece.text) for piece in pieces]
        if (embeddings := self._vectors(db, [piece.text for piece in pieces])) is None:
            return False
        with db:
            vectors.drop(db, [id])
            number = db.execute("INSERT INTO threads VALUES (NULL, ?, ?) RETURNING no", (id, state)).get
            db.executemany(
                "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)",
                (
                    (row, piece.at, vectors.signs(embeddings[key]), key, piece.message, piece.start)
                    for row, key, piece in zip(range(*vectors.chunk_range(number)), keys, pieces, strict=False)
                ),
            )
        return True

"""Give every thread its vectors, newest first. It commits as it goes, so it can stop at any time and resume."""

from __future__ import annotations

import time
from contextlib import closing
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.indexing.report import Progress
from callimachus.memory import view
from callimachus.search.semantic import chunks, model
from callimachus.store import index, journal, thread_rows, vectors
from callimachus.store.index import Db

_BATCH = 32


class Embedded(TypedDict):
    model: str
    embedded: int
    """Pieces of text that the model was run on."""
    threads: int
    threads_left: int


class WaitingThread(NamedTuple):
    number: int
    id: str
    state: str
    """A hash that changes whenever the thread's chunks may."""
    work: int
    """Its share of the progress bar."""


def waiting(index_db: Db, embeddings: Db) -> list[WaitingThread]:
    """The threads whose vectors are missing or behind, newest first."""
    done = dict(index.rows(embeddings, "SELECT id, state FROM threads"))
    select = (
        "SELECT no, id, archived || ' ' || size || ' ' || title, prompts + 1 "
        "FROM shown_threads ORDER BY updated_at DESC"
    )
    threads = (
        WaitingThread(number, id, core.digest(f"{chunks.VERSION} {state}"), work)
        for number, id, state, work in index_db.execute(select)
    )
    return [thread for thread in threads if done.get(thread.id) != thread.state]


def embed(
    progress: Progress | None = None, *, download: bool = False, cpu_seconds: float | None = None, wait: float = 0
) -> Embedded:
    """Embed the facts and every thread that is waiting. Damaged vectors are thrown away and made again.

    With `cpu_seconds` it uses one core, and stops once it has spent that much.
    """
    with core.lock("embed", wait), closing(index.open_index()) as index_db:
        try:
            return _Embedding(index_db, download, cpu_seconds).run(progress, reset=False)
        except core.DAMAGE:
            return _Embedding(index_db, download, cpu_seconds).run(progress, reset=True)


class _Embedding:
    def __init__(self, index_db: Db, download: bool, cpu_seconds: float | None) -> None:
        self.index = index_db
        self.name = model.configured()
        self.download = download
        self.cores = None if cpu_seconds is None else 1
        self.deadline = time.process_time() + (float("inf") if cpu_seconds is None else cpu_seconds)
        self.embedded = 0
        self.tombstones = core.journal_stamp(journal.TOMBSTONES)

    def _model(self) -> model.EmbeddingModel:
        return model.load(download=self.download, threads=self.cores)

    def run(self, progress: Progress | None, *, reset: bool) -> Embedded:
        with vectors.opened(reset=reset) as db:
            self._use_model(db)
            self._vectors(db, view.cached_texts())
            todo = waiting(self.index, db)
            texts = index.Texts(self.index)
            left = len(todo)
            work_done = 0
            all_work = sum(thread.work for thread in todo)
            for thread in todo:
                if not self._save(db, thread, self._chunks(texts, thread)):
                    break
                left -= 1
                work_done += thread.work
                if progress:
                    progress(work_done, all_work)
            count = thread_rows.count_shown(self.index)
        return {"model": self.name, "embedded": self.embedded, "threads": count - left, "threads_left": left}

    def _use_model(self, db: Db) -> None:
        """Switch the vectors to the configured model. It is loaded first, so that one which fails changes nothing."""
        if self.download or index.get_meta(db, "model") != self.name:
            self._model()
        with db:
            if index.get_meta(db, "model") != self.name:
                db.execute("DELETE FROM threads; DELETE FROM chunks")
                index.set_meta(db, "model", self.name)

    def _chunks(self, texts: index.Texts, thread: WaitingThread) -> list[chunks.Chunk]:
        """Empty if an indexer has meanwhile removed the thread or given it another number."""
        pieces = []
        with self.index:
            current = thread_rows.with_id(self.index, thread.id)
            if current and current.number == thread.number:
                pieces = list(chunks.of_thread(self.index, texts, thread.number))
        return pieces

    def _vectors(self, db: Db, texts: list[str]) -> dict[int, bytes] | None:
        """The vectors of some texts by key, made where they are missing.

        None if the budget ran out first, or if something was forgotten meanwhile, which may be one of these texts.
        """
        wanted = {vectors.key_of(self.name, text): text for text in texts}
        embeddings = vectors.held(db, wanted)
        missing = [(key, text) for key, text in wanted.items() if key not in embeddings]
        for start in range(0, len(missing), _BATCH):
            if time.process_time() > self.deadline:
                return None
            batch = dict(missing[start : start + _BATCH])
            made = dict(zip(batch, self._model().embed(list(batch.values())), strict=True))
            vectors.save(db, made)
            embeddings |= made
            self.embedded += len(made)
            if core.journal_stamp(journal.TOMBSTONES) != self.tombstones:
                self.tombstones = core.journal_stamp(journal.TOMBSTONES)
                db.execute("DELETE FROM vectors WHERE key IN (SELECT value FROM json_each(?))", (index.as_list(made),))
                return None
        return embeddings

    def _save(self, db: Db, thread: WaitingThread, pieces: list[chunks.Chunk]) -> bool:
        """Replace a thread's chunks. False if their vectors could not all be made."""
        keys = [vectors.key_of(self.name, piece.text) for piece in pieces]
        if (embeddings := self._vectors(db, [piece.text for piece in pieces])) is None:
            return False
        with db:
            vectors.drop(db, [thread.id])
            number = db.execute("INSERT INTO threads VALUES (NULL, ?, ?) RETURNING no", (thread.id, thread.state)).get
            db.executemany(
                "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)",
                (
                    (row, piece.at, vectors.signs(embeddings[key]), key, piece.message, piece.start)
                    for row, key, piece in zip(range(*vectors.chunk_range(number)), keys, pieces, strict=False)
                ),
            )
        return True

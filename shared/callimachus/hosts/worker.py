"""The background pass: one process at most, at low priority, which ends when nothing more is wanted."""

from __future__ import annotations

import os
import threading
import time
from contextlib import closing, suppress

from callimachus import core
from callimachus.indexing.refresh import refresh
from callimachus.insight import commits
from callimachus.store import index, vectors, worker_flags
from callimachus.store.index import Db
from callimachus.upkeep import wiki

_LONGEST_RUN = 3600
"""Seconds. Passes resume, so a worker that is stuck can simply be ended."""
_LONGEST_EMBEDDING = 60
"""CPU seconds in one round, so that new history does not wait long behind a backlog."""
_MARKER_LIFE = 30 * 86_400
"""Seconds after which what the hooks noted about a conversation is deleted."""


def main() -> None:
    """Run rounds until no more are asked for. If another worker is running, leave them to it."""
    if core.disabled():
        return
    if hasattr(os, "nice"):
        os.nice(10)
    limit = threading.Timer(_LONGEST_RUN, os._exit, [0])
    limit.daemon = True
    limit.start()
    wanted, starting = worker_flags.flag("wanted"), worker_flags.flag("starting")
    with suppress(core.Busy):
        while True:
            with core.lock("worker", 1):
                starting.unlink(missing_ok=True)
                wanted.unlink(missing_ok=True)
                try:
                    one_round()
                except Exception as error:
                    worker_flags.log("worker", type(error).__name__, str(error))
            # Checked with the lock free, so a request made meanwhile is seen here or starts a new worker.
            if not wanted.exists() or starting.exists():
                return


def one_round() -> None:
    """Index what is new, then bring up to date all that is derived from it."""
    damaged = worker_flags.flag("damaged")
    refresh(rebuild=damaged.exists())
    damaged.unlink(missing_ok=True)
    with closing(index.open_index()) as db:
        commits.link_known(db)
        if core.setting("distill.auto") and core.setting("engine.name"):
            _distill(db)
        wiki.keep_up_to_date(db)
    _embed()
    _delete_old_markers()


def _delete_old_markers() -> None:
    for marker in worker_flags.sessions_dir().glob("*"):
        with suppress(OSError):
            if time.time() - marker.stat().st_mtime > _MARKER_LIFE:
                marker.unlink()


def _distill(db: Db) -> None:
    """Distil finished threads. It gives way to a request for a pass, which may bring one that has just ended."""
    from callimachus.distill import queue
    from callimachus.memory import view
    from callimachus.store import distilled

    with suppress(core.Busy):
        if queue.work(db, unattended=True, report=lambda _: not worker_flags.flag("wanted").exists())["results"]:
            distilled.progress()  # So that no hook has to bring these caches up to date.
            view.renew_recent()


def _embed() -> None:
    """Embed new threads, within each hour's allowance of CPU. It never downloads, so `embed` must have been run."""
    if vectors.model_in_use() != core.setting("embeddings.model"):
        return
    from callimachus.indexing.embed import embed

    hour = str(int(time.time() // 3600))
    spent = _seconds_spent_embedding(hour)
    left = core.setting("embeddings.cpu_seconds") - spent
    if left > 0:
        start = time.process_time()
        with suppress(core.Busy):
            embed(cpu_seconds=min(left, _LONGEST_EMBEDDING))
        spent += round(time.process_time() - start)
        worker_flags.flag("embedding").write_text(f"{hour} {spent}")


def _seconds_spent_embedding(hour: str) -> int:
    note = worker_flags.flag("embedding")
    if not note.exists():
        return 0
    noted_hour, _, seconds = core.decode_text(note.read_bytes(), "replace").partition(" ")
    return int(seconds) if noted_hour == hour and seconds.isdecimal() else 0


if __name__ == "__main__":
    main()

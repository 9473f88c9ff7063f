"""The background pass: one process at most, at low priority, which ends when nothing more is wanted."""

from __future__ import annotations

import os
import threading
import time
from contextlib import closing, suppress

import apsw

from callimachus import core, sources
from callimachus.distill.learning import offer
from callimachus.indexing.recovery import as_failure
from callimachus.indexing.refresh import refresh
from callimachus.insight import commits
from callimachus.memory import view
from callimachus.sources.contract import PART
from callimachus.store import index, vectors, worker_flags
from callimachus.store.index import Db, Problem
from callimachus.threads import stats
from callimachus.upkeep import wiki
from callimachus.upkeep.backup import automatic

_LONGEST_EMBEDDING = 60
"""CPU seconds in one round, so that new history does not wait long behind a backlog."""
_IN_USE = 7 * core.DAY
_MARKER_LIFE = 30 * 86_400
"""Seconds after which what the hooks noted about a conversation is deleted."""


def main() -> None:
    """Run rounds until no more are asked for. If another worker is running, leave them to it."""
    if core.disabled():
        return
    if hasattr(os, "nice"):
        os.nice(10)
    limit = threading.Timer(worker_flags.LONGEST_RUN, os._exit, [0])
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
                    with suppress(OSError):
                        worker_flags.log("worker", type(error).__name__, str(error))
            # Checked with the lock free, so a request made meanwhile is seen here or starts a new worker.
            if not wanted.exists() or starting.exists():
                return


def one_round() -> None:
    """Index what is new, then bring up to date all that is derived from it."""
    _archive()
    try:
        automatic.keep_up()
    except (core.Failure, OSError) as error:  # Trouble with the backups' disk must not hold up the rest.
        worker_flags.log("worker", "backup failed", str(error))
    with closing(index.open_index()) as db:
        _confirm_rules(db)
        commits.link_known(db)
        if core.setting("distill.auto") and core.setting("engine.name"):
            _distill(db)
            _review_facts(db)
        wiki.keep_up_to_date(db)
        offer.prepare(db)
    view.judge_recent()
    _embed()
    _delete_old_markers()


def _archive() -> None:
    """Archive and index what is new, and note how that went for the hook at the next start."""
    damaged = worker_flags.flag("damaged")
    try:
        problems = refresh(rebuild=damaged.exists())["problems"]
        damaged.unlink(missing_ok=True)
        with closing(index.open_index()) as db:
            problems += stats.problems(db)
    except (core.Failure, OSError, apsw.Error) as error:
        worker_flags.note_failure(as_failure(error))
        raise
    except Exception as error:
        cause = f"its background pass crashed ({type(error).__name__}: {error})"
        worker_flags.note_failure(core.Failure(cause, "update Callimachus, or run `callimachus index --rebuild`"))
        raise
    worker_flags.note_failure(next(filter(None, map(_as_stoppage, problems)), None))


def _as_stoppage(problem: Problem) -> core.Failure | None:
    """The failure for a folder of history that cannot be listed, or for a file in use that cannot be read at all.

    An old file that is beyond repair is left to `doctor`, or the user would hear of it every day for ever.
    """
    source, path, text = problem["source"], problem["path"], problem["problem"]
    if not source or not text.startswith(("cannot be listed", "cannot be read")):
        return None
    file = path.partition(PART)[0]
    with suppress(OSError):
        if os.path.isfile(file) and core.now() - os.path.getmtime(file) * 1000 > _IN_USE:
            return None
    remedy = f"check that path and its permissions, or add {source} to the setting exclude.sources"
    return core.Failure(f"{sources.label(source)}'s history in {path} {text}", remedy)


def _delete_old_markers() -> None:
    for marker in worker_flags.sessions_dir().glob("*"):
        with suppress(OSError):
            if time.time() - marker.stat().st_mtime > _MARKER_LIFE:
                marker.unlink()


def _confirm_rules(db: Db) -> None:
    from callimachus.distill import stated_rules

    with suppress(core.Busy):
        stated_rules.confirm_waiting(db)


def _distill(db: Db) -> None:
    """Distil finished threads. It gives way to a request for a pass, which may bring one that has just ended."""
    from callimachus.distill import queue
    from callimachus.store import distilled

    with suppress(core.Busy):
        if queue.work(db, unattended=True, report=lambda _: not worker_flags.flag("wanted").exists())["results"]:
            distilled.progress()  # So that no hook has to bring these caches up to date.
            view.renew_recent()


def _review_facts(db: Db) -> None:
    from callimachus.distill import engines, weekly

    try:
        with suppress(core.Busy, engines.OverCap):
            weekly.run_if_due(db)
    except core.Failure as error:  # Trouble with the engine must not hold up the rest.
        worker_flags.log("worker", "review failed", str(error))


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

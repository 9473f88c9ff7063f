"""Spread reading over the cores. Workers only plan, so one that outlives its parent can do no harm."""

from __future__ import annotations

import gc
import os
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from callimachus.indexing import ingest
from callimachus.indexing.ingest import IndexJob, JobResult

_WORTH_WORKERS = 16 << 20
"""Bytes. Starting the workers takes as long as reading about this much."""
_BATCH = 2 << 20
_MOST_WORKERS = 3
"""One process writes the index, and cannot keep up with more."""
_AHEAD = 12
"""Batches in hand: enough to keep the workers busy through a commit, and few enough to bound memory."""
_GC_THRESHOLD = 200_000
"""Parsing makes many containers and no cycles."""
_ARCHIVED_THREAD = 300_000
"""The bytes that indexing a thread again from the archive is taken to be worth."""


def weight(job: IndexJob) -> int:
    """Roughly the bytes that a job reads."""
    if job.item is None:
        return _ARCHIVED_THREAD
    return max(1000, job.item.size - (job.cursor or {}).get("size", 0))


def results(jobs: list[IndexJob]) -> Iterator[JobResult]:
    """Run jobs and yield their results in order. Worker processes are used if there is enough to read."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_GC_THRESHOLD)
    try:
        yield from _results(jobs)
    finally:
        gc.set_threshold(*thresholds)


def _results(jobs: list[IndexJob]) -> Iterator[JobResult]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    waiting = deque(_batches(jobs))
    if cores > 1 and len(waiting) > 1 and sum(map(weight, jobs)) > _WORTH_WORKERS:
        yield from _in_workers(waiting, min(cores, _MOST_WORKERS))
    for batch in waiting:
        yield from map(ingest.run, batch)


def _batches(jobs: list[IndexJob]) -> Iterator[list[IndexJob]]:
    batch, size = [], 0
    for job in jobs:
        batch.append(job)
        size += weight(job)
        if size >= _BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _start_method() -> str:
    """Forking spares each worker its imports. It is unsafe on macOS, and beside threads, as in the MCP server."""
    with suppress(OSError):
        if sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1:
            return "fork"
    return "spawn"


def _in_workers(waiting: deque[list[IndexJob]], workers: int) -> Iterator[JobResult]:
    """Work through `waiting`. If workers cannot start or one dies, what is left stays there."""
    import multiprocessing
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor

    running: deque[Future[list[JobResult]]] = deque()
    try:
        executor = ProcessPoolExecutor(workers, multiprocessing.get_context(_start_method()), _start_worker)
    except (OSError, NotImplementedError):
        return
    try:
        while waiting:
            try:
                while len(running) < min(len(waiting), _AHEAD):
                    running.append(executor.submit(ingest.run_all, waiting[len(running)]))
                done = running.popleft().result()
            except (BrokenExecutor, OSError):
                return
            waiting.popleft()
            yield from done
    finally:
        executor.shutdown(cancel_futures=True)


def _start_worker() -> None:
    import multiprocessing
    import signal
    import threading

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()
    gc.set_threshold(_GC_THRESHOLD)

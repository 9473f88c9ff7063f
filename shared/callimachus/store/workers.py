"""Run batches of parsing in other processes, for the one process that writes a cache."""

import gc
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_WORKERS = 3
"""One process writes the index, and cannot keep up with more."""
_AHEAD = 12
"""Batches in hand: enough to keep the workers busy through a commit, and few enough to bound memory."""
_GC_THRESHOLD = 200_000
"""Parsing makes many containers and no cycles."""


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Run the garbage collector seldom while parsing."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_GC_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _start_method() -> str:
    """Forking spares each worker its imports. It is unsafe on macOS, and beside threads, as in the MCP server."""
    with suppress(OSError):
        if sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1:
            return "fork"
    return "spawn"


def results(work: Callable[[list[Job]], list[Result]], waiting: deque[list[Job]]) -> Iterator[Result]:
    """Work through `waiting` in order. With one core, or if workers cannot start or one dies, the rest stays there."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if cores < 2 or len(waiting) < 2:
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor

    workers = min(cores, _MOST_WORKERS)
    running: deque[Future[list[Result]]] = deque()
    try:
        executor = ProcessPoolExecutor(workers, multiprocessing.get_context(_start_method()), _start_worker)
    except (OSError, NotImplementedError):
        return
    try:
        while waiting:
            try:
                while len(running) < min(len(waiting), _AHEAD):
                    running.append(executor.submit(work, waiting[len(running)]))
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

"""Spread reading over the cores. Workers only plan, so one that outlives its parent can do no harm."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from callimachus.indexing import ingest
from callimachus.indexing.ingest import IndexJob, JobResult
from callimachus.store import workers

_WORTH_WORKERS = 16 << 20
"""Bytes. Starting the workers takes as long as reading about this much."""
_BATCH = 2 << 20
_ARCHIVED_THREAD = 300_000
"""The bytes that indexing a thread again from the archive is taken to be worth."""


def weight(job: IndexJob) -> int:
    """Roughly the bytes that a job reads."""
    if job.item is None:
        return _ARCHIVED_THREAD
    return max(1000, job.item.size - (job.cursor or {}).get("size", 0))


def results(jobs: list[IndexJob]) -> Iterator[JobResult]:
    """Run jobs and yield their results in order. Worker processes are used if there is enough to read."""
    with workers.seldom_collecting():
        waiting = deque(_batches(jobs))
        if sum(map(weight, jobs)) > _WORTH_WORKERS:
            yield from workers.results(ingest.run_all, waiting)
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

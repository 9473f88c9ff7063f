"""Which threads are distilled without being named, in what order, and when to stop."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypedDict

from callimachus import core, sources
from callimachus.distill import engines, run
from callimachus.memory import overview
from callimachus.memory.gather import tidy
from callimachus.store import distilled, index, journal, thread_rows, worker_flags
from callimachus.store.index import Db
from callimachus.store.thread_rows import ThreadRow

DAYS = 30
MOST_FAILURES = 3
_MOST_INTERRUPTIONS = 10
"""An engine that is down is not the thread's fault, but one thread that always times out must not cost for ever."""
_IDLE_TIME = 30 * 60_000
"""A thread whose end no hook saw counts as finished after this."""
_RETRY_DELAY = 30 * 60_000
"""How long the background pass leaves a failed thread, or an engine that was down or at its cap, alone."""


class Waiting(TypedDict):
    id: str
    title: str
    updated_at: str
    failures: int
    problem: str | None


class QueueStatus(TypedDict):
    engine: str | None
    auto: bool
    queue: list[Waiting]
    gave_up: list[Waiting]
    threads_today: int
    daily_threads: int
    tokens_today: int
    daily_tokens: int


class DistilledBatch(TypedDict):
    results: list[run.DistillResult]
    failed: list[Waiting]
    stopped: str | None
    """Why the rest were left."""


class QueueRun(DistilledBatch):
    unavailable: bool
    """Whether it stopped because the engine was down."""


class Distilled(overview.Knowledge, run.DistillResult):
    """All that has come of a thread, and what this run added."""


class _Queued(NamedTuple):
    number: int
    entry: Waiting
    active_at: int
    """When the thread last changed or ended."""


class _Attempts:
    """The journal's record of tries, by thread. A try is noted before it is paid for, so one that kills its process
    counts too."""

    def __init__(self) -> None:
        midnight = core.iso(int(time.mktime((*core.today().timetuple()[:3], 0, 0, 0, 0, 0, -1)) * 1000))
        self.failures, self.interruptions, today = Counter[str](), Counter[str](), Counter[str]()
        self.problems: dict[str, str] = {}
        self.last: dict[str, str] = {}
        self.engine_down_at = ""
        for record in core.read_journal(journal.ATTEMPTS):
            thread, event, at = str(record.get("thread")), record.get("event"), str(record.get("at"))
            # A try counts as a failure from its start, until it is known to have ended otherwise.
            step = {"started": 1, "interrupted": -1, "capped": -1}.get(str(event), 0)
            self.failures[thread] += step
            if at >= midnight:
                today[thread] += step
            if event == "interrupted":
                self.interruptions[thread] += 1
            self.last[thread] = at
            self.engine_down_at = at if event in ("interrupted", "capped") else ""
            if event == "done":
                del self.failures[thread], self.interruptions[thread]
            self.problems[thread] = record.get("problem", "")
        self.today = {thread for thread, tries in today.items() if tries > 0}

    def gave_up(self, thread: str) -> bool:
        return self.failures[thread] >= MOST_FAILURES or self.interruptions[thread] >= _MOST_INTERRUPTIONS

    def may_try(self, thread: str, retry_before: str) -> bool:
        """A thread that has failed is tried again only if its last try was before that time."""
        if self.gave_up(thread):
            return False
        return not self.tries(thread) or self.last[thread] <= retry_before

    def tries(self, thread: str) -> int:
        return self.failures[thread] + self.interruptions[thread]


def _note(thread: str, event: str, problem: object = None) -> None:
    detail = {"problem": tidy(str(problem), 300)} if problem else {}
    core.write_journal(journal.ATTEMPTS, [{"thread": thread, "event": event, **detail}])


def _ended_at(thread: ThreadRow) -> int:
    """When a hook saw a thread end. It is 0 if none did, or if the thread has been resumed since."""
    marker = worker_flags.ended_marker(thread.id)
    ended = int(marker.stat().st_mtime * 1000) if marker.exists() else 0
    return ended if ended + 60_000 > thread.updated_at else 0


def _recent_conversations(db: Db) -> list[ThreadRow]:
    """The last days' threads that a person took part in."""
    return thread_rows.own(
        db,
        "prompts AND updated_at >= ? AND NOT subagent AND NOT coalesce(scripted, 0) "
        "AND source NOT IN (SELECT value FROM json_each(?))",
        core.now() - DAYS * core.DAY,
        index.as_list(source.name for source in sources.SOURCES.values() if source.mirrors),
    )


def _undistilled(db: Db, attempts: _Attempts, *, only_finished: bool) -> list[_Queued]:
    """The threads that have something new: the least often tried first, and then the most recently active."""
    distilled_through = distilled.progress()
    live = {} if only_finished else sources.live_threads()
    found = []
    for thread in _recent_conversations(db):
        if distilled_through.get(thread.id, -1) >= thread.updated_at or thread.id in live:
            continue
        ended = _ended_at(thread)
        if only_finished and not ended and core.now() - thread.updated_at <= _IDLE_TIME:
            continue
        entry = Waiting(
            id=thread.id,
            title=thread.title,
            updated_at=core.iso(thread.updated_at),
            failures=attempts.tries(thread.id),
            problem=attempts.problems.get(thread.id) or None,
        )
        found.append(_Queued(thread.number, entry, max(ended, thread.updated_at)))
    return sorted(found, key=lambda queued: (queued.entry["failures"], -queued.active_at, queued.entry["id"]))


def require_engine() -> None:
    """Refuse, with the ways forward, if no engine is set."""
    if not engines.current():
        remedy = "choose one with `callimachus engine use`, or ask your agent to use the `distill` skill"
        raise core.Failure("no engine is set", remedy)


def has_room_today() -> bool:
    """Whether today's threads are not used up, and the engine was not down or at its cap a moment ago."""
    attempts = _Attempts()
    is_resting = attempts.engine_down_at > core.iso(core.now() - _RETRY_DELAY)
    return not is_resting and len(attempts.today) < core.setting("distill.daily_threads")


def status(db: Db) -> QueueStatus:
    """The queue, the threads that were given up on, and what was spent today."""
    attempts = _Attempts()
    unfinished = [queued.entry for queued in _undistilled(db, attempts, only_finished=False)]
    return {
        "engine": engines.current(),
        "auto": core.setting("distill.auto"),
        "queue": [entry for entry in unfinished if not attempts.gave_up(entry["id"])],
        "gave_up": [entry for entry in unfinished if attempts.gave_up(entry["id"])],
        "threads_today": len(attempts.today),
        "daily_threads": core.setting("distill.daily_threads"),
        "tokens_today": engines.spent_today(),
        "daily_tokens": core.setting("engine.daily_tokens"),
    }


def one(db: Db, number: int) -> Distilled:
    """Distil a thread that the user named. Only the cap on tokens applies, and success clears its failures."""
    thread_rows.require_own(db, number, "distilled")
    with core.lock("distill", core.setting("engine.timeout")):
        outcome = run.distill(db, number)
    if _Attempts().tries(outcome["thread"]):
        _note(outcome["thread"], "done")
    return {**overview.of_thread(db, number), **outcome}


def work(db: Db, *, unattended: bool, report: Callable[[run.DistillResult], bool] = lambda _: True) -> QueueRun:
    """Try each waiting thread once, until a cap is reached or `report` returns False."""
    batch: QueueRun = {"results": [], "failed": [], "stopped": None, "unavailable": False}
    retry_before = core.iso(core.now() - _RETRY_DELAY if unattended else core.now() + core.DAY)
    tried: set[str] = set()
    while True:
        with core.lock("distill", 0 if unattended else core.setting("engine.timeout")):
            attempts, cap = _Attempts(), core.setting("distill.daily_threads")
            ready = [
                queued
                for queued in _undistilled(db, attempts, only_finished=unattended)
                if queued.entry["id"] not in tried and attempts.may_try(queued.entry["id"], retry_before)
            ]
            if not ready or attempts.engine_down_at > retry_before or (unattended and not core.setting("distill.auto")):
                return batch
            if len(attempts.today) >= cap:  # A thread that was begun today may still be finished.
                ready = [queued for queued in ready if queued.entry["id"] in attempts.today]
            if not ready or not cap:
                batch["stopped"] = f"today's {cap} threads are done; raise distill.daily_threads, or wait a day"
                return batch
            first = ready[0]
            tried.add(first.entry["id"])
            outcome = _try(db, first.number, first.entry, batch)
        if batch["stopped"] or (outcome and outcome["calls"] and not report(outcome)):
            return batch


def work_now(db: Db, report: Callable[[run.DistillResult], bool]) -> DistilledBatch:
    """Work through the queue because the user asked. Raises Failure if it met a fault and distilled nothing."""
    batch = work(db, unattended=False, report=report)
    if not batch["results"] and (batch["failed"] or batch["unavailable"]):
        raise core.Failure(batch["stopped"] or str(batch["failed"][0]["problem"]))
    return {"results": batch["results"], "failed": batch["failed"], "stopped": batch["stopped"]}


def _try(db: Db, number: int, entry: Waiting, batch: QueueRun) -> run.DistillResult | None:
    id = entry["id"]
    try:
        outcome = run.distill(db, number, partial(_note, id, "started"))
    except (engines.OverCap, engines.Unavailable) as error:
        _note(id, "capped" if isinstance(error, engines.OverCap) else "interrupted", error)
        batch["stopped"], batch["unavailable"] = str(error), isinstance(error, engines.Unavailable)
        return None
    except core.Failure as error:
        _note(id, "failed", error)
        batch["failed"].append({**entry, "failures": entry["failures"] + 1, "problem": str(error)})
        return None
    if outcome["calls"]:
        _note(id, "done")
        batch["results"].append(outcome)
    return outcome

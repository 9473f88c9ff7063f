"""Which threads are distilled without being named, in what order, and when to stop."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TypedDict

from callimachus import core, sources
from callimachus.distill import engines, run
from callimachus.memory.gather import tidy
from callimachus.store import distilled, index, journal, worker_flags
from callimachus.store.index import Db

DAYS = 30
MOST_FAILURES = 3
_MOST_INTERRUPTIONS = 10
"""An engine that is down is not the thread's fault, but one thread that always times out must not cost for ever."""
_QUIET = 30 * 60_000
"""A thread whose end no hook saw counts as finished after this."""
_REST = 30 * 60_000
"""How long the background pass leaves a failed thread, or an engine that was down or at its cap, alone."""


class Waiting(TypedDict):
    id: str
    title: str
    updated_at: str
    failures: int
    problem: str | None


class Status(TypedDict):
    engine: str | None
    auto: bool
    queue: list[Waiting]
    gave_up: list[Waiting]
    threads_today: int
    daily_threads: int
    tokens_today: int
    daily_tokens: int


class Batch(TypedDict):
    results: list[run.Outcome]
    failed: list[Waiting]
    stopped: str | None
    """Why the rest were left."""
    unavailable: bool


class _Attempts:
    """A try is noted before it is paid for, so one that kills its process counts too."""

    def __init__(self) -> None:
        midnight = core.iso(int(time.mktime((*core.today().timetuple()[:3], 0, 0, 0, 0, 0, -1)) * 1000))
        self.failures, self.interruptions, today = Counter[str](), Counter[str](), Counter[str]()
        self.problems: dict[str, str] = {}
        self.last: dict[str, str] = {}
        self.engine_down_at = ""
        for record in core.read_journal(journal.ATTEMPTS):
            thread, event, at = str(record.get("thread")), record.get("event"), str(record.get("at"))
            step = {"started": 1, "interrupted": -1, "capped": -1}.get(str(event), 0)
            self.failures[thread] += step
            today[thread] += step * (at >= midnight)
            self.interruptions[thread] += event == "interrupted"
            self.last[thread] = at
            self.engine_down_at = at if event in ("interrupted", "capped") else ""
            if event == "done":
                del self.failures[thread], self.interruptions[thread]
            self.problems[thread] = record.get("problem", "")
        self.today = set(+today)

    def gave_up(self, thread: str) -> bool:
        return self.failures[thread] >= MOST_FAILURES or self.interruptions[thread] >= _MOST_INTERRUPTIONS

    def tries(self, thread: str) -> int:
        return self.failures[thread] + self.interruptions[thread]


def _note(thread: str, event: str, problem: object = None) -> None:
    detail = {"problem": tidy(str(problem), 300)} if problem else {}
    core.write_journal(journal.ATTEMPTS, [{"thread": thread, "event": event, **detail}])


def _ended_at(thread: str) -> int:
    marker = worker_flags.ended_marker(thread)
    return int(marker.stat().st_mtime * 1000) if marker.exists() else 0


def _unfinished(db: Db, attempts: _Attempts, *, only_finished: bool) -> list[tuple[int, Waiting]]:
    done, now, live = distilled.progress(), core.now(), sources.live_threads() if not only_finished else {}
    found = []
    for number, id, title, at in index.rows(
        db,
        "SELECT no, id, title, updated_at FROM threads WHERE size > 0 AND prompts AND updated_at >= ? "
        "AND NOT subagent AND NOT coalesce(scripted, 0) AND source NOT IN (SELECT value FROM json_each(?))",
        now - DAYS * core.DAY,
        index.as_list(source.name for source in sources.SOURCES.values() if source.mirrors),
    ):
        if done.get(id, -1) < at and id not in live:
            ended = _ended_at(id)
            ended *= ended + 60_000 > at  # It may have been resumed since.
            if ended or not only_finished or now - at > _QUIET:
                problem = attempts.problems.get(id) or None
                entry = Waiting(
                    id=id, title=title, updated_at=core.iso(at), failures=attempts.tries(id), problem=problem
                )
                found.append(((attempts.tries(id), -max(ended, at), id), number, entry))
    return [(number, entry) for _, number, entry in sorted(found)]


def status(db: Db) -> Status:
    attempts = _Attempts()
    unfinished = [entry for _, entry in _unfinished(db, attempts, only_finished=False)]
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


def one(db: Db, number: int) -> run.Outcome:
    """A thread that the user named. Only the cap on tokens applies, and success clears its failures."""
    with core.lock("distill", core.setting("engine.timeout")):
        outcome = run.distill(db, number)
    if _Attempts().tries(outcome["thread"]):
        _note(outcome["thread"], "done")
    return outcome


def work(db: Db, *, unattended: bool, report: Callable[[run.Outcome], bool] = lambda _: True) -> Batch:
    """Try each waiting thread once, until a cap is reached or `report` returns False."""
    batch: Batch = {"results": [], "failed": [], "stopped": None, "unavailable": False}
    rested = core.iso(core.now() - _REST if unattended else core.now() + core.DAY)
    tried: set[str] = set()
    while True:
        with core.lock("distill", 0 if unattended else core.setting("engine.timeout")):
            attempts, cap = _Attempts(), core.setting("distill.daily_threads")
            ready = [
                (number, entry)
                for number, entry in _unfinished(db, attempts, only_finished=unattended)
                if entry["id"] not in tried
                and not attempts.gave_up(entry["id"])
                and not (entry["failures"] and attempts.last[entry["id"]] > rested)
            ]
            if not ready or attempts.engine_down_at > rested or (unattended and not core.setting("distill.auto")):
                return batch
            ready = [pair for pair in ready if len(attempts.today) < cap or pair[1]["id"] in attempts.today]
            if not ready or not cap:
                batch["stopped"] = f"today's {cap} threads are done; raise distill.daily_threads, or wait a day"
                return batch
            tried.add(ready[0][1]["id"])
            outcome = _try(db, *ready[0], batch)
        if batch["stopped"] or (outcome and outcome["calls"] and not report(outcome)):
            return batch


def _try(db: Db, number: int, entry: Waiting, batch: Batch) -> run.Outcome | None:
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

"""Follow history as it is written. A look costs one `stat` a file, so it polls, which also finds new agents."""

from __future__ import annotations

import time
from collections.abc import Callable

import apsw

from callimachus import core
from callimachus.indexing.recovery import explain
from callimachus.indexing.refresh import refresh
from callimachus.indexing.report import IndexReport
from callimachus.store.index import Problem


class Batch(IndexReport):
    at: str
    seconds: float


class Watcher:
    """Indexes what is new at each look. A fault or a problem that lasts is reported only once."""

    def __init__(self, on_fault: Callable[[str], None]) -> None:
        self._on_fault = on_fault
        self._last_fault = ""
        self._known_problems: list[Problem] = []

    def look(self) -> Batch | None:
        """Index new history and say what it was. None if there is nothing new to tell."""
        start = time.monotonic()
        try:
            report = refresh(wait=0)
        except core.Busy:
            return None  # Whatever the lock's holder leaves undone is there at the next look.
        except (core.Failure, OSError, apsw.Error) as error:
            fault = explain(error)
            if fault != self._last_fault:
                self._last_fault = fault
                self._on_fault(fault)
            return None
        new_problems = [problem for problem in report["problems"] if problem not in self._known_problems]
        self._last_fault = ""
        self._known_problems = report["problems"]
        if not report["threads_changed"] and not new_problems:
            return None
        seconds = round(time.monotonic() - start, 3)
        return {**report, "problems": new_problems, "at": core.iso(core.now()), "seconds": seconds}

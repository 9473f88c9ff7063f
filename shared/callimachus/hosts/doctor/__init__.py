"""Examine an installation. Nothing here writes to it, and no finding quotes a prompt or names a project."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypedDict

import apsw

from callimachus import core
from callimachus.hosts.doctor import agents, deep, history, storage
from callimachus.hosts.doctor.findings import REBUILD, Finding, NothingIndexed, Result, fault
from callimachus.indexing.recovery import explain

Check = Callable[[], Iterable[Result]]

_CHECKS: dict[str, Check] = {
    "versions": storage.versions,
    "folders": storage.folders,
    "settings": storage.settings_file,
    "locks": storage.locks,
    "last pass": history.last_pass,
    "sources": history.parse_health,
    "archive": history.only_in_archive,
    "backups": storage.copies,
    "vectors": history.embeddings,
    "agents": agents.wiring,
    "hooks": agents.hooks_that_gave_up,
    "briefing": agents.briefings,
}
_DEEP_CHECKS: dict[str, Check] = {"databases": deep.databases, "contents": deep.threads, "journal": deep.journal}


class Examination(TypedDict):
    healthy: bool
    results: list[Finding]


def examine(*, thorough: bool) -> Examination:
    findings: dict[str, Finding] = {}
    for name, check in (_CHECKS | _DEEP_CHECKS if thorough else _CHECKS).items():
        for state, text, fix, details in _results(check):  # One cause can stop many checks, and is told once.
            findings.setdefault(text, {"check": name, "state": state, "text": text, "fix": fix, "details": details})
    return {"healthy": all(found["state"] != "fault" for found in findings.values()), "results": [*findings.values()]}


def _results(check: Check) -> Iterator[Result]:
    try:
        yield from check()
    except NothingIndexed:
        return
    except core.DAMAGE:
        yield fault("The index is damaged.", REBUILD)
    except (core.Failure, OSError, apsw.Error) as error:
        cause, _, remedy = explain(error).rpartition("; ")
        yield fault(f"{cause or remedy}.", remedy if cause else "put that right, and run this again")

"""Examine an installation. Nothing here writes to it, and no finding quotes a prompt or names a project."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypedDict

import apsw

from callimachus import core
from callimachus.hosts.doctor import deep, indexed, safety, storage, wired
from callimachus.hosts.doctor.findings import REBUILD, CheckResult, Finding, fault, of_failure
from callimachus.hosts.doctor.queries import NothingIndexed
from callimachus.indexing.recovery import as_failure

Check = Callable[[], Iterable[CheckResult]]

_CHECKS: dict[str, Check] = {
    "versions": storage.versions,
    "folders": storage.folders,
    "settings": storage.settings_file,
    "teams": storage.teams,
    "locks": storage.locks,
    "last pass": indexed.last_pass,
    "background": safety.background_pass,
    "sources": indexed.parse_health,
    "archive": indexed.only_in_archive,
    "backups": safety.copies,
    "weekly": safety.weekly_backups,
    "retention": safety.transcripts,
    "vectors": indexed.embeddings,
    "agents": wired.wiring,
    "hooks": wired.hooks_that_gave_up,
    "briefing": wired.briefings,
}
_DEEP_CHECKS: dict[str, Check] = {"databases": deep.databases, "contents": deep.threads, "journal": deep.journal}


class Examination(TypedDict):
    healthy: bool
    results: list[Finding]


def examine(*, thorough: bool, progress: Callable[[int, int], None] | None = None) -> Examination:
    """Run every check. `thorough` adds those that read the whole archive and cache."""
    findings: dict[str, Finding] = {}
    checks = _CHECKS | _DEEP_CHECKS if thorough else _CHECKS
    for done, (name, check) in enumerate(checks.items()):
        if progress:
            progress(done, len(checks))
        for state, text, fix, details in _results(check):  # One cause can stop many checks, and is told once.
            findings.setdefault(text, {"check": name, "state": state, "text": text, "fix": fix, "details": details})
    return {"healthy": all(found["state"] != "fault" for found in findings.values()), "results": [*findings.values()]}


def _results(check: Check) -> Iterator[CheckResult]:
    """What a check finds. Whatever stops it is a finding too."""
    try:
        yield from check()
    except NothingIndexed:
        return
    except core.DAMAGE:
        yield fault("The index is damaged.", REBUILD)
    except (core.Failure, OSError, apsw.Error) as error:
        yield of_failure(as_failure(error))

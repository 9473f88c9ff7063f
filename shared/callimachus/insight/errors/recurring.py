"""Errors that several threads have met, and the playbook gotchas made from those that have a fix."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.insight.errors import fixes
from callimachus.insight.errors.fixes import Fix
from callimachus.store import index, traces
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.threads import projects

DAYS = 180
_PLAYBOOKS = 30
_ERRORS_TRIED = 150
"""Most errors that come back are routine and have no fix, so more are looked at than become playbooks."""
_IS_ERROR = f"traces.kind = '{traces.ERROR}' AND value > ''"
"""Written so that SQLite uses its index of errors."""


class Issue(TypedDict):
    id: str
    error: str
    threads: int
    count: int
    first_at: str
    last_at: str
    thread_ids: list[str]
    fix: Fix | None


class _Occurrence(NamedTuple):
    """One time that an error came up."""

    key: str
    line: str
    message: int
    at: int
    conversation: str


def of_project(db: Db, project_key: str | None, limit: int, since: int | None = None) -> list[Issue]:
    """The errors that two or more conversations met, most widespread first. With no project, across all of them."""
    by_key: dict[str, list[_Occurrence]] = {}
    for occurrence in _occurrences(db, project_key, since or core.now() - DAYS * core.DAY):
        by_key.setdefault(occurrence.key, []).append(occurrence)
    recurring = [group for group in by_key.values() if len(_conversations(group)) > 1]
    recurring.sort(key=lambda group: (-len(_conversations(group)), -group[0].at, group[0].key))
    return [_issue(db, group) for group in recurring[:limit]]


def _occurrences(db: Db, project_key: str | None, since: int) -> list[_Occurrence]:
    """Every time that any error came up in the user's own threads, newest first."""
    tables = f"traces JOIN threads t ON t.no = message >> {MESSAGE_BITS}"
    if project_key is not None:  # Starting from the errors, each project would take as long as all of them.
        span = f"t.no << {MESSAGE_BITS} AND ((t.no + 1) << {MESSAGE_BITS}) - 1"
        tables = f"threads t CROSS JOIN traces NOT INDEXED ON t.project = :project AND message BETWEEN {span}"
    found = []
    for value, message, at, conversation in db.execute(
        f"SELECT value, message, at, c.id FROM {tables} "
        "CROSS JOIN messages m ON m.id = message CROSS JOIN threads c ON c.no = t.conversation "
        f"WHERE {_IS_ERROR} AND t.author IS NULL AND at >= :since ORDER BY at DESC, value, message",
        {"since": since, "project": project_key},
    ):
        key, _, line = value.partition(" ")
        found.append(_Occurrence(key, line, message, at, conversation))
    return found


def _conversations(occurrences: list[_Occurrence]) -> list[str]:
    return list(dict.fromkeys(occurrence.conversation for occurrence in occurrences))


def _issue(db: Db, occurrences: list[_Occurrence]) -> Issue:
    newest, oldest = occurrences[0], occurrences[-1]
    conversations = _conversations(occurrences)
    return {
        "id": newest.key,
        "error": newest.line,
        "threads": len(conversations),
        "count": len(occurrences),
        "first_at": core.iso(oldest.at),
        "last_at": core.iso(newest.at),
        "thread_ids": conversations[:10],
        "fix": fixes.latest(db, newest.key, [occurrence.message for occurrence in occurrences]),
    }


def _projects_with_errors(db: Db) -> list[str]:
    return index.column(
        db,
        f"SELECT DISTINCT project FROM traces JOIN threads ON no = message >> {MESSAGE_BITS} "
        f"WHERE {_IS_ERROR} AND project NOTNULL ORDER BY project",
    )


def write_playbooks(db: Db) -> None:
    """Write a gotcha for each recurring error that has a fix. A routine error never has one.

    They are derived like the rest of the cache, but kept in a file, so that memory never has to open the index.
    """
    _save(_playbooks(db, _projects_with_errors(db)))


def update_playbooks(db: Db, threads: Iterable[str]) -> None:
    """Write the playbooks of these threads' projects again, and keep those of the others."""
    select = "SELECT DISTINCT project FROM threads WHERE id IN (SELECT value FROM json_each(?)) AND project NOTNULL"
    changed = index.column(db, select, index.as_list(threads))
    try:
        kept = [each for each in json.loads(_saved()) if each["places"][0] not in changed]
    except (ValueError, LookupError, TypeError):
        write_playbooks(db)
    else:
        _save(sorted([*kept, *_playbooks(db, changed)], key=lambda each: each["places"][0]))


def _playbooks(db: Db, project_keys: list[str]) -> list[core.Json]:
    playbooks = []
    for project in project_keys:
        lines = [
            {
                "id": core.digest("playbook", issue["id"]),
                "kind": "gotcha",
                "text": f"`{issue['error']}` has come up in {issue['threads']} conversations.",
                "rationale": fix["summary"],
                "origin": "playbook",
                "thread": fix["thread"],
                "at": fix["at"],
            }
            for issue in of_project(db, project, _ERRORS_TRIED)
            if (fix := issue["fix"])
        ][:_PLAYBOOKS]
        if lines:
            playbooks.append({"places": [project, *projects.folders_of(db, project)], "lines": lines})
    return playbooks


def _saved() -> bytes:
    path = index.playbooks_path()
    return path.read_bytes() if path.exists() else b"[]"


def _save(playbooks: list[core.Json]) -> None:
    data = json.dumps(playbooks).encode()
    if data != _saved():
        core.replace_file(index.playbooks_path(), data)

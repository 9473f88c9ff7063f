"""Errors that several threads have met, and the playbook gotchas made from those that have a fix."""

from __future__ import annotations

import json
from typing import Any, TypedDict

from callimachus import core
from callimachus.insight.errors import fixes
from callimachus.insight.errors.fixes import Fix
from callimachus.store import index
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.threads import projects

DAYS = 180
_PLAYBOOKS = 30


class Issue(TypedDict):
    id: str
    error: str
    threads: int
    count: int
    first_at: str
    last_at: str
    thread_ids: list[str]
    fix: Fix | None


def of_project(db: Db, project_key: str | None, limit: int, since: int | None = None) -> list[Issue]:
    """Most widespread first. With no project, across all of them."""
    by_key: dict[str, list[Any]] = {}
    for row in db.execute(
        f"SELECT value, message, at, coalesce(t.parent, t.id) FROM traces JOIN messages m ON m.id = message "
        f"JOIN threads t ON t.no = message >> {MESSAGE_BITS} WHERE traces.kind = 'error' AND value > '' AND at >= ? "
        "AND project IS coalesce(?, project) ORDER BY at DESC",
        (since or core.now() - DAYS * core.DAY, project_key),
    ):
        by_key.setdefault(row[0].partition(" ")[0], []).append(row)
    met = {key: list(dict.fromkeys(row[3] for row in rows)) for key, rows in by_key.items()}
    ranked = sorted(
        (key for key in by_key if len(met[key]) > 1), key=lambda key: (-len(met[key]), -by_key[key][0][2], key)
    )
    return [
        {
            "id": key,
            "error": by_key[key][0][0].partition(" ")[2],
            "threads": len(met[key]),
            "count": len(by_key[key]),
            "first_at": core.iso(by_key[key][-1][2]),
            "last_at": core.iso(by_key[key][0][2]),
            "thread_ids": met[key][:10],
            "fix": fixes.latest(db, [row[1] for row in by_key[key]]),
        }
        for key in ranked[:limit]
    ]


def write_playbooks(db: Db) -> None:
    """Derived like the rest of the cache, but kept in a file, so that memory never has to open the index."""
    playbooks = []
    having = f"SELECT DISTINCT project FROM traces JOIN threads ON no = message >> {MESSAGE_BITS} "
    for project in index.column(db, f"{having} WHERE kind = 'error' AND value > '' AND project NOTNULL ORDER BY 1"):
        lines = [
            {
                "id": core.digest("playbook", issue["id"]),
                "kind": "gotcha",
                "text": f"`{issue['error']}` has come up in {issue['threads']} conversations.",
                "rationale": f"Last time it stopped after the agent {fix['summary']}.",
                "origin": "playbook",
                "thread": fix["thread"],
                "at": fix["at"],
            }
            for issue in of_project(db, project, _PLAYBOOKS)
            if (fix := issue["fix"])
        ]
        if lines:
            playbooks.append({"places": [project, *projects.folders_of(db, project)], "lines": lines})
    path, data = index.playbooks_path(), json.dumps(playbooks).encode()
    if data != (path.read_bytes() if path.exists() else b"[]"):
        core.replace_file(path, data)

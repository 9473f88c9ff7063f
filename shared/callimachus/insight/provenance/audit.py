"""All that history knows about a change, in one bundle for whoever reviews it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TypedDict

from callimachus import core
from callimachus.insight import commits
from callimachus.insight.errors import recurring
from callimachus.insight.provenance import history
from callimachus.insight.provenance.history import Commit
from callimachus.insight.provenance.why import Behind, Lead, behind
from callimachus.memory import overview, scope, view
from callimachus.store import git, index
from callimachus.store.index import Db
from callimachus.threads import files, projects
from callimachus.threads.files import FileThread
from callimachus.threads.filters import Filters

_ERRORS, _FACTS = 10, 50


class LinkedCommit(Commit):
    threads: list[Behind]


class ChangedFile(TypedDict):
    path: str
    threads: list[FileThread]


class Audit(TypedDict):
    project: str
    commits: list[LinkedCommit]
    files: list[ChangedFile]
    recurring_errors: list[recurring.Issue]
    memory: overview.Memory


def of_change(
    db: Db, folder: str, changed: Sequence[str] = (), shas: Sequence[str] = (), base: str | None = None, limit: int = 5
) -> Audit:
    """With no `changed` files, those of the commits. `limit` is the number of earlier threads for each."""
    top = history.top_of(folder)
    wanted = [history.require(top, sha) for sha in shas]
    if base is not None:
        span = f"{history.require(top, base)}..{history.require(top, 'HEAD')}"
        wanted += git.run(top, "rev-list", "--reverse", span, "--").split()
    wanted = list(dict.fromkeys(wanted))
    names = dict.fromkeys(_inside(top, name) for name in changed) or history.changed_files(top, wanted)
    links = sorted(commits.links(db, top, wanted) if wanted else [], key=lambda link: -link.confidence)
    described = history.commits(top, wanted)
    with view.opened(here := scope.at(top)) as memory:
        linked: list[LinkedCommit] = [
            {
                **commit,
                "threads": [
                    behind(db, memory, k.thread, Lead(k.confidence, k.evidence))
                    for k in links
                    if k.sha == commit["sha"]
                ],
            }
            for commit in described
        ]
    key = projects.key_at(db, top)
    until = max((core.to_millis(commit["at"]) or 0 for commit in described), default=core.now())
    not_earlier = index.column(
        db,
        "SELECT id FROM threads WHERE started_at > ?2 OR coalesce(parent, id) IN (SELECT value FROM json_each(?1))",
        index.as_list(link.thread for link in links),
        until + 1000,
    )
    earlier = Filters(without=not_earlier)
    return {
        "project": top,
        "commits": linked,
        "files": [{"path": name, "threads": files.threads_for(db, f"{top}/{name}", earlier, limit)} for name in names],
        "recurring_errors": recurring.of_project(db, key, _ERRORS),
        "memory": overview.of(db, here, _FACTS),
    }


def _inside(top: str, name: str) -> str:
    path = core.normal_path(os.path.normpath(os.path.join(top, name)))
    if not core.is_within(path, top):
        path = core.normal_path(os.path.realpath(path))
    if path == top or not core.is_within(path, top):
        raise core.BadUsage(f"{name} is not a file in {top}", "give paths from the repository's root")
    return path[len(top) :].lstrip("/")

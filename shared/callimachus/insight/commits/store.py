"""commits.db: each thread's work, each commit's change, and the verdicts. It holds no text of a transcript."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache as remembered
from typing import TypeVar

from callimachus import core
from callimachus.insight.commits import history, work
from callimachus.insight.commits.history import Change, Commit
from callimachus.insight.commits.weigh import WINDOW, Evidence, Verdict
from callimachus.insight.commits.work import Member, Work
from callimachus.store import index
from callimachus.store.index import Db
from callimachus.threads import projects

T = TypeVar("T")

_METHOD = "1"
"""Raise it when the hashes or the weights change."""
_SCHEMA = """
CREATE TABLE work (thread TEXT PRIMARY KEY, stamp, data);
CREATE TABLE changes (sha TEXT PRIMARY KEY, stamp, data);
CREATE TABLE verdicts (project, sha, stamp, data, PRIMARY KEY (project, sha)) WITHOUT ROWID;
CREATE TABLE passes (project TEXT PRIMARY KEY, stamp) WITHOUT ROWID
"""
_AMONG = "IN (SELECT value FROM json_each(?))"


def use(job: Callable[[Db], T]) -> T:
    def securely(own: Db) -> T:
        own.execute("PRAGMA secure_delete = ON").fetchall()
        return job(own)

    with index.filled("commits.db", _SCHEMA, securely) as result:
        return result


def update(
    own: Db, db: Db, top: str, project: str, members: list[Member], commits: list[Commit]
) -> dict[str, list[Verdict]]:
    """The verdicts by commit. One stands until a thread near it in time changes, appears or goes."""
    folders = sorted({top, *projects.folders_of(db, project)})

    @remembered
    def near(first_day: int, last_day: int) -> tuple[list[Member], str]:
        start, end = first_day * core.DAY - WINDOW, (last_day + 2) * core.DAY
        found = [member for member in members if member.end >= start and member.start <= end]
        return found, core.digest(_METHOD, *(member.stamp for member in found))

    saved = {
        sha: (stamp, data)
        for sha, stamp, data in own.execute("SELECT sha, stamp, data FROM verdicts WHERE project = ?", (project,))
    }
    verdicts: dict[str, list[Verdict]] = {}
    stale: dict[Commit, str] = {}
    needed: dict[str, list[Member]] = {}
    for commit in commits:
        nearby, stamp = near(commit.at // core.DAY, max(commit.at, commit.committed) // core.DAY)
        whole = f"{stamp}:{commit.parents}"  # Deepening a shallow clone gives a commit its parent.
        if commit.sha in saved and saved[commit.sha][0] == whole:
            verdicts[commit.sha] = json.loads(saved[commit.sha][1])
        elif nearby:
            stale[commit], needed[stamp] = whole, nearby
    if stale:
        involved = sorted({member for nearby in needed.values() for member in nearby})
        evidence = Evidence(_works(own, db, involved), folders)
        changes = _changes(own, top, list(stale))
        verdicts |= {commit.sha: evidence.judge(commit, changes.get(commit.sha, [])) for commit in stale}
        rows = [(project, commit.sha, stamp, json.dumps(verdicts[commit.sha])) for commit, stamp in stale.items()]
        with own:
            own.executemany("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?)", rows)
    return verdicts


def prune(own: Db, db: Db) -> dict[str, str]:
    """Drop all that came from threads which the index has lost, and give the stamps of the last pass."""
    held = set(index.column(db, "SELECT id FROM threads WHERE size > 0"))
    if gone := set(index.column(own, "SELECT thread FROM work")) - held:
        with own:
            own.execute(f"DELETE FROM work WHERE thread {_AMONG}", (index.as_list(gone),))
            own.execute("DELETE FROM verdicts; DELETE FROM passes")
    return dict(index.rows(own, "SELECT project, stamp FROM passes"))


def note_passes(own: Db, stamps: dict[str, str]) -> None:
    with own:
        own.execute("DELETE FROM passes")
        own.executemany("INSERT INTO passes VALUES (?, ?)", stamps.items())


def _works(own: Db, db: Db, members: list[Member]) -> list[tuple[str, Work]]:
    works, new = [], []
    for member in members:
        key = (member.id, f"{_METHOD}:{member.stamp}")
        if data := own.execute("SELECT data FROM work WHERE thread = ? AND stamp = ?", key).get:
            works.append((member.owner, json.loads(data)))
        else:
            works.append((member.owner, work.read(db, member)))
            new.append((*key, json.dumps(works[-1][1])))
    with own:
        own.executemany("INSERT OR REPLACE INTO work VALUES (?, ?, ?)", new)
    return works


def _changes(own: Db, top: str, commits: list[Commit]) -> dict[str, Change]:
    """A merge has no change of its own, and the edge of a shallow clone would seem to add every file."""
    shallow = any(not commit.parents for commit in commits) and history.is_shallow(top)
    shas = [commit.sha for commit in commits if commit.parents == 1 or not (commit.parents or shallow)]
    saved = index.rows(
        own, f"SELECT sha, data FROM changes WHERE stamp = ? AND sha {_AMONG}", _METHOD, index.as_list(shas)
    )
    changes = {sha: json.loads(data) for sha, data in saved}
    new = dict(history.changes(top, [sha for sha in shas if sha not in changes]))
    with own:
        rows = [(sha, _METHOD, json.dumps(change)) for sha, change in new.items()]
        own.executemany("INSERT OR REPLACE INTO changes VALUES (?, ?, ?)", rows)
    return changes | new

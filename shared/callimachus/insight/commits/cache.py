"""commits.db: each thread's activity, each commit's changes, and the verdicts. It holds no text of a transcript."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from callimachus import core
from callimachus.insight.commits import activity, changes
from callimachus.insight.commits.activity import ProjectThread, ThreadActivity
from callimachus.insight.commits.changes import HashedFile, HashedPatch
from callimachus.insight.commits.weigh import LONGEST_WAIT, CommitEvidence, LinkVerdict
from callimachus.store import git, index, thread_rows
from callimachus.store.git import Commit
from callimachus.store.index import Db
from callimachus.threads import projects

Result = TypeVar("Result")

_METHOD = "2"
"""Raise it when the hashes, the weights or the form of a row's data change."""
# Each row's stamp sums up what the row was derived from. A row is used for as long as its stamp still fits.
_SCHEMA = """
CREATE TABLE work (thread TEXT PRIMARY KEY, stamp, data);
CREATE TABLE changes (sha TEXT PRIMARY KEY, stamp, data);
CREATE TABLE verdicts (project, sha, stamp, data, PRIMARY KEY (project, sha)) WITHOUT ROWID;
CREATE TABLE passes (project TEXT PRIMARY KEY, stamp) WITHOUT ROWID
"""
_INCOMPLETE = ":incomplete:"
"""In the stamp of a verdict that was reached without all of the commit's changes."""
_AMONG = "IN (SELECT value FROM json_each(?))"


class _SavedVerdicts(NamedTuple):
    stamp: str
    data: str


class _Nearby(NamedTuple):
    """The threads that are near enough to a commit in time to have made it."""

    threads: list[ProjectThread]
    stamp: str


def use(job: Callable[[Db], Result]) -> Result:
    """Run a job on commits.db and return its result. If the file proves damaged, the job runs again on a new one."""

    def securely(cache: Db) -> Result:
        cache.execute("PRAGMA secure_delete = ON").fetchall()
        return job(cache)

    with index.filled("commits.db", _SCHEMA, securely) as result:
        return result


def verdicts_for(
    cache: Db, db: Db, top: str, project: str, threads: list[ProjectThread], commits: list[Commit]
) -> dict[str, list[LinkVerdict]]:
    """The verdicts on each commit, by its id.

    A saved verdict is used until a thread near the commit in time changes, appears or goes. One that a partial
    clone lacked something for is also reached again once that clone has fetched more.
    """

    @functools.cache
    def near(first_day: int, last_day: int) -> _Nearby:
        start, end = first_day * core.DAY - LONGEST_WAIT, (last_day + 2) * core.DAY
        found = [thread for thread in threads if thread.end >= start and thread.start <= end]
        return _Nearby(found, core.digest(_METHOD, *(thread.stamp for thread in found)))

    saved = _saved_verdicts(cache, project)
    incomplete = _INCOMPLETE + git.partial_stamp(top)
    verdicts: dict[str, list[LinkVerdict]] = {}
    new_stamps: dict[Commit, str] = {}
    needed: dict[str, list[ProjectThread]] = {}
    for commit in commits:
        nearby = near(commit.authored_at // core.DAY, max(commit.authored_at, commit.committed_at) // core.DAY)
        stamp = f"{nearby.stamp}:{commit.parents}"  # Deepening a shallow clone gives a commit its parent.
        if commit.sha in saved and saved[commit.sha].stamp in (stamp, stamp + incomplete):
            verdicts[commit.sha] = [LinkVerdict(*fields) for fields in json.loads(saved[commit.sha].data)]
        elif nearby.threads:
            new_stamps[commit] = stamp
            needed[nearby.stamp] = nearby.threads
    if not new_stamps:
        return verdicts

    involved = sorted({thread for group in needed.values() for thread in group})
    evidence = CommitEvidence(_activities(cache, db, involved), [top, *projects.folders_of(db, project)])
    patches = _changed_files(cache, top, list(new_stamps))
    for commit in new_stamps:
        patch = patches.get(commit.sha, HashedPatch([], whole=True))
        verdicts[commit.sha] = evidence.judge(commit, patch.files)
        if not patch.whole:
            new_stamps[commit] += incomplete
    rows = [(project, commit.sha, stamp, json.dumps(verdicts[commit.sha])) for commit, stamp in new_stamps.items()]
    with cache:
        cache.executemany("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?)", rows)
    return verdicts


def incomplete(cache: Db, top: str, project: str) -> set[str]:
    """The commits that were weighed without all of their changes, since the partial clone at `top` lacks them."""
    select = "SELECT sha FROM verdicts WHERE project = ? AND instr(stamp, ?)"
    return set(index.column(cache, select, project, _INCOMPLETE + git.partial_stamp(top)))


def drop_lost_threads(cache: Db, db: Db) -> None:
    """Delete all that came from threads which the index no longer shows, such as forgotten ones."""
    shown = {thread.id for thread in thread_rows.shown(db)}
    if lost := set(index.column(cache, "SELECT thread FROM work")) - shown:
        with cache:
            cache.execute(f"DELETE FROM work WHERE thread {_AMONG}", (index.as_list(lost),))
            cache.execute("DELETE FROM verdicts; DELETE FROM passes")


def project_stamps(cache: Db) -> dict[str, str]:
    """The stamp that each project had when it was last linked, by the project's key."""
    return dict(index.rows(cache, "SELECT project, stamp FROM passes"))


def save_project_stamps(cache: Db, stamps: dict[str, str]) -> None:
    """Replace the stamps that `project_stamps` returns."""
    with cache:
        cache.execute("DELETE FROM passes")
        cache.executemany("INSERT INTO passes VALUES (?, ?)", stamps.items())


def _saved_verdicts(cache: Db, project: str) -> dict[str, _SavedVerdicts]:
    rows = index.rows(cache, "SELECT sha, stamp, data FROM verdicts WHERE project = ?", project)
    return {sha: _SavedVerdicts(stamp, data) for sha, stamp, data in rows}


def _activities(cache: Db, db: Db, threads: list[ProjectThread]) -> dict[ProjectThread, ThreadActivity]:
    """What each thread did. Only a thread that has changed is read from the archive."""
    activities, new_rows = {}, []
    for thread in threads:
        stamp = f"{_METHOD}:{thread.stamp}"
        if data := cache.execute("SELECT data FROM work WHERE thread = ? AND stamp = ?", (thread.id, stamp)).get:
            activities[thread] = activity.from_json(data)
        else:
            activities[thread] = activity.read(db, thread)
            new_rows.append((thread.id, stamp, activity.to_json(activities[thread])))
    with cache:
        cache.executemany("INSERT OR REPLACE INTO work VALUES (?, ?, ?)", new_rows)
    return activities


def _changed_files(cache: Db, top: str, commits: list[Commit]) -> dict[str, HashedPatch]:
    """What each commit changed, by its id. Git is asked only about commits that were not seen whole before."""
    shas = changes.with_own_changes(top, commits)
    select = f"SELECT sha, data FROM changes WHERE stamp = ? AND sha {_AMONG}"
    saved = {
        sha: HashedPatch([HashedFile(*fields) for fields in json.loads(data)], whole=True)
        for sha, data in index.rows(cache, select, _METHOD, index.as_list(shas))
    }
    new = changes.read(top, [sha for sha in shas if sha not in saved])
    with cache:
        rows = [(sha, _METHOD, json.dumps(patch.files)) for sha, patch in new.items() if patch.whole]
        cache.executemany("INSERT OR REPLACE INTO changes VALUES (?, ?, ?)", rows)
    return saved | new

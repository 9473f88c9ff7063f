"""What a wiki shows: each project's facts and handoffs, and the threads that they cite."""

from __future__ import annotations

import os
from typing import NamedTuple

from callimachus import core
from callimachus.core import Header
from callimachus.insight import outcomes
from callimachus.insight.outcomes import ToldThread
from callimachus.memory import purpose, scope, view
from callimachus.memory.model import Fact
from callimachus.memory.scope import EVERYWHERE, NOWHERE, Scope
from callimachus.store import distilled, index, journal, thread_rows, traces
from callimachus.store.distilled import Handoff
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.threads import exclusion, files, projects

_LATEST = 10


class CitedThread(NamedTuple):
    id: str
    source: str
    title: str
    branch: str | None
    started_at: int
    project: str | None


class WikiProject(NamedTuple):
    key: str
    name: str
    scope: Scope
    purpose: str | None
    facts: list[Fact]
    """Oldest first, like the handoffs, so that a new one adds lines at the end."""
    handoffs: list[Handoff]
    files: list[str]
    """Those that its threads edited."""
    latest: list[ToldThread]
    """Its last conversations, oldest first. They quote the agent, so only a private wiki has them."""


class WikiContents(NamedTuple):
    projects: list[WikiProject]
    """Oldest first."""
    everywhere: list[Fact]
    threads: dict[str, CitedThread]
    problems: list[str]


def known_threads(db: Db) -> dict[str, CitedThread]:
    """By id, every thread that a page may cite. Forgotten and excluded threads are not in the index, and a
    teammate's is not the user's to publish."""
    return {
        row.id: CitedThread(row.id, row.source, row.title, row.branch, row.started_at, row.project)
        for row in sorted(thread_rows.own(db), key=lambda row: row.id)
    }


class _WorkedIn(NamedTuple):
    key: str
    root: str
    remote: str | None
    started_at: int


class _FirstSeen(NamedTuple):
    at: int
    folder: str


def _projects_with_threads(db: Db) -> list[_WorkedIn]:
    """The projects in which an agent has worked. A vault of notes is none."""
    rows = index.rows(
        db,
        "SELECT p.key, p.path, p.remote, coalesce(min(t.started_at), 0) FROM projects p JOIN own_threads t "
        "ON t.project = p.key AND t.source != 'obsidian' GROUP BY p.key",
    )
    return [_WorkedIn(*row) for row in rows]


def _is_excluded(root: str, remote: str | None) -> bool:
    header: Header = {"root": root, "remote": remote} if remote else {"root": root}
    return exclusion.is_excluded(header)


def scopes(db: Db) -> dict[str, Scope]:
    """By key and oldest first, the projects that have threads or anything in the journal."""
    found = {
        project.key: _FirstSeen(project.started_at, project.root)
        for project in _projects_with_threads(db)
        if not _is_excluded(project.root, project.remote)
    }
    recorded: dict[tuple[str, str | None], int] = {}
    for record in (*core.read_journal(journal.FACTS), *core.read_journal(journal.PURPOSE)):
        if record.get("root") not in (None, EVERYWHERE.root, NOWHERE.root):
            recorded.setdefault((record["root"], record.get("remote")), core.to_millis(record.get("at")) or 0)
    for (root, remote), at in recorded.items():
        key = projects.key_at(db, root)
        if remote and key not in found and not os.path.isdir(root):
            key = remote  # A clone that is gone, or on another machine.
        if not _is_excluded(root, remote):
            since, folder = found.get(key, _FirstSeen(at, root))
            if os.path.isdir(root) and not os.path.isdir(folder):
                folder = root
            found[key] = _FirstSeen(min(since, at), folder)
    ordered = sorted(found, key=lambda key: (found[key].at, key))
    return {key: scope.at(found[key].folder) for key in ordered} | {NOWHERE.root: NOWHERE}


def _edited_files(db: Db, key: str) -> list[str]:
    folders = projects.folders_of(db, key)
    paths = index.column(
        db,
        f"SELECT DISTINCT value FROM own_threads JOIN traces ON message BETWEEN no << {MESSAGE_BITS} "
        f"AND ((no + 1) << {MESSAGE_BITS}) - 1 WHERE project = ? AND kind = ?",
        key,
        traces.EDIT,
    )
    return [files.relative(path, folders) for path in paths if projects.enclosing(path, folders)]


def _latest(db: Db, key: str) -> list[ToldThread]:
    told = (outcomes.told(db, thread) for thread in reversed(thread_rows.conversations_in(db, key, _LATEST)))
    return [thread for thread in told if thread["source"] != "obsidian" and outcomes.says_something(thread["outcome"])]


def _in_force(where: Scope, problems: list[str]) -> list[Fact]:
    with view.opened(where) as memory:
        problems += memory.problems
        return sorted(memory.in_force(), key=lambda fact: (fact["at"] or "", fact["id"]))


def gather(db: Db, *, private: bool) -> WikiContents:
    """Collect all that a wiki shows. With `private`, that includes private and global facts."""
    threads, problems = known_threads(db), list[str]()
    handoffs: dict[str, list[Handoff]] = {}
    for handoff in sorted(distilled.handoffs(threads).values(), key=lambda h: threads[h["thread"]].started_at):
        handoffs.setdefault(threads[handoff["thread"]].project or NOWHERE.root, []).append(handoff)
    worked_in = {project.key for project in _projects_with_threads(db)}
    shown = []
    for key, where in scopes(db).items():
        stated_purpose = purpose.of(where)
        facts = [
            f for f in _in_force(where, problems) if not f["everywhere"] and (private or f["visibility"] != "private")
        ]
        if facts or stated_purpose or key in handoffs or key in worked_in:
            name = "No project" if where is NOWHERE else where.root.rpartition("/")[2] or where.root
            latest = _latest(db, key) if private else []
            edited = _edited_files(db, key) if facts else []
            shown.append(WikiProject(key, name, where, stated_purpose, facts, handoffs.get(key, []), edited, latest))
    return WikiContents(shown, _in_force(EVERYWHERE, problems) if private else [], threads, problems)

"""All that history knows about a change, in one bundle for whoever reviews it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple, TypedDict, cast

from callimachus import core
from callimachus.insight import commits
from callimachus.insight.errors import recurring
from callimachus.insight.provenance import repository
from callimachus.insight.provenance.repository import ShownCommit
from callimachus.insight.provenance.why import LinkedThread, Support, linked_thread
from callimachus.memory import kinds, overview, scope, view
from callimachus.memory.gather import shared_only
from callimachus.memory.kinds import FactsByKind
from callimachus.memory.model import Fact, resolve
from callimachus.store import git, index, thread_rows
from callimachus.store.index import Db
from callimachus.threads import files, projects
from callimachus.threads.files import FileThread
from callimachus.threads.filters import Filters

_MOST_ERRORS, _MOST_FACTS = 10, 50


class AuditedCommit(ShownCommit):
    threads: list[LinkedThread]


class AuditedFile(TypedDict):
    path: str
    threads: list[FileThread]


class Audit(TypedDict):
    project: str
    commits: list[AuditedCommit]
    files: list[AuditedFile]
    recurring_errors: list[recurring.Issue]
    memory: overview.Memory
    notes: list[str]
    """What the bundle lacks, and why."""


def of_change(
    db: Db,
    folder: str,
    changed: Sequence[str] = (),
    shas: Sequence[str] = (),
    base: str | None = None,
    limit: int = 5,
    *,
    private: bool = False,
) -> Audit:
    """Gather the conversations behind a change, the earlier ones on its files, and the project's errors and memory.

    The change is the commits `shas` and those that HEAD has and `base` lacks. Its files are `changed`, or else those of
    the commits. Each file gets up to `limit` earlier threads. Only with `private` does it hold more of memory than the
    repository's own files do.
    """
    top = repository.top_of(folder)
    wanted = [repository.require_commit(top, sha) for sha in shas]
    if base is not None:
        span = f"{repository.require_commit(top, base)}..{repository.require_commit(top, 'HEAD')}"
        wanted += git.run(top, "rev-list", "--reverse", span, "--").split()
    change = git.commits_named(top, wanted, with_files=not changed)
    if changed:
        names = list(dict.fromkeys(_path_from_top(top, name) for name in changed))
    else:
        names = sorted({name for commit in change for name in commit.files})
    links = sorted(commits.links(db, top, wanted) if wanted else [], key=lambda link: -link.confidence)
    here = scope.at(top)
    shared = _shared_facts(top)
    audited: list[AuditedCommit] = []
    with view.opened(here) as memory:
        for commit in change:
            threads = [
                linked_thread(db, memory, link.thread, Support(link.confidence, link.evidence))
                for link in links
                if link.sha == commit.sha
            ]
            if not private:
                for thread in threads:
                    cast(FactsByKind, thread).update(kinds.grouped(_from_thread(shared.facts, thread["id"])))
            audited.append({**repository.shown(commit), "threads": threads})
    until = max((commit.committed_at for commit in change), default=core.now())
    earlier = Filters(without=_own_or_later_threads(db, [link.thread for link in links], until))
    if here.occupants > 1:  # A repository that was in this folder before may have had files of the same names.
        earlier = earlier._replace(project=projects.key_at(db, top))
    lacking = commits.partial_clone_note(db, top, wanted)
    if not lacking and git.is_partial(top) and not all(patch.whole for patch in git.patches(top, wanted)):
        lacking = "This partial clone lacks some of these commits' changes. Nothing was fetched."
    return {
        "project": top,
        "notes": [lacking] if lacking else [],
        "commits": audited,
        "files": [{"path": name, "threads": files.threads_for(db, f"{top}/{name}", earlier, limit)} for name in names],
        "recurring_errors": recurring.of_project(db, projects.key_at(db, top), _MOST_ERRORS),
        "memory": overview.of(db, here, _MOST_FACTS) if private else _shared_memory(here.root, shared),
    }


class _SharedFacts(NamedTuple):
    facts: list[Fact]
    """Newest first."""
    problems: list[str]


def _shared_facts(top: str) -> _SharedFacts:
    """The facts as a teammate sees them. Even a shared fact has private sides, such as its quote and what replaced it,
    so the journal is not read at all."""
    records = shared_only(top)
    facts = sorted(resolve(records).values(), key=lambda fact: (fact["at"] or "", fact["id"]), reverse=True)
    return _SharedFacts(facts, records.problems)


def _from_thread(facts: list[Fact], thread: str) -> list[Fact]:
    return [fact for fact in facts if fact["thread"] == thread and fact["status"] != "retracted"]


def _shared_memory(project: str, shared: _SharedFacts) -> overview.Memory:
    in_force = [fact for fact in shared.facts if fact["in_force"]]
    listed = [fact for facts in kinds.sections(kinds.grouped(in_force)).values() for fact in facts[:_MOST_FACTS]]
    return {
        "project": project,
        "purpose": None,
        **kinds.grouped(listed),
        "todos": [],
        "facts": len(in_force),
        "problems": shared.problems,
    }


def _own_or_later_threads(db: Db, conversations: list[str], until: int) -> list[str]:
    """The ids of the conversations that made a change, of their subagents, and of the threads that began after it."""
    numbers = "SELECT no FROM threads WHERE id IN (SELECT value FROM json_each(?))"
    condition = f"started_at > ? OR conversation IN ({numbers})"
    return [thread.id for thread in thread_rows.shown(db, condition, until + 1000, index.as_list(conversations))]


def _path_from_top(top: str, name: str) -> str:
    path = core.normal_path(os.path.normpath(os.path.join(top, name)))
    if not core.is_within(path, top):
        path = core.normal_path(os.path.realpath(path))
    if path == top or not core.is_within(path, top):
        raise core.BadUsage(f"{name} is not a file in {top}", "give paths from the repository's root")
    return path[len(top) :].lstrip("/")

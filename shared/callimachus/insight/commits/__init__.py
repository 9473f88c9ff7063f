"""Which threads made which commits. docs/commits.md gives the evidence and how it is weighed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.insight.commits import activity, cache
from callimachus.store import git, index, thread_rows
from callimachus.store.index import Db
from callimachus.threads import listing, projects
from callimachus.threads.listing import Thread


class CommitLink(NamedTuple):
    """A commit and a conversation that made it. `at` is the author date."""

    sha: str
    thread: str
    confidence: float
    evidence: list[str]
    subject: str
    at: int


class LinkedCommit(TypedDict):
    """A link as `commits --json` prints it."""

    sha: str
    thread: Thread
    confidence: float
    evidence: list[str]
    subject: str
    at: str


def links(db: Db, top: str, shas: Sequence[str] | None = None) -> list[CommitLink]:
    """Link the commits with these full ids, or else all that HEAD reaches, to the conversations that made them.

    The newest commit comes first, and of its links the likeliest.
    """
    project = projects.key_at(db, top)
    threads = activity.threads_of(db, project)
    if not threads:
        return []
    if shas is None:
        commits = git.commits_since(top, min(thread.start for thread in threads) - core.DAY)
    else:
        commits = git.commits_named(top, shas)
    commits.sort(key=lambda commit: -commit.authored_at)
    verdicts = cache.use(lambda cached: cache.verdicts_for(cached, db, top, project, threads, commits))
    return [
        CommitLink(commit.sha, verdict.thread, verdict.confidence, verdict.evidence, commit.subject, commit.authored_at)
        for commit in commits
        for verdict in verdicts.get(commit.sha, ())
    ]


def partial_clone_note(db: Db, folder: str, shas: Sequence[str] | None = None) -> str | None:
    """A sentence for the user if `links` lacked the changes of some of these commits, or else of any."""
    checkout = core.find_checkout(projects.full_path(folder))
    if not checkout or not git.is_partial(checkout.top):
        return None
    project = projects.key_at(db, checkout.top)
    lacking = cache.use(lambda cached: cache.incomplete(cached, checkout.top, project))
    if shas is not None:
        lacking &= set(shas)
    if not lacking:
        return None
    which = "one commit" if len(lacking) == 1 else f"{len(lacking):,} commits"
    return f"This partial clone lacks changes of {which}, so links may be weak or missing. Nothing was fetched."


def link_known(db: Db) -> None:
    """Link every project that is still a repository. One that has not changed costs no git process."""

    def stamps_still_valid(cached: Db) -> dict[str, str]:
        cache.drop_lost_threads(cached, db)
        return cache.project_stamps(cached)

    old_stamps = cache.use(stamps_still_valid)
    stamps = {}
    for key, path in _project_folders(db).items():
        checkout = core.find_checkout(path) if os.path.isdir(path) else None
        if checkout is None:
            continue
        head = _head_stamp(checkout.top)
        stamp = core.digest(
            head or "", git.partial_stamp(checkout.top), *(thread.stamp for thread in activity.threads_of(db, key))
        )
        with suppress(core.Failure):  # One broken repository must not stop the rest. `commits` reports it.
            if head is None or old_stamps.get(key) != stamp:
                links(db, checkout.top)
            stamps[key] = stamp
    if stamps != old_stamps:
        cache.use(lambda cached: cache.save_project_stamps(cached, stamps))


def linked(db: Db, folder: str, limit: int, thread: str | None = None) -> list[LinkedCommit]:
    """The links of the newest `limit` linked commits of the repository at a folder.

    With `thread`, which is any of a thread's ids, only the links of its conversation count.
    """
    path = projects.full_path(folder)
    checkout = core.find_checkout(path) if os.path.exists(path) else None
    if not checkout:
        raise core.Failure(f"{folder} is not in a git repository", "give the folder of one")
    found = links(db, checkout.top)
    if not found and not git.has_commits(checkout.top):
        raise core.Failure(f"{checkout.top} has no commits yet", "commit something first")
    if thread is not None:
        conversation = thread_rows.conversation_of(db, listing.find(db, thread))
        found = [link for link in found if link.thread == conversation.id]
    shas = list(dict.fromkeys(link.sha for link in found))
    newest = set(shas[:limit])
    found = [link for link in found if link.sha in newest]
    rows = [thread_rows.with_id(db, id) for id in {link.thread for link in found}]
    described = {thread["id"]: thread for thread in listing.describe(db, [row.number for row in rows if row])}
    return [
        {
            "sha": link.sha,
            "thread": described[link.thread],
            "confidence": link.confidence,
            "evidence": link.evidence,
            "subject": link.subject,
            "at": core.iso(link.at),
        }
        for link in found
        if link.thread in described
    ]


def _project_folders(db: Db) -> dict[str, str]:
    """The folder of each project, by its key."""
    return dict(index.rows(db, "SELECT key, path FROM projects"))


def _head_stamp(top: str) -> str | None:
    """A stamp that changes whenever HEAD does. None if the repository keeps no reflog where we can see it."""
    try:
        status = os.stat(os.path.join(top, ".git", "logs", "HEAD"))
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}"

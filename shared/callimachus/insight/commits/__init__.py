"""Which threads made which commits. docs/commits.md gives the evidence and how it is weighed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.insight.commits import history, store, work
from callimachus.store import index
from callimachus.store.index import Db
from callimachus.threads import listing, projects
from callimachus.threads.listing import Thread


class Link(NamedTuple):
    sha: str
    thread: str
    confidence: float
    evidence: list[str]
    subject: str
    at: int


class LinkedCommit(TypedDict):
    sha: str
    thread: Thread
    confidence: float
    evidence: list[str]
    subject: str
    at: str


def links(db: Db, top: str, shas: Sequence[str] | None = None) -> list[Link]:
    """Up-to-date links of the given full ids, or of all that HEAD reaches. Newest commit first, best thread first."""
    project = projects.key_at(db, top)
    members = work.members(db, project)
    if not members:
        return []
    since = min(member.start for member in members) - core.DAY
    commits = history.reached(top, since) if shas is None else history.named(top, shas)
    commits.sort(key=lambda commit: -commit.at)
    found = store.use(lambda own: store.update(own, db, top, project, members, commits))
    return [
        Link(commit.sha, *verdict, commit.subject, commit.at)
        for commit in commits
        for verdict in found.get(commit.sha, ())
    ]


def link_known(db: Db) -> None:
    """Link every project that is still a repository. One that has not changed costs no git process."""
    seen = store.use(lambda own: store.prune(own, db))
    stamps = {}
    for key, path in index.rows(db, "SELECT key, path FROM projects"):
        if not (os.path.isdir(path) and (checkout := core.find_checkout(path))):
            continue
        moved = history.last_move(checkout.top)
        stamp = core.digest(moved or "", *(member.stamp for member in work.members(db, key)))
        with suppress(core.Failure):  # One broken repository must not stop the rest. `commits` reports it.
            if not moved or seen.get(key) != stamp:
                links(db, checkout.top)
            stamps[key] = stamp
    if stamps != seen:
        store.use(lambda own: store.note_passes(own, stamps))


def linked(db: Db, folder: str, limit: int, thread: str | None = None) -> list[LinkedCommit]:
    """The links of the newest `limit` linked commits. `thread` keeps those of one thread, given by any of its ids."""
    path = projects.full_path(folder)
    checkout = core.find_checkout(path) if os.path.exists(path) else None
    if not checkout:
        raise core.Failure(f"{folder} is not in a git repository", "give the folder of one")
    found = links(db, checkout.top)
    if not found and not history.has_commits(checkout.top):
        raise core.Failure(f"{checkout.top} has no commits yet", "commit something first")
    if thread is not None:
        id = listing.id_of(db, listing.find(db, thread))
        owner = {member.id: member.owner for member in work.members(db, projects.key_at(db, checkout.top))}.get(id)
        found = [link for link in found if link.thread == owner]
    newest = set(list(dict.fromkeys(link.sha for link in found))[:limit])
    found = [link for link in found if link.sha in newest]
    wanted = index.as_list({link.thread for link in found})
    numbers = index.column(db, "SELECT no FROM threads WHERE id IN (SELECT value FROM json_each(?))", wanted)
    described = {thread["id"]: thread for thread in listing.describe(db, numbers)}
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

"""Catch up with new history. With nothing new, that costs one `stat` a file and loads nothing more."""

from __future__ import annotations

import os
from contextlib import closing, suppress
from zlib import crc32

from callimachus import core, sources
from callimachus.indexing.report import FoundItems, IndexReport, Progress
from callimachus.store import archive, index, journal
from callimachus.store.index import Db, Problem
from callimachus.threads import clones, projects

_ROUNDS = 3
"""A pass can bring new projects to light, and those can hold history of their own."""


def _project_folders(db: Db) -> list[str]:
    """Where the agents that keep their history inside a repository are looked for."""
    folders = index.column(db, "SELECT alias FROM aliases WHERE alias LIKE '/%' OR alias LIKE '_:/%'")
    with suppress(OSError):
        checkout = core.find_checkout(os.getcwd())
        folders += [os.getcwd(), *([checkout.top] if checkout else [])]
    return [folder for folder in folders if os.access(folder, os.F_OK)]


def present_roots(db: Db) -> dict[str, list[str]]:
    """By enabled source, the files and folders on this machine that may hold its history."""
    folders = _project_folders(db)
    return {s.name: [root for root in s.roots(folders) if os.access(root, os.F_OK)] for s in sources.enabled()}


def discover(db: Db) -> tuple[FoundItems, list[Problem]]:
    """List every item of history, and what went wrong in listing it.

    An agent that is absent costs only a look at its folders; its reader is not even imported.
    """
    found: FoundItems = {}
    problems: list[Problem] = []
    for name, roots in present_roots(db).items():
        try:
            if roots:
                found |= {(name, item.key): item for item in sources.SOURCES[name].reader.find(roots)}
        except Exception as error:  # One agent's trouble must not hide the others' history.
            problems.append({"source": name, "path": roots[0], "problem": f"cannot be listed: {error}"})
    for source, key in [name for name in found if not name[1].isascii()]:
        if key != _encodable(key):
            del found[source, key]
            problems.append({"source": source, "path": _encodable(key), "problem": "its name is not UTF-8; rename it"})
    return found, problems


def _encodable(path: str) -> str:
    return path.encode("utf-8", "replace").decode()


def _fingerprint(found: FoundItems) -> str:
    """A stamp for all items, in any order. A sum of checksums takes a third of the time of sorting and hashing."""
    return f"{len(found)} {sum([crc32(f'{key} {item.stamp}'.encode()) for (_, key), item in found.items()])}"


def inputs(fingerprint: str) -> dict[str, str]:
    """A stamp for each thing that the cache follows. It is current when it has noted all of these."""
    return {
        "items": fingerprint,
        "archive": archive.generation(),
        "tombstones": core.journal_stamp(journal.TOMBSTONES),
        "links": core.journal_stamp(journal.LINKS),
        "clones": clones.stamp(),
        "excluded": _exclusions(),
    }


def _exclusions() -> str:
    """A link can move a folder into an excluded project, or out of one."""
    patterns = core.setting("exclude.projects")
    return repr((patterns, core.setting("exclude.sources"))) + (core.journal_stamp(journal.LINKS) if patterns else "")


def is_current(db: Db, found: FoundItems) -> bool:
    """Whether a pass would have nothing to do."""
    return _has_noted(db, inputs(_fingerprint(found)))


def _has_noted(db: Db, stamps: dict[str, str]) -> bool:
    if index.get_meta(db, "scrub") or any(index.get_meta(db, key) != stamp for key, stamp in stamps.items()):
        return False
    return projects.know_their_repositories(db)


def refresh(progress: Progress | None = None, *, wait: float = float("inf"), rebuild: bool = False) -> IndexReport:
    """Bring the archive and the cache up to date. Raises Busy if another process is at it for longer than
    `wait` seconds. A damaged cache is rebuilt."""
    report: IndexReport = {"items_read": 0, "threads_changed": 0, "messages_indexed": 0, "problems": []}
    clones.note_working_folder()
    try:
        _catch_up(report, progress, wait, reset=rebuild)
    except core.DAMAGE:
        _catch_up(report, progress, wait, reset=True)
    return report


def _catch_up(report: IndexReport, progress: Progress | None, wait: float, *, reset: bool) -> None:
    found: FoundItems = {}
    if not reset:
        with closing(index.open_index()) as db:
            found, report["problems"] = discover(db)
            fingerprint = _fingerprint(found)
            if _has_noted(db, inputs(fingerprint)):
                return
    from callimachus.indexing.one_pass import Pass

    with core.lock("index", wait), closing(index.open_index(reset=reset)) as db:
        if reset:
            found, report["problems"] = discover(db)
            fingerprint = _fingerprint(found)
        for _ in range(_ROUNDS):
            stamps = inputs(fingerprint)
            if _has_noted(db, stamps):  # Whoever held the lock may have done it.
                return
            folders = _project_folders(db)
            Pass(db, report, progress).run(found, stamps)
            if _project_folders(db) == folders:
                return
            found, _ = discover(db)
            fingerprint = _fingerprint(found)

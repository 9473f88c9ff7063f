"""Catch up with new history. With nothing new, that costs one `stat` a file and loads nothing more."""

from __future__ import annotations

import os
from contextlib import closing, suppress
from zlib import crc32

from callimachus import core, sources
from callimachus.indexing.report import Found, Progress, Report
from callimachus.store import archive, index, journal
from callimachus.store.index import Db, Problem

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
    folders = _project_folders(db)
    return {s.name: [root for root in s.roots(folders) if os.access(root, os.F_OK)] for s in sources.enabled()}


def discover(db: Db) -> tuple[Found, list[Problem]]:
    """An agent that is absent costs a look at its places; its reader is not even imported."""
    found: Found = {}
    problems: list[Problem] = []
    for name, roots in present_roots(db).items():
        try:
            if roots:
                found |= {(name, item.key): item for item in sources.SOURCES[name].reader.find(roots)}
        except Exception as error:  # One agent's trouble must not hide the others' history.
            problems.append({"source": name, "path": roots[0], "problem": f"cannot be listed: {error}"})
    for key in [key for key in found if not key[1].isascii() and key[1] != _encodable(key[1])]:
        del found[key]
        problems.append({"source": key[0], "path": _encodable(key[1]), "problem": "its name is not UTF-8; rename it"})
    return found, problems


def _encodable(path: str) -> str:
    return path.encode("utf-8", "replace").decode()


def _fingerprint(found: Found) -> str:
    """Whatever their order. A sum of checksums takes a third of the time of sorting and hashing."""
    return f"{len(found)} {sum([crc32(f'{key} {item.stamp}'.encode()) for (_, key), item in found.items()])}"


def inputs(found: Found) -> dict[str, str]:
    """Everything that the cache follows. It is current when it has noted each of these."""
    return {
        "items": _fingerprint(found),
        "archive": archive.generation(),
        "tombstones": core.journal_stamp(journal.TOMBSTONES),
        "links": core.journal_stamp(journal.LINKS),
        "excluded": repr((core.setting("exclude.projects"), core.setting("exclude.sources"))),
    }


def is_current(db: Db, found: Found) -> bool:
    noted = dict(index.rows(db, "SELECT key, value FROM meta"))
    return not noted.get("scrub") and inputs(found).items() <= noted.items()


def refresh(progress: Progress | None = None, *, wait: float = float("inf"), rebuild: bool = False) -> Report:
    """Bring the archive and the cache up to date. Raises Busy if another process is at it for longer than
    `wait` seconds. A damaged cache is rebuilt."""
    report: Report = {"items_read": 0, "threads_changed": 0, "messages_indexed": 0, "problems": []}
    try:
        _catch_up(report, progress, wait, rebuild)
    except core.DAMAGE:
        _catch_up(report, progress, wait, True)
    return report


def _catch_up(report: Report, progress: Progress | None, wait: float, reset: bool) -> None:
    found: Found = {}
    if not reset:
        with closing(index.open_index()) as db:
            found, report["problems"] = discover(db)
            if is_current(db, found):
                return
    from callimachus.indexing.one_pass import Pass

    with core.lock("index", wait), closing(index.open_index(reset=reset)) as db:
        if reset:
            found, report["problems"] = discover(db)
        for _ in range(_ROUNDS):
            if is_current(db, found):  # Whoever held the lock may have done it.
                return
            folders = _project_folders(db)
            Pass(db, report, progress).run(found, inputs(found))
            if _project_folders(db) == folders:
                return
            found = discover(db)[0]

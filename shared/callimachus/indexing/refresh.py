"""Catch up with new history. With nothing new, that costs one `stat` a file and loads nothing more."""

from __future__ import annotations

import json
import os
from contextlib import closing, suppress
from zlib import crc32

from callimachus import core, sources
from callimachus.indexing.report import MARKS, FoundItems, IndexReport, Listing, Progress
from callimachus.sources.contract import FolderMarks
from callimachus.store import archive, index, journal
from callimachus.store.index import Db, Problem
from callimachus.threads import clones, projects

_ROUNDS = 3
"""A pass can bring new projects to light, and those can hold history of their own."""


def _known_folders(db: Db) -> list[str]:
    return index.column(db, "SELECT alias FROM aliases WHERE alias LIKE '/%' OR alias LIKE '_:/%'")


def _project_folders(db: Db) -> list[str]:
    """Where the agents that keep their history inside a repository are looked for."""
    folders = _known_folders(db)
    with suppress(OSError):
        checkout = core.find_checkout(os.getcwd())
        folders += [os.getcwd(), *([checkout.top] if checkout else [])]
    return [folder for folder in folders if os.access(folder, os.F_OK)]


def present_roots(db: Db) -> dict[str, list[str]]:
    """By enabled source, the files and folders on this machine that may hold its history."""
    folders = _project_folders(db)
    return {s.name: [root for root in s.roots(folders) if os.access(root, os.F_OK)] for s in sources.enabled()}


def discover(db: Db) -> tuple[FoundItems, list[Problem]]:
    """List every item of history, and what went wrong in listing it."""
    listing = _list(db, {})
    return listing.found, listing.problems


def _list_changes(db: Db) -> Listing:
    """List what may have changed. Unless only the history has moved on since a whole pass, that is everything."""
    return _list(db, json.loads(index.get_meta(db, MARKS) or "{}") if _marks_hold(db) else {})


def _marks_hold(db: Db) -> bool:
    return index.get_meta(db, "items") is not None and _are_noted(db, _other_inputs())


def _list(db: Db, marks_before: dict[str, dict[str, int]]) -> Listing:
    """An agent that is absent costs only a look at its folders; its reader is not even imported."""
    listing = Listing({}, {}, [])
    for name, roots in present_roots(db).items():
        if not roots:
            continue
        try:
            reader, marks = sources.SOURCES[name].reader, FolderMarks(marks_before.get(name))
            has_marks = hasattr(reader, "find_changed")
            items = reader.find_changed(roots, marks) if has_marks else reader.find(roots)
            listing.found.update({(name, item.key): item for item in items})
            if has_marks:
                listing.marks[name] = marks
        except Exception as error:  # One agent's trouble must not hide the others' history.
            listing.problems.append({"source": name, "path": roots[0], "problem": f"cannot be listed: {error}"})
    for source, key in [name for name in listing.found if not name[1].isascii()]:
        if key != _encodable(key):
            del listing.found[source, key]
            problem = "its name is not UTF-8; rename it"
            listing.problems.append({"source": source, "path": _encodable(key), "problem": problem})
            if source in listing.marks:  # So that it is reported each time.
                listing.marks[source].now.pop(os.path.dirname(key), None)
    return listing


def _encodable(path: str) -> str:
    return path.encode("utf-8", "replace").decode()


def _fingerprint(listing: Listing) -> str:
    """A stamp for all items, in any order, and whether or not the files of unchanged folders were left out."""
    parts = [mark for marks in listing.marks.values() for mark in marks.now.values()]
    for (source, key), item in listing.found.items():
        if not listing.is_marked(source, key):
            parts.append(crc32(f"{key} {item.stamp}".encode()))
    return f"{len(parts)} {sum(parts)}"


def _other_inputs() -> dict[str, str]:
    """A stamp for each thing that the cache follows, besides the items."""
    return {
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


def is_current(db: Db) -> bool:
    """Whether a pass would have nothing to do."""
    return _is_current(db, _list_changes(db))


def _is_current(db: Db, listing: Listing) -> bool:
    if index.get_meta(db, "scrub") or index.get_meta(db, "items") != _fingerprint(listing):
        return False
    return _are_noted(db, _other_inputs()) and projects.know_their_repositories(db)


def _are_noted(db: Db, stamps: dict[str, str]) -> bool:
    return all(index.get_meta(db, key) == stamp for key, stamp in stamps.items())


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
    listing, listed_after = None, None
    if not reset:
        with closing(index.open_index()) as db:
            listed_after = index.get_meta(db, "items")
            listing = _list_changes(db)
            report["problems"] = list(listing.problems)
            if _is_current(db, listing):
                return
    from callimachus.indexing.one_pass import Pass

    with core.lock("index", wait), closing(index.open_index(reset=reset)) as db:
        if not listing or index.get_meta(db, "items") != listed_after or (listing.is_partial and not _marks_hold(db)):
            listing = _list_changes(db)  # Whoever held the lock may have done some or all of it.
            report["problems"] = list(listing.problems)
        for _ in range(_ROUNDS):
            if _is_current(db, listing):
                return
            folders = _known_folders(db)
            Pass(db, report, progress).run(listing, {"items": _fingerprint(listing), **_other_inputs()})
            if not any(os.access(folder, os.F_OK) for folder in set(folders) ^ set(_known_folders(db))):
                return
            listing = _list_changes(db)

"""Which threads touched a file, and which files were touched most."""

from __future__ import annotations

import os
from collections import Counter
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.store import index
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.threads import listing, projects
from callimachus.threads.filters import Filters
from callimachus.threads.listing import Thread


class Touch(NamedTuple):
    path: str
    message: int
    edited: bool


class FileThread(Thread):
    paths: list[str]
    edited: bool


class FileCount(TypedDict):
    path: str
    project: str | None
    threads: int


def relative(path: str, folders: list[str]) -> str:
    """A path as its repository names it, which is the same in every clone and worktree."""
    folder = projects.enclosing(path, folders)
    return path[len(folder) :].lstrip("/") if folder else path


def touches(db: Db, text: str) -> dict[int, list[Touch]]:
    """By thread, the reads and edits of a file or of anything in a folder. Whole names are matched, from
    the right; a full path also finds the same file in the project's other clones and worktrees."""
    path = core.normal_path(text.replace("\\", "/")).removeprefix("./")
    if path.startswith(("~", "../")) or path in (".", ".."):
        path = projects.full_path(path)
    wanted = [path if path[:1] == "/" or path[1:2] == ":" else f"/{path}"]
    anchored = wanted[0] == path
    if anchored and (checkout := core.find_checkout(os.path.dirname(path))):
        inside = relative(core.normal_path(os.path.realpath(path)), [checkout.top])
        folders = projects.folders_of(db, projects.key_at(db, checkout.top))
        wanted += [f"{folder}/{inside}" for folder in folders]
    found: dict[int, list[Touch]] = {}
    for message, kind, value in db.execute(
        "SELECT message, kind, value FROM traces WHERE kind IN ('edit', 'read') AND instr(value, ?)",
        (path.rpartition("/")[2],),
    ):
        if any(core.is_within(value, name) if anchored else f"{name}/" in f"/{value}/" for name in wanted):
            found.setdefault(message >> MESSAGE_BITS, []).append(Touch(value, message, kind == "edit"))
    return found


def threads_for(db: Db, path: str, filters: Filters, limit: int) -> list[FileThread]:
    """Threads that edited the file, newest first, and then those that only read it."""
    condition, values = filters.where()
    touched = touches(db, path)
    shown: dict[int, list[Touch]] = {}
    for number, parent in index.rows(
        db,
        f"SELECT no, conversation FROM shown_threads WHERE {condition} "
        "AND no IN (SELECT value FROM json_each(?)) AND id NOT IN (SELECT value FROM json_each(?)) "
        "ORDER BY updated_at DESC, id",
        *values,
        index.as_list(touched),
        index.as_list(filters.live),
    ):
        shown.setdefault(number if filters.subagents else parent or number, []).extend(touched[number])
    edited = {number: any(touch.edited for touch in found) for number, found in shown.items()}
    numbers = sorted(shown, key=lambda number: not edited[number])[:limit]
    return [
        {**thread, "paths": sorted({touch.path for touch in shown[number]}), "edited": edited[number]}
        for number, thread in zip(numbers, listing.describe(db, numbers), strict=True)
    ]


def most_edited(db: Db, filters: Filters, limit: int) -> list[FileCount]:
    condition, values = filters.where()
    folders: dict[str, list[str]] = {}
    counts: Counter[tuple[str | None, str]] = Counter()
    for key, project, path in db.execute(
        f"SELECT project, (SELECT path FROM projects WHERE key = project), value FROM traces "
        f"JOIN shown_threads ON no = message >> {MESSAGE_BITS} WHERE kind = 'edit' AND {condition} GROUP BY no, value",
        values,
    ):
        if key not in folders:
            folders[key] = projects.folders_of(db, key)
        counts[project, relative(path, folders[key])] += 1
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0][1]))[:limit]
    return [{"path": path, "project": project, "threads": count} for (project, path), count in ranked]

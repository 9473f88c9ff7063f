"""Which threads touched a file, and which files were touched most."""

import os
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.store import index, thread_rows, traces
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.threads import listing, projects
from callimachus.threads.filters import Filters
from callimachus.threads.listing import Thread


class Touch(NamedTuple):
    path: str
    message: int
    edited: bool


class ProjectFile(NamedTuple):
    project: str | None
    path: str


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
    """Find the reads and edits of a file, or of anything in a folder, and group them by thread number.

    A relative path matches whole names anywhere in a path. A full path also finds the same file in the project's
    other clones and worktrees.
    """
    path = core.normal_path(text.replace("\\", "/")).removeprefix("./")
    if path.startswith(("~", "../")) or path in (".", ".."):
        path = projects.full_path(path)
    anchored = core.is_full_path(path)
    wanted = [path if anchored else f"/{path}"]
    if anchored and (checkout := core.find_checkout(os.path.dirname(path))):
        inside = relative(core.normal_path(os.path.realpath(path)), [checkout.top])
        folders = projects.folders_of(db, projects.key_at(db, checkout.top))
        wanted += [f"{folder}/{inside}" for folder in folders]
    found: dict[int, list[Touch]] = {}
    for message, kind, value in db.execute(
        "SELECT message, kind, value FROM traces WHERE kind IN (?, ?) AND instr(value, ?)",
        (traces.EDIT, traces.READ, path.rpartition("/")[2]),
    ):
        if any(core.is_within(value, name) if anchored else f"{name}/" in f"/{value}/" for name in wanted):
            found.setdefault(message >> MESSAGE_BITS, []).append(Touch(value, message, kind == traces.EDIT))
    return found


def threads_for(db: Db, path: str, filters: Filters, limit: int) -> list[FileThread]:
    """Threads that edited the file, newest first, and then those that only read it."""
    condition, values = filters.where()
    touched = touches(db, path)
    shown: dict[int, list[Touch]] = {}
    condition += " AND no IN (SELECT value FROM json_each(?)) AND id NOT IN (SELECT value FROM json_each(?))"
    for thread in thread_rows.shown(db, condition, *values, index.as_list(touched), index.as_list(filters.live)):
        counts_for = thread.number if filters.subagents else thread.conversation
        shown.setdefault(counts_for, []).extend(touched[thread.number])
    edited = {number: any(touch.edited for touch in found) for number, found in shown.items()}
    numbers = sorted(shown, key=lambda number: not edited[number])[:limit]
    return [
        {**thread, "paths": sorted({touch.path for touch in shown[number]}), "edited": edited[number]}
        for number, thread in zip(numbers, listing.describe(db, numbers), strict=True)
    ]


def most_edited(db: Db, filters: Filters, limit: int) -> list[FileCount]:
    """The files that the most conversations edited. A subagent's edits count for its conversation."""
    condition, values = filters.where()
    folders: dict[str, list[str]] = {}
    editors: dict[ProjectFile, set[int]] = {}
    for key, project, path, conversation in db.execute(
        f"SELECT DISTINCT project, (SELECT path FROM projects WHERE key = project), value, conversation FROM traces "
        f"JOIN shown_threads ON no = message >> {MESSAGE_BITS} WHERE kind = ? AND {condition}",
        (traces.EDIT, *values),
    ):
        if key not in folders:
            folders[key] = projects.folders_of(db, key)
        editors.setdefault(ProjectFile(project, relative(path, folders[key])), set()).add(conversation)
    ranked = sorted(editors, key=lambda file: (-len(editors[file]), file.path))[:limit]
    return [{"path": file.path, "project": file.project, "threads": len(editors[file])} for file in ranked]

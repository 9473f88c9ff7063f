"""Which of the files that a thread or a fact was about have changed since."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from callimachus import core
from callimachus.store import index, working_tree
from callimachus.store.index import Db
from callimachus.store.thread_rows import ThreadRow

_SAME_SITTING = 60_000
_COMMITTED_AFTER = 15 * 60_000
"""Work is often committed a little after its conversation's last word."""
_TIMEOUT = 0.3
_MOST_NAMED = 6
_ANSWERS, _ANSWERS_KEPT = "lost-work.json", 500
MOST_FILES = 20
"""Files that are checked for one thread or fact."""


class Edited(NamedTuple):
    """A thread, and the files that it edited, from the top of a working tree."""

    thread: ThreadRow
    paths: Sequence[str]


class _Answer(NamedTuple):
    changed: list[list[str]]
    is_sure: bool
    """Whether git gave all of it."""


def changed(
    top: str, wanted: Sequence[tuple[int, Sequence[str]]], notify: Callable[[str], None] | None = None
) -> list[list[str]]:
    """For each time and its paths (from the top of a working tree), those that were changed or deleted later.

    A file's own time clears most at no cost. But a checkout touches files without changing them, so git has
    the last word on the rest, if it answers quickly. `notify` is told if a partial clone lacks part of the answer.
    """
    return _changed(top, wanted, notify).changed


def _changed(top: str, wanted: Sequence[tuple[int, Sequence[str]]], notify: Callable[[str], None] | None) -> _Answer:
    suspects = [[path for path in paths if _touched(os.path.join(top, path), at)] for at, paths in wanted]
    paths = sorted({path for some in suspects for path in some})
    if not paths:
        return _Answer(suspects, is_sure=True)
    from callimachus.store import git

    with suppress(core.Failure):
        last, whole = git.last_authored(top, paths, min(at for at, _ in wanted), timeout=_TIMEOUT)
        if notify and not whole:
            notify("A partial clone lacks older commits' trees, so more files may have changed than are marked.")
        committed = [
            {path for path in some if last.get(path, 0) > at + _COMMITTED_AFTER}
            for (at, _), some in zip(wanted, suspects, strict=True)
        ]
        each = list(zip(suspects, committed, strict=True))
        uncommitted = _uncommitted(top, {path for some, known in each for path in some if path not in known})
        return _Answer([[path for path in some if path in known | uncommitted] for some, known in each], whole)
    present = [[path for path in some if os.path.exists(os.path.join(top, path))] for some in suspects]
    return _Answer(present, is_sure=False)


def _uncommitted(top: str, paths: set[str]) -> set[str]:
    if not paths:
        return set()
    from callimachus.store import git

    literal = [f":(literal){path}" for path in sorted(paths)]
    status = git.run(top, "status", "--porcelain", "-z", "-uall", "--no-renames", "--", *literal, timeout=_TIMEOUT)
    return {entry[3:] for entry in status.split("\0")}


def lost_work(db: Db, top: str, edits: Sequence[Edited], notify: Callable[[str], None]) -> list[list[str]]:
    """For each thread, the files that have since lost most of what it wrote there.

    Finding out takes as long as the rest of a search. So each answer is kept until the thread, one of its files or
    git's own state changes.
    """
    state = working_tree.state_stamp(top)
    keys = [_key(top, state, edited) for edited in edits]
    known = _read_answers()
    missing = {key: edited for key, edited in zip(keys, edits, strict=True) if key not in known}
    wanted = [
        (thread.updated_at, overwritten(db, thread.number, top, thread.updated_at, paths))
        for thread, paths in missing.values()
    ]
    answer = _changed(top, wanted, notify)
    for (key, edited), lost in zip(missing.items(), answer.changed, strict=True):
        known[key] = [edited.paths.index(path) for path in lost]
    if missing and state and answer.is_sure:
        _save_answers(known)
    return [[edited.paths[place] for place in known[key]] for key, edited in zip(keys, edits, strict=True)]


def _key(top: str, state: str, edited: Edited) -> str:
    thread, paths = edited
    files = [f"{path} {core.stamp(os.path.join(top, path))}" for path in paths[:MOST_FILES] if "\0" not in path]
    return core.digest(top, state, f"{thread.id} {thread.size} {thread.updated_at}", *files)


def _read_answers() -> dict[str, list[int]]:
    """By key, the places in `Edited.paths` of the files that lost the work. So the file holds no text to forget."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((index.folder() / _ANSWERS).read_bytes()))
    return {}


def _save_answers(answers: dict[str, list[int]]) -> None:
    with suppress(OSError):  # A torn file is only read as empty, so it is not worth waiting for the disk.
        (index.folder() / _ANSWERS).write_text(json.dumps(list(answers.items())[-_ANSWERS_KEPT:]), "ascii")


def overwritten(db: Db, thread: int, top: str, at: int, paths: Sequence[str]) -> list[str]:
    """Of a thread's files, those that were touched after a time and no longer hold its work. `changed` has the last
    word on them."""
    touched = [path for path in paths[:MOST_FILES] if _touched(os.path.join(top, path), at)]
    if not touched:
        return []
    from callimachus.threads.overwritten import Work

    work = Work(db, thread)
    return list(islice((path for path in touched if not work.stands_in(top, path)), _MOST_NAMED))


def _touched(path: str, at: int) -> bool:
    try:
        return os.stat(path).st_mtime * 1000 > at + _SAME_SITTING
    except (OSError, ValueError):
        return True


def inside(cwd: str, top: str, paths: Sequence[str]) -> list[str]:
    """A thread's files from the top of a working tree, be it the one that the thread ran in or not."""
    cwd = core.normal_path(cwd)
    start = top if core.is_within(cwd, top) and "worktrees/" not in cwd[len(top) :] else cwd
    return [path[len(start) + 1 :] for path in paths if start and core.is_within(path, start)]

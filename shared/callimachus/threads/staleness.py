"""Which of the files that a thread or a fact was about have changed since."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice

from callimachus import core
from callimachus.store.index import Db

_SAME_SITTING = 60_000
_COMMITTED_AFTER = 15 * 60_000
"""Work is often committed a little after its conversation's last word."""
_TIMEOUT = 0.3
_MOST_NAMED = 6
MOST_FILES = 20
"""Files that are checked for one thread or fact."""


def changed(
    top: str, wanted: Sequence[tuple[int, Sequence[str]]], notify: Callable[[str], None] | None = None
) -> list[list[str]]:
    """For each time and its paths (from the top of a working tree), those that were changed or deleted later.

    A file's own time clears most at no cost. But a checkout touches files without changing them, so git has
    the last word on the rest, if it answers quickly. `notify` is told if a partial clone lacks part of the answer.
    """
    suspects = [[path for path in paths if _touched(os.path.join(top, path), at)] for at, paths in wanted]
    paths = sorted({path for some in suspects for path in some})
    if not paths:
        return suspects
    from callimachus.store import git

    with suppress(core.Failure):
        last, whole = git.last_authored(top, paths, min(at for at, _ in wanted), timeout=_TIMEOUT)
        if notify and not whole:
            notify("A partial clone lacks older commits' trees, so more files may have changed than are marked.")
        literal = [f":(literal){path}" for path in paths]
        status = git.run(top, "status", "--porcelain", "-z", "-uall", "--no-renames", "--", *literal, timeout=_TIMEOUT)
        uncommitted = (entry[3:] for entry in status.split("\0"))
        last |= dict.fromkeys(uncommitted, core.now() + core.DAY)
        return [
            [path for path in some if last.get(path, 0) > at + _COMMITTED_AFTER]
            for (at, _), some in zip(wanted, suspects, strict=True)
        ]
    return [[path for path in some if os.path.exists(os.path.join(top, path))] for some in suspects]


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

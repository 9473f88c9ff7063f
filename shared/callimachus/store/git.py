"""Run git. Callers put `--` or `--end-of-options` ahead of anything that came from text."""

from __future__ import annotations

import codecs
import os
import subprocess
from collections.abc import Iterator, Sequence

from callimachus import core

BATCH = 600
"""Ids given to one git process, which is what fits a command line on Windows."""
LOG = ("log", "--no-show-signature", "--no-notes", "--no-color", "--encoding=UTF-8", "--no-ext-diff", "--no-textconv")
"""Whatever the user's configuration says."""
_FROM_AN_OUTER_GIT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def run(folder: str, *words: str, timeout: float = 60, fine: tuple[int, ...] = (0,)) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in _FROM_AN_OUTER_GIT}
    settings = ("--no-optional-locks", "-c", "core.quotePath=false", "-c", "core.fsmonitor=false")
    try:
        done = subprocess.run(
            ["git", "-C", folder, *settings, *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            env=environment,
        )
    except FileNotFoundError:
        raise core.Failure("git is not installed", "install it and try again") from None
    except subprocess.TimeoutExpired:
        raise core.Failure(f"git {words[0]} took over {timeout:g} seconds in {folder}", "try again") from None
    if done.returncode not in fine:
        raise core.Failure(f"git {words[0]} failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")


def show(top: str, shas: Sequence[str], *options: str) -> Iterator[str]:
    """The log of just these commits, a batch at a time."""
    for start in range(0, len(shas), BATCH):
        yield run(top, *LOG, "--no-walk=unsorted", *options, *shas[start : start + BATCH], "--", timeout=300)


def unquoted(name: str) -> str:
    """A file's name out of a patch or a blame."""
    if not name.startswith('"'):
        return name
    return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")

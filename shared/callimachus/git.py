"""Run git to read a repository. Callers put `--` or `--end-of-options` ahead of anything that came from text."""

from __future__ import annotations

import os
import subprocess

from callimachus import core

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
        raise core.Failure("git is not installed; install it and try again") from None
    except subprocess.TimeoutExpired:
        raise core.Failure(f"git {words[0]} took over {timeout:g} seconds in {folder}; try again") from None
    if done.returncode not in fine:
        raise core.Failure(f"git {words[0]} failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")

"""Find and run other programs: a host's plugin command, and uv."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

from callimachus import core
from callimachus.store import uv_runs

_TIMEOUT = 600
_WORDS_SHOWN = 9


def find(name: str) -> str | None:
    """The path of a command, on PATH or in ~/.local/bin."""
    return shutil.which(name) or shutil.which(Path.home() / ".local/bin" / name)


def not_on_path(name: str) -> core.Failure:
    return core.Failure(f"the `{name}` command is not on PATH", "put it there and run this again")


def run(program: str, *words: str, **variables: str | None) -> None:
    """Run a program to its end. If it fails, the Failure quotes the end of what it printed.

    A variable that is None is taken out of its environment.
    """
    shown = " ".join([Path(program).name, *words[:_WORDS_SHOWN], *(["…"] if words[_WORDS_SHOWN:] else [])])
    try:
        done = subprocess.run(
            [program, *words],
            # No project's settings must apply. In the home folder, a host takes its usual profile's for a project's.
            cwd=core.private_dir(core.data_dir()),
            env={name: value for name, value in (uv_runs.environment() | variables).items() if value is not None},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise core.Failure(f"`{shown}` did not finish", "run it by hand to see why") from None
    if done.returncode:
        cause = " ".join(f"{done.stdout} {done.stderr}".split())[-240:] or f"exit status {done.returncode}"
        raise core.Failure(f"`{shown}` failed ({cause})", "put that right and run this again")


def build_environment(uv: str, script: Path) -> None:
    """Build a script's environment now: an agent gives up on a server that is still downloading."""
    run_offline_first(uv, "sync", *uv_runs.script_options(str(script)))


def run_offline_first(uv: str, *words: str) -> None:
    """Left to itself, uv wants the network even when it has everything."""
    try:
        run(uv, *words, "--offline")
    except core.Failure:
        run(uv, *words)

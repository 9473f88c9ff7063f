"""Ask for a background pass, and note what went wrong where nobody was watching."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

from callimachus import core

_START_TIME = 120
"""Seconds that a worker may take to start, building its environment, before another is tried."""
_LARGEST_LOG = 200_000


def flag(name: str) -> Path:
    """`wanted` asks for a pass, `starting` says that a worker is on its way, `damaged` asks for a rebuild."""
    return core.private_dir(core.cache_dir() / "worker") / name


def sessions_dir() -> Path:
    return core.cache_dir() / "sessions"


def ended_marker(thread: str) -> Path:
    return sessions_dir() / f"{thread}-ended"


def log_path() -> Path:
    return core.cache_dir() / "hooks.log"


def log(who: str, cause: str, detail: str) -> None:
    """One line of time, host, cause and detail, between tabs. plugins/launch.sh writes the same."""
    from callimachus.text.frame import one_line
    from callimachus.text.redact import redact

    path = log_path()
    if path.exists() and path.stat().st_size > _LARGEST_LOG:
        path.replace(path.with_suffix(".old"))
    fields = (core.iso(core.now()), who, cause, redact(detail[:2000]))
    core.append_file(path, "\t".join(one_line(field, 300) for field in fields).encode() + b"\n")


def request(worker_script: str | None) -> None:
    """Have a pass run soon. A worker that is running takes it up; otherwise one is started."""
    flag("wanted").touch()
    starting = flag("starting")
    with core.lock("spawn", 0.5):
        if starting.exists() and time.time() - starting.stat().st_mtime < _START_TIME:
            return
        with core.lock("worker", 0):  # Raises Busy if one is running.
            starting.touch()
    if worker_script:
        _detach([os.environ.get("UV", "uv"), "run", "--quiet", "--script", worker_script])
    else:
        _detach([sys.executable, "-P", "-m", "callimachus.hosts.worker"])


def _detach(command: list[str]) -> None:
    """Start a process that holds none of our streams and is not our child: a host waits for the former, and
    kills the latter."""
    if sys.platform == "win32":
        import subprocess

        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        null = subprocess.DEVNULL
        subprocess.Popen(command, stdin=null, stdout=null, stderr=null, creationflags=flags, cwd=core.cache_dir())
    else:
        streams = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in range(3)]
        shell = ["/bin/sh", "-c", '"$@" 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&- &', "sh", *command]
        try:
            os.waitpid(os.posix_spawn(shell[0], shell, os.environ, file_actions=streams, setsid=True), 0)
        except NotImplementedError:  # A Python built for an old C library has no `setsid` here.
            from subprocess import DEVNULL, run

            run(shell, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)

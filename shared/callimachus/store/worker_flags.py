"""Ask for a background pass, and note what went wrong where nobody was watching."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from callimachus import core
from callimachus.store import uv_runs

_START_TIME = 120
"""Seconds that a worker may take to start, building its environment, before another is tried."""
LONGEST_RUN = 3600
"""Seconds. Passes resume, so a worker that is stuck can simply be ended."""
_LARGEST_LOG = 200_000
_NOTED = "callimachus failure"
"""The first line of a failure that has a cause and a remedy. Any other content is what a worker printed as it died."""
_REINSTALL = "run `callimachus install` while online, or `python3 install.py` in the clone"
_WATCHED = """output=$1.$$ failed=$1; shift
exec 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-
true >"$output" || output=/dev/null
{
  "$@" 2>"$output" || { echo "(exit status $?)" >>"$output"; [ -f "$output" ] && mv -f "$output" "$failed"; }
  [ -f "$output" ] && rm -f "$output"
} &"""
"""A shell script that starts a command, and keeps what it printed if it fails."""


def flag(name: str) -> Path:
    """`wanted` asks for a pass, `starting` says that a worker is on its way, `damaged` asks for a rebuild."""
    return core.private_dir(core.cache_dir() / "worker") / name


def sessions_dir() -> Path:
    """The folder in which hooks keep their notes about running conversations."""
    return core.cache_dir() / "sessions"


def ended_marker(thread: str) -> Path:
    """The file that marks a conversation as ended."""
    return sessions_dir() / f"{thread}-ended"


def log_path() -> Path:
    """The file in which hooks note their own faults."""
    return core.cache_dir() / "hooks.log"


def log(who: str, cause: str, detail: str) -> None:
    """One line of time, host, cause and detail, between tabs. The launch scripts write the same."""
    from callimachus.text.frame import one_line
    from callimachus.text.redact import redact

    path = log_path()
    if path.exists() and path.stat().st_size > _LARGEST_LOG:
        path.replace(path.with_suffix(".old"))
    fields = (core.iso(core.now()), who, cause, redact(detail[:2000]))
    core.append_file(path, "\t".join(one_line(field, 300) for field in fields).encode() + b"\n")


def failure_path() -> Path:
    """The file that says why the last pass did not archive everything. It is removed by a pass that does."""
    return core.cache_dir() / "worker" / "failed"


def failure_stamp() -> str:
    """A value that changes whenever a failure of the background pass is noted or cleared."""
    return core.stamp(failure_path())


def note_failure(failure: core.Failure | None) -> None:
    """Note how the archiving in a pass ended, for the hook at the next start. None means that it went well."""
    from callimachus.text.frame import one_line
    from callimachus.text.redact import redact

    with suppress(OSError):  # The hook sees for itself that the disk cannot be written.
        if failure is None:
            failure_path().unlink(missing_ok=True)
        else:
            lines = (_NOTED, one_line(redact(failure.cause), 600), one_line(failure.remedy, 600))
            core.replace_file(failure_path(), "\n".join(lines).encode("utf-8", "replace"))


def last_failure() -> core.Failure | None:
    """Why the last pass did not archive everything, or None if it did."""
    try:
        lines = core.decode_text(failure_path().read_bytes(), "replace").splitlines()
    except OSError:
        return None
    if len(lines) == 3 and lines[0] == _NOTED:
        return core.Failure(lines[1], lines[2])
    from callimachus.text.redact import redact

    if any(line.startswith("Traceback") for line in lines):
        lines = lines[-2:]
    printed = redact(" ".join(" ".join(lines[-8:]).split()))
    return core.Failure(f"its background pass could not start, or crashed: {printed}", _REINSTALL)


def request(worker_script: str | None, *, at_once: bool = False) -> None:
    """Have a pass run soon. A worker that is running takes it up; otherwise one is started.

    After a worker has failed to start, the next is held back for a while, unless it is wanted `at_once`.
    """
    flag("wanted").touch()
    starting = flag("starting")
    with core.lock("spawn", 0.5):
        is_overdue = starting.exists() and time.time() - starting.stat().st_mtime >= _START_TIME
        if starting.exists() and not is_overdue and not at_once:
            return
        with core.lock("worker", 0):  # Raises Busy if one is running.
            starting.touch()
    if is_overdue and not failure_path().exists():  # It hangs, or it died where no shell watches it.
        note_failure(core.Failure("its background pass did not start", _REINSTALL))
    if worker_script:
        _detach([os.environ.get("UV", "uv"), *uv_runs.run_words(worker_script)])
    else:
        _detach([sys.executable, "-P", "-m", "callimachus.hosts.worker"])


def _detach(command: list[str]) -> None:
    """Start a process that holds none of our streams and is not our child: a host waits for the former, and
    kills the latter."""
    environment = uv_runs.environment()
    if sys.platform == "win32":
        import subprocess

        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        null = subprocess.DEVNULL
        subprocess.Popen(
            command, stdin=null, stdout=null, stderr=null, creationflags=flags, cwd=core.cache_dir(), env=environment
        )
    else:
        streams = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in range(3)]
        shell = ["/bin/sh", "-c", _WATCHED, "sh", str(failure_path()), *command]
        try:
            os.waitpid(os.posix_spawn(shell[0], shell, environment, file_actions=streams, setsid=True), 0)
        except NotImplementedError:  # A Python built for an old C library has no `setsid` here.
            from subprocess import DEVNULL, run

            run(shell, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True, env=environment)

"""Run an engine that is a program: in an empty folder, with our hooks off, and never past its time."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from callimachus import core
from callimachus.distill.engines.contract import ModelCall, Unavailable, quoted


class Finished(NamedTuple):
    """A program's exit status and output."""

    status: int
    out: str
    err: str

    def complaint(self) -> str:
        """The last line on stderr, which is where programs put the cause of a failure."""
        lines = self.err.strip().splitlines()
        return lines[-1] if lines else f"exit status {self.status}"


def find(name: str) -> str:
    """The full path of a program.

    It also looks in ~/.local/bin, where Claude Code installs itself and which a hook's PATH often lacks.
    """
    found = shutil.which(os.path.expanduser(name)) or shutil.which(Path.home() / ".local/bin" / name)
    if found is None:
        raise Unavailable(f"cannot find the program `{quoted(name)}`", "put it on PATH, or choose another engine")
    return os.path.abspath(found)


@contextmanager
def empty_folder() -> Iterator[Path]:
    """A temporary folder that is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="callimachus-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def run(call: ModelCall, command: Sequence[str], stdin: str = "", **variables: str) -> Finished:
    """Run a command to its end, with `variables` added to its environment.

    At the call's time-out it is ended, with its children.
    """
    # Files and not pipes, since a grandchild that kept a pipe open would hold us past the program's end.
    with (
        empty_folder() as folder,
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
    ):
        given.write(stdin.encode())
        given.seek(0)
        try:
            process = subprocess.Popen(
                [find(command[0]), *command[1:]],
                stdin=given,
                stdout=out,
                stderr=err,
                cwd=folder,
                env={**os.environ, **variables, "PWD": str(folder), "CALLIMACHUS_DISABLE": "1"},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except (OSError, ValueError) as error:
            raise Unavailable(f"cannot start {call.engine.label} ({quoted(error)})", "check that it runs") from None
        try:
            status = process.wait(call.timeout)
        except subprocess.TimeoutExpired:
            raise call.timed_out() from None
        finally:
            if process.returncode is None:
                _end_with_children(process)
        out.seek(0)
        err.seek(0)
        return Finished(status, core.decode_text(out.read(), "replace"), core.decode_text(err.read(), "replace"))


def _end_with_children(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()

"""Find the processes that a test has caused, detached ones too, and wait for their end. Only Linux shows them."""

import os
import select
from contextlib import suppress
from pathlib import Path

from callimachus import core


def of_this_test():
    """The command line, by process id, of each other process whose CALLIMACHUS_HOME is this test's."""
    marker = b"CALLIMACHUS_HOME=" + os.fsencode(core.data_dir().parent)
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(folder.name) != os.getpid() and marker in (folder / "environ").read_bytes().split(b"\0"):
                found[int(folder.name)] = os.fsdecode((folder / "cmdline").read_bytes()).split("\0")
    return found


def wait_for_end(pid, timeout):
    """Block until a process has ended. It need not be our child."""
    with suppress(ProcessLookupError):
        handle = os.pidfd_open(pid)
        try:
            assert select.select([handle], [], [], timeout)[0], f"process {pid} is still running"
        finally:
            os.close(handle)

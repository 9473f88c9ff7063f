"""`killed.py N WORDS…` runs a command and kills it, with no clean-up, at its Nth step that can touch the disk.

If it gets to its end first, it prints how many steps it took.
"""

import os
import signal
import sys

from callimachus.cli import main

EFFECTS = {
    "fsync",
    "replace",
    "unlink",
    "truncate",
    "write",
    "flush",
    "execute",
    "executemany",
    "__exit__",
    "fork_exec",
}


def watch(frame, event, function):
    global steps
    if event != "c_return" or function.__name__ not in EFFECTS or isinstance(function.__self__, str | bytes):
        return
    if frame.f_globals["__name__"].startswith(("callimachus", "pathlib", "subprocess")):
        steps += 1
        if steps == int(sys.argv[1]):
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


if __name__ == "__main__":
    steps = 0
    sys.setprofile(watch)
    status = main(sys.argv[2:])
    sys.setprofile(None)
    print(steps)
    sys.exit(status)

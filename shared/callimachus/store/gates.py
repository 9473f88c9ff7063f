"""The two small files by which a hook can tell, without loading anything else, that no fact is about a tool call.

A gate belongs to a working folder. It lists the pieces of text that a call must hold for a fact to be about it,
and the files that those facts came from. The other file lists what one agent has been given. Both are caches.

This module is loaded at most tool calls, so at its top it imports only what Python has built in.
"""

import marshal
import os
import time

try:
    from _blake2 import blake2b
except ImportError:
    from hashlib import blake2b

_FORMAT = 2
_LIFE = 600
"""Seconds. Within them a change shows that no stamp covers, such as an edit by hand to one file of a split memory."""

Stamps = dict[str, tuple[int, ...]]
Signs = dict[str, list[list[str]]]
"""By a fact's id, the plain pieces of each of its patterns, in lower case."""


class Gate:
    """What may set off the facts of one working folder."""

    def __init__(self, top: str, of_paths: Signs, of_commands: Signs, guards: list[str]) -> None:
        self.top = top
        self.of_paths = of_paths
        self.of_commands = of_commands
        self.guards = guards
        """The ids of the facts that stop a call."""


def _path(sort: str, *parts: str) -> str:
    """A file among the hooks' notes on running conversations, which the background pass deletes when they are old."""
    cache = os.environ.get("CALLIMACHUS_CACHE")
    if not cache:
        from callimachus import core

        cache = str(core.cache_dir())
    name = blake2b(repr((_FORMAT, *parts)).encode(), digest_size=8).hexdigest()
    return os.path.join(cache, "sessions", f"{sort}-{name}")


def stamps_of(paths: list[str]) -> Stamps:
    """For each file or folder, a value that changes whenever it does. That of a missing one is empty."""
    stamps: Stamps = {}
    for path in paths:
        try:
            status = os.stat(path)
            stamps[path] = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        except OSError:
            stamps[path] = ()
    return stamps


def read(host: str, folder: str) -> Gate | None:
    """A host's gate for a working folder. None if it is missing, damaged or out of date."""
    try:
        with open(_path("gate", host, folder), "rb") as file:
            made_at, stamps, fields = marshal.loads(file.read())
        if 0 <= time.time() - made_at < _LIFE and stamps == stamps_of(list(stamps)):
            return Gate(**fields)
    except (OSError, EOFError, ValueError, TypeError):
        pass
    return None


def write(host: str, folder: str, gate: Gate, stamps: Stamps) -> None:
    """Save a gate. `stamps` must have been taken before its facts were read."""
    from pathlib import Path

    from callimachus import core

    core.replace_file(Path(_path("gate", host, folder)), marshal.dumps((time.time(), stamps, vars(gate))))


def discard() -> None:
    """Delete every gate, since each holds pieces of facts."""
    from callimachus.store import worker_flags

    for path in worker_flags.sessions_dir().glob("*gate-*"):
        path.unlink(missing_ok=True)


class Given:
    """What one agent of a conversation has been given at its tool calls since its last compaction."""

    def __init__(self, host: str, session: str, subagent: str) -> None:
        self._path = _path("given", host, session, subagent)

    def read(self) -> set[str]:
        try:
            with open(self._path, "rb") as file:
                return set(file.read().decode("utf-8", "replace").split("\n"))
        except FileNotFoundError:
            return set()

    def add(self, entries: list[str]) -> None:
        """The caller holds the lock `sessions`."""
        from pathlib import Path

        from callimachus import core

        core.append_file(Path(self._path), "".join(f"{entry}\n" for entry in entries).encode(), flush=False)

    def clear(self) -> None:
        if os.path.exists(self._path):
            from pathlib import Path

            Path(self._path).unlink(missing_ok=True)

"""What hooks remember about a running conversation, as small marker files in the cache folder."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from callimachus import core
from callimachus.core import Json
from callimachus.store import journal, worker_flags

SHOWN = "shown"
_CALLER = "caller"
_CALL_WITHIN = 600
"""Seconds. Between the hook and the call, the host may wait for the user's approval."""
_FOR_EVER = 1 << 53


def listener(thread: str, subagent: str) -> str:
    """What stands for the thread in the markers of a subagent, which has a context of its own."""
    return f"{thread}-{core.digest(subagent)}" if subagent else thread


def marker(thread: str, what: str) -> Path:
    """The file in which one thing about a conversation is noted. It may not exist yet."""
    return core.private_dir(worker_flags.sessions_dir()) / f"{thread}-{core.digest(what)}"


def is_first(thread: str, what: str, within: float = float("inf")) -> bool:
    """Whether this caller is the first to do something in a conversation, or the first in `within` seconds."""
    path = marker(thread, what)
    with core.lock("sessions", 1):
        if path.exists() and time.time() - path.stat().st_mtime < within:
            return False
        path.touch()
    return True


def clear(thread: str, what: str) -> None:
    marker(thread, what).unlink(missing_ok=True)


def shown(thread: str | None) -> set[str]:
    """The ids of the facts and threads that are in a conversation's context."""
    path = marker(thread or "", SHOWN)
    if not thread or not path.exists():
        return set()
    return set(core.decode_text(path.read_bytes()).split())


def note_shown(thread: str | None, ids: Sequence[str]) -> None:
    """Note that facts and threads have reached a conversation."""
    if thread and ids:
        with marker(thread, SHOWN).open("a", encoding="utf-8") as file:
            file.writelines(f"{id}\n" for id in ids)


def send_once(thread: str | None, ids: Sequence[str], send: Callable[[], Json | None]) -> Json | None:
    """Send a reply, and only then note its facts and threads as shown. A second install finds none of them new."""
    with core.lock("sessions", 1):
        reply = send() if set(ids) - shown(thread) else None
        if reply:
            note_shown(thread, ids)
    return reply


def last_briefing(host: str) -> Path:
    """The file in which `note_briefing` describes the last one that a host was sent."""
    return worker_flags.sessions_dir() / f"briefed-{host}"


def note_briefing(host: str, thread: str | None, transcript: str, context: str) -> None:
    """Note that a briefing was sent, so that `doctor` can look for it in the host's transcript."""
    if thread:
        note = {"thread": thread, "transcript": transcript, "at": core.now(), "digest": core.digest(context)}
        last_briefing(host).write_bytes(core.json_line(note))


def note_caller(host: str, thread: str) -> None:
    """Note which conversation is about to call our MCP server, for a host that does not tell the server."""
    core.replace_file(marker(host, _CALLER), thread.encode())


def caller(host: str) -> str | None:
    """The conversation that last said that it would call the server, unless that was too long ago for this call."""
    path = worker_flags.sessions_dir() / f"{host}-{core.digest(_CALLER)}"
    with suppress(OSError):
        if time.time() - path.stat().st_mtime < _CALL_WITHIN:
            return core.decode_text(path.read_bytes(), "replace")
    return None


def never_index(thread: str) -> None:
    """Keep a conversation out for good. If it is a resumed one, what was archived before is not erased."""
    from callimachus.store import archive, tombstones

    path = marker(thread, "disabled")
    if not path.exists():
        archived = bool(archive.sizes_of(thread))
        span = {"since": core.now(), "until": _FOR_EVER} if archived else {}
        core.write_journal(journal.TOMBSTONES, [tombstones.for_thread(thread, whole=not archived) | span])
        path.touch()

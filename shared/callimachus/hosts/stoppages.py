"""Find what keeps history from being archived, to tell the user at a conversation's start.

Each look is at the present state, so nothing is said about a fault that has been mended. It must work on a disk that
cannot be written, and with no package but those of a hook.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from callimachus import core
from callimachus.store import folders, worker_flags
from callimachus.text.frame import one_line

_LEAST_ROOM = 1 << 20
_LONGEST_HOLD = {"index": 1800, "worker": 2 * worker_flags.LONGEST_RUN}
"""By lock, the seconds after which its holder counts as stuck."""
_RETRY_TIME = 3.0
"""Seconds that a start waits to see whether a pass that failed now succeeds."""
_STOPPED = "Callimachus is not archiving your conversations"
_LONGEST_CAUSE = 400


def notice(worker_script: str | None) -> str:
    """What to tell the user now. It is empty if all is well, or if each kind of trouble was told in the last day."""
    told = []
    looks: dict[str, Callable[[], core.Failure | None]] = {"settings": _bad_settings, "disk": _bad_disk, "lock": _stuck}
    for kind, look in looks.items():
        if failure := look():
            told.append(_once_a_day(kind, _STOPPED, failure))
    # Each of those makes a pass fail too, which is no further news.
    if not told and not _was_told("pass") and (failure := _failing_pass(worker_script)):
        told.append(_once_a_day("pass", "Callimachus could not archive your newest conversations", failure))
    with suppress(core.Failure):
        if failure := misspelt_settings():
            told.append(_once_a_day("spelling", "Callimachus is ignoring a setting about what it reads", failure))
    return "\n".join(filter(None, told))


def _bad_settings() -> core.Failure | None:
    try:
        core.saved_settings()
    except core.Failure as failure:
        return failure
    return None


def misspelt_settings() -> core.Failure | None:
    """The entries of the settings file that seem meant to choose what is read, and have no effect."""
    if not core.saved_settings():
        return None
    from callimachus import sources
    from callimachus.store import settings

    known = settings.keys()
    choosing = [key for key in known if "exclude" in key or key.startswith("roots.")]
    unknown = [key for key in core.saved_settings() if key not in known and not key.startswith("prices.")]
    meant = {key: guess for key in unknown if (guess := _meant_key(key.lower(), choosing))}
    for name in core.setting("exclude.sources"):
        if name not in sources.SOURCES:
            meant[name] = _closest(name.lower(), list(sources.SOURCES), 0.5) or "a name from `callimachus sources`"
    if not meant:
        return None
    typed = ", ".join(f"`{word}`" for word in meant)
    return core.Failure(f"{typed} in {core.settings_path()} has no effect", f"write {', '.join(meant.values())}")


def _meant_key(key: str, choosing: list[str]) -> str | None:
    """The setting that an unknown key may stand for, whether it is misspelt or under the wrong heading."""
    has_telling_word = any(word in key for word in ("exclu", "ignor")) or key.endswith(("projects", "sources"))
    return _closest(key, choosing, 0 if has_telling_word else 0.8)


def _closest(word: str, words: list[str], least_likeness: float) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word, words, 1, least_likeness)), None)


def _bad_disk() -> core.Failure | None:
    for folder in (core.data_dir(), core.cache_dir()):
        if not folders.can_write(folder):
            return core.Failure(f"{folder} cannot be written", "make it a writable folder, or set CALLIMACHUS_HOME")
        if folders.free_bytes(folder) < _LEAST_ROOM:
            return core.Failure(f"the disk that holds {folder} is full", "free some space on it")
    return None


def _stuck() -> core.Failure | None:
    for name, longest in _LONGEST_HOLD.items():
        with suppress(OSError):
            seconds = core.now() / 1000 - (core.data_dir() / "locks" / name).stat().st_mtime  # Taking it writes to it.
            if seconds > longest and (process := core.lock_holder(name)) is not None:
                cause = f"process {process or '(unknown)'} has held the {name} lock for {seconds / 60:,.0f} minutes"
                return core.Failure(cause, "resume or end that process, which loses nothing")
    return None


def _failing_pass(worker_script: str | None) -> core.Failure | None:
    """Why the last pass failed. The user may have mended that since, so another is given a moment to succeed."""
    if not worker_flags.last_failure():
        return None
    noted = worker_flags.failure_stamp()
    with suppress(core.Busy, OSError):
        worker_flags.request(worker_script, at_once=True)
    deadline = time.monotonic() + _RETRY_TIME
    while worker_flags.failure_stamp() == noted and time.monotonic() < deadline:
        time.sleep(0.05)
    return worker_flags.last_failure()


def _markers(kind: str) -> Iterator[Path]:
    """The places to note that something was told. A marker is an empty file, which even a full disk may take."""
    yield core.cache_dir() / f"told-{kind}"
    temporary = os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"
    yield Path(temporary, f"callimachus-{core.digest(str(core.cache_dir()))}-told-{kind}")


def _was_told(kind: str) -> bool:
    for marker in _markers(kind):
        with suppress(OSError):
            if abs(core.now() - marker.lstat().st_mtime * 1000) < core.DAY:
                return True
    return False


def _once_a_day(kind: str, consequence: str, failure: core.Failure) -> str:
    if _was_told(kind):
        return ""
    for marker in _markers(kind):
        with suppress(OSError):
            core.private_dir(marker.parent)
            marker.unlink(missing_ok=True)
            marker.touch(0o600, exist_ok=False)
            os.utime(marker, (core.now() / 1000, core.now() / 1000))
            break
    return f"{consequence}: {one_line(failure.cause, _LONGEST_CAUSE)}. To mend it, {failure.remedy}."

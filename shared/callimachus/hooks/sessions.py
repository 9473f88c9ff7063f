"""What hooks remember about a running conversation."""

from __future__ import annotations

import time
from pathlib import Path

from callimachus import background, core

_FOR_EVER = 1 << 53


def _marker(thread: str, what: str) -> Path:
    return core.private_dir(background.sessions_dir()) / f"{thread}-{core.digest(what)}"


def first_to(thread: str, what: str, within: float = float("inf")) -> bool:
    """True for one caller only, until `within` seconds have passed."""
    marker = _marker(thread, what)
    with core.lock("sessions", 1):
        if marker.exists() and time.time() - marker.stat().st_mtime < within:
            return False
        marker.touch()
    return True


def clear(thread: str, what: str) -> None:
    _marker(thread, what).unlink(missing_ok=True)


def never_index(thread: str) -> None:
    """Keep a conversation out for good. If it is a resumed one, what was archived before is not erased."""
    from callimachus import archive, tombstones

    marker = _marker(thread, "disabled")
    if not marker.exists():
        archived = bool(archive.sizes_of(thread))
        span = {"since": core.now(), "until": _FOR_EVER} if archived else {}
        core.write_journal(tombstones.TOPIC, [tombstones.stone(thread, whole=not archived) | span])
        marker.touch()

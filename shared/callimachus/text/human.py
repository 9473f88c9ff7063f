"""Paths, counts, sizes and times as a person reads them."""

from __future__ import annotations

import os
import time

from callimachus import core
from callimachus.text.frame import one_line

_MINUTES_A_DAY = 24 * 60


def home_relative(path: str) -> str:
    """A path on one line, with `~` for the home folder."""
    home, path = core.normal_path(os.path.expanduser("~")), core.normal_path(path)
    return one_line(f"~{path[len(home) :]}" if home != "/" and core.is_within(path, home) else path)


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 thread" and "1,200 threads"."""
    ending = "es" if noun.endswith("ch") else "s"
    return f"{count:,} {noun}{'' if count == 1 else ending}"


def megabytes(size: int) -> str:
    """A number of bytes, as in "1.5 MB"."""
    return f"{size / 1e6:,.1f} MB"


def when(at: str | None) -> str:
    """An ISO time as how long ago it was, or as a local date if it is over two weeks ago or in the future."""
    millis = core.to_millis(at)
    if millis is None:
        return "undated"
    minutes = (core.now() - millis) // 60_000
    if not 0 <= minutes < 14 * _MINUTES_A_DAY:
        return time.strftime("%Y-%m-%d", time.localtime(millis / 1000))
    if minutes >= _MINUTES_A_DAY:
        return f"{counted(minutes // _MINUTES_A_DAY, 'day')} ago"
    if minutes >= 60:
        return f"{counted(minutes // 60, 'hour')} ago"
    return f"{minutes} min ago" if minutes else "just now"

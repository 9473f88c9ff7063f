"""Paths, counts, sizes and times as a person reads them."""

from __future__ import annotations

import os
import time

from callimachus import core
from callimachus.text.frame import one_line


def home_relative(path: str) -> str:
    home, path = core.normal_path(os.path.expanduser("~")), core.normal_path(path)
    return one_line(f"~{path[len(home) :]}" if home != "/" and core.is_within(path, home) else path)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def when(at: str | None) -> str:
    millis = core.to_millis(at)
    if millis is None:
        return "undated"
    minutes = (core.now() - millis) // 60_000
    if not 0 <= minutes < 14 * 1440:
        return time.strftime("%Y-%m-%d", time.localtime(millis / 1000))
    if minutes >= 1440:
        return f"{counted(minutes // 1440, 'day')} ago"
    return f"{counted(minutes // 60, 'hour')} ago" if minutes >= 60 else f"{minutes} min ago" if minutes else "just now"

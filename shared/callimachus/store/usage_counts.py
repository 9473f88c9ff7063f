"""A local count of how often Callimachus was of use: one letter an event, one file a week."""

import os
from contextlib import suppress
from datetime import timedelta
from typing import TypedDict

from callimachus import core

BRIEFING, RECALL, TOOL_CALL = b"b", b"r", b"t"


class Week(TypedDict):
    week: str
    briefings: int
    recalls: int
    tool_calls: int


def count(event: bytes) -> None:
    """Count one event. A one-byte append needs no lock, and a count is never worth failing for."""
    today = core.today()
    monday = today - timedelta(today.weekday())
    with suppress(OSError):
        path = core.private_dir(core.data_dir() / "ledger") / monday.isoformat()
        with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(event)


def weeks() -> list[Week]:
    """The counts of each week, oldest first."""
    events = {path.name: path.read_bytes() for path in sorted(core.data_dir().glob("ledger/????-??-??"))}
    return [
        {
            "week": week,
            "briefings": data.count(BRIEFING),
            "recalls": data.count(RECALL),
            "tool_calls": data.count(TOOL_CALL),
        }
        for week, data in events.items()
    ]

"""Journal records and snapshots as a sync sends them, since older rules may have let a secret into their files."""

import json
from functools import lru_cache

from callimachus import core
from callimachus.text.redact import redact_fields

_FIELDS_WITH_TEXT = (
    "text",
    "rationale",
    "reason",
    "quote",
    "paths",
    "commands",
    "handoff",
    "todos",
    "label",
    "summary",
)


@lru_cache(maxsize=1 << 14)
def line(data: bytes) -> bytes:
    """One JSON record, redacted by today's rules. If they find nothing, it keeps its very bytes."""
    record = json.loads(data)
    redacted = redact_fields(record, *_FIELDS_WITH_TEXT)
    return data if redacted == record else core.json_line(redacted).rstrip(b"\n")


def lines(held: list[bytes]) -> list[bytes]:
    """A journal file's whole lines, redacted. One that the file already has in that form is not given twice."""
    present = set(held)
    return [line(data) for data in held if line(data) == data or line(data) not in present]

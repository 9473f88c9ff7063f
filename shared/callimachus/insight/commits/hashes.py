"""Text from git and from transcripts is compared by hash, so the cache holds none of the latter."""

from __future__ import annotations

import re
from collections.abc import Iterable
from hashlib import blake2b

_NOISE = re.compile(r"[\W_]+")
_SHORTEST_LINE = 6


def of(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=6).digest())


def of_lines(lines: Iterable[str]) -> list[int]:
    """Letters and digits only, which outlive a formatter. Lines such as `else {` say nothing and are dropped."""
    return sorted({of(bare) for line in lines if len(bare := _NOISE.sub("", line)) >= _SHORTEST_LINE})


def of_subject(subject: str) -> int:
    """Blind to shell quoting, and to the number that a squash merge appends."""
    return of(_NOISE.sub("", re.sub(r"\(#\d+\)\s*$", "", subject)))

"""Text from git and from transcripts is compared by hash, so that commits.db holds no text of a transcript."""

from __future__ import annotations

import re
from collections.abc import Iterable
from hashlib import blake2b

_NOISE = re.compile(r"[\W_]+")
_SHORTEST_LINE = 6


def of(text: str) -> int:
    """A 48-bit hash of a text."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=6).digest())


def of_lines(lines: Iterable[str]) -> list[int]:
    """The distinct hashes of some lines, sorted.

    Only letters and digits count, since a formatter leaves those alone. Short lines such as `else {` say nothing and
    are dropped.
    """
    return sorted({of(bare) for line in lines if len(bare := _NOISE.sub("", line)) >= _SHORTEST_LINE})


def of_subject(subject: str) -> int:
    """The hash of a commit's subject, ignoring shell quoting and the number that a squash merge appends."""
    return of(_NOISE.sub("", re.sub(r"\(#\d+\)\s*$", "", subject)))

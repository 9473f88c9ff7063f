"""What the rules find, and what is put in its place."""

from typing import NamedTuple

MARK = "[REDACTED]"
PRIVATE_MARK = "[private]"


class Secret(NamedTuple):
    """Where a secret is in a text."""

    start: int
    end: int
    kind: str
    """Words of ours, such as "GitHub token". Nothing in it comes from the text."""

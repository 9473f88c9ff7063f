"""Passages: the pieces of a message that are indexed, ranked and quoted."""

from __future__ import annotations

from collections.abc import Iterator

from callimachus.core import Message

_PASSAGE = 600
_OVERLAP = 80
LENGTH_CLASSES = (60, 110, 180, 300, 480, 800, 1600)
"""Upper bounds in characters. A passage's class is in its id, which is all that ranking reads."""
TYPICAL_LENGTHS = (40, 85, 145, 240, 390, 620, 1150, 2500)
"""The length that ranking assumes for a passage of each class."""


def cuts(text: str, start: int, stop: int, size: int = _PASSAGE, overlap: int = _OVERLAP) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each passage in `text[start:stop]`.

    Cuts fall between paragraphs if possible. Elsewhere passages overlap, so that no short phrase is parted.
    """
    while stop - start > size * 4 // 3:
        low, high = start + size // 2, start + size
        if (end := text.rfind("\n\n", low, high + size // 4)) > 0:
            yield start, end
            start = end + 2
            continue
        end = _last_break(text, low, high)
        yield start, end
        space = text.find(" ", end - overlap, end)
        start = space + 1 if space >= 0 else end - overlap
    yield start, stop


def _last_break(text: str, low: int, high: int) -> int:
    """Where to cut between `low` and `high`: after a line, or else a sentence, or else a word."""
    for mark in ("\n", ". ", " "):
        if (found := text.rfind(mark, low, high)) >= 0:
            return found + 1
    return high


def tool_text(message: Message, added: int | None = None) -> str:
    """A call as one text: its command or files, up to `added` characters of what it wrote, and its output."""
    what = message.get("text") or "\n".join(message.get("paths", ()))
    successful_edit = message.get("action") == "edit" and not message.get("failed")  # Its output says nothing new.
    output = "" if successful_edit else message.get("output", "")
    return "\n".join(filter(None, (what, message.get("added", "")[:added], output)))

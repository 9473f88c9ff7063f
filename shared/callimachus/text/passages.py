"""Passages: the pieces of a message that are indexed, ranked and quoted."""

from __future__ import annotations

from collections.abc import Iterator

from callimachus.core import Message

_PASSAGE = 600
_OVERLAP = 80
LENGTH_CLASSES = (60, 110, 180, 300, 480, 800, 1600)
"""Upper bounds in characters. A passage's class is in its id, which is all that ranking reads."""
TYPICAL_LENGTHS = (40, 85, 145, 240, 390, 620, 1150, 2500)


def cuts(text: str, start: int, stop: int, size: int = _PASSAGE, overlap: int = _OVERLAP) -> Iterator[tuple[int, int]]:
    """Cut between paragraphs if possible. Elsewhere passages overlap, so that no short phrase is parted."""
    while stop - start > size * 4 // 3:
        low, high = start + size // 2, start + size
        if (end := text.rfind("\n\n", low, high + size // 4)) > 0:
            yield start, end
            start = end + 2
            continue
        end = next((found for mark in ("\n", ". ", " ") if (found := text.rfind(mark, low, high) + 1)), high)
        yield start, end
        start = text.find(" ", end - overlap, end) + 1 or end - overlap
    yield start, stop


def tool_text(message: Message, added: int | None = None) -> str:
    """A call as one text: its command or files, up to `added` characters of what it wrote, and its output."""
    what = message.get("text") or "\n".join(message.get("paths", ()))
    routine = message.get("action") == "edit" and not message.get("failed")
    output = "" if routine else message.get("output", "")
    return "\n".join(filter(None, (what, message.get("added", "")[:added], output)))

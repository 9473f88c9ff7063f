"""Passages: the pieces of a message that are indexed, ranked and quoted."""

from __future__ import annotations

from callimachus.core import Message

LENGTH_CLASSES = (60, 110, 180, 300, 480, 800, 1600)
"""Upper bounds in characters. A passage's class is in its id, which is all that ranking reads."""
TYPICAL_LENGTHS = (40, 85, 145, 240, 390, 620, 1150, 2500)


def tool_text(message: Message, added: int | None = None) -> str:
    """A call as one text: its command or files, up to `added` characters of what it wrote, and its output."""
    what = message.get("text") or "\n".join(message.get("paths", ()))
    routine = message.get("action") == "edit" and not message.get("failed")
    output = "" if routine else message.get("output", "")
    return "\n".join(filter(None, (what, message.get("added", "")[:added], output)))

"""Take values out of JSON whose shape cannot be trusted."""

from __future__ import annotations

from typing import Any

from callimachus import core


def as_text(value: Any) -> str:
    """The value if it is a string, else an empty string."""
    return value if isinstance(value, str) else ""


def as_dict(value: Any) -> core.Json:
    """The value if it is an object, else an empty one."""
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    """The value if it is a list, else an empty one."""
    return value if isinstance(value, list) else []


def as_count(value: Any) -> int:
    """The value as a count of tokens or the like. Anything negative, absurdly large or not a number is 0."""
    if type(value) is int:
        return value if 0 <= value < 1_000_000_000_000 else 0
    return int(value) if type(value) is float and 0 <= value < 1e12 else 0


def as_exit_status(value: Any) -> int | None:
    """The value if it is a whole number, else None. JSON's true and false are not numbers."""
    return value if type(value) is int else None


def text_of(content: Any) -> str:
    """The text of content that is a string, or a list of strings and blocks that have a `text`."""
    if isinstance(content, str):
        return content
    texts = []
    for part in as_list(content):
        if (text := part.get("text") if isinstance(part, dict) else part) and isinstance(text, str):
            texts.append(text)
    return "\n".join(texts)

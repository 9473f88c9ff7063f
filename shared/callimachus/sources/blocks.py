"""Anthropic's content blocks, which many agents store as they are."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from callimachus.sources.jsonl import embedded
from callimachus.sources.transcript import Transcript
from callimachus.sources.values import as_list, as_text, text_of


def of_type(content: Any, type: str) -> list[dict[str, Any]]:
    """The blocks of one type. Content that is not a list has none."""
    return [block for block in as_list(content) if isinstance(block, dict) and block.get("type") == type]


def spoken(content: Any) -> str:
    """The text of a message's content, without reasoning or tool blocks."""
    return content if isinstance(content, str) else text_of(of_type(content, "text"))


def add_reply(thread: Transcript, id: str, content: Any, model: str = "") -> None:
    """Add an assistant message's text and calls to the thread. A call with no id is named by its place."""
    thread.answer(id, spoken(content), model)
    for index, block in enumerate(of_type(content, "tool_use")):
        thread.call(
            as_text(block.get("id")) or f"{id}:{index}", as_text(block.get("name")), embedded(block.get("input"))
        )


def add_results(thread: Transcript, id: str, content: Any) -> bool:
    """Add a message's tool results to the thread, and say whether it had any."""
    results = of_type(content, "tool_result")
    for index, block in enumerate(results):
        call = as_text(block.get("tool_use_id")) or f"{id}:{index}"
        thread.result(call, text_of(block.get("content")), failed=bool(block.get("is_error")))
    return bool(results)


def between(text: str, tag: str) -> str:
    """What the first `<tag>` encloses."""
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


@cache
def _any_of(tags: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(f"<(?:{'|'.join(tags)})>")


def without(text: str, *tags: str) -> str:
    """Remove every closed `<tag>` span from the text. Agents mark what they inject with such tags."""
    if "<" not in text or not _any_of(tags).search(text):
        return text
    for tag in tags:
        if f"<{tag}>" in text:
            first, *rest = text.split(f"<{tag}>")
            closing = f"</{tag}>"
            text = first + "".join(part.partition(closing)[2] if closing in part else f"<{tag}>{part}" for part in rest)
    return text

"""Anthropic's content blocks, which many agents store as they are."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from callimachus.sources.jsonl import embedded
from callimachus.sources.transcript import Transcript
from callimachus.sources.values import as_list, as_text, text_of


def of_type(content: Any, type: str) -> list[dict[str, Any]]:
    return [block for block in as_list(content) if isinstance(block, dict) and block.get("type") == type]


def spoken(content: Any) -> str:
    """The text blocks alone, without reasoning."""
    return content if isinstance(content, str) else text_of(of_type(content, "text"))


def add_reply(thread: Transcript, id: str, content: Any, model: str = "") -> None:
    """An assistant message's text and calls. A call with no id is named by its place."""
    thread.answer(id, spoken(content), model)
    for index, block in enumerate(of_type(content, "tool_use")):
        thread.call(
            as_text(block.get("id")) or f"{id}:{index}", as_text(block.get("name")), embedded(block.get("input"))
        )


def add_results(thread: Transcript, id: str, content: Any) -> bool:
    """A message's tool results. False if it has none."""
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
    """The text less every closed `<tag>` span, which is how agents mark what they inject."""
    for tag in tags if "<" in text and _any_of(tags).search(text) else ():
        if f"<{tag}>" in text:
            first, *rest = text.split(f"<{tag}>")
            closing = f"</{tag}>"
            text = first + "".join(part.partition(closing)[2] if closing in part else f"<{tag}>{part}" for part in rest)
    return text

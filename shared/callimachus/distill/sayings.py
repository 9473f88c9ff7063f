"""What was said around a search hit, at more length than a snippet. Tool output is left out: it can hold files."""

from __future__ import annotations

from typing import TypedDict

from callimachus.core import Message
from callimachus.search import Hit
from callimachus.store.index import Db
from callimachus.text.frame import one_line
from callimachus.threads import conversation, listing


class Passage(TypedDict):
    thread: str
    message: str
    role: str
    at: str | None
    text: str


def around(db: Db, hit: Hit, size: int) -> list[Passage]:
    """The matching speech, and the prompt and the conclusion of each match's exchange, in the thread's order."""
    if not hit["snippets"]:
        return []
    owner = hit["snippets"][0]["thread"]
    messages = [
        message
        for message in conversation.own_messages(db, listing.find(db, owner))
        if not message.get("abandoned") and message.get("kind") != "attachment"
    ]
    places = {conversation.message_id(owner, message): index for index, message in enumerate(messages)}
    chosen: dict[int, str] = {}
    for snippet in hit["snippets"]:
        if (index := places.get(snippet["message"])) is not None:
            chosen |= {other: chosen.get(other, "") for other in _exchange(messages, index)}
            if messages[index]["role"] != "tool":
                chosen[index] = snippet["text"]
    passages: list[Passage] = []
    for index, match in sorted(chosen.items()):
        shown = conversation.shown(owner, messages[index])
        room = size // 3 if shown["role"] == "user" and not match else size
        text = _window(one_line(shown["text"], 1 << 20), match.strip("…"), room)
        passages.append(
            {"thread": hit["id"], "message": shown["id"], "role": shown["role"], "at": shown["at"], "text": text}
        )
    return passages


def _exchange(messages: list[Message], index: int) -> list[int]:
    prompts = [place for place, message in enumerate(messages) if message["role"] == "user"]
    end = next((place for place in prompts if place > index), len(messages))
    answers = [place for place in range(index, end) if messages[place]["role"] == "assistant"]
    return [place for place in prompts if place <= index][-1:] + answers[-1:]


def _window(text: str, match: str, size: int) -> str:
    place = text.find(match[:60]) if match else -1
    if len(text) <= size or place < 0:
        return conversation.shorten(text, size)
    start = max(0, min(place - size // 4, len(text) - size))
    return "…" * bool(start) + text[start : start + size] + "…" * (start + size < len(text))


def line(passage: Passage) -> str:
    speaker = "User" if passage["role"] == "user" else "Agent"
    return f"[thread {passage['thread'][:8]}] {(passage['at'] or '')[:10]} {speaker}: {passage['text']}"

"""What was said around a search hit, at more length than a snippet. Tool output is left out: it can hold files."""

from __future__ import annotations

import re
from typing import TypedDict

from callimachus.core import Message
from callimachus.search.finding import Hit
from callimachus.search.snippets import Snippet
from callimachus.store import index, thread_rows
from callimachus.store.index import Db
from callimachus.text.frame import one_line
from callimachus.threads import conversation, exchanges, listing

_WORDS_TO_FIND = 3


class Excerpt(TypedDict):
    thread: str
    message: str
    role: str
    at: str | None
    text: str


def around(db: Db, hit: Hit, size: int) -> list[Excerpt]:
    """The matching speech, and the prompt and the conclusion of each match's exchange, in the thread's order."""
    if not hit["snippets"]:
        return []
    owner = hit["snippets"][0]["thread"]
    number = listing.find(db, owner)
    messages = [
        message
        for message in conversation.own_messages(db, number)
        if not message.get("abandoned") and message.get("kind") != "attachment"
    ]
    positions = {conversation.message_id(owner, message): position for position, message in enumerate(messages)}
    matched_text: dict[int, str] = {}
    for snippet in hit["snippets"]:
        position = positions.get(snippet["message"])
        if position is None:
            continue
        for other in _prompt_and_answer(db, number, messages, position):
            matched_text.setdefault(other, "")
        if messages[position]["role"] != "tool":
            matched_text[position] = _words_at_match(snippet)
    passages: list[Excerpt] = []
    for position, match in sorted(matched_text.items()):
        shown = conversation.shown(owner, messages[position])
        room = size // 3 if shown["role"] == "user" and not match else size
        text = _window(one_line(shown["text"], 1 << 20), match, room)
        if context := conversation.context_line(shown):
            text = f"[{one_line(context, size // 3)}] {text}"
        passages.append(
            {"thread": hit["id"], "message": shown["id"], "role": shown["role"], "at": shown["at"], "text": text}
        )
    return passages


def _prompt_and_answer(db: Db, number: int, messages: list[Message], position: int) -> list[int]:
    """The positions in `messages` of the prompt and the answer of the exchange that holds one of them."""
    indexed = _indexed_id(db, number, messages[position])
    if indexed is None:
        return []
    exchange, texts = exchanges.around(db, indexed), index.Texts(db)
    ends = [texts.get(id) for id in (exchange.prompt, exchange.answer) if id is not None]
    ids = {message["id"] for message in ends if message}
    return [position for position, message in enumerate(messages) if message["id"] in ids]


def _indexed_id(db: Db, number: int, message: Message) -> int | None:
    """The id under which the index holds an archived message of a thread."""
    thread = thread_rows.numbered(db, number)
    key = index.message_key(thread.source, thread.id, message["id"])
    select = "SELECT max(id) FROM messages WHERE key = ? AND id BETWEEN ? AND ?"
    id: int | None = db.execute(select, (key, *index.message_range(number))).get
    return id


def _words_at_match(snippet: Snippet) -> str:
    """A few words of a snippet from its longest match on, or else its first words."""
    start, _ = max(snippet["highlights"], key=lambda span: span[1] - span[0], default=(0, 0))
    return " ".join(re.findall(r"\w+", snippet["text"][start:].lstrip("…").partition("…")[0])[:_WORDS_TO_FIND])


def _window(text: str, match: str, size: int) -> str:
    """About `size` characters of a text, around the match if it has one."""
    # A snippet leaves out markup, so only the words are compared.
    found = re.search(r"\W+".join(match.split()), text) if match else None
    if len(text) <= size or not found:
        return conversation.shorten(text, size)
    start = max(0, min(found.start() - size // 4, len(text) - size))
    before = "…" if start else ""
    after = "…" if start + size < len(text) else ""
    return before + text[start : start + size] + after


def line(passage: Excerpt, author: str | None = None) -> str:
    """A passage as a model is shown it, with the citation that it should use."""
    speaker = "User" if passage["role"] == "user" else "Agent"
    if author:
        speaker = f"Teammate {author}" if passage["role"] == "user" else f"{author}'s agent"
    return f"[thread {passage['thread'][:8]}] {(passage['at'] or '')[:10]} {speaker}: {passage['text']}"

"""What the cache holds of one message: its row, its passages and its traces."""

from __future__ import annotations

import re
from bisect import bisect
from typing import Any

from callimachus import cache, words
from callimachus.archive import Place
from callimachus.core import Header, Message
from callimachus.errors.commands import shell_traces
from callimachus.indexing.todo_text import todo_traces
from callimachus.passages import LENGTH_CLASSES, cuts, tool_text
from callimachus.tombstones import checksum

Passage = tuple[int, int, int, bytes]
"""The low bits of its id, where it starts and ends in the message, and its searchable text."""
Row = tuple[tuple[Any, ...], list[Passage], list[tuple[str, str]]]
"""Plain tuples, since a first index sends every one of them between processes."""

# A prompt longer than this is a pasted log or another program's transcript. It is archived whole, and its
# two ends are indexed.
_LONGEST_INDEXED = 200_000
_LONGEST_SCRIPTED = 20_000
_INDEXED_EDIT = 1000
_PREVIEW = 100
_NAME_THREADS = (cache.USER, cache.TITLE)
_NO_TOKENS = (None,) * 4


def row_of(header: Header, message: Message, place: Place) -> Row:
    role, kind, text = cache.ROLES.get(message["role"], cache.USAGE), message.get("kind"), message.get("text", "")
    key = cache.message_key(header["source"], header["id"], message.get("about") or message["id"])
    spoken = role <= cache.ASSISTANT
    fields = (
        key,
        checksum(message) if spoken else None,
        role,
        kind or ("sidechain" if spoken and message.get("sidechain") else None),
        message.get("at"),
        message.get("abandoned", False),
        *place,
        preview(text) if role in _NAME_THREADS or kind == "task" else None,
        message.get("model"),
        *message.get("tokens", _NO_TOKENS)[:4],
    )
    if spoken:
        return fields, _speech_passages(message, header.get("scripted", False)), list(todo_traces(message))
    if role == cache.TOOL:
        return fields, _tool_passages(message), _traces(message)
    return fields, [], []


def passage(kind: int, text: str, start: int = 0) -> Passage:
    return kind << 3 | bisect(LENGTH_CLASSES, len(text)), start, start + len(text), words.searchable(text)


def preview(text: str) -> str:
    """A prompt's opening, fit to be a title."""
    text = text[:600]
    if text.startswith(("Implement", "#")):
        text = re.sub(r"^(?:Implement the following plan:\s*)?(?:#+ *(?:Plan: *)?(.+)[\s\S]*)?", r"\1", text, count=1)
    line = " ".join(text.split())
    return line if len(line) <= _PREVIEW else (line[:_PREVIEW].rpartition(" ")[0] or line[:_PREVIEW]) + "…"


def _speech_passages(message: Message, scripted: bool) -> list[Passage]:
    text = message.get("text", "")
    if message.get("abandoned"):
        kind = cache.ABANDONED
    elif message.get("sidechain") or message.get("kind") in ("summary", "task", "attachment"):
        kind = cache.ASIDE
    else:
        kind = cache.PROMPT if message["role"] == "user" else cache.ANSWER
    longest = _LONGEST_SCRIPTED if scripted and kind == cache.PROMPT else _LONGEST_INDEXED
    spans = [(0, len(text))] if len(text) <= longest else [(0, longest // 2), (len(text) - longest // 2, len(text))]
    return [passage(kind, text[start:end], start) for span in spans for start, end in cuts(text, *span)]


def _tool_passages(message: Message) -> list[Passage]:
    text = tool_text(message, _INDEXED_EDIT)
    if not text:
        return []
    looked = message.get("action") in ("read", "search") and not message.get("failed")
    kind = cache.ABANDONED_CALL if message.get("abandoned") else cache.LOOKUP if looked else cache.CALL
    return [passage(kind, text)]


def _traces(message: Message) -> list[tuple[str, str]]:
    action, traces = message.get("action"), []
    edited = action == "edit" or "added" in message
    if "paths" in message and not (edited and message.get("failed")):
        traces += [("edit" if edited else "read", path) for path in message["paths"]]
    if action == "shell":
        traces += shell_traces(message)
    if "commits" in message:
        traces += [("commit", commit) for commit in message["commits"]]
    return traces

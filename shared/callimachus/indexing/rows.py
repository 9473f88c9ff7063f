"""What the cache holds of one message: its row, its passages and its traces."""

from __future__ import annotations

import re
from bisect import bisect
from typing import Any

from callimachus.core import Header, Message
from callimachus.store import index
from callimachus.store.archive import Place
from callimachus.store.tombstones import checksum
from callimachus.text import words
from callimachus.text.passages import LENGTH_CLASSES, cuts, tool_text
from callimachus.text.shell_steps import shell_traces
from callimachus.text.todo_lines import todo_traces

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
_NAME_THREADS = (index.USER, index.TITLE)
_NO_TOKENS = (None,) * 4


def row_of(header: Header, message: Message, place: Place) -> Row:
    role, kind, text = index.ROLES.get(message["role"], index.USAGE), message.get("kind"), message.get("text", "")
    key = index.message_key(header["source"], header["id"], message.get("about") or message["id"])
    spoken = role <= index.ASSISTANT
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
    if role == index.TOOL:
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
        kind = index.ABANDONED
    elif message.get("sidechain") or message.get("kind") in ("summary", "task", "attachment"):
        kind = index.ASIDE
    else:
        kind = index.PROMPT if message["role"] == "user" else index.ANSWER
    longest = _LONGEST_SCRIPTED if scripted and kind == index.PROMPT else _LONGEST_INDEXED
    spans = [(0, len(text))] if len(text) <= longest else [(0, longest // 2), (len(text) - longest // 2, len(text))]
    return [passage(kind, text[start:end], start) for span in spans for start, end in cuts(text, *span)]


def _tool_passages(message: Message) -> list[Passage]:
    text = tool_text(message, _INDEXED_EDIT)
    if not text:
        return []
    looked = message.get("action") in ("read", "search") and not message.get("failed")
    kind = index.ABANDONED_CALL if message.get("abandoned") else index.LOOKUP if looked else index.CALL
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

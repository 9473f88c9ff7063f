"""What the cache holds of one message: its row, its passages and its traces."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Sequence

from msgspec import Struct

from callimachus.core import Header, Message
from callimachus.store import index, traces
from callimachus.store.archive import Place
from callimachus.store.tombstones import checksum
from callimachus.text import words
from callimachus.text.passages import LENGTH_CLASSES, cuts, tool_text
from callimachus.text.shell_steps import shell_traces
from callimachus.text.todo_lines import todo_traces

# A prompt longer than this is a pasted log or another program's transcript. It is archived whole, and its
# two ends are indexed.
_LONGEST_INDEXED = 200_000
_LONGEST_SCRIPTED = 20_000
_INDEXED_EDIT = 1000
_PREVIEW = 100
_ROLES_THAT_GIVE_TITLES = (index.USER, index.TITLE)
_NO_TOKENS = (None, None, None, None)


# A first index sends every one of these records between processes. A Struct is made and pickled in C, which a
# NamedTuple is not.
class Passage(Struct, gc=False):
    """A piece of a message, before it has an id."""

    kind: int
    length_class: int
    start: int
    end: int
    searchable: bytes


class MessageRow(Struct, gc=False):
    """A message, before it has an id. The fields up to `tokens` are columns of the table `messages`."""

    key: int
    checksum: int | None
    role: int
    kind: str | None
    at: int | None
    abandoned: bool
    machine: str
    frame: int
    line: int
    preview: str | None
    model: str | None
    tokens: Sequence[int | None]
    """Input, output, cache read and cache write."""
    passages: Sequence[Passage] = ()
    traces: Sequence[tuple[str, str]] = ()
    """The kind and the value of each."""


def row_of(header: Header, message: Message, place: Place) -> MessageRow:
    """All that the cache is to hold of a message that is archived at `place`."""
    role = index.ROLES.get(message["role"], index.USAGE)
    kind = message.get("kind") or None
    row = MessageRow(
        key=index.message_key(header["source"], header["id"], message.get("about") or message["id"]),
        checksum=None,
        role=role,
        kind=kind,
        at=message.get("at"),
        abandoned=message.get("abandoned", False),
        machine=place.machine,
        frame=place.frame,
        line=place.line,
        preview=preview(message.get("text", "")) if role in _ROLES_THAT_GIVE_TITLES or kind == "task" else None,
        model=message.get("model"),
        tokens=message.get("tokens", _NO_TOKENS)[:4],
    )
    if role <= index.ASSISTANT:
        if not kind and message.get("sidechain"):
            row.kind = "sidechain"
        row.checksum = checksum(message)
        row.passages = _speech_passages(message, header.get("scripted", False))
        row.traces = list(todo_traces(message))
    elif role == index.TOOL:
        row.passages = _tool_passages(message)
        row.traces = _tool_traces(message)
    return row


def passage(kind: int, text: str, start: int = 0) -> Passage:
    """The passage for a text that begins at `start` in its message."""
    return Passage(kind, bisect(LENGTH_CLASSES, len(text)), start, start + len(text), words.searchable(text))


def preview(text: str) -> str:
    """A prompt's opening, fit to be a title."""
    text = text[:600]
    if text.startswith(("Implement", "#")):  # A plan is named by its heading.
        text = re.sub(r"^(?:Implement the following plan:\s*)?(?:#+ *(?:Plan: *)?(.+)[\s\S]*)?", r"\1", text, count=1)
    line = " ".join(text.split())
    if len(line) <= _PREVIEW:
        return line
    whole_words, _, _ = line[:_PREVIEW].rpartition(" ")
    return (whole_words or line[:_PREVIEW]) + "…"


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
    if message.get("abandoned"):
        kind = index.ABANDONED_CALL
    elif message.get("action") in ("read", "search") and not message.get("failed"):
        kind = index.LOOKUP
    else:
        kind = index.CALL
    return [passage(kind, text)]


def _tool_traces(message: Message) -> list[tuple[str, str]]:
    action = message.get("action")
    edited = action == "edit" or "added" in message
    found = []
    if "paths" in message and not (edited and message.get("failed")):
        found += [(traces.EDIT if edited else traces.READ, path) for path in message["paths"]]
    if action == "shell":
        found += shell_traces(message)
    if "commits" in message:
        found += [(traces.COMMIT, commit) for commit in message["commits"]]
    return found

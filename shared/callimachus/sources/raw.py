"""Every text in an agent's own files, whole: what the readers clip or leave out is here too."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from callimachus.sources import jsonl, sqlite
from callimachus.sources.contract import Item, file_text, names_in, walk
from callimachus.sources.opencode import tree
from callimachus.sources.transcript import Reading

_SQLITE = b"SQLite format 3\0"
_CONVERSATION_TABLE = re.compile(r"messages?|part|sessions?|session_message|blobs|cursorDiskKV|ItemTable")
"""The other tables hold no conversation, and some hold the agent's own credentials, which belong there."""
_CONVERSATION_KEYS = (
    "(key LIKE '%chat%' OR key LIKE 'interactive%' OR key LIKE '%composer%' OR key LIKE 'aiService%') "
    "AND key NOT LIKE 'secret:%'"
)
"""An editor's ItemTable holds all of its state, logins included."""
_AGENTS_OWN = re.compile(r"(?i)signature|encrypted_content|\w*EncryptionKey")
"""Members in which an agent keeps opaque data of its own."""
_TASK_FILES = ("ui_messages.json", "claude_messages.json", "api_conversation_history.json")


def files_of(source: str, item: Item) -> list[str]:
    """The paths of the files that hold an item's conversations."""
    folder, name = os.path.split(item.path)
    if source == "gemini":
        return list(item.hint)
    if source == "claude-code":  # It keeps long tool output in files beside the transcript.
        results = os.path.join(item.path.removesuffix(".jsonl"), "tool-results")
        return [item.path, *(result.path for result in walk(results, lambda name: name.endswith((".txt", ".json"))))]
    if source == "claude-desktop" and item.part:  # A scheduled task, whose prompt is in a file of its own.
        return [item.path, item.hint["filePath"]]
    if name in _TASK_FILES:
        return [os.path.join(folder, name) for name in names_in(folder) if name in _TASK_FILES]
    if source in ("opencode", "kilo") and name.endswith(".json"):
        return tree.files_of(item.path)
    return [item.path]


def prompt_histories(source: str, roots: list[str]) -> list[str]:
    """The files in which an agent keeps every prompt once more, for the up arrow."""
    paths = [os.path.join(root, "history.jsonl") for root in roots] if source in ("claude-code", "codex") else []
    return list(filter(os.path.isfile, paths))


def texts_in(path: str, reading: Reading) -> Iterator[str]:
    """Yield the texts of a file or a database. What has to be skipped is noted in `reading`."""
    if not os.path.isfile(path):
        raise ValueError("it is not a regular file")
    with open(path, "rb") as file:
        is_database = file.read(len(_SQLITE)) == _SQLITE
    if is_database:
        yield from _in_database(path)
    elif path.endswith((".jsonl", ".jsonl.zst")):
        for line in jsonl.whole_lines(path, reading):
            yield from _in_json_or_text(line)
    else:
        yield from _in_json_or_text(file_text(path, errors="replace"))


def _in_database(path: str) -> Iterator[str]:
    with sqlite.opened(path) as db:
        tables = [str(name) for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        for table in filter(_CONVERSATION_TABLE.fullmatch, tables):
            wanted = " ".join(filter(str.isidentifier, sqlite.columns(db, table) - {"key"}))
            condition = f"WHERE {_CONVERSATION_KEYS}" if table == "ItemTable" else ""
            for row in sqlite.select(db, table, wanted, condition):
                for cell in row.values():
                    if isinstance(cell, str):
                        yield from _in_json_or_text(cell)


def _in_json_or_text(content: str | bytes) -> Iterator[str]:
    """The texts in JSON, with their escapes undone. Anything else, such as a torn line, is one text."""
    pending: list[tuple[str, Any]] = [("", content)]
    while pending:
        name, value = pending.pop()
        if isinstance(value, str | bytes):
            value = _parsed(value)
        if isinstance(value, dict):
            if isinstance(value.get("name"), str) and isinstance(value.get("value"), str):
                pending.append((value["name"], value["value"]))
            pending += [(key, inner) for key, inner in value.items() if isinstance(inner, str | dict | list)]
        elif isinstance(value, list):
            pending += [(name, inner) for inner in value]
        elif isinstance(value, str) and not _AGENTS_OWN.fullmatch(name):
            # A member's name is what marks a short value as a secret.
            yield value if "\n" in value or " " in value else f'{name}: "{value}"'


def _parsed(content: str | bytes) -> Any:
    if content[:1] in ("{", "[", b"{", b"["):
        with suppress(ValueError):
            return jsonl.loads(content)
    return content if isinstance(content, str) else content.decode(errors="replace")

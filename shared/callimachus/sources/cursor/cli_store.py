"""The Cursor CLI's store.db: messages named by their hashes, and a root node that lists them in order."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.sources import sqlite
from callimachus.sources.blocks import between, spoken
from callimachus.sources.cursor import workspace_folders
from callimachus.sources.cursor.copies import META
from callimachus.sources.cursor.messages import ChatCopy, is_summary_text, time_in
from callimachus.sources.cursor.transcript_files import enclosing_folders
from callimachus.sources.cursor.workspace_folders import Workspaces
from callimachus.sources.jsonl import embedded, load_file, loads
from callimachus.sources.values import as_dict, as_list, as_text
from callimachus.sources.vscode import path_of

_VARINT, _LENGTH_PREFIXED = 0, 2  # Two of protobuf's wire types.
_FIXED_SIZES = {1: 8, 5: 4}  # The bytes that the other two take.
_HASH_SIZE = 32
_UNNAMED = "New Agent"
_SILENT_PARTS = ("text", "reasoning", "redacted-reasoning", "image", "file")


class _Store(NamedTuple):
    meta: Json
    messages: dict[str, Json]
    order: list[str]


def _load(path: str) -> _Store:
    meta: Json = {}
    messages: dict[str, Json] = {}
    order: list[str] = []
    with sqlite.opened(path) as db:
        for row in sqlite.select(db, "meta", "value", "WHERE key = '0'"):
            text = as_text(row["value"])
            with suppress(ValueError):
                text = bytes.fromhex(text).decode(errors="replace")
            meta = as_dict(embedded(text))
        query = (
            "SELECT CAST(id AS BLOB), CAST(data AS BLOB) FROM blobs WHERE id NOTNULL AND data NOTNULL ORDER BY rowid"
        )
        blobs: Any = db.execute(query) if {"id", "data"} <= sqlite.columns(db, "blobs") else ()
        for key, data in blobs:
            id = key.decode(errors="replace")
            if id == meta.get("latestRootBlobId"):
                order = list(_children(data))
            elif data[:1] == b"{":
                with suppress(ValueError):  # Files that the agent handled are blobs too.
                    if "role" in (message := loads(data)):
                        messages[id] = message
    return _Store(meta, messages, order)


def read(copy: ChatCopy, workspaces: Workspaces) -> None:
    """Fill the copy from its store and from the meta.json beside that."""
    meta, messages, order = _Store({}, {}, []) if os.path.basename(copy.path) == META else _load(copy.path)
    with suppress(OSError, ValueError):
        meta |= as_dict(load_file(os.path.join(os.path.dirname(copy.path), META)))

    for title in (meta.get("name"), meta.get("title")):
        copy.describe(title=None if title == _UNNAMED else title)
    if parent := as_text(as_dict(meta.get("subagentInfo")).get("parentAgentId")):
        copy.set_parent(parent)
    copy.set_model(meta.get("lastUsedModel"))
    copy.set_time(meta.get("createdAtMs") or meta.get("createdAt"))
    copy.set_folder(_folder(copy, meta, messages, workspaces))
    _add_all(copy, [id for id in order if id in messages] or list(messages), messages)
    # Messages seldom have times, and a conversation that was taken up again must count as recent.
    standing = [message for message in copy.messages.values() if not message.get("abandoned")]
    updated = core.to_millis(meta.get("updatedAtMs"))
    if standing and updated and not any("createdAt" in message for message in messages.values()):
        standing[-1]["at"] = updated


def _children(node: bytes) -> Iterator[str]:
    """The message ids that a root node lists: field 1 of a protobuf message, as far as it is well formed."""
    position = 0

    def number() -> int:
        nonlocal position
        value = 0
        for shift in range(0, 70, 7):
            byte = node[position]
            position += 1
            value |= (byte & 127) << shift
            if byte < 128:
                break
        return value

    with suppress(LookupError):
        while position < len(node):
            field, wire = divmod(number(), 8)
            if wire == _VARINT:
                number()
                continue
            size = number() if wire == _LENGTH_PREFIXED else _FIXED_SIZES[wire]
            if field == 1 and size == _HASH_SIZE:
                yield node[position : position + size].hex()
            position += size


def _folder(copy: ChatCopy, meta: Json, messages: dict[str, Json], workspaces: Workspaces) -> str:
    if folder := path_of(meta.get("workspacePath")) or path_of(meta.get("cwd")):
        return folder
    for message in messages.values():
        context = between(spoken(message.get("content")), "user_info") if message["role"] == "user" else ""
        if folder := context.partition("Workspace Path:")[2].partition("\n")[0].strip():
            return folder
    # The store lies in a folder named by the MD5 of the project's path.
    calls = (part.get("args") for message in messages.values() for part in _parts(message))
    wanted = Path(copy.path).parent.parent.name
    for folder in chain(enclosing_folders(calls), workspace_folders.folders(workspaces)):
        if hashlib.md5(folder.encode(errors="replace"), usedforsecurity=False).hexdigest() == wanted:
            return folder
    return copy.guess_folder()


def _parts(message: Json) -> Iterator[Json]:
    return map(as_dict, as_list(message.get("content")))


def _options(holder: Json) -> Json:
    return as_dict(as_dict(holder.get("providerOptions")).get("cursor"))


def _is_summary(message: Json) -> bool:
    marked = _options(message).get("isSummary") is True
    return marked or (message["role"] == "user" and is_summary_text(spoken(message.get("content"))))


def _add_all(copy: ChatCopy, order: list[str], messages: dict[str, Json]) -> None:
    """Add the messages in order. One that the root no longer lists was rewound, unless a summary replaced it."""
    listed, written = set(order), list(messages)
    summary = max((index for index, id in enumerate(written) if id in listed and _is_summary(messages[id])), default=0)
    if replaced := written[:summary]:
        before, after = set(replaced), order[order.index(written[summary]) :]
        order = replaced + [id for id in after if id not in before]
    seen: Counter[str] = Counter()

    def add(id: str) -> None:
        seen[id] += 1  # Identical messages share a blob.
        with copy.reading.record():
            _add(copy, f"{id[:24]}:{seen[id]}", messages[id])

    for id in order:
        add(id)
    with copy.rewound():
        for id in written:
            if id not in seen:
                add(id)


def _add(copy: ChatCopy, id: str, message: Json) -> None:
    role, text = message["role"], spoken(message.get("content"))
    copy.set_time(message.get("createdAt") or (time_in(text) if role == "user" else None))
    for holder in (*_parts(message), message):
        copy.set_model(_options(holder).get("modelName"))
    if role == "user" or _is_summary(message):
        copy.user_turn(id, text, _is_summary(message))
    elif role == "assistant":
        copy.answer(id, text, copy.model)
    elif role not in ("system", "tool"):
        copy.reading.note_unknown(role)
        return
    for index, part in enumerate(_parts(message)):
        kind, call = part.get("type"), as_text(part.get("toolCallId")) or f"{id}:{index}"
        if kind == "tool-call":
            copy.use_tool(call, as_text(part.get("toolName")), part.get("args", part.get("input")))
        elif kind == "tool-result":
            copy.tool_result(call, part.get("result", part.get("output")), part.get("isError") is True)
        elif kind not in _SILENT_PARTS:
            copy.reading.note_unknown(kind)

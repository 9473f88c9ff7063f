"""Cursor's agent transcripts, in JSON Lines or plain text. They are a lossy export and are rewritten."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from textwrap import dedent
from typing import Any, NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.sources import jsonl
from callimachus.sources.blocks import add_results, of_type, spoken, without
from callimachus.sources.contract import file_text
from callimachus.sources.cursor import workspace_folders
from callimachus.sources.cursor.messages import ChatCopy, time_in
from callimachus.sources.cursor.workspace_folders import Workspaces
from callimachus.sources.transcript import Reading
from callimachus.sources.values import as_dict, as_text

_CONTROL = ("turn_ended", "turn_started")
_BLOCKS = ("[Thinking]", "[Tool call]", "[Tool result]")


class _TextSection(NamedTuple):
    """A stretch of speech or an indented block in the plain-text form."""

    role: str
    opening: str
    """The line that opens a block, such as `[Tool call] Read`. It is empty for speech."""
    lines: list[str]


def describe(copy: ChatCopy) -> None:
    """Note the one thing that a transcript's path tells: the parent of a subagent."""
    folder = Path(copy.path).parent
    if folder.name == "subagents":
        copy.set_parent(folder.parent.name)


def read(copy: ChatCopy) -> None:
    """Add the transcript's messages to the copy."""
    for number, record in enumerate(_records(copy.path, copy.reading), 1):
        with copy.reading.record():
            role, id = record.get("role"), f"line-{number}"
            if role in ("user", "assistant", "tool"):
                content = record["message"]["content"]
                copy.set_time(record.get("timestamp") or (time_in(spoken(content)) if role == "user" else None))
                _add(copy, id, role, content)
            elif role != "system" and record.get("type") not in _CONTROL:
                copy.reading.note_unknown(record.get("type") or role)


def _add(copy: ChatCopy, id: str, role: str, content: Any) -> None:
    if role == "user":
        copy.user_turn(id, spoken(content))
    elif role == "assistant":
        copy.answer(id, without(spoken(content), "think").replace("[REDACTED]", ""), copy.model)
    for index, block in enumerate(of_type(content, "tool_use")):
        copy.use_tool(as_text(block.get("id")) or f"{id}:{index}", as_text(block.get("name")), block.get("input"))
    add_results(copy, f"{id}:result", content)


def _records(path: str, reading: Reading) -> Iterator[Json]:
    return _text_records(path) if path.endswith(".txt") else jsonl.records(path, reading)


def _text_records(path: str) -> Iterator[Json]:
    """The plain-text form, as the records that the later form would hold."""
    waiting: dict[str, str] = {}  # The tool of each call that has no result yet.
    for number, (role, opening, lines) in enumerate(_sections(path)):
        body = "\n".join(lines)
        block: Json = {"type": "text", "text": body}
        if opening.startswith("[Tool call]"):
            name, id = opening.removeprefix("[Tool call]").strip(), f"call-{number}"
            waiting[id] = name
            block = {"type": "tool_use", "id": id, "name": name, "input": _arguments(dedent(body))}
        elif opening.startswith("[Tool result]"):
            name = opening.removeprefix("[Tool result]").strip()
            id = next((id for id, tool in waiting.items() if name in ("", tool)), f"call-{number}")
            waiting.pop(id, None)
            block = {"type": "tool_result", "tool_use_id": id, "content": dedent(body).strip()}
            if not block["content"]:
                continue
        elif opening or not body.strip():
            continue
        else:
            waiting.clear()
        yield {"role": role, "message": {"content": [block]}}


def _sections(path: str) -> list[_TextSection]:
    """Split a plain-text transcript into its sections."""
    sections: list[_TextSection] = []
    role, opening, quoting = "", "", False
    text = file_text(path, errors="replace").replace("\r\n", "\n")
    for line in text.split("\n"):
        if not quoting and line.rstrip() in ("user:", "assistant:"):
            role, opening = line.rstrip()[:-1], ""
            sections.append(_TextSection(role, opening, []))
        elif role == "assistant" and line.startswith(_BLOCKS):
            opening = line
            sections.append(_TextSection(role, opening, []))
        elif opening and line[:1].strip():
            opening = ""
            sections.append(_TextSection(role, opening, [line]))
        elif role:
            sections[-1].lines.append(line)
        if role == "user" and "user_query>" in line:  # A prompt can quote a conversation.
            quoting = line.rfind("<user_query>") > line.rfind("</user_query>")
    return sections


def _arguments(body: str) -> Any:
    """`name: value` lines, where a value can run over several."""
    if isinstance(parsed := jsonl.embedded(body.strip()), dict):
        return parsed
    _, *pieces = re.split(r"(?m)^(\w+)(?:: ?|=)", body)
    # Built backwards, so that the first line with a name wins over any like it inside a later value.
    pairs = reversed(list(zip(pieces[::2], pieces[1::2], strict=True)))
    return dict(reversed({name: value.strip() for name, value in pairs}.items())) or body.strip()


def folder_of(path: str, workspaces: Workspaces) -> str:
    """The project whose slug the transcript lies under. A slug cannot be reversed, only compared."""
    holder = next((folder for folder in Path(path).parents if folder.name == "agent-transcripts"), None)
    if holder is None or holder.parent.name == "empty-window" or not (slug := _slug(holder.parent.name)):
        return ""
    for folder in enclosing_folders(_tool_inputs(path)):
        if _slug(folder) == slug:
            return folder
    known = {folder for folder in workspace_folders.folders(workspaces) if _slug(folder) == slug}
    top = f"{slug[0]}:/" if os.name == "nt" else "/"
    if matches := known or set(_on_disk(top, slug)):
        return matches.pop() if len(matches) == 1 else ""
    parent = Path(path).parent.parent
    beside = str(parent / f"{parent.name}.jsonl")
    return folder_of(beside, workspaces) if Path(path).parent.name == "subagents" and beside != path else ""


def _tool_inputs(path: str) -> Iterator[Any]:
    with suppress(OSError):
        for record in _records(path, Reading()):
            yield from (
                call.get("input") for call in of_type(as_dict(record.get("message")).get("content"), "tool_use")
            )


def enclosing_folders(calls: Iterable[Any]) -> Iterator[str]:
    """Every absolute path among the calls' arguments, and each folder above it."""
    for value in chain.from_iterable(as_dict(arguments).values() for arguments in calls):
        if isinstance(value, str) and len(value) < 1000 and (value[:1] == "/" or value[1:2] == ":"):
            path = core.normal_path(value)
            while path:
                yield path
                path = path.rpartition("/")[0]


def _slug(path: str) -> str:
    return re.sub("[^a-z0-9]+", "-", path.lower()).strip("-")


def _on_disk(folder: str, slug: str) -> Iterator[str]:
    """This machine's folders that have the slug. Only folders on the way to one are listed."""
    with suppress(OSError):
        for name in os.listdir(folder):
            path = os.path.join(folder, name)
            start = _slug(path)
            if _slug(name) and f"{slug}-".startswith(f"{start}-") and os.path.isdir(path):
                if start == slug:
                    yield path
                else:
                    yield from _on_disk(path, slug)

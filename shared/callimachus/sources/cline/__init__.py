"""Cline: the session store, sessions/<id>/*.messages.json, and the task folders that came before it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from callimachus.core import Json
from callimachus.sources import billing, replies
from callimachus.sources.blocks import of_type, spoken, without
from callimachus.sources.cline import task_folders
from callimachus.sources.contract import Item, file_item, names_in
from callimachus.sources.jsonl import embedded, load_file
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_count, as_dict, as_list, as_text, text_of

_SUFFIX = ".messages.json"


def find(roots: list[str]) -> Iterable[Item]:
    """List the sessions and the older task folders. Of a session that lies under several roots, the newest copy."""
    sessions = {path: file_item(path, _manifest_of(path)) for root in roots for path in _message_files(root)}
    newest: dict[tuple[str, ...], Item] = {}
    for item in sorted(sessions.values(), key=_modified_at):
        folder, name = os.path.split(item.path)
        newest[os.path.basename(folder), name] = item
    # A task that was carried on in the session store keeps its id and leaves its folder behind.
    moved = {id for id, name in newest if name == id + _SUFFIX}
    tasks = task_folders.find("cline", roots)
    return [*newest.values(), *(task for task in tasks if os.path.basename(os.path.dirname(task.path)) not in moved)]


def _modified_at(item: Item) -> int:
    """The time in an item's stamp, which follows the size. It is 0 if the file is missing."""
    fields = item.stamp.split(":")
    return int(fields[1]) if len(fields) > 1 else 0


def _message_files(root: str) -> Iterator[str]:
    """A root is the data folder, the sessions folder, one session's folder or one file."""
    store = os.path.join(root, "sessions")
    store = store if os.path.isdir(store) else root
    if root.endswith(_SUFFIX):
        yield root
    for entry in names_in(store):
        path = os.path.join(store, entry)
        if entry.endswith(_SUFFIX):
            yield path
        elif entry != "tasks":
            try:
                yield from (os.path.join(path, name) for name in names_in(path) if name.endswith(_SUFFIX))
            except OSError:
                yield os.path.join(path, entry + _SUFFIX)  # Reading it fails, and is reported.


def _manifest_of(path: str) -> str:
    """The path of a session's manifest. A subagent lies in its parent's folder, and shares that manifest."""
    folder = os.path.dirname(path)
    return os.path.join(folder, f"{os.path.basename(folder)}.json")


def can_reopen(path: str) -> bool:
    """The CLI has only the session store, and not the task folders that the editor's extension wrote."""
    return path.endswith(_SUFFIX)


def read(item: Item, cursor: Json | None) -> Reading:
    """Read a session or a task folder whole."""
    if task_folders.owns(item):
        return task_folders.read("cline", item)
    session = as_dict(load_file(item.path))
    if not isinstance(session.get("messages"), list):
        raise ValueError("it has no list of messages")
    folder, name = os.path.split(item.path.removesuffix(_SUFFIX))
    lead = os.path.basename(folder)
    is_lead = name == lead or session.get("agent") == "lead"
    thread = Transcript("cline", as_text(session.get("sessionId")) or (name if is_lead else f"{lead}__{name}"))
    thread.best_copy = True
    reading = Reading(thread)

    manifest = _manifest(item.path, lead)
    metadata = as_dict(manifest.get("metadata"))
    thread.set_folder(as_text(manifest.get("cwd")) or manifest.get("workspace_root"))
    thread.set_time(manifest.get("started_at"))
    thread.describe(branch=as_dict(metadata.get("git")).get("branch"), title=metadata.get("title") if is_lead else "")
    if not is_lead:
        thread.set_parent(as_text(as_dict(session.get("origin")).get("parentThreadId")) or lead)
    elif manifest.get("is_subagent"):
        thread.set_parent(as_text(manifest.get("parent_session_id")))

    for index, message in enumerate(session["messages"]):
        with reading.record():
            id = as_text(message.get("id")) or f"message-{index}"
            thread.set_time(message.get("ts"))
            if message.get("role") == "user":
                _user(thread, id, message)
            elif message.get("role") == "assistant":
                _assistant(thread, id, message, as_text(manifest.get("model")))
            else:
                reading.note_unknown(message.get("role"))
    return reading


def _manifest(path: str, id: str) -> Json:
    """The session's manifest or, failing that, its row in the index, which has the same fields."""
    with suppress(OSError, ValueError):
        return as_dict(load_file(_manifest_of(path)))
    import apsw

    from callimachus.sources import sqlite

    data = os.path.dirname(os.path.dirname(os.path.dirname(path)))
    index = os.path.join(os.environ.get("CLINE_DB_DATA_DIR") or os.path.join(data, "db"), "sessions.db")
    wanted = "cwd workspace_root started_at model parent_session_id is_subagent metadata_json"
    with suppress(apsw.Error), sqlite.opened(os.path.abspath(index)) as db:
        for row in list(sqlite.select(db, "sessions", wanted, "WHERE session_id = ?", id)):
            return {**row, "metadata": embedded(row.get("metadata_json"))}
    return {}


def _user(thread: Transcript, id: str, message: Json) -> None:
    results = of_type(message["content"], "tool_result")
    for index, block in enumerate(results):
        _result(thread, as_text(block.get("tool_use_id")) or f"{id}:{index}", block)
    text = without(spoken(message["content"]), "mode_notice", "environment_details")
    typed = re.findall(r"(?s)<(user_input|user_command|task)(?: [^>]{0,200})?>(.*?)(?:</\1>|\Z)", text)
    if as_dict(message.get("metadata")).get("kind") == "compaction_summary":
        thread.answer(id, text, kind="summary")
    elif typed and results:
        thread.remark(id, "\n".join(words for _, words in typed), "interjection")
    elif typed and text.lstrip().startswith("<"):
        thread.prompt(id, "\n".join(words for _, words in typed))
    elif not results:
        thread.prompt(id, text)


def _result(thread: Transcript, id: str, block: Json) -> None:
    """One call can run several commands or read several files, each with an outcome of its own."""
    content = embedded(block.get("content"))
    outcomes = [part for part in map(as_dict, as_list(content) or [content]) if "success" in part]
    output = "\n".join(text_of(part.get("result")) or as_text(part.get("error")) for part in outcomes)
    failures = [part for part in outcomes if part["success"] is False]
    exit = None
    if outcomes and thread.messages.get(id, {}).get("action") == "shell":
        status = re.search(r"exited with code (\d{1,9})", " ".join(as_text(part.get("error")) for part in failures))
        if status:
            exit = int(status[1])
        elif not failures:
            exit = 0
    if not outcomes:
        output = as_text(as_dict(content).get("text")) or text_of(block.get("content"))
    failed = bool(failures or block.get("is_error"))
    thread.result(id, replies.take(thread, id, output, failed), exit=exit, failed=failed)


def _assistant(thread: Transcript, id: str, message: Json, model: str) -> None:
    model = as_text(as_dict(message.get("modelInfo")).get("id")) or model
    thread.answer(id, spoken(message["content"]), model)
    for index, block in enumerate(of_type(message["content"], "tool_use")):
        name, arguments = as_text(block.get("name")), embedded(block.get("input"))
        paths = _listed(arguments, "path", "files", "file_paths", "paths") if name == "read_files" else []
        if name == "run_commands":
            arguments = "\n".join(_listed(arguments, "command", "commands")) or arguments
        thread.call(as_text(block.get("id")) or f"{id}:{index}", name, arguments, paths=paths)
    if metrics := as_dict(message.get("metrics")):
        read, written = as_count(metrics.get("cacheReadTokens")), as_count(metrics.get("cacheWriteTokens"))
        input = as_count(metrics.get("inputTokens"))
        if input >= read + written:  # A smaller count cannot have included the cache.
            input -= read + written
        thread.usage(id, model, input, metrics.get("outputTokens"), read, written)
        billing.note(thread, id, usd=metrics.get("cost"))


def _listed(arguments: Any, key: str, *lists: str) -> list[str]:
    """A batch is a list of strings, or of objects that hold one under `key`; or just one of either."""
    batch = next(filter(None, map(as_dict(arguments).get, lists)), arguments)
    values = (as_text(entry) or as_text(as_dict(entry).get(key)) for entry in as_list(batch) or [batch])
    return list(filter(None, values))

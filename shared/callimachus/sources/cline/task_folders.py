"""The task folders that Cline, Roo Code and Kilo Code share: <root>/tasks/<id>/, every file rewritten whole."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from callimachus import core
from callimachus.core import Json
from callimachus.sources import billing
from callimachus.sources.contract import Item, file_item, names_in
from callimachus.sources.values import as_dict, as_list, as_text

if TYPE_CHECKING:
    from callimachus.sources.transcript import Reading

_SHOWN = ("ui_messages.json", "claude_messages.json")
_SENT = "api_conversation_history.json"
_MESSAGE_FILES = (*_SHOWN, _SENT)
_STORAGE_SETTINGS = {"roo": ("roo-cline", "zoo-code"), "kilo": ("kilo-code",)}


def find(source: str, roots: list[str]) -> Iterable[Item]:
    """List one item for each task, the newest of its copies. The hint is the root that led to it."""
    newest: dict[str, Item] = {}
    modified_at: dict[str, int] = {}
    for root in roots:
        for folder in _task_folders(source, root):
            stamps = {
                path: stamp for name in _MESSAGE_FILES if (stamp := core.stamp(path := os.path.join(folder, name)))
            }
            if not stamps:
                continue
            sizes, times = zip(*(map(int, stamp.split(":")[:2]) for stamp in stamps.values()), strict=True)
            # Not the shared indexes' stamps: any task changes those, and all would be read again.
            own = file_item(os.path.join(folder, "history_item.json"), os.path.join(folder, "task_metadata.json"))
            id = os.path.basename(folder)
            if id not in newest or max(times) > modified_at[id]:
                stamp = " ".join([*stamps.values(), own.stamp])
                newest[id] = Item(next(iter(stamps)), stamp, sum(sizes), root)
                modified_at[id] = max(times)
    return list(newest.values())


def owns(item: Item) -> bool:
    """Whether an item is a task folder's, and so for this module to read."""
    return os.path.basename(item.path) in _MESSAGE_FILES


def _task_folders(source: str, root: str) -> Iterator[str]:
    # An extra root may name one task, one of its files or the tasks folder itself.
    yield os.path.dirname(root) if os.path.basename(root) in _MESSAGE_FILES else root
    for place in (root, *_custom_storage(source, root)):
        tasks = os.path.join(place, "tasks")
        if os.path.basename(place) == "tasks" and not os.path.isdir(tasks):
            tasks = place
        yield from (os.path.join(tasks, name) for name in names_in(tasks))


def _custom_storage(source: str, root: str) -> list[str]:
    """Where the editor's settings have moved the extension's tasks."""
    storage = os.path.dirname(root)
    if source not in _STORAGE_SETTINGS or os.path.basename(storage) != "globalStorage":
        return []
    with suppress(OSError, ValueError), open(os.path.join(os.path.dirname(storage), "settings.json"), "rb") as file:
        settings = core.decode_text(file.read())
        if "customStoragePath" in settings:
            import json
            import re

            # The file allows comments. They and other strings are matched only to be passed over.
            string, names = r'"(?:[^"\\\n]|\\.)*+"', "|".join(_STORAGE_SETTINGS[source])
            pattern = rf'"(?:{names})\.customStoragePath"\s*:\s*({string})|{string}?|//.*|/\*[\s\S]*?(?:\*/|\Z)'
            paths = (os.path.expanduser(json.loads(value)) for value in re.findall(pattern, settings) if value)
            return [os.path.normpath(path) for path in paths if os.path.isabs(path) and "\0" not in path]
    return []


def read(source: str, item: Item) -> Reading:
    """Make a thread of a task's two message files and its entry in the agent's list of tasks."""
    from callimachus.sources.cline import sent_to_model, shown_to_user, task_events
    from callimachus.sources.transcript import Reading, Transcript

    folder = os.path.dirname(item.path)
    thread = Transcript(source, os.path.basename(folder))
    thread.best_copy = True
    reading = Reading(thread)
    shown = shown_to_user.ShownHistory(_entries(folder, *_SHOWN), reading)
    sent = sent_to_model.SentHistory(_entries(folder, _SENT), reading)
    entry = _index_entry(folder, as_text(item.hint))
    metadata = as_dict(_optional(os.path.join(folder, "task_metadata.json")))

    for cwd in (entry.get("cwdOnTaskInitialization"), entry.get("workspace"), sent.cwd, shown.cwd, entry.get("cwd")):
        if not thread.cwd:
            thread.set_folder(cwd)
    if parent := as_text(entry.get("parentTaskId")):
        thread.set_parent(parent)
    thread.describe(title=as_text(entry.get("task")).strip().partition("\n")[0] if shown.events or sent.events else "")
    used = (as_text(as_dict(use).get("model_id")) for use in as_list(metadata.get("model_usage")))
    model = next(used, "") or sent.first_model or as_text(entry.get("modelId"))

    # An id of 13 digits is the task's start, in milliseconds.
    started = thread.header["native_id"] if len(thread.header["native_id"]) == 13 else None
    thread.at = shown.began or core.to_millis(started) or sent.began or core.to_millis(entry.get("ts"))
    events = task_events.merge(shown.events, sent.events)
    for event in events:
        model = event.model or model
        event.add_to(thread, model)
    if events and not any(event.kind == "usage" for event in events) and any(totals := task_events.tokens_in(entry)):
        thread.usage("total", model, *totals)
        billing.note(thread, "total", usd=entry.get("totalCost"))
    if not any(event.kind == "call" for event in events):
        for file in map(as_dict, as_list(metadata.get("files_in_context"))):
            if path := as_text(file.get("path")):
                edited = file.get("cline_edit_date") or file.get("roo_edit_date")
                thread.call(f"file:{path}", "write_to_file" if edited else "read_file", {"path": path})
    return reading


def _entries(folder: str, *names: str) -> list[Any]:
    """The list in the first of these files that exists.

    One caught half-written raises, which keeps the last reading.
    """
    from callimachus.sources.jsonl import load_file

    for name in names:
        with suppress(FileNotFoundError):
            if not isinstance(entries := load_file(os.path.join(folder, name)), list):
                raise ValueError(f"{name} is not a list")
            return entries
    return []


def _optional(path: str) -> Any:
    from callimachus.sources.jsonl import load_file

    with suppress(OSError, ValueError):
        return load_file(path)
    return None


def _index_entry(folder: str, root: str) -> Json:
    """What the agent's list of tasks says of this one, wherever this version keeps that list."""
    if entry := as_dict(_optional(os.path.join(folder, "history_item.json"))):
        return entry
    tasks, id = os.path.split(folder)
    for path in (os.path.join(tasks, "_index.json"), os.path.join(os.path.dirname(tasks), "state", "taskHistory.json")):
        if entry := _index(path, "", core.stamp(path)).get(id, {}):
            return entry
    for place in (os.path.dirname(tasks), root):
        storage, extension = os.path.split(place)
        path = os.path.join(storage, "state.vscdb")
        if entry := _index(path, extension, core.stamp(path) + core.stamp(f"{path}-wal")).get(id, {}):
            return entry
    return {}


@lru_cache(maxsize=8)
def _index(path: str, extension: str, stamp: str) -> dict[str, Json]:
    """An index by task id, parsed once for all of its tasks."""
    if not stamp:
        return {}
    listed = _editor_state(path, extension).get("taskHistory") if extension else _optional(path)
    entries = map(as_dict, as_list(as_dict(listed).get("entries", listed)))
    return {as_text(entry.get("id")): entry for entry in entries}


def _editor_state(path: str, extension: str) -> Json:
    import apsw

    from callimachus.sources import sqlite, vscode

    # A damaged database costs only the index. A busy one raises, so that the task is tried again.
    with suppress(apsw.SQLError, apsw.NotADBError, apsw.CorruptError, apsw.CantOpenError), sqlite.opened(path) as db:
        for row in list(sqlite.select(db, "ItemTable", "key", "WHERE key = ? COLLATE NOCASE", extension)):
            return as_dict(vscode.state_value(db, row["key"]))
    return {}

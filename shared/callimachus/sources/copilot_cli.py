"""Copilot CLI: session-state/<id>/events.jsonl, the flat <id>.jsonl before it, and the first JSON files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from callimachus.core import Json
from callimachus.sources.contract import Item, file_item, file_text, names_in
from callimachus.sources.copilot_events import EventLog, add_call, add_result, session_name, typed
from callimachus.sources.jsonl import load_file, loads
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_dict, as_list, as_text, text_of


def find(roots: list[str]) -> Iterable[Item]:
    """List one file for each session. An upgrade can leave a session in several forms, and the newest form is taken."""
    paths = [path for root in roots for path in _files(root)]
    paths.sort(key=lambda path: (not path.endswith("events.jsonl"), path.endswith(".json")))
    best: dict[str, str] = {}
    for path in paths:
        best.setdefault(_session_id(path), path)
    return [file_item(path, *_companions(path)) for path in best.values()]


def _files(root: str) -> Iterator[str]:
    if os.path.isfile(root):
        yield root
    for kind in ("session-state", "history-session-state"):
        folder = root if os.path.basename(root) == kind else os.path.join(root, kind)
        for name in names_in(folder):
            path = os.path.join(folder, name)
            if name.endswith(".jsonl") or (name.startswith("session_") and name.endswith(".json")):
                yield path
            elif os.path.isfile(log := os.path.join(path, "events.jsonl")):
                yield log


def _session_id(path: str) -> str:
    name = session_name(path)
    return name.removeprefix("session_").rsplit("_", 1)[0] if path.endswith(".json") else name


def _companions(path: str) -> list[str]:
    return [os.path.join(os.path.dirname(path), "workspace.yaml")] if path.endswith("events.jsonl") else []


def read(item: Item, cursor: Json | None) -> Reading:
    """Read a session's log, from the cursor on if it was only appended to. The oldest, a JSON file, is read whole."""
    return _read_json(item.path) if item.path.endswith(".json") else _SessionLog.read(item, cursor)


class _SessionLog(EventLog):
    source = "copilot-cli"

    def finish(self) -> None:
        for path in _companions(self.item.path):
            workspace = _workspace(path)
            field = "name" if workspace.get("user_named") == "true" else "title"
            self.thread.describe(**{field: workspace.get("name") or workspace.get("summary")})
            if self.reading.whole and "branch" not in self.thread.header:
                self.thread.describe(branch=workspace.get("branch"))
            for thread in self.reading.threads:
                thread.set_folder(workspace.get("cwd"))


def _workspace(path: str) -> dict[str, str]:
    """workspace.yaml is a flat map of scalars, each joined here into one line."""
    fields = {}
    with suppress(OSError, ValueError):
        text = file_text(path, errors="replace").replace("\r\n", "\n")
        for key, written in re.findall(r"(?m)^(\w+):(.*(?:\n(?: .*|$))*)", text):
            value = " ".join(filter(None, map(str.strip, written.split("\n"))))
            if value.startswith('"'):
                try:
                    value = as_text(loads(value))
                except ValueError:
                    value = value.strip('"')
            elif value.startswith("'"):
                value = value[1:-1].replace("''", "'")
            else:
                value = re.sub(r"^(?:[|>][-+\d]* |(?:null|~)$)", "", value)
            fields[key] = value
    return fields


def _read_json(path: str) -> Reading:
    session = as_dict(load_file(path))
    thread = Transcript("copilot-cli", as_text(session.get("sessionId")) or _session_id(path))
    thread.best_copy = True
    thread.set_time(session.get("startTime"))
    reading, model = Reading(thread), as_text(session.get("selectedModel"))
    # The two lists hold the same conversation: as the model got it, and as the screen showed it.
    messages = as_list(session.get("chatMessages"))
    for index, entry in enumerate(messages or as_list(session.get("timeline"))):
        with reading.record():
            thread.set_time(entry.get("timestamp"))
            _add_entry(reading, thread, str(index), entry, model)
    return reading


def _add_entry(reading: Reading, thread: Transcript, id: str, entry: Json, model: str) -> None:
    kind, text = entry.get("role") or entry.get("type"), text_of(entry.get("content") or entry.get("text"))
    if kind == "user":
        thread.prompt(id, typed(text))
    elif kind in ("assistant", "copilot"):
        thread.answer(id, text, model)
        for index, call in enumerate(as_list(entry.get("tool_calls"))):
            function = call["function"]
            add_call(thread, as_text(call.get("id")) or f"{id}:{index}", function["name"], function.get("arguments"))
    elif kind == "tool":
        add_result(thread, as_text(entry.get("tool_call_id")) or id, text)
    elif kind in ("tool_call_requested", "tool_call_completed"):
        id, result = as_text(entry.get("callId")) or id, as_dict(entry.get("result"))
        add_call(thread, id, entry.get("name"), entry.get("arguments"))
        add_result(thread, id, as_text(result.get("log")), failed=result.get("type") == "failure")
    elif kind not in ("system", "info", "error"):
        reading.note_unknown(kind)

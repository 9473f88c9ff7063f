"""Crush: a crush.db for each project, found in the project or through the list in projects.json.

It keeps the token counts of a session's last call only, so none are reported.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable

from callimachus.core import Json
from callimachus.sources import session_tables, sqlite
from callimachus.sources.contract import Item, file_item, leaves
from callimachus.sources.jsonl import embedded
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_dict, as_list, as_text

_SESSION = "id parent_session_id title summary_message_id created_at updated_at"
_MESSAGE = "id role parts model created_at is_summary_message"
_BOOKKEEPING = ("reasoning", "finish", "image_url", "binary")
_LED_AWAY = "it is a link that leaves its project; to have it read, add its target to roots.crush"
_REQUEUED = "The previous session was interrupted because it got too long"


def find(roots: list[str]) -> Iterable[Item]:
    items, folders = [], dict[str, str]()
    for root in roots:
        listing = os.path.join(root, "projects.json")
        try:
            for project, data in () if os.path.basename(root) == ".crush" else _projects(listing):
                # Launches from a project's subfolders share its database.
                path = os.path.normpath(os.path.join(project, data, "crush.db"))
                folders[path] = min(folders.get(path) or project, project, key=len)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, ValueError, RecursionError):
            items.append(file_item(listing))  # Reading it fails again, and is reported.
        for path in (root, os.path.join(root, "crush.db"), os.path.join(root, ".crush", "crush.db")):
            folders.setdefault(path, "")
    trusted = [path for path in folders if not _is_led_away(path)]
    items += [Item(path, "link", 0, _LED_AWAY) for path in folders if path not in trusted and os.path.isfile(path)]
    for path in session_tables.distinct(sorted(trusted, key=lambda path: not folders[path])):
        above, name = os.path.split(os.path.dirname(path))
        items.append(sqlite.database_item(path, folders[path] or (above if name == ".crush" else "")))
    return items


def _is_led_away(path: str) -> bool:
    """A project's `.crush` may have come with a clone."""
    project, inside, _ = f"{path}{os.sep}".partition(f"{os.sep}.crush{os.sep}")
    return bool(inside) and leaves(path, project)


def _projects(listing: str) -> list[tuple[str, str]]:
    with open(listing, "rb") as file:
        entries = map(as_dict, as_list(as_dict(json.load(file)).get("projects")))  # `load_file` is slow to import.
    return [
        (entry["path"], as_text(entry.get("data_dir")) or ".crush") for entry in entries if as_text(entry.get("path"))
    ]


def split(item: Item) -> Iterable[Item]:
    return session_tables.split(item, "sessions", _SESSION, {"messages": "updated_at parts"})


def read(item: Item, cursor: Json | None) -> Reading:
    if item.hint == _LED_AWAY:
        raise ValueError(_LED_AWAY)
    if not item.part:
        _projects(item.path)
        return Reading()
    thread, calls = Transcript("crush", item.part), dict[str, str]()
    reading = Reading(thread)
    thread.set_folder(item.hint)
    with sqlite.opened(item.path) as db:
        session = session_tables.session_row(db, "sessions", _SESSION, item.part)
        thread.set_time(session.get("created_at"))
        if session.get("title") not in ("New Session", "Untitled Session"):
            thread.describe(title=session.get("title"))
        if parent := as_text(session.get("parent_session_id")):
            thread.set_parent(parent)
        for row in session_tables.rows_of(db, "messages", _MESSAGE, item.part, "created_at"):
            with reading.record():
                row["summary"] = row.get("is_summary_message") == 1 or row["id"] == session.get("summary_message_id")
                _message(reading, row, calls)
    return reading


def _message(reading: Reading, row: Json, calls: dict[str, str]) -> None:
    thread, id, role, parts = reading.threads[0], str(row["id"]), row["role"], embedded(row["parts"])
    if not isinstance(parts, list):
        raise TypeError
    if role not in ("user", "assistant", "tool", "system"):
        reading.note_unknown(role)
        return
    thread.set_time(row.get("created_at"))
    texts = (as_dict(part.get("data")).get("text") for part in map(as_dict, parts) if part.get("type") == "text")
    text = "\n".join(map(as_text, texts))
    if role == "assistant" or row["summary"]:
        thread.answer(id, text, as_text(row.get("model")), "summary" if row["summary"] else "")
    elif role == "user" and not text.startswith(_REQUEUED):
        thread.prompt(id, text)
    for index, part in enumerate(map(as_dict, parts)):
        kind, data, key = part.get("type"), as_dict(part.get("data")), f"{id}:{index}"
        if kind == "tool_call":
            # Some providers number their calls afresh in every reply.
            key = calls[as_text(data.get("id"))] = f"{id}:{as_text(data.get('id')) or index}"
            if data.get("finished") is not False:
                thread.call(key, as_text(data.get("name")), embedded(data.get("input")))
        elif kind == "tool_result":
            _result(thread, calls.get(as_text(data.get("tool_call_id")), key), data)
        elif kind == "shell_command":
            exit = data.get("exit_code")
            thread.call(key, "bash", as_text(data.get("command")))
            thread.result(key, as_text(data.get("output")), exit=exit if type(exit) is int else None)
        elif kind != "text" and kind not in _BOOKKEEPING:
            reading.note_unknown(kind)


def _result(thread: Transcript, id: str, data: Json) -> None:
    """A command's status is only in its output, ahead of the folder that it ended in."""
    output, failed, exit = as_text(data.get("content")), data.get("is_error") is True, None
    if thread.messages.get(id, {}).get("action") == "shell" and not failed:
        if output.endswith("</cwd>"):
            output = output.rpartition("<cwd>")[0]
        rest, _, last = output.rstrip().rpartition("\n")
        if status := re.fullmatch(r"Exit code (\d{1,9})", last):
            output, exit = rest, int(status[1])
        elif last == "Command was aborted before completion":
            failed = True
        elif not as_dict(embedded(data.get("metadata"))).get("background"):
            exit = 0
    thread.result(id, output, exit=exit, failed=failed)

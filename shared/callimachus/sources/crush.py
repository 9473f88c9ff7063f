"""Crush: a crush.db for each project, found in the project or through the list in projects.json.

It keeps the token counts of a session's last call only, so none are reported, but it does keep the
session's cost.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from callimachus.core import Json, decode_text
from callimachus.sources import billing, session_tables, sqlite
from callimachus.sources.contract import Item, file_item, leads_outside
from callimachus.sources.jsonl import embedded
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_dict, as_exit_status, as_list, as_text

_SESSION = "id parent_session_id title summary_message_id created_at updated_at cost"
_MESSAGE = "id role parts model created_at is_summary_message"
_BOOKKEEPING = ("reasoning", "finish", "image_url", "binary")
_OUTSIDE_LINK = "it is a link that leaves its project; to have it read, add its target to roots.crush"
_REQUEUED = "The previous session was interrupted because it got too long"


class _ListedProject(NamedTuple):
    folder: str
    data_folder: str


def find(roots: list[str]) -> Iterable[Item]:
    """List each project's database, with the project's folder as its hint."""
    items, folders = [], dict[str, str]()
    for root in roots:
        listing = os.path.join(root, "projects.json")
        try:
            if os.path.basename(root) != ".crush":
                for project in _projects(listing):
                    # Launches from a project's subfolders share its database, so the shortest folder is kept.
                    path = os.path.normpath(os.path.join(project.folder, project.data_folder, "crush.db"))
                    folders[path] = min(folders.get(path) or project.folder, project.folder, key=len)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, ValueError, RecursionError):
            items.append(file_item(listing))  # Reading it fails again, and is reported.
        for path in (root, os.path.join(root, "crush.db"), os.path.join(root, ".crush", "crush.db")):
            folders.setdefault(path, "")
    trusted = [path for path in folders if not _is_outside_link(path)]
    items += [Item(path, "link", 0, _OUTSIDE_LINK) for path in folders if path not in trusted and os.path.isfile(path)]
    for path in session_tables.distinct(sorted(trusted, key=lambda path: not folders[path])):
        above, name = os.path.split(os.path.dirname(path))
        items.append(sqlite.database_item(path, folders[path] or (above if name == ".crush" else "")))
    return items


def _is_outside_link(path: str) -> bool:
    """Whether a link leads a path in a project's `.crush` out of the project. It may have come with a clone."""
    project, inside, _ = f"{path}{os.sep}".partition(f"{os.sep}.crush{os.sep}")
    return bool(inside) and leads_outside(path, project)


def _projects(listing: str) -> list[_ListedProject]:
    with open(listing, "rb") as file:
        document = as_dict(json.loads(decode_text(file.read())))  # `load_file` is slow to import.
    return [
        _ListedProject(entry["path"], as_text(entry.get("data_dir")) or ".crush")
        for entry in map(as_dict, as_list(document.get("projects")))
        if as_text(entry.get("path"))
    ]


def split(item: Item) -> Iterable[Item]:
    """List the sessions in a database."""
    return session_tables.split(item, "sessions", _SESSION, {"messages": "updated_at parts"})


def read(item: Item, cursor: Json | None) -> Reading:
    """Read one session. The other items are files that `find` could not use, and reading them raises the reason."""
    if item.hint == _OUTSIDE_LINK:
        raise ValueError(_OUTSIDE_LINK)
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
        at_work = False
        for row in session_tables.rows_of(db, "messages", _MESSAGE, item.part, "created_at"):
            with reading.record():
                row["summary"] = row.get("is_summary_message") == 1 or row["id"] == session.get("summary_message_id")
                row["at_work"] = at_work
                _message(reading, row, calls)
                at_work = at_work if row["role"] == "user" else _lets_turn_go_on(row)
    if thread.messages and not parent:  # A subagent's cost is added to its parent's.
        models = [message["model"] for message in thread.messages.values() if "model" in message]
        billing.cost_alone(thread, "session", models[-1] if models else "", session.get("cost"))
    return reading


def _lets_turn_go_on(row: Json) -> bool:
    """Whether a message is the result of calls that went well. A turn that is stopped ends in failed ones."""
    parts = (as_dict(as_dict(part).get("data")) for part in as_list(embedded(row["parts"])))
    return row["role"] == "tool" and not any(part.get("is_error") for part in parts)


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
        if row["at_work"]:
            thread.remark(id, text, "interjection")
        else:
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
            thread.result(key, as_text(data.get("output")), exit=as_exit_status(exit))
        elif kind != "text" and kind not in _BOOKKEEPING:
            reading.note_unknown(kind)


def _result(thread: Transcript, id: str, data: Json) -> None:
    """Add a call's result. A command's exit status is only in its output, ahead of the folder that it ended in."""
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

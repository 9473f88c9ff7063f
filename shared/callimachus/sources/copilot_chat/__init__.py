"""Copilot Chat in VS Code and its forks: a session object, kept whole or as a log of changes to it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.sources import sqlite, vscode
from callimachus.sources.contract import LARGEST_FILE, Item, file_item, names_in
from callimachus.sources.copilot_chat.turn import ChatTurn
from callimachus.sources.copilot_events import EventLog, session_name
from callimachus.sources.jsonl import load_file, loads, records
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_dict, as_list, as_text

_SESSION_FOLDERS = ("chatSessions", "emptyWindowChatSessions")
# The kinds of change in a session's log.
_REPLACE_ALL, _SET, _SPLICE, _REMOVE = 0, 1, 2, 3


def find(roots: list[str]) -> Iterable[Item]:
    """List the best copy of each chat file, and the workspace databases in which early builds kept chats.

    A file's hint is its workspace's storage folder. A database's hint is the ids of the chats that also have a file.
    """
    copies: dict[str, list[Item]] = {}
    databases = []
    for root in roots:
        if os.path.isfile(root):
            if root.endswith(".vscdb"):
                databases.append(root)
            else:
                copies[root] = [file_item(root, hint=os.path.dirname(os.path.dirname(root)))]
            continue
        for storage in _storages(root):
            for item in _chats(storage):
                copies.setdefault(session_name(item.path), []).append(item)
            if not storage.endswith("globalStorage") and os.path.isfile(path := os.path.join(storage, "state.vscdb")):
                databases.append(path)
    best = [max(items, key=_preference) if len(items) > 1 else items[0] for items in copies.values()]
    superseded = frozenset(copies)
    found = [*best, *(sqlite.database_item(path, superseded) for path in databases)]
    return {item.path: item for item in found}.values()


def _storages(root: str) -> list[str]:
    """The folders that can hold chats. An extra root may be a user data folder, `workspaceStorage` or one in it."""
    if os.path.isdir(user := os.path.join(root, "User")):
        root = user
    if os.path.basename(root) in _SESSION_FOLDERS:
        return [os.path.dirname(root)]
    workspaces = root if os.path.basename(root) == "workspaceStorage" else os.path.join(root, "workspaceStorage")
    return [root, os.path.join(root, "globalStorage"), *(os.path.join(workspaces, n) for n in names_in(workspaces))]


def _chats(storage: str) -> Iterator[Item]:
    for inner in (*_SESSION_FOLDERS, os.path.join("GitHub.copilot-chat", "transcripts")):
        folder = os.path.join(storage, inner)
        for name in names_in(folder):
            if name.endswith((".json", ".jsonl")):
                yield file_item(os.path.join(folder, name), hint=storage)


def _is_transcript(path: str) -> bool:
    return os.path.basename(os.path.dirname(path)) == "transcripts"


def _preference(item: Item) -> tuple[bool, bool, float]:
    """A sort key for a chat's copies: a session before a transcript, a log before a JSON file, then the newest.

    Saving a workspace under a new name copies its chats, and only the newer copy goes on.
    """
    changed = 0.0
    with suppress(OSError):
        changed = os.path.getmtime(item.path)
    return not _is_transcript(item.path), item.path.endswith(".jsonl"), changed


def split(item: Item) -> Iterable[Item]:
    """List the chats in a workspace's database. They share one value, so each part carries its own JSON as its hint."""
    with sqlite.opened(item.path) as db:
        sessions = as_list(vscode.state_value(db, "interactive.sessions"))
    parts = {}
    for index, session in enumerate(map(as_dict, sessions)):
        id, text = as_text(session.get("sessionId")) or f"chat-{index}", json.dumps(session)
        if id not in item.hint:
            parts[id] = Item(item.path, core.digest(text), len(text), text, part=id)
    return parts.values()


class _TranscriptLog(EventLog):
    source = "copilot-chat"

    def __init__(self, item: Item) -> None:
        super().__init__(item)
        self.thread.set_folder(vscode.workspace_folder(item.hint))


def read(item: Item, cursor: Json | None) -> Reading:
    """Read a chat. A log of changes is replayed from its start, because later lines alter earlier turns."""
    if _is_transcript(item.path):
        return _TranscriptLog.read(item, cursor)
    reading, replay = Reading(), _Replay()
    if item.part:
        replay.session = loads(item.hint)
    elif item.path.endswith(".jsonl"):
        for change in records(item.path, reading, LARGEST_FILE):  # One line can be the whole chat.
            with reading.record():
                replay.apply(change, reading)
    else:
        replay.session = load_file(item.path)
    session, folder = as_dict(replay.session), os.path.dirname(item.path)
    native_id = as_text(session.get("sessionId"))
    # An exported chat has no id, and its file's name is unique only in its folder.
    scope = "" if native_id or os.path.basename(folder) in _SESSION_FOLDERS else folder
    thread = Transcript("copilot-chat", native_id or item.part or session_name(item.path), scope)
    thread.best_copy = True
    thread.set_folder(vscode.workspace_folder(folder if item.part else item.hint))
    thread.set_time(session.get("creationDate"))
    thread.describe(title=session.get("customTitle") or session.get("computedTitle"))
    reading.threads.append(thread)
    for request in replay.requests():
        with reading.record():
            ChatTurn(reading, thread, request.id, request.body).add(request.removed)
    if replay.session is not None and not isinstance(session.get("requests"), list):
        reading.skip("the chat has no list of requests")
    if not thread.messages:  # Merely opening the chat view writes a session.
        reading.threads.remove(thread)
    return reading


class _ChatRequest(NamedTuple):
    id: str
    position: int
    body: Any
    removed: bool


class _Replay:
    """The session that a log's changes add up to, and the requests that they cut from it."""

    def __init__(self) -> None:
        self.session: Any = None
        self.removed: dict[str, _ChatRequest] = {}

    def apply(self, change: Json, reading: Reading) -> None:
        """Apply one line of the log. Its `k` is a path of keys and indexes, and its `v` the new value."""
        kind = change.get("kind")
        if kind == _REPLACE_ALL:
            self.session, self.removed = dict(change["v"]), {}
            return
        if kind not in (_SET, _SPLICE, _REMOVE):
            reading.note_unknown(f"change {kind}" if isinstance(kind, int) else None)
            return
        *steps, key = as_list(change["k"])
        parent = self.session
        for step in steps:
            parent = parent.setdefault(step, {}) if isinstance(parent, dict) else parent[step]
        if isinstance(parent, list) and key == len(parent):
            parent.append(None)
        if kind == _SPLICE:
            self._splice(parent, key, change)
        elif kind == _REMOVE and isinstance(parent, dict):
            parent.pop(key, None)
        else:  # A removed item leaves a hole, so that later indexes still hold.
            parent[key] = change.get("v") if kind == _SET else None

    def _splice(self, parent: Any, key: Any, change: Json) -> None:
        items = as_list(parent.get(key) if isinstance(parent, dict) else parent[key])
        if (length := change.get("i")) is not None:
            if type(length) is not int or length < 0:
                raise ValueError
            if parent is self.session and key == "requests":
                for request in map(as_dict, items[length:]):
                    if id := as_text(request.get("requestId")):
                        self.removed[id] = _ChatRequest(id, length, request, removed=True)
            del items[length:]
        items += as_list(change.get("v"))
        parent[key] = items

    def requests(self) -> list[_ChatRequest]:
        """The requests in order, with those that were taken back. One that was cut and written again stands."""
        kept = {}
        for position, body in enumerate(as_list(as_dict(self.session).get("requests"))):
            if body is not None:
                id = as_text(as_dict(body).get("requestId")) or f"request-{position}"
                kept[id] = _ChatRequest(id, position, body, removed=False)
        gone = [request for request in self.removed.values() if request.id not in kept]
        return sorted([*gone, *kept.values()], key=lambda request: request.position)

"""Cursor's workspace databases. They hold the oldest chats, and say which project the later ones belong to."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import apsw

from callimachus import core
from callimachus.core import Json
from callimachus.sources import sqlite, vscode
from callimachus.sources.cursor import bubbles
from callimachus.sources.cursor.messages import ChatCopy, ListedChat
from callimachus.sources.jsonl import embedded
from callimachus.sources.values import as_dict, as_list, as_text

Workspaces = tuple[tuple[str, str], ...]
"""The path and stamp of each workspace database. It is a tuple so that it can be the key of a cache."""

_TABS = "workbench.panel.aichat.view.aichat.chatdata"
_PANE = "workbench.panel.composerChatViewPane"
_VIEW = "workbench.panel.aichat.view."


class WorkspaceClaim(NamedTuple):
    """What a workspace says of a chat that belongs to it."""

    folder: str
    title: str


def chats(path: str) -> Iterator[ListedChat]:
    """List the chats that a workspace holds or claims."""
    folder = _folder(path)
    for id, chat in _held(path, sqlite.database_item(path).stamp).items():
        content = ascii(chat if chat.get("bubbles") or chat.get("conversation") else chat.get("name"))
        yield ListedChat(id, core.digest(folder, content), len(content))


def read(copy: ChatCopy) -> None:
    """Fill the copy from its workspace. A chat that is only claimed there gains a project but no messages."""
    chat = _held(copy.path, sqlite.database_item(copy.path).stamp).get(copy.header["native_id"], {})
    bubbles.describe(copy, chat)
    copy.set_folder(copy.cwd or _folder(copy.path))
    bubbles.read(copy, chat, {})


@lru_cache(maxsize=1)
def claims(workspaces: Workspaces) -> dict[str, WorkspaceClaim]:
    """The folder and title of every chat that a workspace claims."""
    found: dict[str, WorkspaceClaim] = {}
    for path, _ in workspaces:
        if folder := _folder(path):
            with suppress(apsw.Error, OSError), sqlite.opened(path) as db:  # Its own item reports the trouble.
                found |= {id: WorkspaceClaim(folder, as_text(chat.get("name"))) for id, chat in _claimed(db).items()}
    return found


@lru_cache(maxsize=1)
def folders(workspaces: Workspaces) -> list[str]:
    """The project folder of every workspace that names one."""
    return [folder for path, _ in workspaces if (folder := _folder(path))]


def _folder(path: str) -> str:
    return vscode.workspace_folder(os.path.dirname(path))


@lru_cache(maxsize=2)
def _held(path: str, stamp: str) -> dict[str, Json]:
    """The chats that a workspace holds or claims, by id. All tabs share one value, which is parsed only once."""
    with sqlite.opened(path) as db:
        return _claimed(db) | _by_id(db, _TABS, "tabs", "tabId")


def _claimed(db: apsw.Connection) -> dict[str, Json]:
    panes = sqlite.select(db, "ItemTable", "value", "WHERE key >= ? AND key < ?", _PANE, _PANE + "\x7f")
    views = (name for pane in panes for name in as_dict(embedded(pane["value"])))
    shown: dict[str, Json] = {id: {} for view in views if view.startswith(_VIEW) and (id := view[len(_VIEW) :])}
    return shown | _by_id(db, "composer.composerData", "allComposers", "composerId")


def _by_id(db: apsw.Connection, key: str, member: str, id_key: str) -> dict[str, Json]:
    entries = map(as_dict, as_list(as_dict(vscode.state_value(db, key)).get(member)))
    return {id: entry for entry in entries if (id := as_text(entry.get(id_key)))}

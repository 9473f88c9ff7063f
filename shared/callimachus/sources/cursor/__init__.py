"""Cursor: the editor's databases, the CLI's stores and the agent transcripts, merged by conversation id."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.sources import sqlite
from callimachus.sources.contract import Item, file_item, names_in, walk
from callimachus.sources.cursor.copies import META, STORE, ChatPlaces, is_store

if TYPE_CHECKING:
    from callimachus.sources.transcript import Reading

_DATABASE = "state.vscdb"
_TRANSCRIPTS = (".jsonl", ".txt")


def find(roots: list[str]) -> Iterable[Item]:
    """List the databases, CLI stores and transcripts. Each hint names the other places that may hold the same chat."""
    items = {item.path: item for root in roots for item in _items(root) if item.stamp}
    databases = [item for item in items.values() if item.splits]
    workspaces = {item.path: item.stamp for item in databases if _folder_name(item.path, 2) == "workspaceStorage"}
    editors = tuple(item.path for item in databases if item.path not in workspaces)
    copies = ChatPlaces(editors, tuple(workspaces.items()), {})
    for path in sorted(path for path, item in items.items() if not item.splits):
        copies.files.setdefault(_id_of(path), []).append(path)
    return [item._replace(hint=copies if item.splits else copies.of(_id_of(path))) for path, item in items.items()]


def split(item: Item) -> Iterator[Item]:
    """List the chats in the editor's database or in a workspace's."""
    from callimachus.sources.cursor import editor, workspace_folders

    lister = editor if item.path in item.hint.editors else workspace_folders
    for chat in lister.chats(item.path):
        yield Item(item.path, chat.stamp, chat.size, item.hint.of(chat.id, chat.parent), part=chat.id)


def can_reopen(path: str) -> bool:
    """The CLI has only the chats in its own stores. Given the id of an editor's chat, it opens an empty one."""
    return os.path.basename(path) == STORE


def read(item: Item, cursor: core.Json | None) -> Reading:
    """Read a chat whole, merged from all of its copies."""
    from callimachus.sources.cursor import merge

    return merge.read(item.path, item.hint)


def _items(root: str) -> Iterator[Item]:
    name = os.path.basename(root)
    if os.path.isfile(root):
        if name.endswith(_TRANSCRIPTS):
            yield file_item(root)
        elif name == STORE:
            yield _store(root)
        elif name.endswith(".vscdb"):
            yield sqlite.database_item(root)
        return

    def inside(folder: str) -> list[str]:
        """An extra root may name the folder itself."""
        folder = root if name == folder else os.path.join(root, folder)
        return [os.path.join(folder, entry) for entry in names_in(folder)]

    for folder in (root, os.path.join(root, "globalStorage"), *inside("workspaceStorage")):
        yield sqlite.database_item(os.path.join(folder, _DATABASE))
    for project in inside("chats"):
        yield from (_store(os.path.join(project, id, STORE)) for id in names_in(project))
    for project in inside("projects"):
        yield from walk(os.path.join(project, "agent-transcripts"), lambda name: name.endswith(_TRANSCRIPTS))


def _store(path: str) -> Item:
    item = sqlite.database_item(path)
    description = file_item(os.path.join(os.path.dirname(path), META))
    if not item.stamp:  # There is no store, but its description still names a transcript's project.
        return description
    return item._replace(stamp=f"{item.stamp} {description.stamp}", splits=False)


def _folder_name(path: str, up: int) -> str:
    for _ in range(up):
        path = os.path.dirname(path)
    return os.path.basename(path)


def _id_of(path: str) -> str:
    return _folder_name(path, 1) if is_store(path) else os.path.splitext(os.path.basename(path))[0]

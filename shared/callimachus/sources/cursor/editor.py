"""The Cursor editor's global database, which can reach gigabytes. Every query is a key or a range of keys."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import apsw

from callimachus import core
from callimachus.core import Json
from callimachus.sources import sqlite, vscode
from callimachus.sources.cursor import bubbles, workspace_folders
from callimachus.sources.cursor.messages import ChatCopy, ListedChat
from callimachus.sources.cursor.workspace_folders import Workspaces
from callimachus.sources.jsonl import embedded, loads, members
from callimachus.sources.values import as_dict, as_list, as_text

_RANGE = "FROM cursorDiskKV WHERE key >= ?1 || ':' AND key < ?1 || ';'"
_CHILD_KEYS = ("subComposerIds", "subagentComposerIds")
_CHILDREN = members(" ".join(_CHILD_KEYS))
_LATEST_BUBBLES = 16
_USUAL_BUBBLE = 4000


class _BubbleStamp(NamedTuple):
    rows: int
    rowid_sum: float
    latest_sizes: list[Any]


def chats(path: str) -> Iterator[ListedChat]:
    """List every chat without reading its bubbles. The size is an estimate."""
    with sqlite.opened(path) as db:
        if not sqlite.columns(db, "cursorDiskKV"):
            return
        sizes: dict[str, int] = {}
        checksums: dict[str, int] = {}
        parents: dict[str, str] = {}
        for id, value in _rows_under(db, "composerData"):
            sizes[id], checksums[id] = len(value), zlib.crc32(value)
            parents |= dict.fromkeys(_children(value), id)
        listed = _listed(db)
        for id in filter(None, dict.fromkeys([*sizes, *_bubble_owners(db)])):
            bubbles = _bubble_stamp(db, id)
            size, parent = sizes.get(id, 0), parents.get(id, "")
            stamp = core.digest(ascii((size, checksums.get(id, 0), tuple(bubbles), parent, listed.get(id))))
            yield ListedChat(id, stamp, size + bubbles.rows * _USUAL_BUBBLE, parent)


def read(copy: ChatCopy, workspaces: Workspaces, *, messages: bool) -> None:
    """Fill the copy with what the database says of the chat, and with its `messages` if those are wanted."""
    id = copy.header["native_id"]
    with sqlite.opened(copy.path) as db:
        if not sqlite.columns(db, "cursorDiskKV"):
            return
        chat: Json = {}
        for row in sqlite.select(db, "cursorDiskKV", "value", "WHERE key = ?", f"composerData:{id}"):
            chat = _parsed(copy, row["value"]) or {}
        bodies = _rows_under(db, f"bubbleId:{id}", "ORDER BY +rowid") if messages else ()
        rows = {bubble: _parsed(copy, value, bubbles.SHAPE) for bubble, value in bodies}
    if not (chat or rows):
        return
    listing = _cached_listing(copy.path, sqlite.database_item(copy.path).stamp).get(id, {})
    for entry in (chat, listing):
        bubbles.describe(copy, {**entry, "name": chat.get("name") or listing.get("name")})
        storage = as_text(as_dict(entry.get("workspaceIdentifier")).get("id")) or as_text(entry.get("workspaceId"))
        if storage.isalnum() and not copy.cwd:
            user = os.path.dirname(os.path.dirname(copy.path))
            copy.set_folder(vscode.workspace_folder(os.path.join(user, "workspaceStorage", storage)))
    if not copy.cwd:
        claim = workspace_folders.claims(workspaces).get(id, workspace_folders.WorkspaceClaim("", ""))
        copy.set_folder(claim.folder)
        copy.describe(title=copy.header.get("title", claim.title))
    if messages:
        bubbles.read(copy, chat, rows)


def _parsed(copy: ChatCopy, value: Any, shape: type | None = None) -> Json | None:
    if value and value not in ("null", b"null"):  # Cursor empties rows instead of deleting them.
        with suppress(ValueError, TypeError):
            if isinstance(parsed := loads(value, shape), dict):
                return parsed
        copy.reading.records += 1
        copy.reading.skip("a row of the chat is not a JSON object")
    return None


def _rows_under(db: apsw.Connection, prefix: str, order: str = "") -> Iterator[tuple[str, bytes]]:
    """The rest of the key and the value of each row whose key starts with `prefix` and a colon."""
    rows: Any = db.execute(f"SELECT CAST(key AS BLOB), CAST(value AS BLOB) {_RANGE} {order}", (prefix,))
    for key, value in rows:
        yield key.decode(errors="replace")[len(prefix) + 1 :], value or b""


def _children(value: bytes) -> list[str]:
    with suppress(ValueError):
        if any(f'"{key}"'.encode() in value and f'"{key}":[]'.encode() not in value for key in _CHILD_KEYS):
            chat = as_dict(loads(value, _CHILDREN))
            return [as_text(child) for key in _CHILD_KEYS for child in as_list(chat.get(key))]
    return []


def _bubble_owners(db: apsw.Connection) -> Iterator[str]:
    """The id of each chat that has bubbles, which can outlive its row. It takes one step through the index for each."""
    after = b"bubbleId:"
    query = "SELECT CAST(min(key) AS BLOB) FROM cursorDiskKV WHERE key > CAST(? AS TEXT) AND key < 'bubbleId;'"
    while key := db.execute(query, (after,)).get:
        id, colon, _ = key.removeprefix(b"bubbleId:").partition(b":")
        after = b"bubbleId:" + id + b";" if colon else key
        yield id.decode(errors="replace")


def _bubble_stamp(db: apsw.Connection, id: str) -> _BubbleStamp:
    """Something that changes when a chat's bubbles do.

    A replaced row gets a new rowid, which the index alone shows. The newest rows can keep theirs as a reply streams in,
    so their sizes count too.
    """
    prefix = (f"bubbleId:{id}",)
    count, rowids = db.execute(f"SELECT count(*), total(rowid) {_RANGE}", prefix).get
    latest = f"SELECT rowid {_RANGE} ORDER BY +rowid DESC LIMIT {_LATEST_BUBBLES}"
    sizes = db.execute(f"SELECT octet_length(value) FROM cursorDiskKV WHERE rowid IN ({latest})", prefix).fetchall()
    return _BubbleStamp(count, rowids, sizes)


def _listed(db: apsw.Connection) -> dict[str, Json]:
    """What the editor's lists of chats say of each. Newer versions keep a table, older ones a single value."""
    entries = as_list(as_dict(vscode.state_value(db, "composer.composerHeaders")).get("allComposers"))
    for row in sqlite.select(db, "composerHeaders", "composerId workspaceId isSubagent value"):
        entries.append(as_dict(embedded(row.pop("value", None))) | {key: cell for key, cell in row.items() if cell})
    wanted = ("name", "workspaceId", "workspaceIdentifier", "isSubagent", "subagentInfo", "createdOnBranch")
    listed: dict[str, Json] = {}
    for entry in map(as_dict, entries):
        listed.setdefault(as_text(entry.get("composerId")), {}).update({k: entry[k] for k in wanted if k in entry})
    return listed


@lru_cache(maxsize=4)
def _cached_listing(path: str, stamp: str) -> dict[str, Json]:
    with sqlite.opened(path) as db:
        return _listed(db)

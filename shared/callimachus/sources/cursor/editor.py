"""The Cursor editor's global database, which can reach gigabytes. Every query is a key or a range of keys."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import apsw

from callimachus import core
from callimachus.core import Json
from callimachus.sources import sqlite, vscode
from callimachus.sources.cursor import bubbles, workspace_folders
from callimachus.sources.cursor.messages import Copy
from callimachus.sources.cursor.workspace_folders import Workspaces
from callimachus.sources.jsonl import embedded, loads, members
from callimachus.sources.values import as_dict, as_list, as_text

_RANGE = "FROM cursorDiskKV WHERE key >= ?1 || ':' AND key < ?1 || ';'"
_CHILD_KEYS = ("subComposerIds", "subagentComposerIds")
_CHILDREN = members(" ".join(_CHILD_KEYS))
_LATEST_BUBBLES = 16
_USUAL_BUBBLE = 4000


def chats(path: str) -> Iterator[tuple[str, str, int, str]]:
    """Each chat's id, stamp, rough size and parent."""
    with sqlite.opened(path) as db:
        if not sqlite.columns(db, "cursorDiskKV"):
            return
        sums: dict[str, tuple[int, int]] = {}
        parents: dict[str, str] = {}
        for id, value in _family(db, "composerData"):
            sums[id] = len(value), zlib.crc32(value)
            parents |= dict.fromkeys(_children(value), id)
        listed = _listed(db)
        for id in filter(None, dict.fromkeys([*sums, *_bubble_owners(db)])):
            count, bubbles = _bubble_stamp(db, id)
            size, checksum = sums.get(id, (0, 0))
            parent = parents.get(id, "")
            stamp = core.digest(ascii((size, checksum, bubbles, parent, listed.get(id))))
            yield id, stamp, size + count * _USUAL_BUBBLE, parent


def read(copy: Copy, workspaces: Workspaces, *, messages: bool) -> None:
    id = copy.header["native_id"]
    with sqlite.opened(copy.path) as db:
        if not sqlite.columns(db, "cursorDiskKV"):
            return
        chat: Json = {}
        for row in sqlite.select(db, "cursorDiskKV", "value", "WHERE key = ?", f"composerData:{id}"):
            chat = _parsed(copy, row["value"]) or {}
        bodies = _family(db, f"bubbleId:{id}", "ORDER BY +rowid") if messages else ()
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
        folder, title = workspace_folders.claims(workspaces).get(id, ("", ""))
        copy.set_folder(folder)
        copy.describe(title=copy.header.get("title", title))
    if messages:
        bubbles.read(copy, chat, rows)


def _parsed(copy: Copy, value: Any, shape: type | None = None) -> Json | None:
    if value and value not in ("null", b"null"):  # Cursor empties rows instead of deleting them.
        with suppress(ValueError, TypeError):
            if isinstance(parsed := loads(value, shape), dict):
                return parsed
        copy.reading.records += 1
        copy.reading.skip("a row of the chat is not a JSON object")
    return None


def _family(db: apsw.Connection, prefix: str, order: str = "") -> Iterator[tuple[str, bytes]]:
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
    """Bubbles can outlive their chat's row. This hops through the index, one step a chat."""
    after = b"bubbleId:"
    query = "SELECT CAST(min(key) AS BLOB) FROM cursorDiskKV WHERE key > CAST(? AS TEXT) AND key < 'bubbleId;'"
    while key := db.execute(query, (after,)).get:
        id, colon, _ = key.removeprefix(b"bubbleId:").partition(b":")
        after = b"bubbleId:" + id + b";" if colon else key
        yield id.decode(errors="replace")


def _bubble_stamp(db: apsw.Connection, id: str) -> tuple[int, object]:
    """A replaced row gets a new rowid, which the index alone shows. The newest rows can keep theirs as a
    reply streams in, so their sizes count too."""
    prefix = (f"bubbleId:{id}",)
    count, rowids = db.execute(f"SELECT count(*), total(rowid) {_RANGE}", prefix).get
    latest = f"SELECT rowid {_RANGE} ORDER BY +rowid DESC LIMIT {_LATEST_BUBBLES}"
    sizes = db.execute(f"SELECT octet_length(value) FROM cursorDiskKV WHERE rowid IN ({latest})", prefix).fetchall()
    return count, (count, rowids, sizes)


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

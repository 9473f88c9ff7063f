"""What VS Code and its forks have in common: URIs, workspace folders and the state database."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import apsw

from callimachus.sources import sqlite
from callimachus.sources.jsonl import embedded, load_file
from callimachus.sources.values import as_dict, as_text


def path_of(uri: Any) -> str:
    """The path in a URI, given as a string or as the editor's object. A plain path is returned as it is."""
    if isinstance(uri, dict):
        path = as_text(uri.get("fsPath")) or as_text(uri.get("path")) or path_of(as_text(uri.get("external")))
    elif "://" in as_text(uri):
        path = "/" + unquote(uri.partition("://")[2].partition("/")[2])
    else:
        path = as_text(uri)
    return path[1:] if path[:1] == "/" and path[2:3] == ":" else path


def workspace_folder(storage: str) -> str:
    """The project of a `workspaceStorage/<hash>` folder. For several roots, the workspace file's folder."""
    with suppress(OSError, ValueError):
        described = as_dict(load_file(os.path.join(storage, "workspace.json")))
        return path_of(described.get("folder")) or path_of(described.get("workspace")).rpartition("/")[0]
    return ""


def state_value(db: apsw.Connection, key: str) -> Any:
    """One value of an open state.vscdb. The table also holds sign-in tokens, so it is never scanned."""
    for row in sqlite.select(db, "ItemTable", "value", "WHERE key = ?", key):
        return embedded(row["value"])
    return None

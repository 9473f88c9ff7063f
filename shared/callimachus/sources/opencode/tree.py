"""OpenCode before its database: one JSON file for each session, message and part.

To 1.1 they lie in storage/{session/<project>,message/<session>,part/<message>}. Early 0.x releases have
project/<name>/storage/session/{info,message/<session>,part/<session>/<message>}.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.sources.contract import Item, file_item, names_in
from callimachus.sources.jsonl import load_file
from callimachus.sources.opencode.session import MessagePart, SessionBuilder, created
from callimachus.sources.transcript import Reading
from callimachus.sources.values import as_dict

_MESSAGE_SIZE = 8000
"""Bytes with its parts, roughly."""


def find(root: str) -> Iterator[Item]:
    """List the sessions in the trees under one data folder."""
    projects = os.path.join(root, "project")
    stores = [os.path.join(root, "storage"), *(os.path.join(projects, name, "storage") for name in names_in(projects))]
    seen = set()
    for store in [root, *stores] if os.path.basename(root) == "storage" else stores:
        sessions = os.path.join(store, "session")
        for group in names_in(sessions):
            if group in ("message", "part"):
                continue
            for id, path in _files(os.path.join(sessions, group)).items():
                if id not in seen:  # The move out of the projects' stores left copies behind.
                    seen.add(id)
                    yield _item(id, path)


def _files(folder: str) -> dict[str, str]:
    """The path of each JSON file in a folder, by the id that it is named for."""
    names = [name for name in names_in(folder) if name.endswith(".json")]
    return {name.removesuffix(".json"): os.path.join(folder, name) for name in names}


class _SessionFolders(NamedTuple):
    messages: str
    parts: str
    """It holds a folder of parts for each message."""


def _folders(id: str, path: str) -> _SessionFolders:
    sessions, group = os.path.split(os.path.dirname(path))
    if group == "info":
        return _SessionFolders(os.path.join(sessions, "message", id), os.path.join(sessions, "part", id))
    store = os.path.dirname(sessions)
    return _SessionFolders(os.path.join(store, "message", id), os.path.join(store, "part"))


def _item(id: str, path: str) -> Item:
    """A session's item. Its stamp covers only the newest message, because no other is still written to."""
    folder, parts = _folders(id, path)
    messages, watched = _files(folder), [folder]
    if messages:  # Looking at the parts of every message would slow each search down.
        newest = next(reversed(messages))
        watched += [messages[newest], *_files(os.path.join(parts, newest)).values()]
    item = file_item(path)
    stamp = f"{item.stamp} {core.digest(str(len(messages)), *map(core.stamp, watched))}"
    return item._replace(stamp=stamp, size=item.size + len(messages) * _MESSAGE_SIZE)


def files_of(path: str) -> list[str]:
    """A session's file, and those of all its messages and parts."""
    folder, parts = _folders(os.path.basename(path).removesuffix(".json"), path)
    messages = _files(folder)
    return [path, *messages.values(), *(part for id in messages for part in _files(os.path.join(parts, id)).values())]


def read(source: str, id: str, path: str) -> Reading:
    """Read a session's file with all of its messages and parts."""
    session = SessionBuilder(source, id, as_dict(load_file(path)))
    folder, parts = _folders(id, path)
    messages = {key: _load(file) for key, file in _files(folder).items()}
    for key in sorted(messages, key=lambda key: created(messages[key]) or 0):
        files = _files(os.path.join(parts, key))
        session.add(key, messages[key], [MessagePart(part, _load(file)) for part, file in files.items()])
    return session.finish()


def _load(path: str) -> Json:
    """A file that is broken or gone is an empty record, which the session counts as malformed."""
    try:
        return as_dict(load_file(path))
    except (ValueError, FileNotFoundError):
        return {}

"""OpenCode before its database: one JSON file for each session, message and part.

To 1.1 they lie in storage/{session/<project>,message/<session>,part/<message>}. Early 0.x releases have
project/<name>/storage/session/{info,message/<session>,part/<session>/<message>}.
"""

from __future__ import annotations

import os
from collections.abc import Iterator

from callimachus import core
from callimachus.core import Json
from callimachus.sources.contract import Item, file_item, names_in
from callimachus.sources.jsonl import load_file
from callimachus.sources.opencode.session import Session, created
from callimachus.sources.transcript import Reading
from callimachus.sources.values import as_dict

_MESSAGE_SIZE = 8000
"""Bytes with its parts, roughly."""


def find(root: str) -> Iterator[Item]:
    projects = os.path.join(root, "project")
    stores = [os.path.join(root, "storage"), *(os.path.join(projects, name, "storage") for name in names_in(projects))]
    seen = set()
    for store in [root, *stores] if os.path.basename(root) == "storage" else stores:
        sessions = os.path.join(store, "session")
        for group in names_in(sessions):
            for id, path in () if group in ("message", "part") else _files(os.path.join(sessions, group)):
                if id not in seen:  # The move out of the projects' stores left copies behind.
                    seen.add(id)
                    yield _item(id, path)


def _files(folder: str) -> list[tuple[str, str]]:
    return [(name[:-5], os.path.join(folder, name)) for name in names_in(folder) if name.endswith(".json")]


def _folders(id: str, path: str) -> tuple[str, str]:
    """The folder of a session's messages, and the one that holds a folder of parts for each."""
    sessions, group = os.path.split(os.path.dirname(path))
    if group == "info":
        return os.path.join(sessions, "message", id), os.path.join(sessions, "part", id)
    store = os.path.dirname(sessions)
    return os.path.join(store, "message", id), os.path.join(store, "part")


def _item(id: str, path: str) -> Item:
    """Only the newest message is still written to. Looking at every part would slow each search down."""
    folder, parts = _folders(id, path)
    messages, watched = _files(folder), [folder]
    for message, file in messages[-1:]:
        watched += [file, *(part for _, part in _files(os.path.join(parts, message)))]
    item = file_item(path)
    stamp = f"{item.stamp} {core.digest(str(len(messages)), *map(core.stamp, watched))}"
    return item._replace(stamp=stamp, size=item.size + len(messages) * _MESSAGE_SIZE)


def read(source: str, id: str, path: str) -> Reading:
    session = Session(source, id, as_dict(load_file(path)))
    folder, parts = _folders(id, path)
    messages = [(key, _load(file)) for key, file in _files(folder)]
    for key, message in sorted(messages, key=lambda pair: created(pair[1]) or 0):
        session.add(key, message, [(part, _load(file)) for part, file in _files(os.path.join(parts, key))])
    return session.finish()


def _load(path: str) -> Json:
    """A file that is broken or gone is an empty record, which the session counts as malformed."""
    try:
        return as_dict(load_file(path))
    except (ValueError, FileNotFoundError):
        return {}

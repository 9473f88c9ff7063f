"""The places that may hold a copy of one Cursor conversation."""

from __future__ import annotations

import os
from typing import NamedTuple

STORE = "store.db"
META = "meta.json"


class ChatPlaces(NamedTuple):
    """Every place that may hold a conversation. It is the hint of each item, so any of them can merge."""

    editors: tuple[str, ...]
    workspaces: tuple[tuple[str, str], ...]
    """Each workspace database with its stamp, so that what is learned from them can be cached."""
    files: dict[str, list[str]]
    """Stores and transcripts by conversation id."""
    id: str = ""
    parent: str = ""

    def of(self, id: str, parent: str = "") -> ChatPlaces:
        """The places narrowed to one conversation."""
        return self._replace(files={id: self.files.get(id, [])}, id=id, parent=parent)


def is_store(path: str) -> bool:
    """Whether a file is a store of the Cursor CLI, or the description that can be all there is of one."""
    return os.path.basename(path) in (STORE, META)

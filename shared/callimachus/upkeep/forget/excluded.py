"""The threads that forgetting must find without the index.

The settings keep them out of it, or only an automatic backup still has them.
"""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

from callimachus import core
from callimachus.core import Header
from callimachus.store import archive, index, occupants, tombstones
from callimachus.store.index import Db
from callimachus.threads import projects
from callimachus.upkeep.backup import automatic
from callimachus.upkeep.erasures import reach

_UNKNOWN_BIRTH = 1 << 62
"""Later than any real time."""


class WorkingFolder(NamedTuple):
    """Where an excluded thread ran."""

    folder: str
    remote: str | None


class _Holder(NamedTuple):
    """A thread that holds a certain message."""

    id: str
    born: int | None
    forked_from: str | None


class ExcludedThreads:
    """Their headers, and which of them holds which message."""

    def __init__(self, db: Db) -> None:
        self._db = db
        self.headers: dict[str, Header] = {}
        self._holders: dict[int, list[_Holder]] = {}
        self.only_in_backups = automatic.threads_only_here()
        for stored in chain(reach.loaded(reach.excluded_ids(db)), self.only_in_backups.values()):
            header = stored.header
            self.headers[header["id"]] = header
            holder = _Holder(header["id"], header.get("born"), header.get("forked_from"))
            for message in stored.messages.values():
                if message["role"] != "title":
                    self._holders.setdefault(tombstones.key_of(header, message), []).append(holder)

    def load(self, id: str) -> archive.Stored:
        """Read any thread, from the archive or else from a backup."""
        return self.only_in_backups.get(id) or archive.load(id)

    def matching(self, text: str) -> list[str]:
        """The ids of those whose id or native id is the text or, failing that, begins with it."""
        text = text.strip()
        names = {id: (id, header.get("native_id", "")) for id, header in self.headers.items() if text}
        exact = [id for id in names if text in names[id]]
        return exact or [id for id in names if any(name.startswith(text) for name in names[id])]

    def by_place(self) -> dict[WorkingFolder, list[str]]:
        """The ids of those that have a folder, by the repository or the folder in which they ran."""
        found: dict[WorkingFolder, list[str]] = {}
        for id, header in self.headers.items():
            if folder := occupants.folder_of_thread(header) if header.get("root") else header.get("cwd"):
                found.setdefault(WorkingFolder(core.normal_path(folder), header.get("remote")), []).append(id)
        return found

    def in_project(self, key: str) -> set[str]:
        """The ids of those that belong to the project with this key."""
        return {
            id
            for place, ids in self.by_place().items()
            if key in (place.remote, projects.key_at(self._db, place.folder))
            for id in ids
        }

    def own_messages(self, id: str, going: set[str]) -> list[core.Message]:
        """A thread's messages, without those that it copied from a thread whose id is not in `going`."""
        stored = self.load(id)
        return [
            message
            for message in stored.messages.values()
            if message["role"] == "title" or not self._is_copied(stored.header, message, going)
        ]

    def _is_copied(self, header: Header, message: core.Message, going: set[str]) -> bool:
        """Where it is not known which of two threads came first, the one that stays keeps the message."""
        key = tombstones.key_of(header, message)
        select = (
            f"SELECT t.id, born, forked_from FROM messages m JOIN threads t ON no = m.id >> {index.MESSAGE_BITS} "
            f"WHERE key = ? AND role != {index.TITLE}"
        )
        holders = [*self._holders.get(key, ()), *(_Holder(*row) for row in index.rows(self._db, select, key))]
        born = header.get("born", _UNKNOWN_BIRTH)
        return any(
            other.id == header.get("forked_from") or (other.forked_from != header["id"] and (other.born or 0) <= born)
            for other in holders
            if other.id not in going
        )

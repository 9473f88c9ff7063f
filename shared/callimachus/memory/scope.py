"""Which project, and which working tree of it, a question about memory is asked in."""

from __future__ import annotations

import os
from typing import NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.store import journal
from callimachus.store.index import Db
from callimachus.threads import projects


class Scope(NamedTuple):
    root: str
    remote: str | None
    top: str | None
    """The working tree, whose files are in force. None outside git."""
    branch: str | None
    former: tuple[str, ...] = ()
    """The folders that the user has linked to this project."""

    @property
    def folder(self) -> str:
        return self.top or self.root

    def write(self, *records: Json) -> None:
        """Journal records about this project, with the evidence of which project it is."""
        core.write_journal(journal.FACTS, [{**record, "root": self.root, "remote": self.remote} for record in records])

    def own(self, records: list[Json]) -> list[Json]:
        """Those that were written here, in another clone, under another remote name, or in a linked folder."""
        here = {
            root
            for root in {str(record.get("root")) for record in records}
            if root in (self.root, EVERYWHERE.root)
            or projects.enclosing(root, self.former)
            or (self.top and self._outgrown(root))
        }
        remotes = {self.remote, *(record.get("remote") for record in records if record.get("root") in here)} - {None}
        return [record for record in records if record.get("root") in here or record.get("remote") in remotes]

    def _outgrown(self, folder: str) -> bool:
        """A subfolder that counted as a project until `git init` made it part of this one."""
        inside = core.is_within(folder, self.root) and os.path.isdir(folder)
        return inside and projects.repository_at(folder).root == self.root


EVERYWHERE = Scope("*", None, None, None)
"""The user's own facts, which every project has."""
NOWHERE = Scope("-", None, None, None)
"""The facts of threads that have no folder, such as imported chats."""


def at(folder: str) -> Scope:
    folder, links = projects.full_path(folder), projects.links()
    if not os.path.isdir(folder) and (old := projects.enclosing(folder, links)):
        folder = links[old].root or folder
    checkout = core.find_checkout(folder)
    root = (
        checkout.root if checkout else core.normal_path(os.path.realpath(folder)) if os.path.isdir(folder) else folder
    )
    remote = checkout.remote if checkout else None
    former = tuple(old for old, link in links.items() if link.root == root or (remote and link.remote == remote))
    return Scope(root, remote, checkout.top if checkout else None, checkout.branch if checkout else None, former)


def of_thread(cwd: str | None, project: str | None) -> Scope:
    """The working tree that a thread ran in if it is still there, else its project's."""
    if not project:
        return NOWHERE
    return at(cwd if cwd and os.path.isdir(cwd) and core.find_checkout(cwd) else project)


def named(db: Db, project: str | None, here: str) -> Scope:
    """The project given by folder, name or remote; with none, the one that holds the folder `here`."""
    if not project:
        return at(here)
    if project[0] in "/.~\\" or project[1:2] == ":":
        return at(os.path.join(here, os.path.expanduser(project)) if project[0] == "." else project)
    if project.lower() == at(here).root.rpartition("/")[2].lower():
        return at(here)
    key = projects.find(db, project)
    return at(db.execute("SELECT path FROM projects WHERE key = ?", (key,)).get or project)

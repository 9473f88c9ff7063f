"""Which project, and which working tree of it, a question about memory is asked in."""

import os
from typing import NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.store import journal, thread_rows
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
        """The working tree, or outside git the project's folder."""
        return self.top or self.root

    def checkout(self) -> str:
        """The working tree, for what cannot be done outside git."""
        if not self.top:
            raise core.Failure(f"{self.root} is not in a git repository, so it has no shared memory", "run `git init`")
        return self.top

    def write(self, *records: Json) -> None:
        """Write records about this project's facts to the journal, each with the project's root and remote."""
        core.write_journal(journal.FACTS, [{**record, "root": self.root, "remote": self.remote} for record in records])

    def own(self, records: list[Json]) -> list[Json]:
        """The journal records that are about this project: those written here, in another clone, under another remote
        name or in a linked folder, and the global ones."""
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
    """The project that holds a folder. A vanished folder that the user has linked stands for its new place."""
    folder, links = projects.full_path(folder), projects.links()
    if not os.path.isdir(folder) and (old := projects.enclosing(folder, links)):
        folder = links[old].root or folder
    checkout = core.find_checkout(folder)
    if checkout:
        scope = Scope(checkout.root, checkout.remote, checkout.top, checkout.branch)
    else:
        root = core.normal_path(os.path.realpath(folder)) if os.path.isdir(folder) else folder
        scope = Scope(root, None, None, None)
    former = [
        old for old, link in links.items() if link.root == scope.root or (scope.remote and link.remote == scope.remote)
    ]
    return scope._replace(former=tuple(former))


def of_thread(cwd: str | None, project: str | None) -> Scope:
    """The working tree that a thread ran in if it is still there, else its project's."""
    if not project:
        return NOWHERE
    return at(cwd if cwd and os.path.isdir(cwd) and core.find_checkout(cwd) else project)


def without_index(project: str | None, here: str) -> Scope | None:
    """What `named` gives, if that needs no history: when no project is given, or the full path of a folder."""
    if project is None:
        return at(here)
    return at(project) if os.path.isabs(project) and os.path.isdir(project) else None


def named(db: Db, project: str | None, here: str) -> Scope:
    """The project that `--project` names, or with None the one that holds the folder `here`.

    `projects.find` says what the text means, and refuses one that names nothing. It goes by threads, so two projects
    that may have none are added: the current one by its name, and a vanished folder that still has memory.
    """
    if project is None or (project and project.lower() == at(here).root.rpartition("/")[2].lower()):
        return at(here)
    if project.startswith("."):
        project = os.path.join(here, project)
    is_path = project.startswith(("/", "~", "\\")) or project[1:2] == ":"
    try:
        key = projects.find(db, project)
    except core.Failure:
        if is_path and _is_remembered(projects.full_path(project)):
            return at(project)
        raise
    # A path names one working tree, whose files may differ from those of the project's others.
    return at(project if is_path else thread_rows.project_path(db, key) or project)


def _is_remembered(folder: str) -> bool:
    """Whether a link, Claude Code's notes or the journal know a folder that is gone."""
    from callimachus.sources.claude_code import auto_memory

    if projects.enclosing(folder, projects.links()) or auto_memory.files((folder,)):
        return True
    records = (*core.read_journal(journal.FACTS), *core.read_journal(journal.PURPOSE))
    return any(record.get("root") == folder for record in records)

"""Which project, and which working tree of it, a question about memory is asked in."""

import os
from pathlib import Path
from typing import NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.store import journal, occupants, thread_rows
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
    goes_by: str | None = None
    """For a repository that another has replaced in `root`, the made-up folder that stands for it."""
    occupants: int = 1
    """How many repositories `root` is known to have held."""

    @property
    def folder(self) -> str:
        """The working tree, or outside git the project's folder."""
        return self.top or self.home

    @property
    def home(self) -> str:
        """The folder that stands for the repository, which no other repository shares."""
        return self.goes_by or self.root

    def stamp(self) -> Json:
        """The fields by which a journal record names this project."""
        fields: Json = {"root": self.root, "remote": self.remote}
        if self.goes_by:
            fields["replaced"] = self.goes_by.rpartition("@")[2]
        elif self.top:
            history = occupants.FolderHistory(self.root)
            if not history.first_commit:
                history.ask_git()
            fields["first_commit"] = history.first_commit
        return fields

    def checkout(self) -> str:
        """The working tree, for what cannot be done outside git."""
        if not self.top:
            raise core.Failure(f"{self.root} is not in a git repository, so it has no shared memory", "run `git init`")
        return self.top

    def write(self, *records: Json) -> None:
        """Write records about this project's facts to the journal, each with the project's stamp."""
        stamp = self.stamp()
        core.write_journal(journal.FACTS, [{**record, **stamp} for record in records])

    def own(self, records: list[Json]) -> list[Json]:
        """The journal records that are about this project: those written here, in another clone, under another remote
        name or in a linked folder, and the global ones.

        Those of another repository that was in the same folder are left out.
        """
        homes = self._homes(records)
        here = {home for home in set(homes) if self._takes_in(home)}
        pairs = list(zip(records, homes, strict=True))
        remotes = {self.remote, *(record.get("remote") for record, home in pairs if home in here)} - {None}
        return [record for record, home in pairs if home in here or record.get("remote") in remotes]

    def was_in(self, folder: str, at: int) -> bool:
        """Whether what happened at some time in one of this project's folders belongs to it."""
        return self._takes_in(occupants.FolderHistory(folder).folder_at(at))

    def real_folders(self) -> list[str]:
        """The project's root and the folders that are linked to it."""
        return list(dict.fromkeys([self.root, *map(occupants.real_folder, self.former)]))

    def _homes(self, records: list[Json]) -> list[str]:
        """For each record its root, or in this project's folders the folder that its repository goes by."""
        homes = [str(record.get("root")) for record in records]
        for root in set(homes).intersection(self.real_folders()):
            history = occupants.FolderHistory(root)
            positions = [position for position, home in enumerate(homes) if home == root]
            history.learn(occupants.of_record(records[at]) for at in positions if "replaced" not in records[at])
            if history.replaced:
                for position in positions:
                    homes[position] = history.folder_for(records[position])
        return homes

    def _takes_in(self, home: str) -> bool:
        if home in (self.home, EVERYWHERE.root, *self.former):
            return True
        return bool(projects.enclosing(occupants.real_folder(home), self.former) or (self.top and self._outgrown(home)))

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
    if replaced := _replaced(folder):
        scope = replaced
    elif checkout:
        count = len(occupants.FolderHistory(checkout.root).replaced) + 1
        scope = Scope(checkout.root, checkout.remote, checkout.top, checkout.branch, occupants=count)
    else:
        root = core.normal_path(os.path.realpath(folder)) if os.path.isdir(folder) else folder
        scope = Scope(root, None, None, None)
    former = [
        old for old, link in links.items() if link.root == scope.home or (scope.remote and link.remote == scope.remote)
    ]
    return scope._replace(former=tuple(former))


def _replaced(folder: str) -> Scope | None:
    """The scope of a replaced repository, if this is the folder that one goes by."""
    root = occupants.real_folder(folder)
    if root == folder:
        return None
    history = occupants.FolderHistory(root)
    remotes = [remote for each in history.replaced if history.folder_of(each) == folder for remote in each["remotes"]]
    return Scope(root, next(iter(remotes), None), None, None, goes_by=folder, occupants=len(history.replaced) + 1)


def agents_notes(scope: Scope) -> list[Path]:
    """The files of Claude Code's memory for a project. It keeps them by folder, so in a folder that has held several
    repositories each file goes to the one that was there when it was last written."""
    from callimachus.sources.claude_code import auto_memory

    found = set()
    for folder in scope.real_folders():
        for path in auto_memory.files((folder,)):
            if not auto_memory.is_kept_by_folder(path) or scope.was_in(folder, _written_at(path)):
                found.add(path)
    return sorted(found)


def _written_at(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns // 1_000_000
    except OSError:
        return 0


def of_thread(cwd: str | None, project: str | None) -> Scope:
    """The working tree that a thread ran in if it is still there, else its project's."""
    if not project:
        return NOWHERE
    whole = at(project)
    if not cwd or not os.path.isdir(cwd) or not core.find_checkout(cwd):
        return whole
    there = at(cwd)
    is_a_clone = bool(there.remote) and there.remote == whole.remote
    if there.home == whole.home or is_a_clone or projects.enclosing(there.root, whole.former):
        return there
    return whole  # The folder holds another repository by now.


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
    """Whether a folder that is gone is a replaced repository's, or known to a link, Claude Code or the journal."""
    from callimachus.sources.claude_code import auto_memory

    history = occupants.FolderHistory(occupants.real_folder(folder))
    if folder in map(history.folder_of, history.replaced):
        return True
    if projects.enclosing(folder, projects.links()) or auto_memory.files((folder,)):
        return True
    records = (*core.read_journal(journal.FACTS), *core.read_journal(journal.PURPOSE))
    return any(record.get("root") == folder for record in records)

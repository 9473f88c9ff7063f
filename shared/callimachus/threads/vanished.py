"""Find the repository of threads whose folder was gone before they were read. docs/projects.md gives the rules.

Each thread is first judged by its own clues. One that has none follows the others in its folder, in the folder around
it or in its family of worktrees, if they agree. Last comes the name that its path gives its repository.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from callimachus import core
from callimachus.store import index, occupants, traces
from callimachus.store.index import Db
from callimachus.threads import holdings, layouts
from callimachus.threads.projects import Repository, folders_above
from callimachus.threads.suggestions import Suggestion

_FEW_TIPS = 10
"""Among more abbreviated ids than this, one alone may match a large repository by chance."""
_FEWEST_FILES, _SHARE_OF_FILES = 10, 2 / 3
"""How many of a folder's files a clone of the same name must have. A framework's scaffold accounts for fewer."""
GIT_CLUES = (traces.ORIGIN, traces.BASE, traces.TIP, traces.ANCESTOR)
"""The kinds of trace that can tie any thread to a repository."""
_A_HOME = r"/|/root|/tmp|(?:[a-z]:)?/(?:Users|home)/[^/]+"


class Stray(NamedTuple):
    """A thread that no repository on record accounts for."""

    number: int
    folder: str
    remote: str | None
    """The one that its agent logged."""
    at: int


class Placings(NamedTuple):
    places: dict[int, Repository]
    """By thread number, for those that could be placed."""
    suggestions: list[Suggestion]


@dataclass
class _Known:
    """A repository, with all its clones. Its key is its remote, or else its folder."""

    root: str
    remote: str | None
    is_here: bool = False
    names: set[str] = field(default_factory=set)
    commits: set[str] = field(default_factory=set)
    """Those of the strays' commits that it holds."""


@dataclass
class _Clues:
    origins: set[str] = field(default_factory=set)
    bases: set[str] = field(default_factory=set)
    tips: set[str] = field(default_factory=set)
    ancestors: set[str] = field(default_factory=set)


def is_gone(folder: str) -> bool:
    """Whether a folder outside git may have been in a repository. A removed worktree can leave its folder behind."""
    return not os.path.isdir(folder) or layouts.of(core.normal_path(folder)) is not None


def names_of(repositories: Iterable[Repository]) -> set[str]:
    """The names that some repositories go by, in their folders and their remotes."""
    return {_name(occupants.real_folder(text)) for repository in repositories for text in repository if text}


def needs_a_look(folder: str, names: set[str]) -> bool:
    """Whether a thread there can be placed by its time or its files, without any clue from git.

    `names` are those of the known repositories.
    """
    return is_gone(folder) and (layouts.of(folder) is not None or _name(folder) in names)


def place(db: Db, strays: list[Stray], repositories: Iterable[Repository], clones: list[core.Checkout]) -> Placings:
    """Place what can safely be placed, and suggest links for the rest.

    `repositories` are those that other threads ran in, and `clones` those that are on this machine now.
    """
    clues = {stray.number: _clues_of(db, stray) for stray in strays}
    commits = {commit for each in clues.values() for commit in each.tips | each.ancestors}
    judge = _Judge(strays, clues, _known(repositories, clones, holdings.held(db, clones, commits)))
    keys = judge.keys()
    keys |= judge.keys_by_files(db, keys)
    return Placings(judge.places(keys), judge.suggestions(keys))


def _clues_of(db: Db, stray: Stray) -> _Clues:
    clues = _Clues()
    by_kind = {
        traces.ORIGIN: clues.origins,
        traces.BASE: clues.bases,
        traces.TIP: clues.tips,
        traces.ANCESTOR: clues.ancestors,
    }
    select = "SELECT DISTINCT kind, value FROM traces WHERE message BETWEEN ? AND ? AND kind IN (?, ?, ?, ?)"
    for kind, value in index.rows(db, select, *index.message_range(stray.number), *by_kind):
        by_kind[kind].add(value)
    if stray.remote:
        clues.origins = {stray.remote}
    return clues


def _nested_files(db: Db, folder: str, strays: list[Stray]) -> set[str]:
    """The files in subfolders that threads read or edited, as relative paths. Those at the top have common names."""
    paths = (
        core.normal_path(path)
        for stray in strays
        for kind in (traces.READ, traces.EDIT)
        for path in traces.values(db, stray.number, kind)
    )
    inside = (path.removeprefix(f"{folder}/") for path in paths if core.is_within(path, folder) and path != folder)
    return {path for path in inside if "/" in path}


def _has_files(root: str, files: set[str]) -> bool:
    count = sum(os.path.isfile(f"{root}/{file}") for file in files)
    return count >= max(_FEWEST_FILES, _SHARE_OF_FILES * len(files))


def _known(
    repositories: Iterable[Repository], clones: list[core.Checkout], held: dict[str, set[str]]
) -> dict[str, _Known]:
    """The known repositories by key. A clone that is here stands for its repository before one that is gone."""
    here = {clone.root: clone.remote for clone in clones}
    gone = {root: remote for root, remote in sorted(repositories, key=str) if root and root not in here}
    known: dict[str, _Known] = {}
    for root, remote in (*sorted(here.items()), *gone.items()):
        one = known.setdefault(remote or root, _Known(root, remote, is_here=root in here))
        one.names |= {_name(occupants.real_folder(root)), _name(remote or root)}
        one.commits |= held.get(root, set())
    return known


def _name(path: str) -> str:
    return path.rpartition("/")[2].removesuffix(".git").lower()


def _only(keys: Iterable[str]) -> str | None:
    distinct = set(keys)
    return distinct.pop() if len(distinct) == 1 else None


def _worktree(stray: Stray) -> str:
    """The folder whose threads are judged together. Codex's layout is the one that shows where a worktree ends."""
    layout = layouts.of(stray.folder)
    return layout.worktree if layout and "/.codex/" in layout.worktree else stray.folder


def _family(folder: str) -> str:
    layout = layouts.of(folder)
    return layout.family if layout and layout.family else folder


class _Judge:
    """Weighs the clues. A verdict is a key: a known repository's, another remote, or a folder."""

    def __init__(self, strays: list[Stray], clues: dict[int, _Clues], known: dict[str, _Known]) -> None:
        self._clues, self._known = clues, known
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for key, repository in known.items():
            for name in repository.names:
                self._by_name[name].append(key)
        self._by_folder: dict[str, list[Stray]] = defaultdict(list)
        self._of_folder: dict[str, _Clues] = defaultdict(_Clues)
        self._of_remote: dict[str, _Clues] = defaultdict(_Clues)
        """The commits of the threads that showed each origin."""
        for stray in strays:
            own = clues[stray.number]
            self._by_folder[_worktree(stray)].append(stray)
            for pool in (self._of_folder[_worktree(stray)], *(self._of_remote[remote] for remote in own.origins)):
                pool.origins |= own.origins
                pool.bases |= own.bases
                pool.tips |= own.tips
                pool.ancestors |= own.ancestors
        self._remotes = {remote for each in clues.values() for remote in each.origins | each.bases}
        self._clone_of = self._clones_without_a_host()

    def keys(self) -> dict[int, str]:
        """The verdict on each thread that has one."""
        keys: dict[int, str] = {}
        in_folder: dict[str, set[str]] = defaultdict(set)
        in_family: dict[str, set[str]] = defaultdict(set)
        for folder, strays in self._by_folder.items():
            for stray in strays:
                if key := self._by_own_clues(folder, self._clues[stray.number]):
                    keys[stray.number] = self._clone_of.get(key, key)
                    in_folder[folder].add(keys[stray.number])
                    in_family[_family(folder)].add(keys[stray.number])
        around = {folder for folder in in_folder if not core.compiled(_A_HOME).fullmatch(folder)}
        for folder, strays in self._by_folder.items():
            others = in_folder.get(folder) or in_family.get(_family(folder))
            others = others or in_folder.get(next((above for above in folders_above(folder) if above in around), ""))
            for stray in strays:
                if stray.number in keys:
                    continue
                by_path = self._beside(stray) or (_only(others) if others else self._by_layout(folder, in_family))
                if by_path:
                    keys[stray.number] = by_path
        return keys

    def keys_by_files(self, db: Db, keys: dict[int, str]) -> dict[int, str]:
        """The verdicts for folders that have none, and that have a clone's name and also its files."""
        found: dict[int, str] = {}
        for folder, strays in self._by_folder.items():
            pooled = self._of_folder[folder]
            if pooled.origins or pooled.bases or any(stray.number in keys for stray in strays):
                continue
            if named := self._named_in(folder):
                files = _nested_files(db, folder, strays)
                if key := _only(key for key in named if _has_files(self._known[key].root, files)):
                    found |= {stray.number: key for stray in strays}
        return found

    def _by_own_clues(self, folder: str, own: _Clues) -> str | None:
        if own.origins:
            return _only(own.origins)
        pooled = self._of_folder[folder]
        key = self._by_pull_request(own) or _only(self._holders(folder, own))
        if not key or key in pooled.origins:
            return key
        # A fork has its parent's commits and pull requests, so what git called the folder's origin comes first.
        if forks := [remote for remote in pooled.origins if self._may_be_a_fork(remote, key)]:
            return _only(forks)
        base = _only(pooled.bases)
        return base if base and not own.bases and self._may_be_a_fork(base, key) else key

    def _by_pull_request(self, own: _Clues) -> str | None:
        """Where its pull requests are, unless a fork of that is on this machine, from which they may have come."""
        base = _only(own.bases)
        if base and any(_is_hosted(key) and key != base and _name(key) == _name(base) for key in self._known):
            return None
        return base

    def _holders(self, folder: str, own: _Clues) -> list[str]:
        """The known repositories that hold a thread's commits. Old commits count only if the name fits too."""
        if not own.tips and not own.ancestors:
            return []
        tips = self._of_folder[folder].tips
        holders = [
            key
            for key, known in self._known.items()
            if own.tips & known.commits and (len(tips) <= _FEW_TIPS or len(tips & known.commits) > 1)
        ]
        if holders:
            return holders
        with_ancestors = [key for key, known in self._known.items() if own.ancestors & known.commits]
        return with_ancestors if set(with_ancestors) & set(self._named_in(folder)) else []

    def _named_in(self, folder: str) -> list[str]:
        """The known repositories that have the name in a folder's path."""
        layout = layouts.of(folder)
        return self._by_name.get(layout.name.lower() if layout else _name(folder), [])

    def _may_be_a_fork(self, remote: str, key: str) -> bool:
        known, shown = self._known.get(key), self._of_remote.get(remote, _Clues())
        if known and (_name(remote) in known.names or known.commits & (shown.tips | shown.ancestors)):
            return True
        return _name(remote) == _name(key)

    def _clones_without_a_host(self) -> dict[str, str]:
        """For a remote that no clone here has, the key of a clone that has its commits and no hosted remote at all.

        If two remotes lead to one clone, it cannot be both, and neither gets it.
        """
        tips: dict[str, set[str]] = defaultdict(set)
        for pooled in self._of_folder.values():
            if remote := _only(pooled.origins or pooled.bases):
                tips[remote] |= pooled.tips
        claims: dict[str, list[str]] = defaultdict(list)
        for remote in tips.keys() - self._known.keys():
            key = _only(key for key, known in self._known.items() if tips[remote] & known.commits)
            if key and not _is_hosted(key):
                claims[key].append(remote)
        return {remotes[0]: key for key, remotes in claims.items() if len(remotes) == 1}

    def _beside(self, stray: Stray) -> str | None:
        """The known repository that was next to a `REPO.worktrees` folder when a thread ran there."""
        layout = layouts.of(stray.folder)
        if not layout or not layout.is_beside or not layout.family:
            return None
        root = occupants.FolderHistory(layout.family).folder_at(stray.at)
        if root == layout.family and (checkout := core.find_checkout(root)) and checkout.root == root:
            return checkout.remote or root
        key = _only(key for key, known in self._known.items() if known.root == root)
        return key or (root if root != layout.family else None)

    def _by_layout(self, folder: str, in_family: dict[str, set[str]]) -> str | None:
        """The one repository that has the name in a worktree's path. With none, a family is a project of its own."""
        layout = layouts.of(folder)
        if not layout:
            return None
        if layout.is_beside:
            return layout.family
        name = layout.name.lower()
        named = {key for key, known in self._known.items() if name in known.names}
        named |= {self._clone_of.get(remote, remote) for remote in self._remotes if _name(remote) == name}
        for other in self._by_folder:
            if _name(other) == name and not layouts.of(other):
                named |= in_family.get(other) or {other}
        return _only(named) or layout.family

    def places(self, keys: dict[int, str]) -> dict[int, Repository]:
        """The repository for each verdict. In a folder that held several, each goes by a made-up folder."""
        places = {}
        in_family: dict[str, set[str | None]] = defaultdict(set)
        for folder, strays in self._by_folder.items():
            in_family[_family(folder)].update(keys.get(stray.number) for stray in strays)
        for folder, strays in self._by_folder.items():
            verdicts = {keys.get(stray.number) for stray in strays}
            for stray in strays:
                if not (key := keys.get(stray.number)):
                    continue
                if key in self._known:
                    places[stray.number] = Repository(self._known[key].root, self._known[key].remote)
                elif not _is_hosted(key) and key != stray.remote:
                    places[stray.number] = Repository(key, None)
                elif len(in_family[_family(folder)]) == 1:
                    places[stray.number] = Repository(_family(folder), key)
                elif verdicts == {key}:
                    places[stray.number] = Repository(folder, key)
                else:
                    places[stray.number] = Repository(f"{folder}@{core.digest(key)[:8]}", key)
        return places

    def suggestions(self, keys: dict[int, str]) -> list[Suggestion]:
        """A link for each folder that has joined no known repository, to each clone that it may belong to."""
        found: list[Suggestion] = []
        for folder, strays in sorted(self._by_folder.items()):
            if any(keys.get(stray.number) in self._known for stray in strays):
                continue
            pooled = self._of_folder[folder]
            commits, named = pooled.tips | pooled.ancestors, set(self._named_in(folder))
            named.update(
                key for remote in pooled.origins | pooled.bases for key in self._by_name.get(_name(remote), ())
            )
            if not commits and not named:
                continue
            for key, known in self._known.items():
                if known.commits & commits:
                    reason = "they share commits"
                elif key in named:
                    reason = "they have the same name"
                else:
                    continue
                if known.is_here:
                    found.append({"folder": folder, "repository": known.root, "reason": reason})
        return found


def _is_hosted(key: str) -> bool:
    return not core.is_full_path(key)

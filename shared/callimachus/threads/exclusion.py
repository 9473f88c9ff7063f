"""What the settings `exclude.sources` and `exclude.projects` keep out.

A pattern names folders or remotes. A thread's own record may lack its remote, so that is also looked for in the user's
links, in the folder as it is now, and in what other threads recorded about a folder that has vanished.
"""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TypedDict

from callimachus import core
from callimachus.core import Header, is_within, normal_path
from callimachus.store import archive, index, journal, thread_rows
from callimachus.store.index import Db
from callimachus.threads import layouts, projects


class PatternCount(TypedDict):
    pattern: str
    threads: int
    """How many archived threads it matches, not counting subagents."""


class Pattern:
    """One item of `exclude.projects`."""

    def __init__(self, text: str) -> None:
        path = normal_path(os.path.expanduser(text))
        self.folders = {path}
        if os.path.isabs(path):
            self.folders.add(normal_path(os.path.realpath(path)))
        elif not core.is_full_path(path):
            self.folders.add(f"*/{path}")
        self.remote = core.normal_remote(path) or path.lower().removesuffix(".git")

    def matches_folder(self, folder: str) -> bool:
        """Whether a normal path is one that the pattern names, or lies below one."""
        return any(_is_at_or_below(folder, shape) for shape in self.folders)

    def matches_remote(self, remote: str) -> bool:
        """Whether a normal remote is one that the pattern names, or belongs to a host or an owner that it names."""
        if core.is_full_path(self.remote) or core.is_full_path(remote):
            return remote == self.remote
        if "/" not in self.remote:  # A name such as `*-private` is meant for folders.
            return is_within(remote, self.remote)
        return _is_at_or_below(remote, self.remote)


def _is_at_or_below(path: str, shape: str) -> bool:
    from fnmatch import fnmatchcase

    return is_within(path, shape) or fnmatchcase(f"{path}/", f"{shape}/*")


class Rules:
    """Some patterns, with what is needed to place a thread. `recorded` holds the remotes that threads gave folders."""

    def __init__(self, patterns: Iterable[str], recorded: Mapping[str, str]) -> None:
        self.patterns = [Pattern(text) for text in patterns if text.strip()]
        self._recorded = recorded
        self._links = projects.links()

    def matches_folder(self, folder: str) -> bool:
        return any(pattern.matches_folder(folder) for pattern in self.patterns)

    def matches_remote(self, remote: str | None) -> bool:
        return any(pattern.matches_remote(remote) for pattern in self.patterns if remote)

    def matches(self, cwd: str | None, root: str | None = None, remote: str | None = None) -> bool:
        """Whether work in a folder, with the repository that was recorded for it, belongs to an excluded project."""
        if self.matches_remote(remote):
            return True
        folders = [normal_path(folder) for folder in (cwd, root) if folder]
        if any(self.matches_folder(folder) or self._is_linked(folder) for folder in folders):
            return True
        if not folders:
            return False
        if not root and self._was_a_worktree(folders[0]):
            return True
        checkout = core.find_checkout(root or folders[0])
        if checkout and root in (None, checkout.root):
            if self.matches_folder(checkout.root) or self.matches_remote(checkout.remote):
                return True
            if checkout.remote:
                return False
        known = root or projects.enclosing(folders[0], self._recorded)
        return not remote and self.matches_remote(self._recorded.get(known or ""))

    def _was_a_worktree(self, folder: str) -> bool:
        """Whether a folder outside git lies beside an excluded repository as its worktree, or was traced to one."""
        layout = layouts.of(folder)
        beside = layout.family if layout and layout.is_beside else None
        traced = self._recorded.get(folder, "")
        if not (beside or core.is_full_path(traced)) or core.find_checkout(folder):
            return False
        return bool(beside and self.matches(beside)) or (bool(traced) and self.matches_folder(traced))

    def _is_linked(self, folder: str) -> bool:
        """Whether the user has said that a folder counts for an excluded project."""
        old = projects.enclosing(folder, self._links)
        if old is None:
            return False
        link = self._links[old]
        return self.matches_folder(link.root or old) or self.matches_remote(link.remote)


def is_excluded(header: Header) -> bool:
    """Whether the settings keep a thread's source or project out."""
    if header.get("source") in core.setting("exclude.sources"):
        return True
    rules = current()
    return rules is not None and rules.matches(header.get("cwd"), header.get("root"), header.get("remote"))


def current() -> Rules | None:
    """The rules as `exclude.projects` has them now, or None if it is empty."""
    if not (patterns := tuple(core.setting("exclude.projects"))):
        return None
    return _rules(patterns, f"{os.path.expanduser('~')} {core.stamp(_notes())} {core.journal_stamp(journal.LINKS)}")


@lru_cache(maxsize=1)
def _rules(patterns: tuple[str, ...], _version: str) -> Rules:
    return Rules(patterns, _noted_remotes())


def _notes() -> Path:
    """The cache of excluded remotes by folder. The index cannot hold them, since it drops the threads that had them."""
    return index.folder() / "excluded-folders.json"


def _noted_remotes() -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(_notes().read_bytes()))
    return {}


def _remotes_by_folder(headers: Iterable[Header]) -> dict[str, str]:
    """The remote that the threads recorded for each repository. One for the home would claim every folder in it."""
    found = {normal_path(h.get("root") or h.get("cwd", "")): h["remote"] for h in headers if h.get("remote")}
    home = normal_path(os.path.expanduser("~"))
    return {folder: remote for folder, remote in found.items() if folder not in ("", home)}


def note_remotes(headers: Iterable[Header]) -> None:
    """Learn from excluded threads which folders belong to an excluded remote."""
    if rules := current():
        noted = _noted_remotes()
        found = _remotes_by_folder(header for header in headers if rules.matches_remote(header.get("remote")))
        if not found.items() <= noted.items():
            core.replace_file(_notes(), core.json_line(noted | found))


def note_inferred(inferred: Mapping[str, projects.Repository]) -> bool:
    """Learn which vanished folders were traced to an excluded repository. Returns whether any of that is new."""
    if not (rules := current()):
        return False
    noted, found = _noted_remotes(), {}
    for folder, (root, remote) in inferred.items():
        if remote and rules.matches_remote(remote):
            found[folder] = remote
        elif root and rules.matches_folder(root):
            found[folder] = root
    if found.keys() <= noted.keys():
        return False
    core.replace_file(_notes(), core.json_line(noted | found))
    return True


def drop_notes() -> None:
    """Remove what `note_remotes` has learned, when the settings have changed."""
    _notes().unlink(missing_ok=True)


def still_indexed(db: Db) -> list[str]:
    """The ids of indexed threads that have turned out to be excluded, as when their folder gained a remote."""
    if not (rules := current()):
        return []
    places = index.rows(db, "SELECT cwd, root, remote, group_concat(id) FROM threads GROUP BY 1, 2, 3")
    return [id for cwd, root, remote, ids in places if rules.matches(cwd, root, remote) for id in ids.split(",")]


def count(db: Db, patterns: list[str]) -> list[PatternCount]:
    """How many archived threads each pattern matches, those that are hidden already among them."""
    indexed = index.rows(db, "SELECT cwd, root, remote, subagent FROM shown_threads")
    headers: list[Header] = [
        {"cwd": cwd or "", "root": root or "", "remote": remote or "", "subagent": subagent}
        for cwd, root, remote, subagent in indexed
    ]
    headers += [archive.load(id).header for id in archive.all_sizes().keys() - thread_rows.all_ids(db)]
    recorded = _noted_remotes() | _remotes_by_folder(headers)
    places = [(h.get("cwd"), h.get("root") or None, h.get("remote")) for h in headers if not h.get("subagent")]
    counts: list[PatternCount] = []
    for pattern in patterns:
        rules = Rules([pattern], recorded)
        matched = {place for place in set(places) if rules.matches(*place)}
        counts.append({"pattern": pattern, "threads": sum(place in matched for place in places)})
    return counts

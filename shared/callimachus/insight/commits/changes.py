"""What commits changed, reduced to hashes that can be compared with a thread's edits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from callimachus.insight.commits import hashes
from callimachus.store import git


class HashedFile(NamedTuple):
    """One file of a commit, as the hashes of its path, of its bare name and of the lines that were added."""

    path: int
    name: int
    added: list[int]


class HashedPatch(NamedTuple):
    """The files of a commit. `whole` is false if a partial clone lacks some of them, or their text."""

    files: list[HashedFile]
    whole: bool


def with_own_changes(top: str, commits: Sequence[git.Commit]) -> list[str]:
    """The ids of the commits whose patch shows work that was done for them.

    A merge has no change of its own, and the oldest commit of a shallow clone would seem to add every file.
    """
    parent_counts = {1}
    if any(commit.parents == 0 for commit in commits) and not _is_shallow(top):
        parent_counts.add(0)
    return [commit.sha for commit in commits if commit.parents in parent_counts]


def read(top: str, shas: Sequence[str]) -> dict[str, HashedPatch]:
    """The files that each of these commits changed, by commit id."""
    return {
        patch.sha: HashedPatch([_hashed(file) for file in patch.files], patch.whole) for patch in git.patches(top, shas)
    }


def _hashed(file: git.FilePatch) -> HashedFile:
    name = file.path.rpartition("/")[2]
    return HashedFile(hashes.of(file.path), hashes.of(name), hashes.of_lines(file.added.values()))


def _is_shallow(top: str) -> bool:
    return git.run(top, "rev-parse", "--is-shallow-repository").strip() == "true"

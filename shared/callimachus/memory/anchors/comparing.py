"""Compare an anchor with the code on the disk, and follow it if it has moved."""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from contextlib import suppress

from callimachus.core import StoredAnchor
from callimachus.memory.anchors.placing import mark_of
from callimachus.memory.anchors.trees import Tree
from callimachus.memory.anchors.verdicts import verdict
from callimachus.memory.model import CHANGED, GONE, INTACT, MOST_NAMESAKES, MOVED, Anchor
from callimachus.store import git
from callimachus.symbols import fingerprint, languages

_REWRITTEN = 1 / 3
"""A file has changed once less than this is left of it. Nearly every file is edited, so an edit says nothing."""
_THE_SAME_FILE = 0.75
_MOST_CANDIDATES = 100
_MOST_RENAMES = 10


def compare(tree: Tree, anchor: StoredAnchor) -> Anchor:
    """What has become of an anchor's code. What a sparse checkout leaves out counts as intact."""
    path = anchor["path"]
    is_there = os.path.lexists(os.path.join(tree.top, path))
    if not is_there and any(f"{file}/".startswith(f"{path}/") for file in tree.left_out):
        return verdict(anchor, INTACT)
    if "symbol" in anchor:
        return _of_symbol(tree, anchor)
    if os.path.isdir(os.path.join(tree.top, path)):  # Ignored files can keep a deleted folder on the disk.
        is_there = _holds(tree, path)
    now = path if is_there else _new_path(tree, anchor)
    if not now:
        return verdict(anchor, GONE)
    if tree.text(now) and _share_left(tree, anchor, now) < _REWRITTEN:
        return verdict(anchor, CHANGED, now)
    return verdict(anchor, INTACT if now == path else MOVED, now)


def _holds(tree: Tree, path: str) -> bool:
    return path in tree.files or any(file.startswith(f"{path}/") for file in tree.files)


def _share_left(tree: Tree, anchor: StoredAnchor, path: str) -> float:
    return fingerprint.share_left(anchor["hash"], tree.text(path), languages.of_path(path))


def _of_symbol(tree: Tree, anchor: StoredAnchor) -> Anchor:
    """Only the present code is asked, so that a clone without history agrees."""
    symbol, path = anchor["symbol"], anchor["path"]
    if hash_now := tree.hash_of(path, symbol):
        return verdict(anchor, INTACT if hash_now == anchor["hash"] else CHANGED)
    language, namesakes = languages.of_path(path), anchor.get("namesakes", [])
    new_places = {
        found.path: None
        for found in tree.defined_as(symbol.rpartition(".")[2])
        if found.definition.full_name == symbol and mark_of(found.path) not in namesakes
        if language and languages.can_call(language, languages.of_path(found.path) or language)
    }
    nearest_first = sorted(new_places, key=lambda place: -_nearness(path, place))
    for place in nearest_first:
        if tree.hash_of(place, symbol) == anchor["hash"]:
            return verdict(anchor, MOVED, place)
    if nearest_first and len(namesakes) < MOST_NAMESAKES:
        return verdict(anchor, CHANGED, nearest_first[0])
    return verdict(anchor, INTACT if tree.may_hide(path, symbol) else GONE)


def _nearness(path: str, other: str) -> int:
    """How many folder and file names two paths share."""
    return len(set(path.split("/")) & set(other.split("/")))


def _new_path(tree: Tree, anchor: StoredAnchor) -> str | None:
    """Where git says that a path went. Before a commit, and in a shallow clone, its content has to tell."""
    path = anchor["path"]
    with suppress(git.GitFailure):  # There may be no commit yet, or a partial clone may lack the contents.
        for _ in range(_MOST_RENAMES):
            removal = ("log", "-1", "--format=%H", "--no-renames", "--diff-filter=D")
            commit = tree.git(*removal, "--", f":(literal){path}").strip()
            change = (f"{commit}^", commit) if commit else ("HEAD",)
            renamed = _renamed(tree.git("diff", "-M", "-z", "--name-status", "--diff-filter=R", *change, "--"), path)
            if not renamed and commit:
                return None
            if not renamed:
                break
            if _holds(tree, path := renamed):
                return path
    return _lookalike(tree, anchor)


def _renamed(renames: str, path: str) -> str | None:
    """The new name of a file, or of a folder that of the one to which most of its files went."""
    fields = renames.split("\0")
    targets: Counter[str] = Counter()
    for old, new in zip(fields[1::3], fields[2::3], strict=False):
        if f"{old}/".startswith(f"{path}/") and new.endswith(old[len(path) :]):
            targets[new.removesuffix(old[len(path) :])] += 1
    return max(targets, key=targets.__getitem__, default=None)


def _lookalike(tree: Tree, anchor: StoredAnchor) -> str | None:
    if not anchor["hash"]:
        return None
    path = anchor["path"]
    name, suffix = posixpath.basename(path), posixpath.splitext(path)[1]
    candidates = sorted(file for file in tree.files if posixpath.splitext(file)[1] == suffix)
    candidates.sort(key=lambda file: (posixpath.basename(file) != name, -_nearness(path, file)))
    shares = {file: _share_left(tree, anchor, file) for file in candidates[:_MOST_CANDIDATES]}
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best and shares[best] >= _THE_SAME_FILE else None

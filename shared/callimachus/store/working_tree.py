"""Paths in a repository's working tree: where they lead, and whether git has left them out or ignores them."""

import os
from collections import defaultdict
from pathlib import Path

from callimachus import core

_BATCH = 200
"""Paths given to one git process, which is what fits a command line on Windows."""


def inside_repository(top: str, path: Path) -> Path:
    """Where a path really leads. A cloned repository must not steer us elsewhere with a link."""
    real, folder = Path(os.path.realpath(path)), Path(os.path.realpath(top))
    if not real.is_relative_to(folder) or ".git" in map(str.lower, real.relative_to(folder).parts):
        raise core.Failure(f"{path} is a link that leaves the working tree", "replace it with a real file")
    return real


def _git(top: str, *words: str, fine: tuple[int, ...] = (0,)) -> str:
    from callimachus.store import git  # Only now, since a hook starts no process for an ordinary checkout.

    return git.run(top, *words, fine=fine)


def _git_folder(top: str) -> Path:
    """Where git keeps a working tree's own state. In a linked worktree, `.git` is a file that names it."""
    path = Path(top, ".git")
    if path.is_file():
        return Path(top, path.read_text("utf-8", "replace").partition("gitdir:")[2].strip())
    return path


def state_stamp(top: str) -> str:
    """A value that changes when HEAD moves, or the index or the history's depth changes. Empty outside a repository."""
    checkout = core.find_checkout(top)
    if not checkout:
        return ""
    own, shared = _git_folder(checkout.top), checkout.git_folder
    names = (f"refs/heads/{checkout.branch}", "packed-refs", "reftable/tables.list", "shallow", "info/exclude")
    paths = [f"{own}/{name}" for name in ("HEAD", "index", "reftable/tables.list")]
    return " ".join(map(core.stamp, [*paths, *(f"{shared}/{name}" for name in names), f"{top}/.gitignore"]))


def _sparse_patterns(top: str) -> Path:
    return _git_folder(top) / "info" / "sparse-checkout"


def may_be_sparse(top: str) -> bool:
    """Whether a checkout is sparse, or once was. It starts no process."""
    return os.path.exists(_sparse_patterns(top))


def left_out_stamp(top: str) -> str:
    """A value that changes whenever the files that a sparse checkout leaves out do."""
    return core.stamp(_git_folder(top) / "index") if may_be_sparse(top) else ""


def watched(top: str) -> list[Path]:
    """The files that `left_out_stamp` depends on."""
    return [_sparse_patterns(top), *([_git_folder(top) / "index"] if may_be_sparse(top) else [])]


def left_out(top: str, name: str) -> list[str]:
    """The tracked files, at or below a path from the top, that a sparse checkout has not put on the disk."""
    if not may_be_sparse(top):
        return []
    entries = _git(top, "ls-files", "-t", "-z", "--", f":(literal){name}").split("\0")
    skipped = [entry.removeprefix("S ") for entry in entries if entry.startswith("S ")]
    return [path for path in skipped if not os.path.lexists(os.path.join(top, path))]


def read_left_out(top: str, folder: str) -> dict[str, bytes]:
    """The text of the files that `left_out` lists, by path. A partial clone that lacks one is a failure."""
    paths = left_out(top, folder)
    if not paths:
        return {}
    try:
        _git(top, "diff", "--cached", "--numstat", "--no-renames", _empty_tree(top), "--", folder)  # Needs every blob.
        found = _git(top, "grep", "--cached", "--text", "-z", "-e", "", "--", folder, fine=(0, 1))
    except core.Failure:
        raise core.Failure(
            f"this sparse checkout leaves out {folder}, and git could not read it",
            f"run `git sparse-checkout add {folder}`",
        ) from None
    lines = defaultdict(list)
    for entry in found.split("\n"):
        path, _, line = entry.partition("\0")
        lines[path].append(line)
    return {path: "\n".join(lines[path]).encode() for path in paths}


def _empty_tree(top: str) -> str:
    return _git(top, "hash-object", "-t", "tree", "--stdin").strip()


def include(top: str, folder: str) -> None:
    """Add a folder at the top to a sparse checkout, so that git takes changes in it. Other checkouts are left alone.

    `git sparse-checkout add` would also clear away ignored files in every folder that is left out.
    """
    if not may_be_sparse(top) or _git(top, "config", "--bool", "core.sparseCheckout", fine=(0, 1)).strip() != "true":
        return
    paths = list(read_left_out(top, folder))
    patterns, wanted = _sparse_patterns(top).read_bytes(), f"/{folder}/".encode()
    if wanted not in patterns.splitlines():
        core.replace_file(_sparse_patterns(top), b"\n".join([*patterns.splitlines(), wanted, b""]))
    for start in range(0, len(paths), _BATCH):
        batch = paths[start : start + _BATCH]
        # The files come first. Missing and no longer marked as skipped, they would count as deleted.
        _git(top, "checkout-index", "--ignore-skip-worktree-bits", "--", *batch)
        _git(top, "update-index", "--no-skip-worktree", "--", *batch)


def ignored_files(top: str, folder: str) -> list[str]:
    """The untracked files below a folder that `git add` passes over, as paths from the top."""
    listed = _git(top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", folder)
    return [path for path in listed.split("\0") if path]


def ignoring_rule(top: str, path: str) -> str | None:
    """The rule that makes git ignore an untracked path, such as `.gitignore:3:*.jsonl`. The path need not exist."""
    if not _git(top, "check-ignore", "--", path, fine=(0, 1)):
        return None
    return _git(top, "check-ignore", "--verbose", "--", path).partition("\t")[0]

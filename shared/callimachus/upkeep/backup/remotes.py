"""The two places that a sync can go through. Each shows itself as a folder, and is told when that is finished."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Protocol

from callimachus import core
from callimachus.store import backup_log, git
from callimachus.text.frame import one_line

FOLDER = "callimachus-sync"
_BRANCH = "refs/heads/callimachus"
_TIMEOUT = 3600
_CONFIG = """
[user]
name = Callimachus
email = callimachus@localhost
[core]
symlinks = false
hooksPath = .git/no-hooks
[gc]
autoDetach = false
[maintenance]
autoDetach = false
"""


class Retry(core.Failure):
    """Another machine may have pushed first, or the clone may be damaged. Starting again cures both."""


class Remote(Protocol):
    def open(self) -> Path: ...

    def close(self, *, changed: bool, erased: bool) -> None: ...


def is_url(target: str) -> bool:
    return bool(re.match(r"[\w+]+://|[\w.@-]{2,}:", target))


def named(target: str, *, is_new: bool) -> Remote:
    if is_url(target) or all(os.path.exists(os.path.join(target, name)) for name in ("HEAD", "objects", "refs")):
        return _Git(target)
    if target.endswith(".git"):
        raise core.Failure(
            f"{target} is not a git repository", "make one with `git init --bare`, or name a plain folder"
        )
    return _Folder(Path(target), is_new)


class _Folder:
    def __init__(self, target: Path, is_new: bool) -> None:
        self._folder = target if target.name == FOLDER else target / FOLDER
        self._is_new = is_new

    def open(self) -> Path:
        if not self._is_new and not self._folder.is_dir():  # An unplugged disk's mount point must not be filled.
            raise core.Failure(f"{self._folder} is not there", "connect its disk, or start anew with `sync FOLDER`")
        return core.private_dir(self._folder)

    def close(self, *, changed: bool, erased: bool) -> None:
        """Each file was put in its place as it was written."""


class _Git:
    """Our own branch, whose history holds nothing that its tip does not: an erasure starts it again."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._tip = ""
        self._in_use = backup_log.clone() / ".git" / "in-use"
        """Left behind by a sync that failed or was killed, whose clone is not trusted."""
        self._first = self._in_use.with_name("first-commit")

    def open(self) -> Path:
        try:
            listed = git.run(str(core.private_dir(core.cache_dir())), "ls-remote", "--", self._url, _BRANCH)
        except core.Failure as error:
            cause = one_line(str(error).partition(": ")[2] or str(error), 300)
            raise core.Failure(f"cannot reach {self._url} ({cause})", "check it with `git ls-remote`") from None
        if not listed or self._in_use.exists() or not self._first.exists():
            self._make_clone()
        self._in_use.touch()
        self._tip = ""
        if listed:
            self._git("fetch", "--quiet", "--no-tags", "--", self._url, f"+{_BRANCH}:refs/remote")
            self._tip = self._git("rev-parse", "refs/remote")
            self._git("read-tree", "--reset", "-u", self._tip)
        return backup_log.clone()

    def _make_clone(self) -> None:
        backup_log.remove_clone()
        core.private_dir(backup_log.clone())
        self._git("init", "--quiet", "--template=")
        core.append_file(self._in_use.with_name("config"), _CONFIG.encode())
        core.replace_file(self._in_use.with_name("info") / "attributes", b"* -text -filter -ident\n")

    def close(self, *, changed: bool, erased: bool) -> None:
        if changed:
            self._git("add", "--all", "--force")
            parent = ["-p", self._tip] if self._tip and not erased else []
            commit = self._git("commit-tree", "--no-gpg-sign", "-m", "Sync", *parent, self._git("write-tree"))
            lease = f"--force-with-lease={_BRANCH}:{self._tip}"
            self._git("push", "--quiet", lease, "--", self._url, f"{commit}:{_BRANCH}")
            self._git("update-ref", "refs/remote", commit)
        first = self._git("rev-list", "--max-parents=0", "refs/remote").encode()
        if erased or (self._first.exists() and self._first.read_bytes() != first):
            backup_log.remove_clone()  # Its old objects keep what this machine or another one erased.
        else:
            core.replace_file(self._first, first)
            self._in_use.unlink()

    def _git(self, *words: str) -> str:
        """The git folder is named, or a damaged one would have git act on a repository around the cache."""
        try:
            return git.run(str(backup_log.clone()), "--git-dir=.git", "--work-tree=.", *words, timeout=_TIMEOUT).strip()
        except core.Failure as error:
            cause = one_line(str(error).partition(": ")[2] or str(error), 300)
            remedy = "check that you may push, and force-push, to its branch `callimachus`"
            raise Retry(f"git {words[0]} failed for {self._url} ({cause})", f"{remedy}") from None

"""The two places that a sync can go through. Each shows itself as a folder, and is told when that is finished."""

from __future__ import annotations

import os
import posixpath
import re
from pathlib import Path
from typing import Protocol

from callimachus import core
from callimachus.store import backup_log, git, memberships
from callimachus.text.frame import one_line

FOLDER = "callimachus-sync"
BRANCH = "refs/heads/callimachus"
TEAM_BRANCH = "refs/heads/callimachus-team"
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
    """A folder or a git remote that machines sync through."""

    def check(self) -> None:
        """Fail if it is plain, without a connection, that the remote cannot be opened."""

    def open(self) -> Path:
        """Return a folder that holds the remote's files, to be read and changed."""

    def close(self, *, changed: bool, erased: bool) -> None:
        """Pass on what was done to the folder. `erased` means that no older state of it may be kept."""


def is_url(target: str) -> bool:
    """Whether a target is a URL, or an SSH address such as `host:path`."""
    return bool(re.match(r"[\w+]+://|[\w.@-]{2,}:", target))


def place_of(target: str) -> str:
    """One spelling for a git remote, whatever its protocol, login, port and suffix. A folder's links are followed."""
    target = re.sub(r"^file://(localhost)?", "", target)
    if is_url(target) or not target:
        place = posixpath.normpath(core.normal_remote(target) or target) if target else ""
    else:
        place = core.normal_path(os.path.realpath(target if os.path.exists(target) else f"{target}.git"))
    return place.removesuffix(".git").rstrip("/")


def is_git_folder(target: str) -> bool:
    """Whether a path is that of a bare repository, or of a working tree's `.git`."""
    return all(os.path.exists(os.path.join(target, name)) for name in ("HEAD", "objects", "refs"))


def folder_in(target: Path) -> Path:
    """The folder that holds our files, for a target that is a plain folder."""
    return target if target.name == FOLDER else target / FOLDER


def named(target: str, *, is_new: bool) -> Remote:
    """The remote that a target names. A folder's files may be missing only if the target `is_new`."""
    if is_url(target) or is_git_folder(target):
        return _Git(target)
    if target.endswith(".git"):
        raise core.Failure(
            f"{target} is not a git repository", "make one with `git init --bare`, or name a plain folder"
        )
    return _Folder(Path(target), is_new)


def _reason(error: core.Failure) -> str:
    """Why a git command failed, in git's own words if it ran at all."""
    complaint = error.complaint if isinstance(error, git.GitFailure) else ""
    return one_line(complaint or str(error), 300)


class _Folder:
    def __init__(self, target: Path, is_new: bool) -> None:
        self._folder = folder_in(target)
        self._is_new = is_new

    def check(self) -> None:
        if not self._is_new and not self._folder.is_dir():  # An unplugged disk's mount point must not be filled.
            raise core.Failure(f"{self._folder} is not there", "connect its disk, or start anew with `sync FOLDER`")

    def open(self) -> Path:
        self.check()
        return core.private_dir(self._folder)

    def close(self, *, changed: bool, erased: bool) -> None:
        """Each file was put in its place as it was written."""


class _Git:
    """Our own branch of a git remote. An erasure starts its history again, so that holds nothing that its tip lacks."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._tip = ""
        self._in_use = backup_log.clone() / ".git" / "in-use"
        """Left behind by a sync that failed or was killed, whose clone is not trusted."""
        self._first_commit = self._in_use.with_name("first-commit")
        """Holds the id of the branch's first commit, which changes when any machine erases something."""

    def check(self) -> None:
        """Only a connection would tell."""

    def open(self) -> Path:
        try:
            folder = str(core.private_dir(core.cache_dir()))
            listed = git.run(folder, "ls-remote", "--", self._url, BRANCH, TEAM_BRANCH, online=True)
        except core.Failure as error:
            raise core.Failure(
                f"cannot reach {self._url} ({_reason(error)})", "check it with `git ls-remote`"
            ) from None
        if TEAM_BRANCH in listed or place_of(self._url) in (place_of(team.url) for team in memberships.teams()):
            raise core.BadUsage(f"{self._url} is a team's remote, which others read", "use one that only you can read")
        if not listed or self._in_use.exists() or not self._first_commit.exists():
            self._make_clone()
        self._in_use.touch()
        self._tip = ""
        if listed:
            self._git("fetch", "--quiet", "--no-tags", "--", self._url, f"+{BRANCH}:refs/remote")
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
            lease = f"--force-with-lease={BRANCH}:{self._tip}"
            self._git("push", "--quiet", lease, "--", self._url, f"{commit}:{BRANCH}")
            self._git("update-ref", "refs/remote", commit)
        first_commit = self._git("rev-list", "--max-parents=0", "refs/remote").encode()
        if erased or (self._first_commit.exists() and self._first_commit.read_bytes() != first_commit):
            backup_log.remove_clone()  # Its old objects keep what this machine or another one erased.
        else:
            core.replace_file(self._first_commit, first_commit)
            self._in_use.unlink()

    def _git(self, *words: str) -> str:
        """Run git in the clone.

        The git folder is named, or a damaged one would have git act on a repository around the cache.
        """
        try:
            return git.run(
                str(backup_log.clone()), "--git-dir=.git", "--work-tree=.", *words, timeout=_TIMEOUT, online=True
            ).strip()
        except core.Failure as error:
            remedy = "check that you may push, and force-push, to its branch `callimachus`"
            raise Retry(f"git {words[0]} failed for {self._url} ({_reason(error)})", remedy) from None

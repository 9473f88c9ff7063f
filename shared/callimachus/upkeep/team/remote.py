"""The team's branch of a git remote, reached through a bare copy in the cache.

The branch is one flat tree. Nothing is ever checked out and no subtree is entered, so a link, an odd path or a tree
that nests without end is never followed, and a file's size is known before it is read.
"""

from __future__ import annotations

import os
import re
import shutil
import signal
import stat
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from callimachus import core
from callimachus.store.git import GitFailure
from callimachus.text.frame import one_line
from callimachus.upkeep.backup.remotes import TEAM_BRANCH

_TIP = "refs/tip"
_LISTING_TIMEOUT, _TRANSFER_TIMEOUT = 60, 900
_LARGEST_TREE = 4 << 20
"""Bytes, which is room for about 60,000 files."""
_ENTRY = re.compile(r"100644 blob (\w+) +(\d+)\t(\w[\w.-]{0,99})", re.ASCII)
_SHA256_LENGTH = 64

# The user's own settings stay in force, since they hold the logins and the proxy. These are those that could throw us.
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "i18n.commitEncoding=UTF-8",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    "fetch.unpackLimit=1",
    "push.negotiate=false",
    "push.pushOption=",
)
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_AUTHOR_NAME": "Callimachus",
    "GIT_COMMITTER_NAME": "Callimachus",
    "GIT_AUTHOR_EMAIL": "callimachus@localhost",
    "GIT_COMMITTER_EMAIL": "callimachus@localhost",
}
_FOR_ANOTHER_REPOSITORY = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|SHALLOW_FILE|GRAFT_FILE|QUARANTINE_PATH|\w*OBJECT_DIRECTOR\w+)"
)


class Entry(NamedTuple):
    blob: str
    size: int


class Refused(core.Failure):
    """The remote did not take a push. A teammate may have pushed first."""


def _run(folder: Path, *words: str, stdin: bytes = b"", timeout: float = _TRANSFER_TIMEOUT) -> bytes:
    """Run git on the bare repository in a folder. In a session of its own, it and ssh have no terminal to ask at."""
    environment = {name: value for name, value in os.environ.items() if not _FOR_ANOTHER_REPOSITORY.fullmatch(name)}
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    try:
        process = subprocess.Popen(
            ["git", f"--git-dir={folder}", *settings, *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=core.private_dir(folder.parent),
            env=environment | _ENVIRONMENT,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except FileNotFoundError:
        raise core.Failure("git is not installed", "install it and try again") from None
    with process:
        try:
            output, complaint = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            raise GitFailure(f"git {words[0]} failed", f"no answer within {timeout:g} seconds") from None
        finally:
            if process.returncode is None:  # Ctrl-C does not reach another session.
                _end(process)
    if process.returncode:
        raise GitFailure(f"git {words[0]} failed", one_line(complaint.decode(errors="replace"), 300))
    return output


def _end(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _copies() -> Path:
    return core.cache_dir() / "team"


def expanded(url: str) -> str:
    """The URL that git makes of one, by the user's `insteadOf` settings. It makes no connection."""
    return _run(_copies() / "none", "ls-remote", "--get-url", "--", url).decode(errors="replace").strip()


def refs(url: str) -> dict[str, str]:
    """The id of each ref of a remote, by the ref's name."""
    try:
        listed = _run(_copies() / "none", "ls-remote", "--", url, timeout=_LISTING_TIMEOUT)
    except GitFailure as error:
        remedy = "see that `git ls-remote` reaches it without asking for a login or a passphrase"
        raise core.Failure(f"cannot reach {url} ({error.complaint})", remedy) from None
    return {name: id for id, name in re.findall(r"(?m)^([0-9a-f]{40,64})\t(\S+)", listed.decode(errors="replace"))}


def remove_copy(team: str) -> None:
    """Delete a team's copy of its remote. The caller holds the team lock."""
    folder = _copies() / team
    if os.name == "nt":  # Git's objects are read-only, and Windows does not delete those.
        for path in folder.rglob("*"):
            path.chmod(stat.S_IWRITE)
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)


class Copy:
    """The branch's latest state. Until `close`, the copy is marked as one that the next sync must not trust."""

    def __init__(self, team: str, url: str) -> None:
        self._team, self._url = team, url
        self._folder = _copies() / team
        self._is_sound = self._folder / "sound"
        self.refs: dict[str, str] = {}
        """All of the remote's, as of the last fetch."""
        self.tip = ""
        """Empty while the remote has no such branch."""
        self.files: dict[str, Entry] = {}
        """Its plain files with plain names. Anything else is left out, also of what is pushed."""
        if not self._is_sound.exists():
            remove_copy(team)
        self._is_sound.unlink(missing_ok=True)

    def fetch(self) -> None:
        """Get the branch's last commit, and none before it."""
        self.refs = refs(self._url)
        self.tip, self.files = "", {}
        if not self._folder.exists():
            is_sha256 = any(len(id) == _SHA256_LENGTH for id in self.refs.values())
            core.private_dir(self._folder)
            self._git("init", "--quiet", "--bare", "--template=", f"--object-format=sha{256 if is_sha256 else 1}")
        if TEAM_BRANCH in self.refs:
            options = ("--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules")
            self._git("fetch", *options, "--", self._url, f"+{TEAM_BRANCH}:{_TIP}")
            self._list()

    def _list(self) -> None:
        self.tip = self._git("rev-parse", "--verify", _TIP)
        if int(self._git("cat-file", "-s", f"{self.tip}^{{tree}}")) > _LARGEST_TREE:
            raise core.Failure(f"{self._url} holds too many files", "have its owner clear its branch")
        entries = map(_ENTRY.fullmatch, self._git("ls-tree", "-z", "--long", self.tip).split("\0"))
        self.files = {entry[3]: Entry(entry[1], int(entry[2])) for entry in entries if entry}

    def read(self, name: str) -> bytes:
        """A file's content. The caller has looked at its size."""
        return _run(self._folder, "cat-file", "blob", self.files[name].blob)

    def store(self, data: bytes) -> str:
        """Put a file's content into the copy, and return its blob's id."""
        return self._git("hash-object", "-w", "--no-filters", "--stdin", stdin=data)

    def push(self, blobs: Mapping[str, str], *, afresh: bool) -> None:
        """Make the branch hold these blobs, by name, unless it has moved since it was fetched.

        With `afresh` the commit has no parent, so that the branch's history holds nothing that its tip lacks.
        """
        listing = "".join(f"100644 blob {blob}\t{name}\0" for name, blob in blobs.items())
        tree = self._git("mktree", "-z", stdin=listing.encode())
        parent = ["-p", self.tip] if self.tip and not afresh else []
        commit = self._git("commit-tree", "--no-gpg-sign", "-m", "Sync", *parent, tree)
        options = ("--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no")
        lease = f"--force-with-lease={TEAM_BRANCH}:{self.tip}"
        try:
            self._git("push", *options, lease, "--", self._url, f"{commit}:{TEAM_BRANCH}")
        except GitFailure as error:
            remedy = f"check that you may push to its branch `{TEAM_BRANCH.rpartition('/')[2]}`"
            raise Refused(f"{self._url} refused the push ({error.complaint})", remedy) from None
        self._git("update-ref", _TIP, commit)
        self._list()

    def close(self, *, keep: bool) -> None:
        """End a sync. A copy that holds something which was taken back or forgotten is not to be kept."""
        if keep:
            self._is_sound.touch()
        else:
            remove_copy(self._team)

    def _git(self, *words: str, stdin: bytes = b"") -> str:
        return _run(self._folder, *words, stdin=stdin).decode(errors="replace").strip()

"""Ask a git repository where a line came from, and check the folders and commits that the user named."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.store import git


class ShownCommit(TypedDict):
    """A commit in a result. `at` is when it was committed."""

    sha: str
    subject: str
    author: str
    at: str


class LineOrigin(NamedTuple):
    """A line as the commit that wrote it had it. `sha` is None until it is committed."""

    sha: str | None
    path: str
    line: int
    exact: bool = True
    """False if a partial clone lacks the file's older versions. The line is then no younger than `sha`."""


def top_of(folder: str) -> str:
    """The top of the working tree that holds a folder. It fails if there is none."""
    if not os.path.isdir(folder):
        raise core.Failure(f"{folder} is not a folder", "give one inside a git repository")
    checkout = core.find_checkout(os.path.abspath(folder))
    if checkout is None:
        raise core.Failure(f"{folder} is not in a git repository", "`callimachus files PATH` works without one")
    return checkout.top


def require_commit(top: str, name: str) -> str:
    """The full id of the commit that a name stands for. It fails if there is none."""
    if sha := git.resolve(top, name):
        return sha
    if not git.resolve(top, "HEAD"):
        raise core.Failure(f"{top} has no commits yet", "commit something and try again")
    raise core.Failure(f"{name!r} is not a commit in {top}", "check the name, or fetch it if the clone is shallow")


def shown(commit: git.Commit) -> ShownCommit:
    """A commit in the form that results give it."""
    return {"sha": commit.sha, "subject": commit.subject, "author": commit.author, "at": core.iso(commit.committed_at)}


def blame(top: str, path: str, first: int, last: int, revision: str | None = None) -> list[LineOrigin]:
    """Where each of the lines from `first` to `last` came from, looking through renames, moved code and spacing.

    The list is empty if git has no such file or lines, or if a partial clone lacks what it needs to tell.
    """
    words = ["--line-porcelain", "-w", f"-L{first},{last}"]
    if revision:
        words.append(revision)
    text = git.blame(top, *words, "-C", "--", path, fine=(0, 128))
    if not text and git.is_partial(top):  # Looking for moved code needs the text of other files too.
        text = git.blame(top, *words, "--", path, fine=(0, 128))
    origins = []
    for sha, line, name in re.findall(r"(?m)^([0-9a-f]{40,64}) (\d+) \d.*\n(?:.*\n)*?filename (.*)", text):
        is_committed = bool(sha.strip("0"))
        origins.append(LineOrigin(sha if is_committed else None, git.unquoted(name), int(line)))
    return origins


def origin_of(top: str, path: str, line: int) -> LineOrigin:
    """Where one line of a file in the working tree came from. A file that git does not track is its own origin."""
    if found := blame(top, path, line, line):
        return found[0]
    head = git.resolve(top, "HEAD")
    if head and git.run(top, "ls-files", "--", f":(literal){path}"):
        if git.is_partial(top):
            return _latest_possible_origin(top, head, path, line)
        git.blame(top, f"-L{line},{line}", "--", path)  # Fails with git's own reason.
    return LineOrigin(None, path, line)


def _latest_possible_origin(top: str, head: str, path: str, line: int) -> LineOrigin:
    """The last commit that may have written a line, for when a partial clone cannot follow it back."""
    found = blame(top, path, line, line, f"^{head}")  # This compares the working tree with HEAD and nothing older.
    at_head = found[0] if found else LineOrigin(head, path, line)
    if at_head.sha is None:
        return at_head
    last = git.last_commit_of(top, head, at_head.path)
    return at_head._replace(sha=last.sha if last else head, exact=False)


def shallow_ends(top: str) -> set[str]:
    """The commits at which a shallow clone ends, which get the blame for everything older."""
    shallow = Path(top, git.run(top, "rev-parse", "--git-path", "shallow").strip())
    return set(core.decode_text(shallow.read_bytes(), "replace").split()) if shallow.is_file() else set()

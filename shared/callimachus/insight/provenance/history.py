"""What git knows: where a line came from, and what commits changed."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.store import git


class Commit(TypedDict):
    sha: str
    subject: str
    author: str
    at: str


class Origin(NamedTuple):
    """A line as the commit that wrote it had it. `sha` is None until it is committed."""

    sha: str | None
    path: str
    line: int


def top_of(folder: str) -> str:
    if not os.path.isdir(folder):
        raise core.Failure(f"{folder} is not a folder", "give one inside a git repository")
    checkout = core.find_checkout(os.path.abspath(folder))
    if checkout is None:
        raise core.Failure(f"{folder} is not in a git repository", "`callimachus files PATH` works without one")
    return checkout.top


def resolved(top: str, name: str) -> str | None:
    words = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return git.run(top, *words, fine=(0, 1, 128)).strip() or None


def require(top: str, name: str) -> str:
    if sha := resolved(top, name):
        return sha
    if not resolved(top, "HEAD"):
        raise core.Failure(f"{top} has no commits yet", "commit something and try again")
    raise core.Failure(f"{name!r} is not a commit in {top}", "check the name, or fetch it if the clone is shallow")


def commits(top: str, shas: Sequence[str]) -> list[Commit]:
    rows = (
        row.split("\n", 3)
        for text in git.show(top, shas, "-z", "--format=%H%n%ct%n%an%n%s")
        for row in text.split("\0")
        if row
    )
    return [
        {"sha": sha, "subject": subject, "author": who, "at": core.iso(int(at) * 1000)}
        for sha, at, who, subject in rows
    ]


def changed_files(top: str, shas: Sequence[str]) -> list[str]:
    names = (
        name.strip("\n") for text in git.show(top, shas, "-z", "--format=", "--name-only") for name in text.split("\0")
    )
    return sorted(set(filter(None, names)))


def added_lines(top: str, shas: Sequence[str]) -> dict[str, dict[str, dict[int, str]]]:
    """By commit, file and line number, the text that the commit added."""
    found: dict[str, dict[str, dict[int, str]]] = {}
    options = ("--format=%H", "-p", "-U0", "--inter-hunk-context=0", "-M", "--no-prefix", "--diff-merges=off")
    for text in git.show(top, shas, *options):
        files: dict[str, dict[int, str]] = {}
        lines: dict[int, str] = {}
        number = 0  # Zero among a file's headers, so that an added "++ x" is not taken for one.
        for row in text.split("\n"):
            if row.startswith("+") and number:
                lines[number] = row[1:]
                number += 1
            elif row.startswith("+++ "):
                lines = files.setdefault(git.unquoted(row[4:].removesuffix("\t")), {})
            elif hunk := re.match(r"@@ \S+ \+(\d+)", row):
                number = int(hunk[1])
            elif row.startswith("diff "):
                number = 0
            elif re.fullmatch(r"[0-9a-f]{40,64}", row):
                files = found.setdefault(row, {})
    return found


def blame(top: str, path: str, first: int, last: int, revision: str | None = None) -> list[Origin]:
    """Looking through renames, moved code and changes of spacing. Empty where git has no such file or lines."""
    words = ["blame", "--line-porcelain", "--no-textconv", "-w", "-C", f"-L{first},{last}"]
    text = git.run(top, *words, *filter(None, [revision]), "--", path, fine=(0, 128))
    entries = re.findall(r"(?m)^([0-9a-f]{40,64}) (\d+) \d.*\n(?:.*\n)*?filename (.*)", text)
    return [Origin(sha if sha.strip("0") else None, git.unquoted(name), int(line)) for sha, line, name in entries]


def origin_of(top: str, path: str, line: int) -> Origin:
    if found := blame(top, path, line, line):
        return found[0]
    if resolved(top, "HEAD") and git.run(top, "ls-files", "--", f":(literal){path}"):
        git.run(top, "blame", "--no-textconv", f"-L{line},{line}", "--", path)  # Fails with git's own reason.
    return Origin(None, path, line)


def cut_off(top: str) -> set[str]:
    """The commits at which a shallow clone ends, which get the blame for everything older."""
    shallow = Path(top, git.run(top, "rev-parse", "--git-path", "shallow").strip())
    return set(shallow.read_text("ascii", "replace").split()) if shallow.is_file() else set()


def last_change(top: str, revision: str, path: str) -> int:
    """When a file was last committed, as of a revision; 0 if never."""
    return int(git.run(top, *git.LOG, "-1", "--format=%ct", revision, "--", f":(literal){path}") or 0) * 1000

"""What git says of commits. Of a message only the subject is read, so no trailer can sway a link."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callimachus.insight.commits import hashes
from callimachus.store import git

Change = list[tuple[int, int, list[int]]]
"""For each file of a commit, the hashes of its path, of its name and of the lines added."""

_HEADS = "--format=%H%x00%P%x00%at%x00%ct%x00%s"
# All that a user's configuration could change about a patch is spelled out.
_PATCH = ("--format=%x00%H", "-p", "-U0", "-M", "--root", "--no-relative", "--no-prefix", "--submodule=short")
_FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class Commit(NamedTuple):
    sha: str
    parents: int
    at: int
    """When it was authored, which a rebase and an amend keep."""
    committed: int
    subject: str


def has_commits(top: str) -> bool:
    return bool(git.run(top, "rev-parse", "--quiet", "--verify", "HEAD", fine=(0, 1)))


def is_shallow(top: str) -> bool:
    return git.run(top, "rev-parse", "--is-shallow-repository").strip() == "true"


def last_move(top: str) -> str | None:
    """A stamp that changes whenever HEAD does, if the repository keeps a reflog where we can see it."""
    try:
        status = os.stat(os.path.join(top, ".git", "logs", "HEAD"))
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}"


def reached(top: str, since: int) -> list[Commit]:
    return _commits(
        git.run(top, *git.LOG, "--ignore-missing", _HEADS, f"--max-age={max(since // 1000, 0)}", "HEAD", "--")
    )


def named(top: str, shas: Sequence[str]) -> list[Commit]:
    """Ids that the repository does not have are left out."""
    return [commit for text in _show(top, shas, _HEADS) for commit in _commits(text)]


def changes(top: str, shas: Sequence[str]) -> Iterator[tuple[str, Change]]:
    for text in _show(top, shas, *_PATCH):
        for entry in f"\n{text}".split("\n\0")[1:]:
            sha, *patches = entry.split("\ndiff --git ")
            yield sha.strip(), [_file(patch) for patch in patches]


def _show(top: str, shas: Sequence[str], *options: str) -> Iterator[str]:
    return git.show(top, list(dict.fromkeys(filter(_FULL_ID.fullmatch, shas))), "--ignore-missing", *options)


def _commits(text: str) -> list[Commit]:
    fields = (line.split("\0", 4) for line in text.split("\n") if line)
    return [
        Commit(sha, len(parents.split()), int(at or 0) * 1000, int(committed or 0) * 1000, subject)
        for sha, parents, at, committed, subject in fields
    ]


def _file(patch: str) -> tuple[int, int, list[int]]:
    head, _, body = patch.partition("\n@@")
    names = head.partition("\n")[0]  # The same name twice, unless the file was renamed.
    renamed = re.search(r"^(?:rename|copy) to (.+)", head, re.MULTILINE)
    path = git.unquoted(renamed[1] if renamed else names[len(names) // 2 + 1 :])
    added = hashes.of_lines(line for line in body.split("\n") if line[:1] == "+")
    return hashes.of(path), hashes.of(path.rpartition("/")[2]), added

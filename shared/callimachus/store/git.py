"""Run git, and read its log. Callers put `--` or `--end-of-options` ahead of anything that came from text."""

import codecs
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callimachus import core

_BATCH = 600
"""Ids given to one git process, which is what fits a command line on Windows."""
# These options spell out all that a user's configuration could change about a log or a patch.
_LOG = ("log", "--no-show-signature", "--no-notes", "--no-color", "--encoding=UTF-8", "--no-ext-diff", "--no-textconv")
_PATCHES = (
    *("--format=%x00%H", "-p", "-U0", "--inter-hunk-context=0", "-M", "--root"),
    *("--no-relative", "--no-prefix", "--submodule=short"),
)
_COMMITS = ("-z", "--format=%x00%H%n%P%n%at%n%ct%n%an%n%s")
_FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_HUNK = re.compile(r"@@ \S+ \+(\d+)")
_FROM_AN_OUTER_GIT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class GitFailure(core.Failure):
    """Git ran and reported an error. `complaint` holds its own words."""

    def __init__(self, cause: str, complaint: str) -> None:
        super().__init__(f"{cause}: {complaint}")
        self.complaint = complaint


class Commit(NamedTuple):
    """A commit. Of its message only the subject is read, so no trailer can sway a result."""

    sha: str
    parents: int
    """How many parents it has."""
    authored_at: int
    """A rebase and an amend keep this time, and change `committed_at`."""
    committed_at: int
    author: str
    subject: str
    files: tuple[str, ...]
    """The paths that it changed. Empty unless they were asked for."""


class FilePatch(NamedTuple):
    """What a commit did to one file."""

    path: str
    """The new path, if the file was renamed."""
    added: dict[int, str]
    """The text of each added line, by its line number."""


class Patch(NamedTuple):
    """What a commit changed. A merge has no files."""

    sha: str
    files: list[FilePatch]


def run(folder: str, *words: str, timeout: float = 60, fine: tuple[int, ...] = (0,)) -> str:
    """Run a git command in a folder and return its output. An exit status that is not in `fine` is a failure."""
    environment = {name: value for name, value in os.environ.items() if name not in _FROM_AN_OUTER_GIT}
    settings = ("--no-optional-locks", "-c", "core.quotePath=false", "-c", "core.fsmonitor=false")
    try:
        done = subprocess.run(
            ["git", "-C", folder, *settings, *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            env=environment,
        )
    except FileNotFoundError:
        raise core.Failure("git is not installed", "install it and try again") from None
    except subprocess.TimeoutExpired:
        raise core.Failure(f"git {words[0]} took over {timeout:g} seconds in {folder}", "try again") from None
    if done.returncode not in fine:
        raise GitFailure(f"git {words[0]} failed in {folder}", done.stderr.decode(errors="replace").strip())
    return done.stdout.decode(errors="replace")


def resolve(top: str, name: str) -> str | None:
    """The full id of the commit that a name such as `HEAD` or `main~2` stands for, or None."""
    words = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return run(top, *words, fine=(0, 1, 128)).strip() or None


def has_commits(top: str) -> bool:
    """Whether anything has been committed on the current branch. A broken repository is a failure."""
    return bool(run(top, "rev-parse", "--quiet", "--verify", "HEAD", fine=(0, 1)))


def commits_since(top: str, since: int) -> list[Commit]:
    """The commits that HEAD reaches and that were committed from a time on, newest first."""
    return _log(top, "--ignore-missing", _max_age(since), "HEAD", "--")


def commits_named(top: str, shas: Sequence[str], *, with_files: bool = False) -> list[Commit]:
    """The commits with these full ids, in the same order. Ids that the repository lacks are left out."""
    options = (*_COMMITS, "--name-only") if with_files else _COMMITS
    return [commit for text in _log_in_batches(top, shas, *options) for commit in _parse_commits(text)]


def last_commit_of(top: str, revision: str, path: str) -> Commit | None:
    """The last commit that changed a file, as of a revision."""
    found = _log(top, "-1", revision, "--", f":(literal){path}")
    return found[0] if found else None


def last_authored(top: str, paths: Sequence[str], since: int, *, timeout: float = 60) -> dict[str, int]:
    """For each of the paths that a commit has changed from a time on, the latest author date among those commits."""
    literal = [f":(literal){path}" for path in paths]
    times: dict[str, int] = {}
    for commit in _log(top, _max_age(since), "--name-only", "--", *literal, timeout=timeout):
        for path in commit.files:
            times[path] = max(times.get(path, 0), commit.authored_at)
    return times


def patches(top: str, shas: Sequence[str]) -> Iterator[Patch]:
    """What each of the commits with these full ids changed. Ids that the repository lacks are left out."""
    for text in _log_in_batches(top, shas, *_PATCHES):
        for entry in f"\n{text}".split("\n\0")[1:]:
            sha, *diffs = entry.split("\ndiff --git ")
            yield Patch(sha.strip(), [_parse_diff(diff) for diff in diffs])


def _max_age(since: int) -> str:
    return f"--max-age={max(since // 1000, 0)}"


def _log(top: str, *words: str, timeout: float = 60) -> list[Commit]:
    return _parse_commits(run(top, *_LOG, *_COMMITS, *words, timeout=timeout))


def _log_in_batches(top: str, shas: Sequence[str], *options: str) -> Iterator[str]:
    """The log of just these commits. Anything that is not a full id is dropped, so none can act as an option."""
    ids = [sha for sha in dict.fromkeys(shas) if _FULL_ID.fullmatch(sha)]
    for start in range(0, len(ids), _BATCH):
        batch = ids[start : start + _BATCH]
        yield run(top, *_LOG, "--no-walk=unsorted", "--ignore-missing", *options, *batch, "--", timeout=300)


def _parse_commits(text: str) -> list[Commit]:
    """Read a log in the format `_COMMITS`, where a NUL starts each commit and also ends its fields and each path."""
    commits = []
    for entry in filter(None, text.strip("\0").split("\0\0")):
        fields, _, paths = entry.partition("\0\n")
        sha, parents, authored, committed, author, subject = fields.split("\n", 5)
        commits.append(
            Commit(
                sha=sha,
                parents=len(parents.split()),
                authored_at=int(authored or 0) * 1000,
                committed_at=int(committed or 0) * 1000,
                author=author,
                subject=subject,
                files=tuple(filter(None, paths.split("\0"))),
            )
        )
    return commits


def _parse_diff(diff: str) -> FilePatch:
    """Read one file's part of a patch, from just after its `diff --git`."""
    header = diff.partition("\n@@")[0]
    if renamed := re.search(r"^(?:rename|copy) to (.+)", header, re.MULTILINE):
        path = renamed[1]
    else:
        twice = header.partition("\n")[0]  # The first line holds the path, a space and the path again.
        path = twice[len(twice) // 2 + 1 :]
    added: dict[int, str] = {}
    number = 0
    for line in diff[len(header) :].split("\n"):
        if line.startswith("+"):
            added[number] = line[1:]
            number += 1
        elif hunk := _HUNK.match(line):
            number = int(hunk[1])
    return FilePatch(unquoted(path), added)


def unquoted(name: str) -> str:
    """A file's name from a patch or a blame, without the quotes and escapes that git may have added."""
    if not name.startswith('"'):
        return name
    return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")

"""Run git, and read its log. Callers put `--` or `--end-of-options` ahead of anything that came from text."""

import codecs
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callimachus import core
from callimachus.store import git_defaults

_BATCH = 600
"""Ids given to one git process, which is what fits a command line on Windows."""
_PATHS_BATCH = 100
_PATCHES = ("--format=%x00%H", "-p", "-U0", "-M", "--no-prefix")
_COMMITS = ("-z", "--format=%x00%H%n%P%n%at%n%ct%n%an%n%s")
_FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_HUNK = re.compile(r"@@ \S+ \+(\d+)")
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_TERMINAL_PROMPT": "0"}
"""A partial clone fetches whatever a command finds missing. The first variable stops that. A git that is too old to
know it is stopped by the second, which allows no way to reach a remote and overrides every setting."""
_RAW = ("--format=%x00%H", "--raw", "--no-abbrev", "--no-renames")


class GitFailure(core.Failure):
    """Git ran and reported an error. `complaint` holds its own words."""

    def __init__(self, cause: str, complaint: str, output: str = "") -> None:
        super().__init__(f"{cause}: {complaint}")
        self.complaint = complaint
        self.output = output
        """What it had printed by then."""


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


class CommitMessage(NamedTuple):
    sha: str
    authored_at: int
    message: str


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
    whole: bool = True
    """False if a partial clone lacks some of it. A file whose text is missing then has no added lines."""


class AuthorDates(NamedTuple):
    """When files were last changed."""

    by_path: dict[str, int]
    whole: bool
    """False if a partial clone lacks the older commits' trees, so that only newer commits were read."""


def run(folder: str, *words: str, timeout: float = 60, fine: tuple[int, ...] = (0,), online: bool = False) -> str:
    """Run a git command in a folder and return its output. An exit status that is not in `fine` is a failure.

    The user's settings do not change the output's form. Unless `online` is set, git can neither reach a remote nor
    prompt.
    """
    environment = {name: value for name, value in os.environ.items() if name not in git_defaults.DROPPED_VARIABLES}
    if not online:
        environment |= _OFFLINE
    command, *rest = words
    try:
        done = subprocess.run(
            ["git", "-C", folder, *git_defaults.WORDS, command, *git_defaults.OPTIONS.get(command, ()), *rest],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            env=environment,
        )
    except FileNotFoundError:
        raise core.Failure("git is not installed", "install it and try again") from None
    except subprocess.TimeoutExpired:
        raise core.Failure(f"git {command} took over {timeout:g} seconds in {folder}", "try again") from None
    output = done.stdout.decode(errors="replace")
    if done.returncode not in fine:
        raise GitFailure(f"git {command} failed in {folder}", done.stderr.decode(errors="replace").strip(), output)
    return output


def blame(top: str, *words: str, fine: tuple[int, ...] = (0,)) -> str:
    """Run `git blame`, passing over the commits in those files of `blame.ignoreRevsFile` that can be used.

    The setting is often global, and git itself gives up in a repository that lacks the file.
    """
    named = run(top, "config", "-z", "--path", "--get-all", "blame.ignoreRevsFile", fine=(0, 1, 128)).split("\0")[:-1]
    files: list[str] = []
    for name in named:
        files = [*files, name.removeprefix(":(optional)")] if name else []  # An empty value clears those before it.
    options = [f"--ignore-revs-file={name}" for name in files if _lists_commits(os.path.join(top, name))]
    return run(top, "blame", "--no-ignore-revs-file", *options, *words, fine=fine)


def _lists_commits(path: str) -> bool:
    """Whether a file holds only full ids and comments."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, encoding="latin-1") as file:
        return all(_FULL_ID.fullmatch(id) for line in file if (id := line.partition("#")[0].strip().lower()))


def partial_stamp(top: str) -> str:
    """For a partial clone, a value that changes whenever it fetches something. For any other it is empty."""
    checkout = core.find_checkout(top)
    try:
        packs = os.listdir(os.path.join(checkout.git_folder, "objects", "pack")) if checkout else []
    except OSError:
        return ""
    fetched = sorted(name for name in packs if name.endswith(".promisor"))
    return core.digest(*fetched) if fetched else ""


def is_partial(top: str) -> bool:
    """Whether a clone was made with `--filter`, and so may lack files and trees. It starts no process."""
    return bool(partial_stamp(top))


def resolve(top: str, name: str) -> str | None:
    """The full id of the commit that a name such as `HEAD` or `main~2` stands for, or None."""
    words = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return run(top, *words, fine=(0, 1, 128)).strip() or None


def has_commits(top: str) -> bool:
    """Whether anything has been committed on the current branch. A broken repository is a failure."""
    return bool(run(top, "rev-parse", "--quiet", "--verify", "HEAD", fine=(0, 1)))


def first_commits(top: str, tip: str, known: str | None = None) -> list[Commit]:
    """The commits without a parent that `tip` reaches and the commit `known` does not, oldest first."""
    without = [f"^{known}"] if known else []
    return _log(top, "--max-parents=0", "--reverse", "--ignore-missing", tip, *without, "--")


def commits_since(top: str, since: int) -> list[Commit]:
    """The commits that HEAD reaches and that were committed from a time on, newest first."""
    return _log(top, "--ignore-missing", _max_age(since), "HEAD", "--")


def messages(top: str, limit: int) -> list[CommitMessage]:
    """The whole messages of the latest commits that are not merges, newest first."""
    log = run(top, "log", "--no-merges", "-z", "--format=%H %at %B", f"--max-count={limit}", "HEAD", "--")
    entries = (entry.split(" ", 2) for entry in log.split("\0") if entry)
    return [CommitMessage(sha, int(at or 0) * 1000, message) for sha, at, message in entries]


def commits_named(top: str, shas: Sequence[str], *, with_files: bool = False) -> list[Commit]:
    """The commits with these full ids, in the same order. Ids that the repository lacks are left out.

    A commit has no files if a partial clone lacks its trees.
    """
    if with_files and is_partial(top):
        changed = _changed_blobs(top, shas, _missing_objects(top, shas))
        return [commit._replace(files=tuple(changed.get(commit.sha, ()))) for commit in commits_named(top, shas)]
    options = (*_COMMITS, "--name-only") if with_files else _COMMITS
    return [commit for text in _log_in_batches(top, shas, *options) for commit in _parse_commits(text)]


def last_commit_of(top: str, revision: str, path: str) -> Commit | None:
    """The last commit that changed a file, as of a revision. None also if a partial clone cannot tell."""
    try:
        found = _log(top, "-1", revision, "--", f":(literal){path}")
    except GitFailure:
        if not is_partial(top):
            raise
        return None
    return found[0] if found else None


def last_authored(top: str, paths: Sequence[str], since: int, *, timeout: float = 60) -> AuthorDates:
    """For each of the paths that a commit has changed from a time on, the latest author date among those commits."""
    literal = [f":(literal){path}" for path in paths]
    options = (_max_age(since), "--name-only", "--no-renames")  # Finding renames needs files' text.
    try:
        commits, whole = _log(top, *options, "--", *literal, timeout=timeout), True
    except GitFailure as failure:
        if not is_partial(top):
            raise
        commits, whole = _parse_commits(failure.output), False
    times: dict[str, int] = {}
    for commit in commits:
        for path in commit.files:
            times[path] = max(times.get(path, 0), commit.authored_at)
    return AuthorDates(times, whole)


def patches(top: str, shas: Sequence[str]) -> Iterator[Patch]:
    """What each of the commits with these full ids changed. Ids that the repository lacks are left out."""
    return _partial_patches(top, shas) if is_partial(top) else _whole_patches(top, shas)


def _whole_patches(top: str, shas: Sequence[str]) -> Iterator[Patch]:
    for text in _log_in_batches(top, shas, *_PATCHES):
        yield from _parse_patches(text)


def _partial_patches(top: str, shas: Sequence[str]) -> Iterator[Patch]:
    """As much of each patch as a partial clone holds. Git gives up at the first missing object, so it is asked only
    for what is there."""
    missing = _missing_objects(top, shas)
    changed = _changed_blobs(top, shas, missing)
    whole = []
    for sha in (commit.sha for commit in commits_named(top, shas)):
        blobs = changed.get(sha, {})
        unreadable = [path for path in blobs if not missing.isdisjoint(blobs[path])]
        if sha in changed and not unreadable:
            whole.append(sha)
            continue
        files = [FilePatch(path, {}) for path in unreadable]
        if readable := [f":(literal){path}" for path in blobs if missing.isdisjoint(blobs[path])]:
            for start in range(0, len(readable), _PATHS_BATCH):
                paths = readable[start : start + _PATHS_BATCH]
                text = run(top, "log", "--no-walk", *_PATCHES, sha, "--", *paths)
                files += [file for patch in _parse_patches(text) for file in patch.files]
        yield Patch(sha, files, whole=False)
    yield from _whole_patches(top, whole)


def _missing_objects(top: str, shas: Sequence[str]) -> set[str]:
    """The trees and blobs of these commits and their parents that a partial clone lacks. A commit counts as missing
    itself if its top tree or a parent's is."""
    family = {ids[0]: ids for ids in _id_rows(top, shas, "%H %P")}
    trees = dict(_id_rows(top, [sha for ids in family.values() for sha in ids], "%H %T"))
    commits, missing = list(trees), set[str]()
    for start in range(0, len(commits), _BATCH):
        listing = ("rev-list", "--no-walk", "--objects", "--quiet", "--missing=print")
        text = run(top, *listing, *commits[start : start + _BATCH], "--", timeout=300)
        missing.update(line.removeprefix("?") for line in text.split())
    return missing | {sha for sha, ids in family.items() if any(trees.get(id) in missing for id in ids)}


def _id_rows(top: str, shas: Sequence[str], fields: str) -> list[list[str]]:
    return [line.split() for text in _log_in_batches(top, shas, f"--format={fields}") for line in text.splitlines()]


def _changed_blobs(top: str, shas: Sequence[str], missing: set[str]) -> dict[str, dict[str, list[str]]]:
    """By commit and path, the ids of a changed file's old and new text. A commit that lacks a tree is left out."""
    shas = [sha for sha in shas if sha not in missing]
    try:
        text = "".join(_log_in_batches(top, shas, *_RAW))
    except GitFailure:  # A deeper tree is missing. Halving finds the commits that need it.
        if len(shas) == 1:
            return {}
        middle = len(shas) // 2
        return _changed_blobs(top, shas[:middle], missing) | _changed_blobs(top, shas[middle:], missing)
    changed = {}
    for entry in text.split("\0")[1:]:
        files = re.findall(r"(?m)^:\d+ \d+ (\w+) (\w+) \w+\t(.*)", entry)
        changed[entry.split()[0]] = {unquoted(path): [old, new] for old, new, path in files}
    return changed


def _max_age(since: int) -> str:
    return f"--max-age={max(since // 1000, 0)}"


def _log(top: str, *words: str, timeout: float = 60) -> list[Commit]:
    return _parse_commits(run(top, "log", *_COMMITS, *words, timeout=timeout))


def _log_in_batches(top: str, shas: Sequence[str], *options: str) -> Iterator[str]:
    """The log of just these commits. Anything that is not a full id is dropped, so none can act as an option."""
    ids = [sha for sha in dict.fromkeys(shas) if _FULL_ID.fullmatch(sha)]
    for start in range(0, len(ids), _BATCH):
        batch = ids[start : start + _BATCH]
        yield run(top, "log", "--no-walk=unsorted", "--ignore-missing", *options, *batch, "--", timeout=300)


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


def _parse_patches(text: str) -> Iterator[Patch]:
    """Read a log that was made with the options `_PATCHES`."""
    for entry in f"\n{text}".split("\n\0")[1:]:
        sha, *diffs = entry.split("\ndiff --git ")
        yield Patch(sha.strip(), [_parse_diff(diff) for diff in diffs])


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

"""What a repository says of itself: its contributing guide, decision records, README and commit messages.

Anyone may have written these, so they are redacted and bounded, and no link is followed.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from callimachus import core
from callimachus.distill import parts
from callimachus.distill.learning.passages import Passage
from callimachus.memory.scope import Scope
from callimachus.store import git
from callimachus.text.frame import one_line
from callimachus.text.passages import cuts
from callimachus.text.redact import redact
from callimachus.threads import exclusion

_PASSAGE = 1200
_LARGEST_FILE = 200_000
"""In bytes. The rest of a file is not read."""
_GUIDES, _RECORDS, _README, _COMMITS = 24_000, 36_000, 16_000, 24_000
"""How many characters are taken from each sort."""
_LONGEST_RECORD, _LONGEST_COMMIT = 4000, 800
_MOST_COMMITS = 500
_TEXT_SUFFIXES = ("", ".md", ".markdown", ".rst", ".txt", ".adoc")
_GUIDE_NAMES = ("contributing", "development", "developing", "hacking", "conventions", "styleguide", "style")
_GUIDE_FOLDERS = (".", ".github", "doc", "docs")
_RECORD_FOLDERS = {"adr", "adrs", "decisions", "decision-records", "architecture-decisions"}
_NOT_PROSE = re.compile(r"(?m)^[ \t]*(?:\[?!\[|</?[a-zA-Z]|\[[^\]\n]{1,100}\]: ).*$")
"""Lines of badges, pictures, HTML and link targets."""
_TRAILER = re.compile(r"(?m)^[A-Za-z]+(?:-[A-Za-z]+)+: .*$")


def of(scope: Scope) -> list[Passage]:
    """The passages of a project's documents and commit messages. An excluded project has none."""
    if not os.path.isdir(scope.folder) or exclusion.is_excluded(_as_header(scope)):
        return []
    paths = [path for path in _files(scope) if path.suffix.lower() in _TEXT_SUFFIXES]
    guides = [path for path in paths if path.stem.lower() in _GUIDE_NAMES and str(path.parent) in _GUIDE_FOLDERS]
    records = [path for path in paths if _RECORD_FOLDERS.intersection(map(str.lower, path.parent.parts))]
    readmes = [path for path in paths if path.stem.lower() == "readme" and str(path.parent) in (".", ".github")]
    # Decision records are numbered or dated. If they do not all fit, the latest matter most.
    latest_records = _first(_RECORDS, (p for path in records[::-1] for p in _read(scope, path, _LONGEST_RECORD)))
    found = [
        *_first(_COMMITS, _commits(scope))[::-1],
        *sorted(latest_records, key=lambda passage: passage.cites or ""),
        *_first(_README, (passage for path in readmes for passage in _read(scope, path, _README))),
        *_first(_GUIDES, (passage for path in guides for passage in _read(scope, path, _GUIDES))),
    ]
    return list({passage.key: passage for passage in found}.values())


def _as_header(scope: Scope) -> core.Header:
    header: core.Header = {"cwd": scope.folder, "root": scope.root}
    if scope.remote:
        header["remote"] = scope.remote
    return header


def _files(scope: Scope) -> list[PurePosixPath]:
    """The files that git tracks, or outside git those at the top of the folder."""
    names = git.run(scope.top, "ls-files", "-z").split("\0") if scope.top else os.listdir(scope.folder)
    return sorted(PurePosixPath(name) for name in names if name)


def _first(size: int, passages: Iterable[Passage]) -> list[Passage]:
    """As many passages as fit in `size` characters."""
    taken = []
    for passage in passages:
        size -= len(passage.text)
        if size < 0:
            break
        taken.append(passage)
    return taken


def _read(scope: Scope, path: PurePosixPath, size: int) -> list[Passage]:
    file = Path(scope.folder).resolve() / path
    with suppress(OSError, RuntimeError):
        if file.resolve() == file and file.is_file():
            with file.open("rb") as opened:
                # Redacting also takes out the block that `callimachus agents` writes.
                text = _NOT_PROSE.sub("", redact(core.decode_text(opened.read(_LARGEST_FILE), "replace")))
            pieces = (text[start:end] for start, end in cuts(text, 0, len(text), _PASSAGE))
            return _first(size, (_passage(piece, str(path)) for piece in pieces if parts.can_be_quoted(piece)))
    return []


def _commits(scope: Scope) -> Iterator[Passage]:
    """The latest commits that have more than a subject, since the reason for a change stands in the body."""
    if scope.top and git.has_commits(scope.top):
        for commit in git.messages(scope.top, _MOST_COMMITS):
            subject, _, body = redact(commit.message[:_LARGEST_FILE]).partition("\n")
            if parts.can_be_quoted(body := _TRAILER.sub("", body)):
                text = one_line(f"{subject}: {body}", _LONGEST_COMMIT)
                yield _passage(text, f"commit {commit.sha[:10]}")._replace(written_at=commit.authored_at)


def _passage(text: str, cites: str) -> Passage:
    text = one_line(text)
    return Passage(core.digest(parts.folded(text)), text, [], one_line(redact(cites), 200))

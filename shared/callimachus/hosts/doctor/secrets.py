"""List the agents' own transcripts that hold secrets. No result holds a secret, or any other word of a transcript."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import closing
from typing import TypedDict

import apsw

from callimachus.hosts.doctor.queries import NothingIndexed, opened_index
from callimachus.indexing.refresh import discover, present_roots
from callimachus.indexing.report import Progress
from callimachus.sources import raw
from callimachus.sources.transcript import Reading
from callimachus.store.index import Db, Problem
from callimachus.text.redact import redact, secrets_in

_MOST_TEXTS_KEPT = 200_000


class KindCount(TypedDict):
    kind: str
    count: int
    """How many different values there are."""


class ExposedFile(TypedDict):
    source: str
    path: str
    secrets: list[KindCount]


class Exposure(TypedDict):
    files_read: int
    secrets: list[KindCount]
    """Over all files. A value that several hold counts once."""
    files: list[ExposedFile]
    problems: list[Problem]


def scan(progress: Progress | None = None) -> Exposure:
    """Read every transcript of every enabled source in full. One that cannot be read is listed as a problem."""
    source_by_path, problems = _transcripts()
    exposed: list[ExposedFile] = []
    everywhere: dict[int, str] = {}
    for done, (path, source) in enumerate(sorted(source_by_path.items()), 1):
        kinds, problem = _read(path)
        if kinds:
            exposed.append({"source": source, "path": path, "secrets": _counted(kinds)})
            everywhere |= kinds
        if problem:
            problems.append({"source": source, "path": path, "problem": problem})
        if progress:
            progress(done, len(source_by_path))
    return {"files_read": len(source_by_path), "secrets": _counted(everywhere), "files": exposed, "problems": problems}


def _transcripts() -> tuple[dict[str, str], list[Problem]]:
    """Each file's source by its path, and what went wrong in listing them."""
    try:
        with opened_index() as db:
            return _listed(db)
    except NothingIndexed:  # The index only adds the projects that some agents keep their history in.
        with closing(Db(":memory:")) as db:
            db.execute("CREATE TABLE aliases (alias)")
            return _listed(db)


def _listed(db: Db) -> tuple[dict[str, str], list[Problem]]:
    items, problems = discover(db)
    found = {
        path: source for source, roots in present_roots(db).items() for path in raw.prompt_histories(source, roots)
    }
    for (source, _), item in items.items():
        if item.stamp != "link":  # One that leads out of a repository, which is not followed.
            found |= dict.fromkeys(filter(os.path.exists, raw.files_of(source, item)), source)
    return found, problems


def _read(path: str) -> tuple[dict[int, str], str]:
    """The kind of each secret in a file by a hash of its value, and why the file could not be read in full."""
    kinds: dict[int, str] = {}
    seen: set[int] = set()  # Agents write most texts several times.
    reading = Reading()
    try:
        for text in raw.texts_in(path, reading):
            if hash(text) in seen:
                continue
            if len(seen) < _MOST_TEXTS_KEPT:
                seen.add(hash(text))
            for start, end, kind in secrets_in(text):
                kinds.setdefault(hash(text[start:end]), kind)
    except OSError as error:
        return kinds, f"cannot be read: {error.strerror}"
    except (ValueError, apsw.Error) as error:
        return kinds, f"cannot be read: {redact(str(error))[:200]}"
    return kinds, reading.problem


def _counted(kinds: dict[int, str]) -> list[KindCount]:
    return [{"kind": kind, "count": count} for kind, count in sorted(Counter(kinds.values()).items())]

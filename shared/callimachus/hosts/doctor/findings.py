"""What a check reports, and how it looks at a cache without changing it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict

from callimachus import core
from callimachus.store import index
from callimachus.store.index import Db

REBUILD = "run `callimachus index --rebuild`"


class Finding(TypedDict):
    check: str
    state: Literal["ok", "note", "fault"]
    text: str
    fix: str | None
    details: core.Json


class Result(NamedTuple):
    """A finding, before it is given the name of its check."""

    state: Literal["ok", "note", "fault"]
    text: str
    fix: str | None
    details: core.Json


def ok(text: str, **details: object) -> Result:
    return Result("ok", text, None, details)


def note(text: str, fix: str | None = None, **details: object) -> Result:
    return Result("note", text, fix, details)


def fault(text: str, fix: str, **details: object) -> Result:
    return Result("fault", text, fix, details)


class NothingIndexed(Exception):
    """Ends a check that needs the index. The check `last pass` says why there is none."""


@contextmanager
def looking_at(path: Path) -> Iterator[Db]:
    with closing(core.connect(path, 5)) as db:
        db.execute("PRAGMA query_only = ON")
        with db:  # One snapshot, whatever an indexer commits meanwhile.
            yield db


@contextmanager
def opened_index() -> Iterator[Db]:
    path = index.folder() / "index.db"
    if not path.exists():
        raise NothingIndexed
    with looking_at(path) as db:
        if db.execute("PRAGMA user_version").get != 1:
            raise NothingIndexed
        yield db

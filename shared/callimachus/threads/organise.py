"""Star and tag threads by the id that a user gives, and check a link between folders."""

from __future__ import annotations

from callimachus import core
from callimachus.store import index, marks
from callimachus.store.index import Db
from callimachus.threads import listing
from callimachus.threads.listing import Thread


def star(db: Db, id: str, *, on: bool) -> Thread:
    """Give a thread its star or take it away, and return the thread."""
    number = listing.find(db, id)
    marks.star(listing.id_of(db, number), on)
    return listing.describe(db, [number])[0]


def tag(db: Db, id: str, tags: list[str], *, on: bool) -> Thread:
    """Give a thread some tags or take them away, and return the thread."""
    number = listing.find(db, id)
    marks.tag(listing.id_of(db, number), tags, on)
    return listing.describe(db, [number])[0]


def any_thread_under(db: Db, folder: str) -> bool:
    """Whether any thread ran in a folder or below it. If none did, linking the folder has no effect yet."""
    known = index.column(db, "SELECT cwd FROM threads UNION SELECT root FROM threads")
    return any(core.is_within(core.normal_path(path), folder) for path in known if path)

"""What a project is for, in a sentence or two."""

from __future__ import annotations

from collections.abc import Iterable

from callimachus import core
from callimachus.memory.scope import Scope, at
from callimachus.store import journal
from callimachus.store.index import Db
from callimachus.threads import projects
from callimachus.threads.projects import Project

LONGEST = 400


def of(scope: Scope) -> str | None:
    return _of_each([scope])[0]


class Described(Project):
    purpose: str | None


def of_projects(db: Db) -> list[Described]:
    found = projects.listing(db)
    known = core.journal_stamp(journal.PURPOSE)
    texts = _of_each(at(p["project"])._replace(remote=p["remote"]) for p in found) if known else [None] * len(found)
    return [{**project, "purpose": text} for project, text in zip(found, texts, strict=True)]


def _of_each(scopes: Iterable[Scope]) -> list[str | None]:
    records = core.read_journal(journal.PURPOSE)
    return [(own[-1].get("text") or None) if (own := scope.own(records)) else None for scope in scopes]


def save(scope: Scope, text: str) -> str:
    """An empty text removes it."""
    from callimachus.memory.record import checked_text

    text = checked_text(text, "the purpose", LONGEST)
    core.write_journal(journal.PURPOSE, [{"text": text, "root": scope.root, "remote": scope.remote}])
    return text

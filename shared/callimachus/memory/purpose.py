"""What a project is for, in a sentence or two."""

from typing import TypedDict

from callimachus import core
from callimachus.memory.scope import Scope, at
from callimachus.store import journal
from callimachus.store.index import Db
from callimachus.threads import projects
from callimachus.threads.projects import Project

LONGEST = 400


class Purpose(TypedDict):
    project: str
    purpose: str | None


class Described(Project):
    purpose: str | None


def of(scope: Scope) -> str | None:
    """A project's purpose, or None if it has none."""
    return _latest(scope.own(core.read_journal(journal.PURPOSE)))


def of_projects(db: Db) -> list[Described]:
    """Every project that has history, with its purpose."""
    records = core.read_journal(journal.PURPOSE)
    described: list[Described] = []
    for project in projects.listing(db):
        # Finding a scope reads the disk, which is wasted when no project has a purpose.
        own = at(project["project"])._replace(remote=project["remote"]).own(records) if records else []
        described.append({**project, "purpose": _latest(own)})
    return described


def _latest(records: list[core.Json]) -> str | None:
    if not records:
        return None
    from callimachus.text.redact import redact

    return redact(records[-1].get("text") or "") or None  # Older rules may have let a secret in.


def save(scope: Scope, text: str) -> Purpose:
    """Set a project's purpose. An empty text removes it."""
    from callimachus.memory.record import checked_text

    text = checked_text(text, "the purpose", LONGEST)
    core.write_journal(journal.PURPOSE, [{"text": text, **scope.stamp()}])
    return {"project": scope.root, "purpose": text or None}

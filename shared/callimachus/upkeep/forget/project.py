"""Find the project that is to be forgotten, and what the journal holds about it."""

from __future__ import annotations

import os
from typing import NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.memory import purpose, scope
from callimachus.memory.editor import Editor
from callimachus.memory.model import Fact
from callimachus.memory.scope import EVERYWHERE, Scope
from callimachus.store import journal, tombstones
from callimachus.store.index import Db
from callimachus.threads import projects
from callimachus.upkeep.forget import fact as fact_erasure
from callimachus.upkeep.forget.excluded import ExcludedThreads, WorkingFolder


class ProjectToForget(NamedTuple):
    key: str
    home: Scope


class ProjectMemory(NamedTuple):
    """What goes with a project besides its threads."""

    facts: list[Fact]
    purpose: str | None
    tombstones: list[Json]


def find(db: Db, text: str, here: str, excluded: ExcludedThreads) -> ProjectToForget:
    """The project that a folder, a name or a remote means, also if all of its threads are excluded."""
    found = {}
    for place in excluded.by_place():
        if _means(text, place):
            home = scope.at(place.folder)
            key = projects.key_at(db, place.folder)
            if key == place.folder and place.remote:  # The folder is gone, and no indexed thread knows it.
                key = place.remote
            found[key] = home._replace(remote=home.remote or place.remote)
    try:
        home = scope.named(db, text, here)
    except core.Failure:
        if not found or _indexed_with_name(db, text) > 1:
            raise
    else:
        key = _key_of(db, text, home)
        if not found or not _is_path(text):
            found.setdefault(key, home._replace(remote=home.remote or (None if core.is_full_path(key) else key)))
    if len(found) > 1:
        folders = ", ".join(sorted(home.root for home in found.values()))
        raise core.Failure(f"{len(found)} projects are called {text}", f"give one of their folders: {folders}")
    return ProjectToForget(*found.popitem())


def _is_path(text: str) -> bool:
    return text.startswith(("/", ".", "~", "\\")) or text[1:2] == ":"


def _means(text: str, place: WorkingFolder) -> bool:
    """Whether a text is the folder, the name or the remote of a place. A folder that exists speaks for itself."""
    if _is_path(text):
        return projects.full_path(text) == place.folder and not os.path.isdir(place.folder)
    is_its_remote = place.remote == (core.normal_remote(text) or text.lower())
    return is_its_remote or text.lower() == place.folder.rpartition("/")[2].lower()


def _indexed_with_name(db: Db, name: str) -> int:
    return int(db.execute("SELECT count(*) FROM projects WHERE name = ? COLLATE NOCASE", (name,)).get)


def _key_of(db: Db, text: str, home: Scope) -> str:
    try:
        return projects.find(db, text)
    except core.Failure:
        if _indexed_with_name(db, text) > 1:
            raise
        return projects.key_at(db, home.home)  # It has memory, but no indexed thread.


def memory_of(home: Scope) -> ProjectMemory:
    """A project's purpose, and those of its facts that were never shared. Global facts are not the project's."""
    editor = Editor(home)
    records = editor.records
    lines = {
        id: line
        for id, line in records.own_lines.items()
        if line.get("root") != EVERYWHERE.root and records.visibility(id) != "shared"
    }
    facts = [fact for id, fact in editor.facts.items() if id in lines]
    purposes = [record for record in home.own(core.read_journal(journal.PURPOSE)) if record.get("text")]
    # How far its documents were read is filed like its purpose, under no thread, and is forgotten in the same way.
    progress = home.own([record for record in core.read_journal(journal.LEARNED) if "thread" not in record])
    erasing = [*fact_erasure.tombstones_for(editor, facts), *map(tombstones.for_purpose, [*purposes, *progress])]
    return ProjectMemory(facts, purpose.of(home), erasing)

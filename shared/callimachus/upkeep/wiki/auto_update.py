"""The wiki that the setting wiki.folder names, which follows memory without being asked."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from callimachus import __version__, core
from callimachus.sources.claude_code import auto_memory
from callimachus.store import archive, export_log, fact_files, index, journal, settings
from callimachus.store.index import Db
from callimachus.upkeep.wiki import contents, folder

_TOPICS = (journal.FACTS, journal.PURPOSE, journal.DISTILLED, journal.TOMBSTONES, journal.LINKS, journal.PUBLISHED)


def location() -> Path | None:
    """The wiki's folder. None unless the setting is a full path, since the background pass has no working folder to
    start from."""
    named = os.path.expanduser(core.setting("wiki.folder"))
    return folder.resolved(named) if os.path.isabs(named) else None


def _inputs(db: Db, where: Path, private: bool) -> str:
    """Changes when a page would. Newly edited files, which only bear on topics, wait for the next change."""
    stamps = [*map(core.journal_stamp, _TOPICS)]
    paths = [core.settings_path(), *export_log.notes_near(where).values()]
    if private:
        paths.append(index.playbooks_path())
        stamps.append(archive.generation())  # The latest conversations may have gone on.
    for project in contents.scopes(db).values():
        if project.top:
            stamps += [project.top, fact_files.stamp(project.top)]
        if private:
            paths += auto_memory.files((project.root, *project.former))
    stamps += map(core.stamp, paths)
    return core.digest(__version__, str(contents.known_threads(db)), *map(str, paths), *stamps)


def _pages_stamp(where: Path) -> str:
    return core.digest(*(f"{name} {core.stamp(path)}" for name, path in folder.possible_pages(where).items()))


def update(db: Db) -> None:
    """Write the wiki again if memory or its pages have changed. It shows private facts if the last `wiki` command on
    that folder did."""
    where = location()
    if where is None:
        raise core.Failure("wiki.folder is not a full path", "set it with `callimachus wiki DIR --keep`")
    if not where.parent.is_dir():  # Perhaps a disk that is unplugged.
        raise core.Failure(
            f"{where.parent} is not there", "restore it, or run `callimachus wiki DIR --keep` for another"
        )
    private = export_log.wikis().get(where, False)
    export_log.note_wiki(where, private)
    inputs, stamp_file = _inputs(db, where, private), index.folder() / "wiki.stamp"
    with suppress(FileNotFoundError):
        if stamp_file.read_bytes() == f"{inputs} {_pages_stamp(where)}".encode():
            return
    folder.write(db, where, private=private)
    core.replace_file(stamp_file, f"{inputs} {_pages_stamp(where)}".encode())


def write_now(db: Db, where: Path | None, *, private: bool, keep: bool) -> folder.WikiReport:
    """Write a wiki because the user asked, by default the one that is kept up to date. With `keep` it becomes that."""
    where = where or location()
    if where is None:
        raise core.BadUsage("say where to write it: `callimachus wiki DIR`")
    report = folder.write(db, where, private=private)
    if keep:
        settings.save("wiki.folder", str(where))
    return report

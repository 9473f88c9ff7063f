"""Find a project by its folder or name, and keep the user's links. `grouping.py` sorts threads into projects.

A project's key is its remote if it has one, else its folder. Keys are derived, so only the cache holds them.
"""

import json
import os
from collections.abc import Iterable
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.core import is_within, normal_path
from callimachus.store import index, journal, occupants
from callimachus.store.index import Db

ROOTS_STAMP = "roots_stamp"
KNOWN_ROOTS = "roots"
"""A key of the index's `meta`: the repositories' folders at the last grouping, each with its earlier occupants."""


class Repository(NamedTuple):
    root: str | None
    remote: str | None


class Project(TypedDict):
    project: str
    name: str
    remote: str | None
    exists: bool
    threads: int
    sources: list[str]
    updated_at: str | None


def full_path(text: str) -> str:
    """The full path of a folder that the user typed. One from another system, such as C:\\work, stays as it is."""
    if "\0" in text:
        raise core.BadUsage("a path cannot hold a NUL character", "take it out")
    return normal_path(text if core.is_full_path(text) else os.path.abspath(os.path.expanduser(text)))


def repository_at(folder: str) -> Repository:
    """The repository that holds a folder. A folder outside git stands for itself."""
    checkout = core.find_checkout(folder)
    return Repository(checkout.root, checkout.remote) if checkout else Repository(normal_path(folder), None)


def links() -> dict[str, Repository]:
    """The folders that the user has linked, each with the repository that it counts for.

    At either end, a link stays with the repository that was there when it was made.
    """
    found = {_linked_folder(record): _link_target(record) for record in _link_records().values()}
    for folder in found:  # A folder that was linked to one that has since moved follows it.
        for _ in found:
            root = found[folder].root or ""
            if (moved := enclosing(root, found)) is None or is_within(found[moved].root or "", moved):
                break
            found[folder] = found[moved]
    return found


def _link_records() -> dict[str, core.Json]:
    """The links in force, by the folder that they name."""
    latest = {str(record.get("folder")): record for record in core.read_journal(journal.LINKS)}
    return {folder: record for folder, record in latest.items() if isinstance(record.get("root"), str)}


def _linked_folder(record: core.Json) -> str:
    history, at = occupants.FolderHistory(str(record.get("folder"))), occupants.of_record(record).at
    if at >= history.present["since"]:
        return history.root
    # The link says that the folder held its target then, which shows a reuse even if no thread does.
    seen = occupants.Sighting(record.get("remote"), None, at, in_git=True)
    history.learn([seen])
    return history.folder_of(history.occupant_of(seen))


def _link_target(record: core.Json) -> Repository:
    history = occupants.FolderHistory(record["root"])
    history.learn([occupants.of_record(record)])
    return Repository(history.folder_for(record), record.get("remote"))


def link(old: str, target: str) -> Repository:
    """Count everything that happened under the folder `old` as work on the repository at `target`.

    If `target` is a repository that another has replaced in `old`, the newer one is left out.
    """
    if not os.path.isdir(full_path(target)):
        raise core.Failure(f"{target} is not a folder", "give the place where the repository is now")
    repository = repository_at(full_path(target))
    there = occupants.FolderHistory(repository.root or full_path(target))
    there.ask_git()
    history = occupants.FolderHistory(full_path(old))
    same = history.named_by(occupants.Sighting(repository.remote, there.first_commit, core.now()))
    folder = history.folder_of(same or history.present)
    core.write_journal(journal.LINKS, [{"folder": folder, **repository._asdict(), "first_commit": there.first_commit}])
    return repository


def unlink(old: str) -> None:
    """Undo the link of a folder."""
    linked = _link_records()
    folders = [folder for folder in linked if full_path(old) in (folder, occupants.real_folder(folder))]
    if not folders:
        raise core.Failure(f"{old} is not linked", f"the links are: {', '.join(linked) or 'none'}")
    core.write_journal(journal.LINKS, [{"folder": folder, "root": None} for folder in folders])


def enclosing(path: str, folders: Iterable[str]) -> str | None:
    """The deepest of the folders that holds the path."""
    return max((folder for folder in folders if is_within(path, folder)), key=len, default=None)


def folders_above(path: str) -> list[str]:
    """A normal path and the folders that hold it, deepest first."""
    above = [path[:end] or "/" for end in range(len(path) - 1, -1, -1) if path[end] == "/"]
    return [path, *above]


def key_at(db: Db, folder: str) -> str:
    """The project that a folder belongs to, whether or not it has any history."""
    folder = normal_path(folder)
    linked = links()
    old = enclosing(folder, linked)
    checkout = None if old or occupants.real_folder(folder) != folder else core.find_checkout(folder)
    if checkout:
        return _key_of_checkout(db, checkout)
    root, remote = linked[old] if old else Repository(folder, None)
    return _aliased(db, root, remote, folder, normal_path(os.path.realpath(folder))) or remote or root or folder


def key_here(db: Db) -> str | None:
    """The project of the working folder, or None if that folder has been deleted."""
    try:
        folder = os.getcwd()
    except OSError:
        return None
    return key_at(db, folder)


def _key_of_checkout(db: Db, checkout: core.Checkout) -> str:
    """Hooks do not wait for the index to catch up, so what it says of a folder may be about an earlier repository."""
    root, remote = checkout.root, checkout.remote
    replaced = occupants.FolderHistory(root).labels()
    known = _known_roots(db).get(root)
    if known == replaced:
        return _aliased(db, root, remote) or remote or root
    if replaced:
        return _aliased(db, remote) or remote or f"{root}@new"
    was_a_plain_folder = _aliased(db, root) == root
    return root if was_a_plain_folder else _aliased(db, remote) or remote or root


def _aliased(db: Db, *aliases: str | None) -> str | None:
    """The project of the first of these folders and remotes that the index knows."""
    for alias in aliases:
        if key := db.execute("SELECT project FROM aliases WHERE alias = ?", (alias,)).get:
            return str(key)
    return None


def _known_roots(db: Db) -> dict[str, list[str]]:
    return dict(json.loads(index.get_meta(db, KNOWN_ROOTS) or "{}"))


def know_their_repositories(db: Db) -> bool:
    """False once a project's folder has got another repository, until the threads are grouped again."""
    return bool(index.get_meta(db, ROOTS_STAMP) == occupants.stamp(_known_roots(db)))


def find(db: Db, text: str) -> str:
    """The project meant by a folder, a remote or a name. Whole keys are compared, never parts of them."""
    if not text.strip():
        raise core.BadUsage("the project is empty", "give its folder or its name")
    is_path = text[0] in "/.~\\" or text[1:2] == ":"
    if not is_path:
        remote = core.normal_remote(text) or text.lower()
        named = index.rows(
            db, "SELECT key, path FROM projects WHERE name = ? COLLATE NOCASE OR remote = ?", text, remote
        )
        if len(named) > 1:
            paths = ", ".join(path for _, path in named)
            raise core.Failure(f"{len(named)} projects are called {text}", f"give one of their folders: {paths}")
        if named:
            return str(named[0][0])
    key = key_at(db, full_path(text))
    # Any word is also a path below the working folder, so a mistyped name would otherwise mean the current project.
    is_known = index.rows(db, "SELECT 1 FROM projects WHERE key = ?", key) and (is_path or key != key_here(db))
    if not os.path.isdir(full_path(text)) and not is_known:
        raise core.Failure(f"no project is called {text}", "`callimachus projects` lists them")
    return key


def folders_of(db: Db, key: str) -> list[str]:
    """Every folder in which work on a project is known to have happened."""
    aliases = index.column(db, "SELECT alias FROM aliases WHERE project = ?", key)
    return [alias for alias in aliases if core.is_full_path(alias)]


def listing(db: Db) -> list[Project]:
    """Every project with a shown thread, most recently active first."""
    found = index.rows(
        db,
        "SELECT p.path, p.name, p.remote, sum(NOT t.subagent), group_concat(DISTINCT t.source), max(t.updated_at) "
        "FROM projects p JOIN shown_threads t ON t.project = p.key GROUP BY p.key ORDER BY 6 DESC, 1",
    )
    return [
        {
            "project": path,
            "name": name,
            "remote": remote,
            "exists": os.path.isdir(path),
            "threads": count,
            "sources": sorted(names.split(",")),
            "updated_at": core.iso(at) if at else None,
        }
        for path, name, remote, count, names, at in found
    ]

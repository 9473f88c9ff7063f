"""Group threads into projects, from the evidence kept with each thread and from the user's links.

A project's key is its remote if it has one, else its folder. Keys are derived, so only the cache holds them.
"""

import os
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.core import is_within, normal_path
from callimachus.store import index, journal
from callimachus.store.index import Db

_WORKTREE_FOLDERS = ("/.claude/worktrees/", "/.worktrees/")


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
    """The folders that the user has linked, each with the repository that it counts for."""
    found: dict[str, Repository] = {}
    for record in core.read_journal(journal.LINKS):
        found.pop(str(record.get("folder")), None)
        if isinstance(record.get("root"), str):
            found[str(record.get("folder"))] = Repository(record["root"], record.get("remote"))
    for folder in found:  # A folder that was linked to one that has since moved follows it.
        for _ in found:
            root = found[folder].root or ""
            if (moved := enclosing(root, found)) is None or is_within(found[moved].root or "", moved):
                break
            found[folder] = found[moved]
    return found


def link(old: str, target: str) -> Repository:
    """Count everything that happened under the folder `old` as work on the repository at `target`."""
    if not os.path.isdir(full_path(target)):
        raise core.Failure(f"{target} is not a folder", "give the place where the repository is now")
    repository = repository_at(full_path(target))
    core.write_journal(journal.LINKS, [{"folder": full_path(old), **repository._asdict()}])
    return repository


def unlink(old: str) -> None:
    """Undo the link of a folder."""
    if full_path(old) not in links():
        raise core.Failure(f"{old} is not linked", f"the links are: {', '.join(links()) or 'none'}")
    core.write_journal(journal.LINKS, [{"folder": full_path(old), "root": None}])


def enclosing(path: str, folders: Iterable[str]) -> str | None:
    """The deepest of the folders that holds the path."""
    return max((folder for folder in folders if is_within(path, folder)), key=len, default=None)


def derive(db: Db) -> None:
    """Give every thread its project. The result depends on the evidence alone, not on its order."""
    evidence = index.rows(
        db,
        "SELECT cwd, root, remote, count(*) FROM threads WHERE cwd IS NOT NULL "
        "GROUP BY 1, 2, 3 ORDER BY max(updated_at), 1",
    )
    linked = links()
    known = {root: Repository(root, remote) for _, root, remote, _ in evidence if root}
    known |= {normal_path(cwd): Repository(root, remote) for cwd, root, remote, _ in evidence if root}
    known |= {repository.root: repository for repository in linked.values() if repository.root}
    # A vanished worktree shows that the folder around it was a repository, if anyone worked there too.
    cwds = {normal_path(row[0]) for row in evidence}
    for cwd in cwds:
        for top in cwds.intersection(cwd.partition(name)[0] for name in _WORKTREE_FOLDERS if name in cwd):
            known.setdefault(top, Repository(top, None))
    placed = [_place(normal_path(cwd), Repository(root, remote), linked, known) for cwd, root, remote, _ in evidence]

    # A root follows its present remote, else the last one seen, so adding or renaming one splits nothing.
    remotes = {root: remote for root, remote in placed if root and remote}
    for top in {root for root, _ in placed if root}:
        if (checkout := core.find_checkout(top)) and checkout.root == top and checkout.remote:
            remotes[top] = checkout.remote
    in_use = set(remotes.values())
    renamed = {remote: remotes[root] for root, remote in placed if root and remote and remote not in in_use}

    aliases: dict[str, str] = {}
    folders: dict[str, Counter[str]] = {}
    assigned = []
    for (cwd, old_root, old_remote, count), (root, remote) in zip(evidence, placed, strict=True):
        home = root or normal_path(cwd)
        key = renamed.get(remote, remote) if remote else remotes.get(home, home)
        folders.setdefault(key, Counter())[home] += count
        aliases |= dict.fromkeys(filter(None, (home, normal_path(cwd), remote)), key)
        assigned.append((cwd, old_root, old_remote, key))
    aliases |= {root: remote for root, remote in remotes.items() if remote in folders}

    db.execute("DELETE FROM projects; DELETE FROM aliases")
    db.executemany("INSERT INTO aliases VALUES (?, ?)", aliases.items())
    for key, counts in folders.items():
        path = min(counts, key=lambda folder: (not os.path.isdir(folder), -counts[folder], folder))
        remote = None if key in counts else key
        db.execute("INSERT INTO projects VALUES (?, ?, ?, ?)", (key, path, path.rpartition("/")[2] or path, remote))
    keys = {tuple(row[:3]): row[3] for row in assigned}
    threads = index.rows(db, "SELECT no, project, cwd, root, remote FROM threads WHERE cwd IS NOT NULL")
    moves = [(keys[row[2:]], row[0]) for row in threads if keys[row[2:]] != row[1]]
    db.executemany("UPDATE threads SET project = ? WHERE no = ?", moves)


def _place(cwd: str, seen: Repository, linked: dict[str, Repository], known: dict[str, Repository]) -> Repository:
    if old := enclosing(cwd, linked) or (seen.root and enclosing(seen.root, linked)):
        return linked[old]
    if seen.root:
        return seen
    if checkout := core.find_checkout(cwd):
        return Repository(checkout.root, seen.remote or checkout.remote)
    home = normal_path(os.path.expanduser("~"))
    if folder := enclosing(cwd, (folder for folder in known if folder != home)):
        return Repository(known[folder].root, seen.remote or known[folder].remote)
    return Repository(normal_path(os.path.realpath(cwd)) if os.path.isdir(cwd) else cwd, seen.remote)


def key_at(db: Db, folder: str) -> str:
    """The project that a folder belongs to, whether or not it has any history."""
    folder = normal_path(folder)
    linked = links()
    old = enclosing(folder, linked)
    root, remote = linked[old] if old else repository_at(folder)
    for alias in (root, remote, folder, normal_path(os.path.realpath(folder))):
        if key := db.execute("SELECT project FROM aliases WHERE alias = ?", (alias,)).get:
            return str(key)
    return remote or root or folder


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
    if not os.path.isdir(full_path(text)) and not index.rows(db, "SELECT 1 FROM projects WHERE key = ?", key):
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

"""Sort threads into projects, from the evidence kept with each thread and from the user's links.

It takes four steps:

1. Threads of a repository that another has replaced in its folder are moved to the folder that it now goes by.
2. Each thread is placed in a repository, by the first of `_RULES` that knows one. Those whose folder is gone, and
   that no rule ties to a real repository, are left to `vanished.py`.
3. Repositories that share a remote get one key.
4. The projects, their aliases and the threads' keys are written.

That looks at every thread and every project's folder. Most new threads ran where the last one did, so `derive` also
notes the usual evidence of each folder, and `join` gives such a thread its project directly.
"""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from callimachus import core
from callimachus.core import normal_path
from callimachus.store import index, occupants
from callimachus.store.index import Db
from callimachus.store.occupants import FolderHistory, Sighting
from callimachus.threads import clones, exclusion, projects, suggestions, vanished
from callimachus.threads.projects import Repository, enclosing

_WORKTREE_FOLDERS = ("/.claude/worktrees/", "/.worktrees/")
_USUAL, _DERIVED_AT = "usual_evidence", "grouped_at"
"""Keys of the index's `meta`."""
_USUAL_LASTS = core.DAY // 24
"""Folders move and clones fetch commits with no word to us, so after this long a new thread has all looked at again."""
_FindCheckout = Callable[[str], core.Checkout | None]
"""`core.find_checkout`, with its answers kept for one grouping."""


class _Evidence(NamedTuple):
    """What a thread says about where it ran. Threads with equal evidence are placed together."""

    cwd: str
    root: str | None
    remote: str | None
    inferred: Repository | None = None
    """The repository that `vanished.py` found for it."""


class _Thread(NamedTuple):
    number: int
    project: str | None
    evidence: _Evidence
    sighting: Sighting


class _Surroundings(NamedTuple):
    """What the rules know besides one thread's own evidence."""

    links: dict[str, Repository]
    repositories: dict[str, Repository]
    """The repository of each folder that is known to be, or to have been, in one."""
    checkout_at: _FindCheckout


def derive(db: Db) -> dict[str, Repository]:
    """Give every thread its project. The result depends on the evidence alone, not on its order.

    Returns the vanished folders whose repository was inferred, each with that repository.
    """
    links = projects.links()
    histories: dict[str, FolderHistory] = {}
    checkout_at = cache(core.find_checkout)
    threads = _without_reused_folders(_threads(db), histories, checkout_at)
    # The latest comes last, so that it wins wherever two disagree.
    evidence = list(dict.fromkeys(thread.evidence for thread in reversed(threads)))[::-1]
    around = _Surroundings(links, _known_repositories(evidence, links), checkout_at)
    places = {each: _place(each, around) for each in evidence}
    checkouts = _checkouts({place.root for place in places.values() if place.root}, checkout_at)
    threads = _with_inferred(db, threads, places, around, checkouts)
    places = {thread.evidence: thread.evidence.inferred or places[thread.evidence] for thread in reversed(threads)}
    places = dict(reversed(places.items()))
    keys = _keys(list(places.values()), checkout_at)
    _write(db, threads, places, keys)
    index.set_meta(db, _USUAL, json.dumps(_usual_evidence(db, places, keys, checkouts)))
    index.set_meta(db, _DERIVED_AT, core.now())

    in_use = {place.root for place in places.values()}
    for root in {checkout.root for checkout in checkouts if checkout.root in in_use} - histories.keys():
        histories[root] = FolderHistory(root)
    roots = {root: histories[root].labels() for root in sorted(histories)}
    index.set_meta(db, projects.KNOWN_ROOTS, json.dumps(roots))
    index.set_meta(db, projects.ROOTS_STAMP, occupants.stamp(roots))
    return {each.cwd: each.inferred for each in places if each.inferred}


def join(db: Db, changed: Iterable[str]) -> bool:
    """Give each new thread the project of the others that have its evidence. False if that takes `derive`.

    `changed` holds the ids of threads of vanished folders that have gained messages, but no clue from git.
    """
    threads = _threads(
        db,
        "no IN (SELECT no FROM threads WHERE project IS NULL "
        "UNION SELECT no FROM threads WHERE id IN (SELECT value FROM json_each(?)))",
        index.as_list(changed),
    )
    if not threads:
        return True
    if not 0 <= core.now() - (index.get_meta(db, _DERIVED_AT) or 0) < _USUAL_LASTS:
        return False
    usual = json.loads(index.get_meta(db, _USUAL))
    keys = {evidence: usual.get(_mark(evidence)) for evidence in {thread.evidence for thread in threads}}
    if not all(keys.values()):
        return False
    histories: dict[str, FolderHistory] = {}
    _without_reused_folders(threads, histories, cache(core.find_checkout))
    if any(history.replaced for history in histories.values()):
        return False
    db.executemany("UPDATE threads SET project = ? WHERE no = ?", [(keys[t.evidence], t.number) for t in threads])
    return True


def _mark(evidence: _Evidence) -> str:
    """Stands for some evidence for as long as its folder neither comes nor goes."""
    return core.digest(evidence.cwd, evidence.root or "", evidence.remote or "", str(os.path.isdir(evidence.cwd)))


def _usual_evidence(
    db: Db, places: dict[_Evidence, Repository], keys: "_Keys", checkouts: list[core.Checkout]
) -> dict[str, str]:
    """By its mark, the project of each piece of evidence of which one more thread would change nothing else.

    Such evidence is the latest for its folder, and leads to the project's main folder and its present remote.
    """
    main_folders = dict(index.rows(db, "SELECT key, path FROM projects"))
    repositories = {Repository(each.root, each.remote) for each in places if each.root}
    repositories |= {Repository(checkout.root, checkout.remote) for checkout in checkouts}
    names = vanished.names_of([*repositories, *projects.links().values()])
    outcomes: dict[str, set[Repository]] = {}
    for evidence, place in places.items():
        outcomes.setdefault(evidence.cwd, set()).add(place)
    usual = {}
    for evidence in {each.cwd: each for each in places}.values():
        place = places[evidence]
        key = keys.of(place)
        if place.root != main_folders[key] or place.remote not in (None, keys.remotes.get(place.root or "")):
            continue
        if evidence.root or (len(outcomes[evidence.cwd]) == 1 and not vanished.needs_a_look(evidence.cwd, names)):
            usual[_mark(evidence)] = key
    return usual


def _checkouts(roots: set[str], checkout_at: _FindCheckout) -> list[core.Checkout]:
    """The known repositories that are on this machine. An excluded one is known so that its worktrees are left out."""
    excluded = {core.normal_path(os.path.expanduser(text)) for text in core.setting("exclude.projects")}
    found = {root: checkout_at(root) for root in sorted({*roots, *clones.roots(), *excluded})}
    return [checkout for root, checkout in found.items() if checkout and checkout.root == root]


def _with_inferred(
    db: Db,
    threads: list[_Thread],
    places: dict[_Evidence, Repository],
    around: _Surroundings,
    checkouts: list[core.Checkout],
) -> list[_Thread]:
    """Add to each thread of a vanished folder the repository that its clues lead to, and save the suggested links."""
    real = {each.root for each in places if each.root} | {checkout.root for checkout in checkouts}
    real |= {link.root for link in around.links.values() if link.root}
    is_gone = cache(vanished.is_gone)
    strays = [
        vanished.Stray(thread.number, root, thread.evidence.remote, thread.sighting.at)
        for thread in threads
        if (root := places[thread.evidence].root) and root not in real and is_gone(root)
    ]
    keys = _keys(list(places.values()), around.checkout_at)
    repositories = {Repository(root, keys.remotes.get(root)) for root in real}
    outcome = vanished.place(db, strays, repositories, checkouts)
    rules = exclusion.current()
    allowed = [each for each in outcome.suggestions if not (rules and rules.matches(each["repository"]))]
    suggestions.save(db, allowed)
    return [
        each._replace(evidence=each.evidence._replace(inferred=outcome.places[each.number]))
        if each.number in outcome.places
        else each
        for each in threads
    ]


def _threads(db: Db, condition: str = "1", *values: str) -> list[_Thread]:
    """The threads that name a folder and meet a condition, oldest first."""
    select = (
        "SELECT no, project, cwd, root, remote, first_commit, coalesce(seen, updated_at, 0), presumed FROM threads "
        f"WHERE cwd IS NOT NULL AND {condition} ORDER BY updated_at, cwd, id"
    )
    threads = []
    for number, project, cwd, root, remote, commit, seen, presumed in index.rows(db, select, *values):
        sighting = occupants.of_thread(remote, commit, seen, bool(presumed)) if root else Sighting(remote, None, seen)
        threads.append(_Thread(number, project, _Evidence(normal_path(cwd), root, remote), sighting))
    return threads


def _without_reused_folders(
    threads: list[_Thread], histories: dict[str, FolderHistory], checkout_at: _FindCheckout
) -> list[_Thread]:
    """Give the threads of each replaced repository its own root and remote. `histories` is filled in, by root."""

    def root_of(evidence: _Evidence) -> str | None:
        checkout = None if evidence.root else checkout_at(evidence.cwd)
        return checkout.root if checkout else evidence.root

    sightings: dict[str, list[Sighting]] = {}
    for thread in threads:
        if root := root_of(thread.evidence):
            sightings.setdefault(root, []).append(thread.sighting)
    for root, seen in sightings.items():
        histories[root] = FolderHistory(root)
        histories[root].ask_git()  # While the repository is there to ask.
        histories[root].learn(seen)

    def moved(thread: _Thread) -> _Thread:
        history = histories.get(root_of(thread.evidence) or "")
        if not history or not history.replaced:
            return thread
        occupant = history.occupant_of(thread.sighting)
        if occupant is history.present:
            return thread
        remote = next(iter(occupant["remotes"]), None)
        return thread._replace(evidence=thread.evidence._replace(root=history.folder_of(occupant), remote=remote))

    return [moved(thread) for thread in threads]


def _known_repositories(evidence: list[_Evidence], links: dict[str, Repository]) -> dict[str, Repository]:
    in_git = [each for each in evidence if each.root]
    known = {each.root: Repository(each.root, each.remote) for each in in_git if each.root}
    known |= {each.cwd: Repository(each.root, each.remote) for each in in_git}
    known |= {repository.root: repository for repository in links.values() if repository.root}
    # A vanished worktree shows that the folder around it was a repository, if anyone worked there too.
    cwds = {each.cwd for each in evidence}
    for cwd in cwds:
        for top in cwds.intersection(cwd.partition(name)[0] for name in _WORKTREE_FOLDERS if name in cwd):
            known.setdefault(top, Repository(top, None))
    return known


def _by_link(evidence: _Evidence, around: _Surroundings) -> Repository | None:
    """The user has said where the folder belongs."""
    if evidence.root and _is_replaced(evidence.root) and evidence.root in around.links:
        return around.links[evidence.root]
    old = enclosing(evidence.cwd, around.links) or enclosing(evidence.root or "", around.links)
    return around.links[old] if old else None


def _by_header(evidence: _Evidence, _: _Surroundings) -> Repository | None:
    """The folder was in a repository when the thread was read."""
    return Repository(evidence.root, evidence.remote) if evidence.root else None


def _by_checkout(evidence: _Evidence, around: _Surroundings) -> Repository | None:
    """The folder is in a repository now."""
    checkout = around.checkout_at(evidence.cwd)
    return Repository(checkout.root, evidence.remote or checkout.remote) if checkout else None


def _by_enclosing_folder(evidence: _Evidence, around: _Surroundings) -> Repository | None:
    """Another thread shows that a folder around this one was in a repository. The home folder does not count."""
    home = normal_path(os.path.expanduser("~"))
    known_above = (folder for folder in projects.folders_above(evidence.cwd) if folder in around.repositories)
    folder = next((folder for folder in known_above if folder != home), None)
    if folder is None:
        return None
    known = around.repositories[folder]
    return Repository(known.root, evidence.remote or known.remote)


_RULES: tuple[Callable[[_Evidence, _Surroundings], Repository | None], ...] = (
    _by_link,
    _by_header,
    _by_checkout,
    _by_enclosing_folder,
)
"""The ways to tell a thread's repository, surest first."""


def _place(evidence: _Evidence, around: _Surroundings) -> Repository:
    """The repository of some threads. A folder that no rule knows stands for itself."""
    for rule in _RULES:
        if repository := rule(evidence, around):
            return repository
    cwd = evidence.cwd
    return Repository(normal_path(os.path.realpath(cwd)) if os.path.isdir(cwd) else cwd, evidence.remote)


def _is_replaced(root: str) -> bool:
    return occupants.real_folder(root) != root


class _Keys(NamedTuple):
    """How repositories map to the keys of projects."""

    remotes: dict[str, str]
    """The remote that each root has now, or else had last."""
    renamed: dict[str, str]
    """The successor of each remote that no root has any more."""

    def of(self, repository: Repository) -> str:
        if repository.remote:
            return self.renamed.get(repository.remote, repository.remote)
        root = repository.root or ""
        return self.remotes.get(root, root)


def _keys(places: list[Repository], checkout_at: _FindCheckout) -> _Keys:
    """A root follows its present remote, so adding or renaming one splits nothing."""
    remotes = {root: remote for root, remote in places if root and remote}
    for top in {root for root, _ in places if root}:
        if (checkout := checkout_at(top)) and checkout.root == top and checkout.remote:
            remotes[top] = checkout.remote
    in_use = set(remotes.values())
    renamed = {remote: remotes[root] for root, remote in places if root and remote and remote not in in_use}
    return _Keys(remotes, renamed)


def _write(db: Db, threads: list[_Thread], places: dict[_Evidence, Repository], keys: _Keys) -> None:
    key_of = {evidence: keys.of(place) for evidence, place in places.items()}
    threads_by_root: dict[str, Counter[str]] = {}
    for evidence, count in Counter(thread.evidence for thread in threads).items():
        threads_by_root.setdefault(key_of[evidence], Counter())[places[evidence].root or evidence.cwd] += count

    db.execute("DELETE FROM projects; DELETE FROM aliases")
    for key, counts in threads_by_root.items():
        path = _main_folder(counts)
        remote = None if key in counts else key
        db.execute("INSERT INTO projects VALUES (?, ?, ?, ?)", (key, path, path.rpartition("/")[2] or path, remote))
    aliases = dict(_aliases(places, key_of))
    aliases |= {root: remote for root, remote in keys.remotes.items() if remote in threads_by_root}
    db.executemany("INSERT INTO aliases VALUES (?, ?)", aliases.items())
    moves = [(key_of[each.evidence], each.number) for each in threads if key_of[each.evidence] != each.project]
    db.executemany("UPDATE threads SET project = ? WHERE no = ?", moves)


def _main_folder(threads_by_root: Counter[str]) -> str:
    """The folder that stands for a project: of those that still exist, the one with the most threads."""
    return min(threads_by_root, key=lambda root: (not os.path.isdir(root), -threads_by_root[root], root))


def _aliases(places: dict[_Evidence, Repository], key_of: dict[_Evidence, str]) -> Iterable[tuple[str, str]]:
    """The folders and remotes that lead to each project. A replaced repository has given up its real folders."""
    for evidence, place in places.items():
        own_folder = evidence.root if evidence.root and _is_replaced(evidence.root) else evidence.cwd
        for alias in filter(None, (place.root, own_folder, place.remote)):
            yield alias, key_of[evidence]

"""Which repositories a folder has held, so that a new one there inherits nothing from an old one.

docs/projects.md gives the rules. What was learnt about a folder is kept in data/repositories/, on this machine only.
A repository that was replaced goes by a made-up folder beside the real one, such as `/code/app@1a2b3c4d`.
"""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypedDict, cast

from callimachus import core
from callimachus.core import Checkout, Header, Json

HEADER_FIELDS = ("root", "remote", "first_commit", "seen", "presumed")
_SELDOM_WRITTEN = ("description", "hooks", "info", "branches", "objects/info", "refs", "config", "HEAD")
"""What `git init` makes. The oldest of their times says when that ran."""


class Sighting(NamedTuple):
    """What a thread or a journal record says about the repository that it was made in."""

    remote: str | None
    first_commit: str | None
    at: int
    in_git: bool = False
    """Whether the folder is known to have been a repository, which may have had commits, at that time."""
    presumed: bool = False
    """Whether the remote and the commit are merely those of a repository that came to the folder later."""


class Occupant(TypedDict):
    """One repository, through all its clones, renames and rewrites in one folder."""

    label: str
    """Tells it from the folder's other occupants. It is empty until the repository has been replaced."""
    remotes: list[str]
    """Every remote that it has had, the current one first."""
    commits: list[str]
    """Every root commit that it has had. The first one that was seen comes first."""
    tip: str | None
    """Its HEAD when git was last asked."""
    since: int
    """When it came to the folder. 0 if that is unknown."""
    began: int | None
    """The time of its oldest root commit. None if it is shallow or has no commits."""
    shallow: bool


class _Look(TypedDict):
    """The state of the folder when git was last asked."""

    git_folder: str
    head: str
    at: int


def _occupant(remotes: Iterable[str | None] = (), commit: str | None = None, since: int = 0) -> Occupant:
    return {
        "label": "",
        "remotes": [remote for remote in remotes if remote],
        "commits": [commit] if commit else [],
        "tip": None,
        "since": since,
        "began": None,
        "shallow": False,
    }


class FolderHistory:
    """The occupants of one folder. Git is started only when the folder has a new `.git` or a sighting is in doubt."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.replaced: list[Occupant] = []
        """The earlier occupants, oldest first."""
        self.present = _occupant()
        """The one that is there now, or else the last one."""
        self._look: _Look | None = None
        self._path = _folder() / f"{core.digest(root)}.json"
        with suppress(OSError, ValueError, KeyError, TypeError):  # What is lost is worked out again from sightings.
            saved = json.loads(self._path.read_bytes())
            if all(occupant.keys() >= self.present.keys() for occupant in (*saved["replaced"], saved["present"])):
                self.replaced, self.present, self._look = saved["replaced"], saved["present"], saved["look"]
        self._saved = self._as_json()
        self._saved_labels = self.labels()
        checkout = core.find_checkout(root)
        self._checkout = checkout if checkout and checkout.root == root else None
        if not self._checkout:
            return
        if not self._look:
            self.present = _occupant(self._checkout.remotes, since=_created(self._checkout.git_folder))
        elif self._look["git_folder"] != _git_folder_stamp(self._checkout.git_folder):
            self.ask_git()
        else:
            self._add_remotes(self._checkout)
            self._save()

    @property
    def first_commit(self) -> str | None:
        """The root commit that the present occupant's records carry, as far as git has been asked."""
        return next(iter(self.present["commits"]), None)

    def labels(self) -> list[str]:
        """The labels of the earlier occupants."""
        return [occupant["label"] for occupant in self.replaced]

    def folder_of(self, occupant: Occupant) -> str:
        """The folder that an occupant goes by."""
        return self.root if occupant is self.present else f"{self.root}@{occupant['label']}"

    def ask_git(self) -> None:
        """Bring the present occupant up to date. It starts no process unless HEAD or the `.git` folder has changed."""
        checkout = self._checkout
        if not checkout:
            return
        stamp, head = _git_folder_stamp(checkout.git_folder), _head_stamp(checkout)
        before, previous = self._look, self.present
        is_new = before is not None and before["git_folder"] != stamp
        if before and not is_new and before["head"] == head:
            return
        if before and is_new:  # One that was moved here is older than its arrival.
            self.present = _occupant(checkout.remotes, since=max(_created(checkout.git_folder), before["at"]))
        try:
            self._read_commits(checkout)
            continues = is_new and self._continues(previous)
        except core.Failure:  # Without git, or in a broken repository, the remotes and the times must do.
            head, continues = "", not (self.present["remotes"] and previous["remotes"])
        if continues:
            self._absorb(previous)
        elif is_new:
            self._retire(previous)
        self._add_remotes(checkout)
        self._look = {"git_folder": stamp, "head": head, "at": core.now()}
        self._save()

    def learn(self, sightings: Iterable[Sighting]) -> None:
        """Note the earlier occupants that these sightings reveal. The result does not depend on their order."""
        newest_first = sorted(set(sightings), key=lambda seen: (-seen.at, seen.remote or "", seen.first_commit or ""))
        if any(self._is_in_doubt(seen) for seen in newest_first):
            self.ask_git()
        # If the present one was here before its `.git` was made, what has no remote may be from its first days.
        was_here_before = any(
            seen.at < self.present["since"] and not seen.presumed and self.named_by(seen) is self.present
            for seen in newest_first
        )
        # Those with a commit go first, since they tie remotes to occupants for the rest.
        for seen in sorted(newest_first, key=lambda seen: not seen.first_commit):
            occupant = self.named_by(seen)
            if occupant is None and self._is_of_another(seen):
                if seen.remote or seen.first_commit or not (self.replaced or was_here_before):
                    self._retire(_occupant([seen.remote], seen.first_commit))
            elif seen.first_commit:
                _extend(occupant or self.present, _occupant([seen.remote], seen.first_commit))
        self._save()

    def named_by(self, seen: Sighting) -> Occupant | None:
        """The occupant that has a sighting's remote or root commit."""
        for occupant in (self.present, *reversed(self.replaced)):
            if seen.remote in occupant["remotes"] or seen.first_commit in occupant["commits"]:
                return occupant
        return None

    def occupant_of(self, seen: Sighting) -> Occupant:
        """The occupant that a sighting is of: the one that it names, or else the one that was there at its time."""
        named = self.named_by(seen)
        if named and not (seen.presumed and seen.at < named["since"]):
            return named
        everyone = [*self.replaced, self.present]
        arrived = [occupant for occupant in everyone if occupant["since"] <= seen.at]
        return arrived[-1] if arrived else everyone[0]

    def folder_at(self, at: int) -> str:
        """The folder that the occupant of a certain time goes by."""
        return self.folder_of(self.occupant_of(Sighting(None, None, at)))

    def folder_for(self, record: Json) -> str:
        """The folder that a journal record's repository goes by."""
        if record.get("replaced") in self.labels():
            return f"{self.root}@{record['replaced']}"
        return self.folder_of(self.occupant_of(of_record(record)))

    def _is_in_doubt(self, seen: Sighting) -> bool:
        """Whether a sighting may be of a repository that is not known yet."""
        if self.named_by(seen):
            return False
        return bool(seen.first_commit) or (seen.at < self.present["since"] and bool(seen.remote or seen.in_git))

    def _is_of_another(self, seen: Sighting) -> bool:
        """Whether a sighting that names no known occupant cannot be of the present one."""
        present = self.present
        if not self._is_in_doubt(seen):
            return False
        if seen.first_commit and present["commits"]:
            return True
        if seen.at >= present["since"] or (self._look and not self._look["head"]):
            return False
        # It is older than this `.git`, and there are no two root commits to compare.
        if present["shallow"]:
            return not _may_be_forks([seen.remote] if seen.remote else [], present["remotes"])
        if present["began"] is None or present["began"] + 999 > seen.at:  # Git's times are whole seconds.
            return True
        return bool(seen.remote and present["remotes"]) and not _may_be_forks([seen.remote or ""], present["remotes"])

    def _read_commits(self, checkout: Checkout) -> None:
        from callimachus.store import git

        present = self.present
        known = None if present["shallow"] else present["tip"]
        present["tip"] = git.resolve(self.root, "HEAD")
        # The commits at which a shallow clone ends only look like root commits.
        present["shallow"] = os.path.exists(os.path.join(checkout.git_folder, "shallow"))
        if present["tip"] and present["tip"] != known and not present["shallow"]:
            for commit in git.first_commits(self.root, present["tip"], known):
                present["commits"] = list(dict.fromkeys([*present["commits"], commit.sha]))
                present["began"] = min(present["began"] or commit.committed_at, commit.committed_at)

    def _continues(self, previous: Occupant) -> bool:
        """Whether a new `.git` folder is another clone of the repository that was here before it."""
        from callimachus.store import git

        present = self.present
        if _overlap(present, previous) or not (previous["remotes"] or previous["commits"] or previous["tip"]):
            return True
        if previous["tip"] and git.resolve(self.root, previous["tip"]):
            return True
        return (present["shallow"] or previous["shallow"]) and _may_be_forks(previous["remotes"], present["remotes"])

    def _add_remotes(self, checkout: Checkout) -> None:
        """Note the present remotes. One that an earlier occupant had shows that this is that repository again."""
        self.present["remotes"] = list(dict.fromkeys([*checkout.remotes, *self.present["remotes"]]))
        for occupant in [occupant for occupant in self.replaced if _overlap(occupant, self.present)]:
            is_last = occupant is self.replaced[-1]
            self.replaced.remove(occupant)
            if is_last:
                self._absorb(occupant)
            else:  # The time between them stays another's.
                _extend(self.present, occupant)

    def _absorb(self, earlier: Occupant) -> None:
        present = self.present
        _extend(present, earlier)
        present["commits"] = list(dict.fromkeys([*earlier["commits"], *present["commits"]]))
        present["since"] = earlier["since"] or present["since"]

    def _retire(self, occupant: Occupant) -> None:
        names = [*occupant["commits"], *map(core.digest, occupant["remotes"]), core.digest(str(occupant["since"]))]
        occupant["label"] = names[0][:8]
        # Of those whose arrival is unknown, the newest is found first and must end up last.
        self.replaced = sorted([occupant, *self.replaced], key=lambda earlier: earlier["since"])

    def _as_json(self) -> str:
        return json.dumps({"v": core.FORMAT, "present": self.present, "replaced": self.replaced, "look": self._look})

    def _save(self) -> None:
        if not self._look or self._as_json() == self._saved:
            return
        with suppress(OSError):  # On a full disk, the next process asks git again.
            core.replace_file(self._path, self._as_json().encode())
            if self.labels() != self._saved_labels:
                core.replace_file(_folder() / "changed", b"")
        self._saved, self._saved_labels = self._as_json(), self.labels()


def _overlap(one: Occupant, other: Occupant) -> bool:
    return not {*one["remotes"], *one["commits"]}.isdisjoint([*other["remotes"], *other["commits"]])


def _extend(occupant: Occupant, other: Occupant) -> None:
    occupant["remotes"] = list(dict.fromkeys([*occupant["remotes"], *other["remotes"]]))
    occupant["commits"] = list(dict.fromkeys([*occupant["commits"], *other["commits"]]))


def _may_be_forks(these: list[str], those: list[str]) -> bool:
    """Whether two repositories have the same name, which a fork keeps."""
    names = [{remote.rpartition("/")[2].removesuffix(".git") for remote in remotes} for remotes in (these, those)]
    return bool(names[0] & names[1])


def _folder() -> Path:
    return core.data_dir() / "repositories"


def _created(git_folder: str) -> int:
    times = []
    for name in _SELDOM_WRITTEN:
        with suppress(OSError):
            times.append(os.stat(os.path.join(git_folder, name)).st_mtime_ns // 1_000_000)
    return min(times, default=0)


def _git_folder_stamp(git_folder: str) -> str:
    """A value that changes when a `.git` folder is made anew. Without a template it changes at some other times too."""
    return core.stamp(f"{git_folder}/description") or core.stamp(f"{git_folder}/config")


def _head_stamp(checkout: Checkout) -> str:
    """A value that changes when HEAD moves, or a shallow clone is deepened."""
    names = ("logs/HEAD", "reftable/tables.list", "refs/heads", "shallow")
    return core.digest(*(core.stamp(os.path.join(checkout.git_folder, name)) for name in names))


def stamp(roots: Iterable[str]) -> str:
    """A value that changes when one of these folders gets another repository, or a reuse comes to light."""
    return core.digest(core.stamp(_folder() / "changed"), *(_git_folder_stamp(f"{root}/.git") for root in roots))


def forget(root: str) -> None:
    """Drop what was learnt about a folder, unless it is needed to keep apart several repositories that were there."""
    if not FolderHistory(root).replaced:
        (_folder() / f"{core.digest(root)}.json").unlink(missing_ok=True)


def of_record(record: Json) -> Sighting:
    """What a journal record says about its repository."""
    at = core.to_millis(record.get("recorded") or record.get("at")) or 0
    # Only a repository has branches. A `first_commit` that is null says that it had no commits, or was shallow.
    in_git = bool(record.get("branch")) and "first_commit" not in record
    return Sighting(record.get("remote"), record.get("first_commit"), at, in_git)


def note_in(header: Header, checkout: Checkout, last_active: int) -> None:
    """Put into a thread's header which repository it ran in. A remote that the agent logged is kept."""
    history = FolderHistory(checkout.root)
    history.ask_git()
    logged = header.get("remote")
    occupant = history.occupant_of(Sighting(logged, None, last_active))
    header["root"] = checkout.root
    header["seen"] = last_active
    if not logged and last_active < occupant["since"]:
        header["presumed"] = True
    remote = checkout.remote if occupant is history.present else next(iter(occupant["remotes"]), None)
    if remote:
        header.setdefault("remote", remote)
    if not logged or logged in occupant["remotes"]:
        header["first_commit"] = next(iter(occupant["commits"]), "")


def merge_into(header: Header, old: Header) -> None:
    """Keep in a header what an archived one says of the repository, since the folder may hold another by now."""
    if "root" not in old:
        return
    then: Json = {key: value for key, value in old.items() if key in HEADER_FIELDS}
    fields = cast(Json, header)
    if folder_of_thread(old) != old["root"]:
        for key in HEADER_FIELDS:
            fields.pop(key, None)
    elif not then.get("first_commit") and header.get("root") == old["root"]:
        then.pop("first_commit", None)  # It may have commits by now.
    fields.pop("presumed", None)
    fields |= then


def leave_out_if_reused(header: Header) -> None:
    """For the header of an addition to a thread, which must not move it to a newer repository in its folder."""
    if "root" in header and FolderHistory(header["root"]).replaced:
        for key in HEADER_FIELDS:
            cast(Json, header).pop(key, None)


def folder_of_thread(header: Header) -> str:
    """The folder that a thread's repository goes by. The header must have a `root`."""
    history = FolderHistory(header["root"])
    seen = of_thread(
        header.get("remote"), header.get("first_commit"), header.get("seen", 0), header.get("presumed", False)
    )
    history.learn([seen])
    return history.folder_of(history.occupant_of(seen))


def of_thread(remote: str | None, first_commit: str | None, seen: int, presumed: bool) -> Sighting:
    """What the header of a thread with a `root` says about its repository. An empty commit means that it had none."""
    return Sighting(remote, first_commit or None, seen, in_git=first_commit is None, presumed=presumed)


def real_folder(folder: str) -> str:
    """The folder that a replaced repository was in, given the one that it goes by. Any other stays as it is."""
    root, mark, label = folder.rpartition("@")
    return root if mark and re.fullmatch("[0-9a-f]{8}", label) and not os.path.lexists(folder) else folder

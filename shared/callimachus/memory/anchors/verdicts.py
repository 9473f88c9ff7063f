"""What is known of anchors without parsing, from anchors-1.db. Hooks use this.

A verdict is kept under the content of the files that it rests on, so after a branch switch it is right or it is absent.
"""

import json
import os
import stat
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import apsw

from callimachus import core
from callimachus.core import StoredAnchor, blake2b
from callimachus.memory.model import GONE, INTACT, MOVED, Anchor, Fact, words_of
from callimachus.store import index

FILE = "anchors-1.db"
SCHEMA = """
CREATE TABLE dated (top, id, terms, head, anchors, PRIMARY KEY (top, id)) WITHOUT ROWID;
CREATE TABLE verdicts (anchor, old_content, path, content, state, at, PRIMARY KEY (anchor, old_content, path, content))
WITHOUT ROWID
"""
MISSING = "missing"
FOLDER = "folder"
_LARGEST = 1 << 20
_TIMEOUT = 0.3


class Row(NamedTuple):
    old_content: str
    """Stands for what was at the anchor's own path."""
    path: str
    content: str
    state: str


def places_stamp() -> Path:
    """A file that is written whenever an anchor gets a new place, so that the hooks' gates are made again."""
    return index.folder() / "anchors.stamp"


def discard() -> None:
    """Empty the cache, leaving no trace of the names in it."""
    if (index.folder() / FILE).exists():
        core.discard_cache(index.folder() / FILE, SCHEMA)


def key_of(anchor: StoredAnchor) -> str:
    return core.digest(anchor.get("symbol", ""), anchor["path"], anchor["hash"], *anchor.get("namesakes", ()))


def verdict(anchor: StoredAnchor, state: str, path: str | None = None) -> Anchor:
    return {"symbol": anchor.get("symbol"), "path": path or anchor["path"], "state": state}


def bytes_of(top: str, path: str) -> bytes | None:
    """The content of a plain file of a checkout, unless it is huge or a link leads to it from outside."""
    full = os.path.join(top, path)
    with suppress(OSError, ValueError):
        status = os.lstat(full)
        is_inside = os.path.realpath(full).startswith(os.path.join(os.path.realpath(top), ""))
        if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST and is_inside:
            return Path(full).read_bytes()
    return None


def _belongs(anchor: StoredAnchor, fact: Fact) -> bool:
    """A line that was edited by hand may no longer name a symbol, or have no hash to compare it with."""
    return "symbol" not in anchor or bool(anchor["hash"] and anchor["symbol"].rpartition(".")[2] in words_of(fact))


class Verdicts:
    """The cached verdicts for a checkout as it is now. Where there is none, code is taken to be intact."""

    def __init__(self, top: str, *, may_ask_git: bool = True) -> None:
        self.top = top
        self._contents: dict[str, str] = {}
        self._rows: dict[str, list[Row]] = {}
        self._seconds_for_git = _TIMEOUT if may_ask_git else 0

    def _read(self, select: str, *values: str) -> list[tuple[str, ...]]:
        if (index.folder() / FILE).exists():
            with suppress(apsw.Error, OSError), closing(core.connect(index.folder() / FILE, _TIMEOUT)) as db:
                return index.rows(db, select, *values)
        return []

    @cached_property
    def dated(self) -> dict[str, list[StoredAnchor]]:
        """By a fact's id, the anchors that it was given from git."""
        rows = self._read("SELECT id, anchors FROM dated WHERE top = ? AND anchors != '[]'", self.top)
        return {id: json.loads(anchors) for id, anchors in rows}

    def load(self, anchors: Iterable[StoredAnchor]) -> None:
        """Read the verdicts on several anchors at once, newest first."""
        if keys := set(map(key_of, anchors)) - self._rows.keys():
            self._rows |= {key: [] for key in keys}
            select = "SELECT anchor, old_content, path, content, state FROM verdicts WHERE anchor IN "
            for key, *row in self._read(
                f"{select}(SELECT value FROM json_each(?)) ORDER BY at DESC", index.as_list(keys)
            ):
                self._rows[key].append(Row(*row))

    def rows(self, anchor: StoredAnchor) -> list[Row]:
        self.load([anchor])
        return self._rows[key_of(anchor)]

    def content(self, path: str) -> str:
        """A value that stands for what is at a path."""
        if path not in self._contents:
            full = os.path.join(self.top, path)
            if os.path.isdir(full):
                self._contents[path] = FOLDER
            elif os.path.lexists(full):
                self._contents[path] = blake2b(bytes_of(self.top, path) or b"", digest_size=8).hexdigest()
            else:
                self._contents[path] = MISSING
        return self._contents[path]

    def cached(self, anchor: StoredAnchor) -> Anchor | None:
        """The verdict that was reached on these very contents."""
        for row in self.rows(anchor):
            if row.old_content == self.content(anchor["path"]) and row.content == self.content(row.path):
                return verdict(anchor, row.state, row.path)
        return None

    def stored(self, fact: Fact, recorded: list[StoredAnchor] | None) -> list[StoredAnchor]:
        """A fact's anchors: those that it was `recorded` with, or else those from git."""
        if recorded is None:
            return self.dated.get(fact["id"], [])
        return [anchor for anchor in recorded if _belongs(anchor, fact)]

    def fill(self, facts: list[Fact], recorded: dict[str, list[StoredAnchor]]) -> None:
        """Set the `anchors` of facts. `recorded` has, by id, those that came with a fact."""
        stored = [self.stored(fact, recorded.get(fact["id"])) for fact in facts]
        self.load(anchor for anchors in stored for anchor in anchors)
        for fact, anchors in zip(facts, stored, strict=True):
            if anchors:
                fact["anchors"] = list(map(self.judge, anchors))

    def known_places(self, facts: list[Fact], recorded: dict[str, list[StoredAnchor]]) -> dict[str, set[str]]:
        """By id, each file that has held a fact's symbols, and each to which a file that it names has moved."""
        places: dict[str, set[str]] = {}
        for fact in facts:
            for anchor in self.stored(fact, recorded.get(fact["id"])):
                paths = {anchor["path"], *(row.path for row in self.rows(anchor))}
                if "symbol" in anchor or len(paths) > 1:
                    places.setdefault(fact["id"], set()).update(paths)
        return places

    def judge(self, anchor: StoredAnchor) -> Anchor:
        return self.cached(anchor) or self._at_a_glance(anchor)

    def _at_a_glance(self, anchor: StoredAnchor) -> Anchor:
        """After an edit, code that had moved is still followed, and a missing file is still noticed."""
        if not self._seems_at(anchor, anchor["path"]):
            for row in self.rows(anchor):
                if self._seems_at(anchor, row.path):
                    return verdict(anchor, MOVED, row.path)
        if self.content(anchor["path"]) == MISSING and self._left_no_trace(anchor):
            return verdict(anchor, GONE)
        return verdict(anchor, INTACT)

    def _seems_at(self, anchor: StoredAnchor, path: str) -> bool:
        if "symbol" not in anchor:
            return self.content(path) != MISSING
        return anchor["symbol"].rpartition(".")[2].encode() in (bytes_of(self.top, path) or b"")

    def _left_no_trace(self, anchor: StoredAnchor) -> bool:
        """Whether git can tell at once that a missing file's code was neither moved nor left out of the checkout."""
        path = f":(literal){anchor['path']}"
        with suppress(core.Failure):
            if self._git("ls-files", "-t", "--", path).startswith("S"):
                return False
            if "symbol" in anchor:
                name, files = anchor["symbol"].rpartition(".")[2], f"*{os.path.splitext(anchor['path'])[1]}"
                return not self._git("grep", "-lwF", "--untracked", "-e", name, "--", files)
            removal = ("log", "-1", "--format=%H", "--no-renames", "--diff-filter=D", "--", path)
            commit = self._git(*removal).strip()
            change = (f"{commit}^", commit) if commit else ("HEAD",)
            if f"\0{anchor['path']}" in self._git(
                "diff", "-M", "-z", "--name-status", "--diff-filter=R", *change, "--"
            ):
                return False
            copies = f"*{os.path.basename(anchor['path'])}"
            return bool(commit) or not self._git("ls-files", "--others", "--exclude-standard", "--", copies)
        return False

    def _git(self, *words: str) -> str:
        from callimachus.store import git

        if self._seconds_for_git <= 0:
            raise core.Failure("git has had all the time that a hook can spare")
        start = time.monotonic()
        try:
            return git.run(self.top, *words, timeout=self._seconds_for_git, fine=(0, 1))
        finally:
            self._seconds_for_git -= time.monotonic() - start

"""Anchor facts and judge their anchors by parsing, and cache the results for the hooks, which may not call this."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from callimachus import core
from callimachus.core import StoredAnchor
from callimachus.memory.anchors import names, verdicts
from callimachus.memory.anchors.verdicts import Row, Verdicts
from callimachus.memory.model import GONE, Anchor, Fact, words_of
from callimachus.store import index
from callimachus.store.index import Db

if TYPE_CHECKING:
    from callimachus.memory.anchors.dating import History
    from callimachus.memory.anchors.trees import Tree

WHILE_RECORDING = 3
WHILE_ANSWERING = 10
IN_THE_BACKGROUND = 120
"""Seconds. What is not done within them is done by a later command or pass."""
_TROUBLE = (core.Failure, OSError, RuntimeError, ValueError)
"""Whatever git, the disk or the parser raises costs an anchor, and never a fact."""
_KEPT = 90 * core.DAY


def for_new_fact(top: str, text: str, patterns: Sequence[str]) -> list[StoredAnchor] | None:
    """The anchors of a fact that is being recorded. None if it names nothing, or if the code cannot be read in time,
    in which case it is anchored from git later."""
    named = names.in_fact(text, patterns)
    if any(named):
        from callimachus.memory.anchors import placing, trees

        with suppress(*_TROUBLE):
            return placing.place(trees.Tree(top, None, time.monotonic() + WHILE_RECORDING), named, text, patterns)
    return None


def renewed(top: str, anchors: list[Anchor]) -> list[StoredAnchor]:
    """Anchors on the same code as it is now, less those whose code is gone."""
    from callimachus.memory.anchors import placing, trees

    tree = trees.Tree(top)
    return [
        placing.on_symbol(tree, anchor["path"], anchor["symbol"])
        if anchor["symbol"]
        else placing.on_path(tree, anchor["path"])
        for anchor in anchors
        if anchor["state"] != GONE
    ]


class Judge(Verdicts):
    """Works out whatever the cache lacks, for as long as its time lasts. The parser is loaded only if it is needed."""

    def __init__(self, top: str, seconds: float = WHILE_ANSWERING) -> None:
        super().__init__(top)
        self._deadline = time.monotonic() + seconds
        self._writes: list[tuple[str, tuple[Any, ...]]] = []
        self._has_new_places = False
        self._judged: dict[str, Anchor] = {}

    @cached_property
    def _tree(self) -> Tree:
        from callimachus.memory.anchors.trees import Tree

        return Tree(self.top, None, self._deadline)

    @cached_property
    def _history(self) -> History:
        from callimachus.memory.anchors.dating import History

        return History(self.top, self._deadline)

    @cached_property
    def _dated_under(self) -> dict[str, tuple[str, str]]:
        """By id, the hash of the fact that was dated, and the commit that was checked out if that matters."""
        rows = self._read("SELECT id, terms, head FROM dated WHERE top = ?", self.top)
        return {id: (terms, head) for id, terms, head in rows}

    def fill(self, facts: list[Fact], recorded: dict[str, list[StoredAnchor]]) -> None:
        super().fill([fact for fact in facts if fact["id"] in recorded], recorded)
        for fact in facts:
            if fact["id"] not in recorded and not fact["everywhere"] and fact["origin"] != "playbook":
                with suppress(*_TROUBLE):
                    self._date(fact)
                if fact["id"] in self.dated:
                    super().fill([fact], recorded)
        if self._writes:
            with index.filled(verdicts.FILE, verdicts.SCHEMA, self._save, wait=1):
                self._writes = []

    def _date(self, fact: Fact) -> None:
        id, terms = fact["id"], core.digest(words_of(fact), fact["at"] or "", *fact["paths"])
        known_terms, head = self._dated_under.get(id, ("", ""))
        if known_terms == terms and (not head or head == self._history.head):
            return
        named = names.in_fact(words_of(fact), fact["paths"])
        anchors, is_final = self._history.anchor(fact, named) if any(named) else ([], True)
        head = "" if is_final else self._history.head or "unborn"
        self._has_new_places |= anchors != self.dated.get(id, [])
        self.dated[id], self._dated_under[id] = anchors, (terms, head)
        row = (self.top, id, terms, head, json.dumps(anchors))
        self._writes.append(("INSERT OR REPLACE INTO dated VALUES (?, ?, ?, ?, ?)", row))

    def judge(self, anchor: StoredAnchor) -> Anchor:
        """Code that was gone is looked for again, since it may have turned up in any file. So is a folder."""
        key, cached = verdicts.key_of(anchor), self.cached(anchor)
        if cached and cached["state"] != GONE and self.content(anchor["path"]) != verdicts.FOLDER:
            return cached
        if key not in self._judged:
            from callimachus.memory.anchors.comparing import compare

            try:
                self._judged[key] = compare(self._tree, anchor)
            except _TROUBLE:
                return super().judge(anchor)
            if self._judged[key] != cached:
                self._note(anchor, self._judged[key])
        return self._judged[key].copy()

    def _note(self, anchor: StoredAnchor, found: Anchor) -> None:
        key, path = verdicts.key_of(anchor), found["path"]
        row = Row(self.content(anchor["path"]), path, self.content(path), found["state"])
        self._has_new_places |= path != anchor["path"]
        outdated = "DELETE FROM verdicts WHERE anchor = ? AND (at < ? OR (old_content = ? AND state = ?))"
        self._writes.append((outdated, (key, core.now() - _KEPT, row.old_content, GONE)))
        self._writes.append(("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?, ?)", (key, *row, core.now())))

    def _save(self, db: Db) -> None:
        with db:
            for statement, values in self._writes:
                db.execute(statement, values)
        if self._has_new_places:
            with suppress(OSError):
                core.replace_file(verdicts.places_stamp(), str(core.now()).encode())

"""Anchor a fact that was recorded without anchors, to the code as git had it at the fact's date."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from callimachus import core
from callimachus.core import StoredAnchor
from callimachus.memory.anchors import placing
from callimachus.memory.anchors.names import Names
from callimachus.memory.anchors.trees import Tree
from callimachus.memory.model import FROM_HISTORY, MOST_ANCHORS, Fact, words_of

_COMMITTED_WITHIN = core.DAY
"""The work that a fact speaks of is often committed after it."""


class _Commit(NamedTuple):
    sha: str
    committed: int
    authored: int


class Dated(NamedTuple):
    anchors: list[StoredAnchor]
    is_final: bool
    """No further commit or fetch can change them."""


class History:
    """The commits that led to a checkout, newest first."""

    def __init__(self, top: str, deadline: float) -> None:
        self._now = Tree(top, None, deadline)
        self._deadline = deadline
        self._last_trees: dict[str, Tree] = {}

    @cached_property
    def head(self) -> str:
        """It is empty before the first commit."""
        return self._now.git("rev-parse", "--quiet", "--verify", "HEAD").strip()

    @cached_property
    def _commits(self) -> list[_Commit]:
        log = self._now.git("log", "--first-parent", "--format=%H %ct %at", self.head, "--")
        rows = map(str.split, log.splitlines())
        return [_Commit(sha, int(committed) * 1000, int(authored) * 1000) for sha, committed, authored in rows]

    def _commit_at(self, at: int) -> _Commit:
        """A rewritten history has only its authors' dates left, and a shallow one may begin after the fact."""
        earlier = [commit for commit in self._commits if commit.committed <= at]
        earlier = earlier or [commit for commit in self._commits if commit.authored <= at]
        return earlier[0] if earlier else self._commits[-1]

    def _commit_that_added(self, fact: Fact) -> str:
        search = ("log", "--format=%H", f"-S{fact['text'][:60]}", self.head, "--", ".callimachus")
        return [self.head, *self._now.git(*search).split()][-1]

    def _place(self, sha: str, fact: Fact, names: Names) -> list[StoredAnchor]:
        if sha not in self._last_trees:
            self._last_trees = dict(list(self._last_trees.items())[-3:]) | {
                sha: Tree(self._now.top, sha, self._deadline)
            }
        return placing.place(self._last_trees[sha], names, words_of(fact), fact["paths"])

    def anchor(self, fact: Fact, names: Names) -> Dated:
        """A fact from a conversation describes the code as that conversation left it. Any other describes the code of
        its own moment, apart from what was not committed yet."""
        if not self.head:
            return Dated([], is_final=False)
        at = core.to_millis(fact["at"])
        if not at:
            sha = self._commit_that_added(fact)
            return Dated(self._place(sha, fact, names), is_final=sha != self.head)
        then, soon = self._commit_at(at), self._commit_at(at + _COMMITTED_WITHIN)
        anchors = self._place(soon.sha, fact, names)
        if then != soon and fact["origin"] not in FROM_HISTORY:
            earlier = self._place(then.sha, fact, names)
            known = {anchor.get("symbol", anchor["path"]) for anchor in earlier}
            anchors = earlier + [anchor for anchor in anchors if anchor.get("symbol", anchor["path"]) not in known]
        return Dated(anchors[:MOST_ANCHORS], is_final=soon.sha != self.head and then.authored <= at)

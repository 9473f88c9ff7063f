"""The facts to mention beside a search. A search is of conversations, but its answer may be a recorded fact."""

from __future__ import annotations

from typing import TYPE_CHECKING

from callimachus import core
from callimachus.store import journal

if TYPE_CHECKING:
    from callimachus.memory.model import Fact

_MOST_FACTS = 2
_LEAST_SHARE = 0.6
"""The part of a query's weight that a fact must hold to be mentioned."""


def for_query(query: str, folder: str) -> list[Fact]:
    """The facts of the project at a folder that match a query closely."""
    if not core.journal_files(journal.FACTS) and not _may_have_shared_facts(folder):
        return []
    from callimachus.memory import scope, view  # Only now, so that a search where nothing is recorded stays quick.

    with view.opened(scope.at(folder)) as memory:
        return memory.related(query, _MOST_FACTS, share=_LEAST_SHARE)


def _may_have_shared_facts(folder: str) -> bool:
    if not (checkout := core.find_checkout(folder)):
        return False
    from callimachus.store import fact_files

    return fact_files.may_have_facts(checkout.top)

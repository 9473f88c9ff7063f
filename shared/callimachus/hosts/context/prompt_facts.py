"""The facts that a prompt brings, as lines for the agent."""

from collections import Counter
from collections.abc import Set
from typing import NamedTuple

from callimachus.memory.notes import line
from callimachus.memory.view import View
from callimachus.search import subjects
from callimachus.store.index import Db
from callimachus.text import frame

_MOST_FACTS = 2


class History(NamedTuple):
    """The conversations that show which words are rare in a project."""

    db: Db
    project: str
    own_thread: str | None
    """The one in which the prompt is typed, which does not count."""


def notes(history: History | None, memory: View, prompt: str, agent: str, shown: Set[str]) -> dict[str, str]:
    """By id, a line for each fact on a prompt's subject that was not shown yet. There may be no history yet."""
    if not memory.count():
        return {}
    from callimachus.memory import prompt_match

    def usage_of(terms: set[str]) -> subjects.Usage:
        if history is None:
            return subjects.Usage(0, Counter())
        return subjects.usage(history.db, history.project, terms, without=history.own_thread)

    close = prompt_match.facts_for(memory, prompt, usage_of, agent, without=shown)
    return {fact["id"]: line(fact, prompt_match.GIST) for fact in close[:_MOST_FACTS]}


def changed_since(paths: list[str]) -> str:
    """What follows a note whose files have changed. It is empty if none has."""
    return f" Changed since: {frame.one_line(', '.join(paths), 100)}" if paths else ""

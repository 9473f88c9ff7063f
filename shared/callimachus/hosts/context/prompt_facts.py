"""The facts that a prompt brings, as lines for the agent."""

from collections import Counter
from collections.abc import Set

from callimachus.hosts.context.notes import line
from callimachus.memory.view import View
from callimachus.search import subjects
from callimachus.store.index import Db
from callimachus.text import frame
from callimachus.threads import projects

_MOST_FACTS = 2


def notes(db: Db | None, memory: View, prompt: str, agent: str, thread: str | None, shown: Set[str]) -> dict[str, str]:
    """By id, a line for each fact on a prompt's subject that was not shown yet. `db` is the index, if there is one."""
    if not memory.count():
        return {}
    from callimachus.memory import prompt_match

    def usage_of(terms: set[str]) -> subjects.Usage:
        if db is None:
            return subjects.Usage(0, Counter())
        return subjects.usage(db, projects.key_at(db, memory.scope.folder), terms, without=thread)

    close = prompt_match.facts_for(memory, prompt, usage_of, agent, without=shown)
    return {
        fact["id"]: line(fact, prompt_match.GIST) + changed_since(fact["changed_files"])
        for fact in memory.checked(close[:_MOST_FACTS])
    }


def changed_since(paths: list[str]) -> str:
    """What follows a note whose files have changed. It is empty if none has."""
    return f" Changed since: {frame.one_line(', '.join(paths), 100)}" if paths else ""

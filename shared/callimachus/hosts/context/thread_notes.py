"""A thread and its outcome as a note for an agent."""

from callimachus import core
from callimachus.insight import outcomes
from callimachus.insight.outcomes import ToldThread
from callimachus.memory import render
from callimachus.memory.outdated import Outdated


def note(
    thread: ToldThread,
    branch: str | None,
    outdated: Outdated,
    size: int,
    *,
    brief: bool = False,
    author: str | None = None,
) -> str | None:
    """A line that begins `- [thread ID`, and under it as much of the outcome as fits in `size` characters.

    A line that states a fact which has since been replaced is left out. None if that leaves none.
    """
    ended_at = core.to_millis(thread["updated_at"]) or 0

    def still_holds(text: str) -> bool:
        return not outdated.is_stated_in(text, thread["id"], ended_at)

    outcome = thread["outcome"]
    if not still_holds(f"{outcome['asked']} {outcome['result'] or ''}"):
        return None
    lines = [render.thread_line(thread["id"], thread["source"], ended_at, branch, outcome["asked"], author)]
    details = filter(None, [outcomes.headline(outcome)]) if brief else outcomes.lines(outcome)
    for line in filter(still_holds, details):
        if len("\n  ".join([*lines, line])) <= size:
            lines.append(line)
    return "\n  ".join(lines) if len(lines) > 1 or not outcomes.says_something(outcome) else None

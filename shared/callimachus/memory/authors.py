"""Who is changing memory, and what only the user may do."""

from __future__ import annotations

import shlex
from typing import NamedTuple

from callimachus import core
from callimachus.memory.model import Fact
from callimachus.sources import running


class Author(NamedTuple):
    origin: str = "user"
    agent: str | None = None
    thread: str | None = None
    at: str | None = None
    """When it was said, if that was not just now."""


THE_USER = Author()


def author_of_command() -> Author:
    """Who runs this process: the agent in whose shell it is, or else the user."""
    agent = running.agent()
    return Author("agent", agent.source, agent.thread) if agent else THE_USER


def require_user(author: Author, what: str, *words: str) -> None:
    """Refuse an agent something that is the user's to do. `words` make up the command that the user would run."""
    if author.origin != "user":
        command = shlex.join(["callimachus", *words])
        raise core.Failure(f"only the user may {what}", f"ask them to run `{command}` in a terminal of their own")


def require_user_if_guarded(author: Author, fact: Fact, verb: str, *words: str) -> None:
    """Refuse an agent a change to a fact that is pinned, a guard, in dispute, or was edited by a person."""
    if fact["guard"]:
        require_user(author, f"{verb} a guard", *words)
    if fact["pinned"]:
        require_user(author, f"{verb} a pinned fact", *words)
    if fact["edited"]:
        require_user(author, f"{verb} a fact that a person edited", *words)
    if fact["status"] == "disputed":
        require_user(author, "settle a dispute", *words)

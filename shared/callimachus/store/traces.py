"""Traces: short facts about a message that the index can look up, such as a file that it edited."""

from typing import NamedTuple

from callimachus.store import index
from callimachus.store.index import Db

READ, EDIT = "read", "edit"
"""The value is a file's full path."""
COMMIT = "commit"
"""The value is a commit id that git printed."""
PULL_REQUEST = "pull-request"
"""The value is the URL of a pull request that the thread created."""
PLAN_HEADING, PULL_REQUEST_TITLE, COMMIT_SUBJECT = HEADLINES = "plan-heading", "pull-request-title", "commit-subject"
"""The value is one line, cut to the length of a title."""
OPENING_BLOCK = "opening-block"
"""The value is a prompt's `wrappers.Likeness`, as JSON."""
ERROR = "error"
"""The value is the key of an error's signature, a space, and the error's line."""
TRIED, RAN = "tried", "ran"
"""The value is one step of a shell command that met an error, or of one that passed."""
PURPOSE = "purpose"
"""The value is what the agent said that a shell command was for."""
TESTS_PASSED, TESTS_FAILED = "tests-passed", "tests-failed"
"""The value is the command that ran them."""
TODO, TICKED, PUT_OFF, UNFINISHED = "todo", "ticked", "put-off", "unfinished"
"""The value is an item of work: what follows `TODO:`, a ticked box, work that was left for later, or an open box or
other work that is not done yet."""
PROPOSED, NOT_NOW = "proposed", "not-now"
"""The work that an agent's closing question proposes, and, with no value, a person's reply that puts it off."""
ORIGIN, BASE, TIP, ANCESTOR = CLUES = "origin", "base", "tip", "ancestor"
"""Clues to the repository that a thread ran in: two kinds of remote, and two of commit id. See `text/git_clues.py`."""


class Trace(NamedTuple):
    message: int
    kind: str
    value: str


def between(db: Db, first: int, last: int) -> list[Trace]:
    """The traces of the messages from `first` to `last`, in order."""
    select = "SELECT message, kind, value FROM traces WHERE message BETWEEN ? AND ?"
    return [Trace(*row) for row in index.rows(db, select, first, last)]


def of_kinds(db: Db, thread: int, kinds: tuple[str, ...]) -> list[Trace]:
    """A thread's traces of some kinds, in order."""
    select = "SELECT message, kind, value FROM traces WHERE message BETWEEN ? AND ? "
    select += "AND kind IN (SELECT value FROM json_each(?))"
    return [Trace(*row) for row in index.rows(db, select, *index.message_range(thread), index.as_list(kinds))]


def values(db: Db, thread: int, kind: str) -> list[str]:
    """A thread's distinct values of one kind, in the order of their first appearance."""
    return index.column(
        db,
        "SELECT value FROM traces WHERE message BETWEEN ? AND ? AND kind = ? GROUP BY value ORDER BY min(message)",
        *index.message_range(thread),
        kind,
    )

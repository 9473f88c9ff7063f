"""What an agent is told after a command fails: how another thread of the project got past the same error."""

from __future__ import annotations

from collections.abc import Callable

from callimachus.insight.errors import fixes, remedies
from callimachus.store.index import Db
from callimachus.text import frame, shell_steps

_LONGEST_ERROR = 160
_LONGEST_HINT = 800
"""More than any error and fix take together, so that neither a command nor a sentence is cut."""


def after_command(
    db: Db,
    project: str,
    thread: str | None,
    call: shell_steps.Call,
    is_unsaid: Callable[[str], bool],
    *,
    ended_by: int | None = None,
) -> list[str]:
    """The line to add after a shell call, if there is one.

    `is_unsaid` is asked about an error's key just before it is told. A replay sets `ended_by` to the call's time.
    """
    for signature, error in shell_steps.errors_of(*call, routine=False).items():
        key = shell_steps.key(signature)
        earlier = fixes.messages_with_error(db, project, key, thread, ended_by)
        fix = fixes.latest(db, key, earlier, remedies.job(remedies.culprit(call.command, error)))
        if fix and is_unsaid(key):
            told = f"`{frame.one_line(error, _LONGEST_ERROR)}` came up before. {fix['summary']}"
            return [f"- [thread {fix['thread'][:8]}, {fix['at'][:10]}] {frame.one_line(told, _LONGEST_HINT)}"]
    return []

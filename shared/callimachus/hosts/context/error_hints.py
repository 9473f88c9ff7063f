"""What an agent is told after a command fails: how another thread of the project got past the same error."""

from __future__ import annotations

from collections.abc import Callable

from callimachus.insight.errors import fixes
from callimachus.store.index import Db
from callimachus.text import frame, shell_steps

_MOST = 2


def after_command(
    db: Db, project: str, thread: str | None, call: shell_steps.Call, is_unsaid: Callable[[str], bool]
) -> list[str]:
    """The lines to add after a shell call. `is_unsaid` is asked about an error's key just before it is told."""
    lines: list[str] = []
    for signature, error in shell_steps.errors_of(*call).items():
        key = shell_steps.key(signature)
        fix = fixes.known(db, project, key, thread)
        if fix and is_unsaid(key):
            told = frame.one_line(f"`{error}` came up before, and stopped after the agent {fix['summary']}.", 480)
            lines.append(f"- [thread {fix['thread'][:8]}, {fix['at'][:10]}] {told}")
        if len(lines) == _MOST:
            break
    return lines

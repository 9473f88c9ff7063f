"""Tell whether an agent runs this process, from the variables that agents set for their commands."""

import os
from typing import NamedTuple

from callimachus import sources

_MARKERS = {
    "CODEX_SANDBOX": "codex",
    "CURSOR_AGENT": "cursor",
    "GEMINI_CLI": "gemini",
    "QWEN_CODE": "qwen",
    "OPENCODE": "opencode",
    "HERMES_SESSION_ID": "hermes",
    "FACTORY_EXEC_TARGET_AUTONOMY": "droid",
    "AI_AGENT": None,
}
"""Variables that show an agent but not its conversation, each with the agent's source name if it tells that."""


class RunningAgent(NamedTuple):
    source: str | None
    thread: str | None


def agent() -> RunningAgent | None:
    """The agent in whose shell this process runs. None for a person's terminal or script."""
    for thread, source in sources.live_threads().items():
        return RunningAgent(source, thread)
    # Claude Code's editor extensions can set this in the user's own terminal too. Its commands get no terminal.
    if os.environ.get("CLAUDECODE") and not os.isatty(0):
        return RunningAgent("claude-code", None)
    return next((RunningAgent(name, None) for variable, name in _MARKERS.items() if os.environ.get(variable)), None)

"""The registry of agents whose history we read. No code outside this package knows any agent's format."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

from callimachus import core

if TYPE_CHECKING:
    from callimachus.sources.contract import Reader


class Source(NamedTuple):
    """A registry line: enough to tell that an agent is absent without importing its reader."""

    name: str
    label: str
    places: tuple[str, ...]
    """Where it keeps history. Within one place, the first of `A|B` whose variables are set is taken."""
    version: int = 1
    """Raise it when the reader's output changes, so that surviving history is read again."""
    ids: Literal["thread", "lineage", "source"] = "thread"
    """Where an equal message id means the same message: in one thread, in its forks too, or anywhere."""
    live_variable: str = ""
    """Names the running conversation in the environment of the commands that it starts."""

    resume: tuple[str, ...] = ()
    """The command that reopens the thread `{id}`."""
    start: tuple[str, ...] = ()
    """The command that opens a new conversation with `{prompt}`."""

    @property
    def reader(self) -> Reader:
        return cast("Reader", import_module(f"{__name__}.{self.name.replace('-', '_')}"))

    def roots(self) -> list[str]:
        """Every folder to look in, present or not."""
        found = [_expand(place) for place in self.places]
        found += [os.path.expanduser(root) for root in core.setting(f"roots.{self.name}")]
        return list(dict.fromkeys(os.path.abspath(root) for root in found if root))


def _expand(place: str) -> str | None:
    for choice in place.split("|"):
        if not choice.startswith("$"):
            return os.path.expanduser(choice)
        variable, slash, rest = choice[1:].partition("/")
        if value := os.environ.get(variable):
            return os.path.expanduser(value) + slash + rest
    return None


SOURCES = {
    source.name: source
    for source in (
        Source(
            "claude-code",
            "Claude Code",
            ("$CLAUDE_CONFIG_DIR|~/.claude",),
            ids="source",
            live_variable="CLAUDE_CODE_SESSION_ID",
            resume=("claude", "--resume", "{id}"),
            start=("claude", "{prompt}"),
        ),
        Source(
            "codex",
            "Codex",
            ("$CODEX_HOME|~/.codex",),
            ids="lineage",
            live_variable="CODEX_THREAD_ID",
            resume=("codex", "resume", "{id}"),
            start=("codex", "{prompt}"),
        ),
    )
}


def named(name: str) -> Source:
    if name not in SOURCES:
        raise core.BadUsage(f"there is no source called {name!r}; use one of {', '.join(SOURCES)}")
    return SOURCES[name]


def enabled() -> list[Source]:
    excluded = core.setting("exclude.sources")
    return [source for source in SOURCES.values() if source.name not in excluded]


def label(name: str) -> str:
    """An archive can hold threads of a source that only a later version knows."""
    return SOURCES[name].label if name in SOURCES else name


def id_scope(name: str) -> str:
    return SOURCES[name].ids if name in SOURCES else "thread"


def variables() -> set[str]:
    """Every environment variable that moves some agent's history."""
    choices = (choice for source in SOURCES.values() for place in source.places for choice in place.split("|"))
    return {choice[1:].partition("/")[0] for choice in choices if choice.startswith("$")}


def live_threads() -> dict[str, str]:
    """The conversation, if any, that started this process: its thread id and its source."""
    return {
        core.thread_id(source.name, native_id): source.name
        for source in SOURCES.values()
        if source.live_variable and (native_id := os.environ.get(source.live_variable))
    }

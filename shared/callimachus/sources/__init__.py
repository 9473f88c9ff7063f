"""The registry of agents whose history we read. No code outside this package knows any agent's format."""

import os
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from callimachus import core
from callimachus.sources import folders

if TYPE_CHECKING:
    from callimachus.sources.contract import Reader


class Source(NamedTuple):
    """One agent in the registry: with its places in folders.py, enough to tell that it is absent without its reader."""

    name: str
    label: str
    version: int = 1
    """Raise it when the reader's output changes, so that surviving history is read again."""
    ids: Literal["thread", "lineage", "source"] = "thread"
    """Where an equal message id means the same message: in one thread, in its forks too, or anywhere."""
    live_variable: str = ""
    """Names the running conversation in the environment of the commands that it starts."""

    resume: tuple[str, ...] = ()
    """The command that reopens the thread `{id}`."""
    resumes_by_folder: bool = False
    """Whether that command finds only the threads of the folder that it is run in."""
    start: tuple[str, ...] = ()
    """The command that opens a new conversation with `{prompt}`."""

    mirrors: bool = False
    """Whether the archive follows the source, edits and deletions included, instead of outliving it."""

    @property
    def reader(self) -> "Reader":
        """The module that reads this source, imported on first use."""
        module = "continue_dev" if self.name == "continue" else self.name.replace("-", "_")
        return cast("Reader", import_module(f"{__name__}.{module}"))

    def roots(self, projects: Sequence[str] = ()) -> list[str]:
        """Every file or folder to look in, present or not."""
        return list(dict.fromkeys([*self.own_roots(projects), *self.added_roots()]))

    def own_roots(self, projects: Sequence[str] = ()) -> list[str]:
        """Where the agent itself keeps history."""
        return folders.history(self.name, projects)

    def added_roots(self) -> list[str]:
        """What the setting `roots.SOURCE` adds, such as a backup."""
        return [os.path.abspath(os.path.expanduser(root)) for root in core.setting(f"roots.{self.name}")]


def _source(name: str, label: str, *, resume: str = "", start: str = "", **more: Any) -> Source:
    return Source(name, label, resume=tuple(resume.split()), start=tuple(start.split()), **more)


# fmt: off
_REGISTRY = (
    _source("claude-code", "Claude Code", ids="source", version=2,
            live_variable="CLAUDE_CODE_SESSION_ID", resume="claude --resume {id}", start="claude {prompt}"),
    _source("codex", "Codex", ids="lineage",
            live_variable="CODEX_THREAD_ID", resume="codex resume {id}", start="codex {prompt}", version=2),
    _source("cursor", "Cursor",
            resume="cursor-agent --resume {id}", start="cursor-agent {prompt}", resumes_by_folder=True, version=2),
    _source("gemini", "Gemini CLI", resumes_by_folder=True,
            resume="gemini --resume {id}", start="gemini --prompt-interactive {prompt}", version=2),
    _source("qwen", "Qwen Code", ids="source", live_variable="QWEN_CODE_SESSION_ID",
            resume="qwen --resume {id}", start="qwen --prompt-interactive {prompt}", resumes_by_folder=True, version=2),
    _source("goose", "Goose", version=2,
            resume="goose session --resume --session-id {id}", start="goose run --interactive --text {prompt}"),
    _source("opencode", "OpenCode", live_variable="OPENCODE_SESSION_ID",
            resume="opencode --session {id}", start="opencode --prompt {prompt}", version=2),
    _source("continue", "Continue", resume="cn --fork {id}", start="cn {prompt}", version=2),
    _source("cline", "Cline", resume="cline --id {id}",
            # Given a prompt, Cline would otherwise run every tool unasked.
            start="cline --tui --auto-approve false {prompt}", version=2),
    _source("roo", "Roo Code", version=2),
    _source("kilo", "Kilo Code", live_variable="KILO_SESSION_ID",
            resume="kilo --session {id}", start="kilo --prompt {prompt}", version=2),
    _source("copilot-chat", "Copilot Chat", version=2),
    _source("copilot-cli", "Copilot CLI",
            resume="copilot --resume={id}", start="copilot --interactive {prompt}", version=2),
    _source("crush", "Crush", resume="crush --session {id}", version=2),
    _source("droid", "Factory Droid", resume="droid --resume {id}", start="droid {prompt}", version=2),
    _source("pi", "Pi", ids="lineage", live_variable="PI_SESSION_ID",
            resume="pi --session {id}", start="pi {prompt}", version=2),
    _source("aider", "Aider", resume="aider --restore-chat-history", version=2),
    _source("claude-desktop", "Claude Desktop", version=2),
    _source("claude-ai", "claude.ai", version=2),
    _source("chatgpt", "ChatGPT", version=2),
    _source("obsidian", "Obsidian", mirrors=True, version=2),
)
# fmt: on
SOURCES = {source.name: source for source in _REGISTRY}


def named(name: str) -> Source:
    """The source with this name. An unknown name is a usage error that lists the known ones."""
    if name not in SOURCES:
        raise core.BadUsage(f"there is no source called {name!r}", f"use one of {', '.join(SOURCES)}")
    return SOURCES[name]


def enabled() -> list[Source]:
    """The sources that the setting `exclude.sources` does not name."""
    excluded = core.setting("exclude.sources")
    return [source for source in SOURCES.values() if source.name not in excluded]


def label(name: str) -> str:
    """A source's name as it is shown to people. One that only a later version knows keeps its bare name."""
    return SOURCES[name].label if name in SOURCES else name


def id_scope(name: str) -> str:
    """Where an equal message id of this source means the same message. See `Source.ids`."""
    return SOURCES[name].ids if name in SOURCES else "thread"


def variables() -> set[str]:
    """Every environment variable that moves some agent's history or settings."""
    return folders.variables()


def live_threads() -> dict[str, str]:
    """The conversation, if any, that started this process: its thread id and its source."""
    return {
        core.thread_id(source.name, native_id): source.name
        for source in SOURCES.values()
        if source.live_variable and (native_id := os.environ.get(source.live_variable))
    }

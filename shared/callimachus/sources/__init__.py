"""The registry of agents whose history we read. No code outside this package knows any agent's format."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from callimachus import core

if TYPE_CHECKING:
    from callimachus.sources.contract import Reader


class Source(NamedTuple):
    """One agent in the registry: enough to tell that it is absent without importing its reader."""

    name: str
    label: str
    places: tuple[str, ...]
    """Where it keeps history. Within one place, the first of `A|B` whose variable is set is taken.
    `<config>` is the system's folder for desktop programs, `<editor>` each VS Code `User` folder, and
    `<project>` the working folder and each known project."""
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
        return [os.path.abspath(root) for place in self.places for root in _expand(place, projects)]

    def added_roots(self) -> list[str]:
        """What the setting `roots.SOURCE` adds, such as a backup."""
        return [os.path.abspath(os.path.expanduser(root)) for root in core.setting(f"roots.{self.name}")]


def _expand(place: str, projects: Sequence[str]) -> list[str]:
    """The paths that one of a source's `places` stands for on this machine."""
    for choice in place.split("|"):
        start, slash, rest = choice.partition("/")
        if start == "~":
            return [os.path.expanduser(choice)]
        if start == "<editor>":
            return [folder + slash + rest for folder in editor_folders()]
        if start == "<project>":
            return [folder + slash + rest for folder in projects]
        if start == "<config>":
            return [_config() + slash + rest]
        if value := os.environ.get(start[1:]):
            return [os.path.expanduser(value) + slash + rest]
    return []


def _config() -> str:
    """Where desktop programs keep their data on this system."""
    by_system = {"win32": "$APPDATA|~/AppData/Roaming", "darwin": "~/Library/Application Support"}
    return _expand(by_system.get(sys.platform, _CONFIG), ())[0]


def editor_folders() -> list[str]:
    """The `User` folders that VS Code and its forks have here, also as the far end of a remote session."""
    config, home = _config(), os.path.expanduser("~")
    folders = [f"{config}/{editor}/User" for editor in ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")]
    servers = ("vscode-server", "vscode-server-insiders", "vscode-remote", "cursor-server")
    folders += [f"{home}/.{server}/data/User" for server in servers] + _expand("$VSCODE_PORTABLE/user-data/User", ())
    return [folder for folder in folders if os.access(folder, os.F_OK)]


def _source(name: str, label: str, *places: str, resume: str = "", start: str = "", **more: Any) -> Source:
    return Source(name, label, places, resume=tuple(resume.split()), start=tuple(start.split()), **more)


_OTHER_VARIABLES = {"VSCODE_PORTABLE", "XDG_CONFIG_HOME", "CLINE_DB_DATA_DIR"}
_CONFIG = "$XDG_CONFIG_HOME|~/.config"
_DATA = "$XDG_DATA_HOME/{0}|~/.local/share/{0}"
_EXTENSION = "<editor>/globalStorage/{}"
# fmt: off
_REGISTRY = (
    _source("claude-code", "Claude Code", "$CLAUDE_CONFIG_DIR|~/.claude", ids="source", version=2,
            live_variable="CLAUDE_CODE_SESSION_ID", resume="claude --resume {id}", start="claude {prompt}"),
    _source("codex", "Codex", "$CODEX_HOME|~/.codex", ids="lineage",
            live_variable="CODEX_THREAD_ID", resume="codex resume {id}", start="codex {prompt}", version=2),
    _source("cursor", "Cursor", "$CURSOR_CONFIG_DIR|~/.cursor", "<config>/Cursor/User", "~/.cursor-server/data/User",
            "$VSCODE_PORTABLE/user-data/User",
            resume="cursor-agent --resume {id}", start="cursor-agent {prompt}", resumes_by_folder=True, version=2),
    _source("gemini", "Gemini CLI", "$GEMINI_CLI_HOME/.gemini|~/.gemini", "~/.cache/.gemini",
            resume="gemini --resume {id}", start="gemini --prompt-interactive {prompt}", resumes_by_folder=True,
            version=2),
    _source("qwen", "Qwen Code", "$QWEN_HOME|~/.qwen", "$QWEN_RUNTIME_DIR", ids="source",
            resume="qwen --resume {id}", start="qwen --prompt-interactive {prompt}", resumes_by_folder=True, version=2),
    _source("goose", "Goose", "$GOOSE_PATH_ROOT/data/sessions|" + _DATA.format("goose/sessions"),
            "$APPDATA/Block/goose/data/sessions", "~/Library/Application Support/Block/goose",
            resume="goose session --resume --session-id {id}", start="goose run --interactive --text {prompt}",
            version=2),
    _source("opencode", "OpenCode", _DATA.format("opencode"), "$OPENCODE_DB",
            resume="opencode --session {id}", start="opencode --prompt {prompt}", version=2),
    _source("continue", "Continue", "$CONTINUE_GLOBAL_DIR/sessions|~/.continue/sessions",
            resume="cn --fork {id}", start="cn {prompt}", version=2),
    _source("cline", "Cline", "$CLINE_DATA_DIR|$CLINE_DIR/data|~/.cline/data", "$CLINE_SESSION_DATA_DIR",
            _EXTENSION.format("saoudrizwan.claude-dev"), resume="cline --id {id}",
            # Given a prompt, Cline would otherwise run every tool unasked.
            start="cline --tui --auto-approve false {prompt}", version=2),
    _source("roo", "Roo Code", "~/.vscode-mock/global-storage", _EXTENSION.format("rooveterinaryinc.roo-cline"),
            _EXTENSION.format("zoocodeorganization.zoo-code"), version=2),
    _source("kilo", "Kilo Code", _DATA.format("kilo"), "$KILO_DB", "~/.kilocode/cli/global",
            _EXTENSION.format("kilocode.kilo-code"), resume="kilo --session {id}", start="kilo --prompt {prompt}",
            version=2),
    _source("copilot-chat", "Copilot Chat", "<editor>", version=2),
    _source("copilot-cli", "Copilot CLI", "$COPILOT_HOME|~/.copilot",
            resume="copilot --resume={id}", start="copilot --interactive {prompt}", version=2),
    _source("crush", "Crush", "$CRUSH_GLOBAL_DATA|" + _DATA.format("crush"), "$LOCALAPPDATA/crush", "<project>/.crush",
            resume="crush --session {id}", version=2),
    _source("droid", "Factory Droid", "$FACTORY_HOME_OVERRIDE/.factory/sessions|~/.factory/sessions",
            resume="droid --resume {id}", start="droid {prompt}", version=2),
    _source("pi", "Pi", "$PI_CODING_AGENT_DIR|~/.pi/agent", "$PI_CODING_AGENT_SESSION_DIR", ids="lineage",
            resume="pi --session {id}", start="pi {prompt}", version=2),
    _source("aider", "Aider", "<project>/.aider.chat.history.md", "$AIDER_CHAT_HISTORY_FILE",
            resume="aider --restore-chat-history", version=2),
    _source("claude-desktop", "Claude Desktop", "<config>/Claude", "$LOCALAPPDATA/Packages",
            "$CLAUDE_CONFIG_DIR/scheduled-tasks|~/.claude/scheduled-tasks", "~/Documents/Claude/Scheduled",
            version=2),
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
    """Every environment variable that moves some agent's history."""
    choices = (choice for source in SOURCES.values() for place in source.places for choice in place.split("|"))
    return {choice[1:].partition("/")[0] for choice in choices if choice.startswith("$")} | _OTHER_VARIABLES


def live_threads() -> dict[str, str]:
    """The conversation, if any, that started this process: its thread id and its source."""
    return {
        core.thread_id(source.name, native_id): source.name
        for source in SOURCES.values()
        if source.live_variable and (native_id := os.environ.get(source.live_variable))
    }

"""Where each agent keeps its history and its settings. The readers, the installer and the doctor all ask here.

A place is a path, or several joined by `|`, of which the first that applies here is taken. A path begins with

- `~`, the home folder;
- `$NAME`, an environment variable, which applies only if it is set;
- `<config>`, the system's folder for desktop programs;
- `<windows>`, the same folder, which applies only on Windows;
- `<local>`, the folder for a machine's own data on Windows, which applies only there;
- `<editor>`, the `User` folder of VS Code and of each editor made from it;
- `<project>`, the working folder and each known project.
"""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple


class Places(NamedTuple):
    """One agent's places."""

    history: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    """The folders that the installer writes to, the usual one first."""
    borrowed: tuple[str, ...] = ()
    """More places for history, which do not show the agent to be here, since another program may have made them."""
    signs: tuple[str, ...] = ()
    """For an agent that shares its folder with another: one of these names must be in it."""


def _under(place: str, rest: str) -> str:
    return "|".join(f"{choice}/{rest}" for choice in place.split("|"))


def _home(*places: str, history: tuple[str, ...] = ()) -> Places:
    """The places of an agent that keeps its history and its settings in the same folders."""
    return Places((*places, *history), places)


_CONFIG = "$XDG_CONFIG_HOME|~/.config"
_DATA = "$XDG_DATA_HOME|~/.local/share"
_EXTENSIONS = "<editor>/globalStorage"
_CLAUDE = "$CLAUDE_CONFIG_DIR|~/.claude"
_GEMINI = "$GEMINI_CLI_HOME/.gemini|~/.gemini"
_CONTINUE = "$CONTINUE_GLOBAL_DIR|~/.continue"
_DROID = "$FACTORY_HOME_OVERRIDE/.factory|~/.factory"

PLACES = {
    "claude-code": _home(_CLAUDE),
    "codex": _home("$CODEX_HOME|~/.codex"),
    "cursor": Places(
        ("$CURSOR_CONFIG_DIR|~/.cursor", "<config>/Cursor/User", "~/.cursor-server/data/User"),
        ("~/.cursor",),  # The variable is its command's. The editor loads plugins from here.
        borrowed=("$VSCODE_PORTABLE/user-data/User",),
    ),
    "gemini": Places(
        (_GEMINI, "~/.cache/.gemini"),
        (_GEMINI,),
        signs=("settings.json", "tmp", "projects.json", "installation_id"),  # Antigravity also lives in ~/.gemini.
    ),
    "qwen": _home("$QWEN_HOME|~/.qwen", history=("$QWEN_RUNTIME_DIR",)),
    "goose": Places(
        (
            "$GOOSE_PATH_ROOT/data/sessions|" + _under(_DATA, "goose/sessions"),
            "$APPDATA/Block/goose/data/sessions",
            "~/Library/Application Support/Block/goose",
        ),
        ("$GOOSE_PATH_ROOT/config|<windows>/Block/goose/config|" + _under(_CONFIG, "goose"),),
    ),
    "opencode": Places((_under(_DATA, "opencode"), "$OPENCODE_DB"), (_under(_CONFIG, "opencode"),)),
    "continue": Places((_under(_CONTINUE, "sessions"),), (_CONTINUE,)),
    "cline": _home(
        "$CLINE_DATA_DIR|$CLINE_DIR/data|~/.cline/data",
        f"{_EXTENSIONS}/saoudrizwan.claude-dev",
        history=("$CLINE_SESSION_DATA_DIR",),
    ),
    "roo": _home(
        f"{_EXTENSIONS}/rooveterinaryinc.roo-cline",
        f"{_EXTENSIONS}/zoocodeorganization.zoo-code",
        "~/.vscode-mock/global-storage",  # Its command's.
    ),
    "kilo": Places(
        (_under(_DATA, "kilo"), "$KILO_DB", "~/.kilocode/cli/global", f"{_EXTENSIONS}/kilocode.kilo-code"),
        (_under(_CONFIG, "kilo"),),
    ),
    "copilot-chat": Places(borrowed=("<editor>",)),
    "copilot-cli": _home("$COPILOT_HOME|~/.copilot"),
    "crush": Places(
        ("$CRUSH_GLOBAL_DATA|" + _under(_DATA, "crush"), "$LOCALAPPDATA/crush", "<project>/.crush"),
        ("$CRUSH_GLOBAL_CONFIG|" + _under(_CONFIG, "crush"),),
    ),
    "droid": Places((_under(_DROID, "sessions"),), (_DROID,)),
    "pi": _home("$PI_CODING_AGENT_DIR|~/.pi/agent", history=("$PI_CODING_AGENT_SESSION_DIR",)),
    "aider": Places(("<project>/.aider.chat.history.md", "$AIDER_CHAT_HISTORY_FILE"), ("~/.aider",)),
    "claude-desktop": Places(
        ("<config>/Claude",),
        borrowed=("$LOCALAPPDATA/Packages", _under(_CLAUDE, "scheduled-tasks"), "~/Documents/Claude/Scheduled"),
    ),
    "hermes": Places(settings=("$HERMES_HOME|<local>/hermes|~/.hermes",)),
    "antigravity": Places(
        ("~/.gemini/antigravity", "~/.gemini/antigravity-cli", "~/.gemini/antigravity-ide"), ("~/.gemini/config",)
    ),
    "windsurf": Places(settings=("~/.codeium/windsurf", "$XDG_CONFIG_HOME/devin|<windows>/devin|~/.config/devin")),
}
"""By the name of a source or a host. An export or a vault has no place but those that the user names."""

_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf", "Devin")
_EDITOR_SERVERS = ("vscode-server", "vscode-server-insiders", "vscode-remote", "cursor-server")
_OTHER_VARIABLES = {"VSCODE_PORTABLE", "XDG_CONFIG_HOME", "CLINE_DB_DATA_DIR"}


def desktop_config() -> str:
    """Where desktop programs keep their data on this system."""
    by_system = {"win32": "$APPDATA|~/AppData/Roaming", "darwin": "~/Library/Application Support"}
    return _expand(by_system.get(sys.platform, _CONFIG))[0]


def _editor_folders() -> list[str]:
    """The `User` folders that VS Code and its forks have here, also as the far end of a remote session."""
    config, home = desktop_config(), os.path.expanduser("~")
    folders = [f"{config}/{editor}/User" for editor in _EDITORS]
    folders += [f"{home}/.{server}/data/User" for server in _EDITOR_SERVERS]
    folders += _expand("$VSCODE_PORTABLE/user-data/User")
    return [folder for folder in folders if os.access(folder, os.F_OK)]


def _starts(start: str, projects: Sequence[str]) -> Sequence[str] | None:
    """The folders that the first part of a path stands for. None if it does not apply on this machine."""
    if start == "~":
        return [os.path.expanduser(start)]
    if start == "<editor>":
        return _editor_folders()
    if start == "<project>":
        return projects
    if start == "<local>":
        return _expand("$LOCALAPPDATA|~/AppData/Local") if sys.platform == "win32" else None
    if start in ("<config>", "<windows>"):
        return [desktop_config()] if start == "<config>" or sys.platform == "win32" else None
    return [os.path.expanduser(value)] if (value := os.environ.get(start[1:])) else None


def _expand(place: str, projects: Sequence[str] = ()) -> list[str]:
    for choice in place.split("|"):
        start, slash, rest = choice.partition("/")
        if (folders := _starts(start, projects)) is not None:
            return [os.path.abspath(folder + slash + rest) for folder in folders]
    return []


def _paths(places: Sequence[str], projects: Sequence[str] = ()) -> list[str]:
    return list(dict.fromkeys(path for place in places for path in _expand(place, projects)))


def _places(name: str) -> Places:
    return PLACES.get(name) or Places()


def history(name: str, projects: Sequence[str] = ()) -> list[str]:
    """Every file or folder in which an agent may keep history, present or not."""
    return _paths(_places(name).history + _places(name).borrowed, projects)


def settings(name: str) -> list[str]:
    """The folders of an agent's settings, present or not. With no editor here, an extension's is VS Code's."""
    editor = "<editor>" if _editor_folders() else "<config>/Code/User"
    return _paths([place.replace("<editor>", editor) for place in _places(name).settings])


def overridden_settings(name: str) -> list[str]:
    """The folders that its settings would be in but for a variable, or on another system."""
    choices = [choice for place in _places(name).settings for choice in place.split("|")]
    in_use = settings(name)
    return [folder for folder in _paths(choices) if folder not in in_use]


def is_here(name: str) -> bool:
    """Whether an agent has left its history or its settings on this machine."""
    places = _places(name)
    found = _paths(places.history + places.settings)
    if places.signs:
        found = [os.path.join(folder, sign) for folder in found for sign in places.signs]
    return any(map(os.path.exists, found))


def variables() -> set[str]:
    """Every environment variable that moves some agent's history or settings."""
    places = (place for each in PLACES.values() for place in each.history + each.settings + each.borrowed)
    choices = (choice for place in places for choice in place.split("|"))
    return {choice[1:].partition("/")[0] for choice in choices if choice.startswith("$")} | _OTHER_VARIABLES

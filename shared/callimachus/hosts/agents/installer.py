"""What a host's file can ask of the installer, and the parts that several hosts' files share.

install/hosts.py answers the requests. A request changes nothing: it adds a step to a plan that the user sees first.
"""

from __future__ import annotations

from typing import Literal, NamedTuple, Protocol

from callimachus import __version__
from callimachus.core import Json
from callimachus.store import uv_runs

Keys = tuple[str | int, ...]
"""The way to a value in a config, from the top."""
SyntaxName = Literal["json", "json with comments", "jsonc", "yaml", "toml"]

PLUGIN_ID = "callimachus@callimachus"
PLUGIN_CACHE = "plugins/cache/callimachus/callimachus"
"""Where a host's own plugin command keeps its copies of the plugin, within the host's folder."""

DESCRIPTION = "Local search and memory for AI coding agents"
MAINTAINERS = {"name": "Callimachus maintainers"}
MANIFEST = {"name": "callimachus", "version": __version__, "description": DESCRIPTION}
"""How every plugin.json begins."""


class PluginCommand(NamedTuple):
    """How a host installs a plugin with its own command, and where its config shows the result."""

    folder_variable: str
    """The variable that turns the command on another folder of settings."""
    add_verb: str
    remove_verb: str
    marketplace_keys: Keys
    source_keys: Keys
    """The way from the marketplace's entry to the folder that it was added from."""
    plugin_keys: Keys
    enabled_keys: Keys
    """The way from the plugin's entry to the value that is true while it is on."""
    runs_own_copy: bool
    """Whether the host runs the copy in its cache, and not the folder that it was given."""


class Installer(Protocol):
    def add_server(
        self, path: str, keys: Keys, hooks: dict[str, Json] | None = None, syntax: SyntaxName | None = None
    ) -> None:
        """Put our MCP server's entry into a config of the user's, with any hooks, by event, beside the user's own.

        If `keys` end in a number, the servers are a list, in which ours has a `name`.
        """

    def add_hooks(self, path: str, keys: Keys, hooks: dict[str, Json], events: list[str]) -> None:
        """Have a config's table of events hold our hooks for these events, and none of our other `hooks`."""

    def add_entry(self, path: str, what: str, keys: Keys, value: Json) -> None:
        """Put a value under a key of our own in a config of the user's."""

    def add_to_list(self, path: str, what: str, keys: Keys, item: str) -> None:
        """Add a string to a list in a config of the user's. The string must hold our name."""

    def add_text(self, path: str, what: str, content: str | dict[str, str]) -> None:
        """Write a text file that is wholly ours, or a folder of them by their names."""

    def add_file(self, path: str, what: str, content: Json) -> None:
        """Write a JSON file that is wholly ours. `what` names it in the plan."""

    def add_skills(self, folder: str) -> None:
        """Copy our skills into a folder of skills."""

    def add_plugin_copy(self, folder: str) -> None:
        """Copy the whole plugin to a folder that the host loads it from."""

    def add_plugin_by_command(self, command: PluginCommand) -> None:
        """Have the host's own program install the plugin."""

    def plugin_text(self, name: str) -> str:
        """One of the plugin's files, by its path in the repository."""

    def launch_folder(self) -> str:
        """The folder of the installed launch scripts, for the functions of launch_lines.py."""

    def config_value(self, path: str, keys: Keys) -> object:
        """A value in a config of the host's. None if it is not there, or if the file is broken."""


def plugin_server(script: str) -> Json:
    """The entry with which a plugin starts our MCP server."""
    return {"command": "uv", "args": uv_runs.run_words(script), "env": dict(uv_runs.EMPTIED_VARIABLES)}

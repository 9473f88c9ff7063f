"""Turn what each host's file asks for into the steps that install it on this machine."""

from __future__ import annotations

import json
import os
from pathlib import Path

from callimachus import __version__, core
from callimachus.hosts import agents
from callimachus.hosts.agents.contract import Host
from callimachus.hosts.agents.installer import PLUGIN_CACHE, Keys, PluginCommand, SyntaxName
from callimachus.hosts.install import programs, receipts, server_variables, stage
from callimachus.hosts.install.document import SYNTAXES, dig
from callimachus.hosts.install.plugin_step import PluginStep
from callimachus.hosts.install.receipts import Receipt
from callimachus.hosts.install.steps import ConfigStep, CopyStep, Step
from callimachus.sources import folders
from callimachus.store import uv_runs

_SHARED_SCRIPTS = "claude-code"
"""The folder under plugins/ whose scripts also serve the hosts that have no plugin. The launchers name it too."""
_SKILLS = ("recall", "distill", "learn")


class HostSetup:
    """The steps for one host. It is the `Installer` of agents/installer.py, which describes the `add_` methods."""

    def __init__(self, host: Host, uv: str, plugin: stage.Files) -> None:
        self.host = host
        self.name = host.name
        self.steps: list[Step] = []
        self.root = stage.folder()
        """The copy of the plugin whose scripts the host runs."""
        self.server_step: ConfigStep | None = None
        """The first step that puts our server into a config. There is none for a host with a plugin."""
        self.plugin_step: PluginStep | None = None
        self._note_purpose = f"folder-of-{host.name}"
        self._uv = uv
        self._plugin = plugin
        host.install(self)

    def is_found(self) -> bool:
        """Whether the host seems to be on this machine."""
        return self.host.is_here() or bool(self.host.program and programs.find(self.host.program))

    def note_folders(self) -> None:
        """Remember where the host is being wired, since an uninstall may run with other variables."""
        for folder in self.host.folders():
            if any(step.path.is_relative_to(folder) for step in self.steps):
                self._note_of(folder).open()

    def drop_receipts(self) -> None:
        """After an uninstall: also drop the receipts of what the user had removed by hand, which copy a config."""
        for receipt in (*(Receipt(step.path) for step in self.steps), *map(self._note_of, self.host.folders())):
            receipt.close()

    def _note_of(self, folder: str) -> Receipt:
        return Receipt(Path(folder), self._note_purpose)

    def elsewhere(self, *, everywhere: bool) -> list[HostSetup]:
        """The setups in the folders that we have wired and that the host does not read now.

        Without `everywhere`, they are only those that an earlier release wired by mistake, in spite of a variable. Any
        other is a profile of the user's. A host's own plugin command never wrote to the wrong folder.
        """
        unread = folders.overridden_settings(self.name) if everywhere or not self.plugin_step else []
        unread += receipts.paths_for(self._note_purpose) if everywhere else []
        others = [folder for folder in dict.fromkeys(unread) if folder not in self.host.folders()]
        setups = [HostSetup(type(self.host)(folder), self._uv, self._plugin) for folder in others]
        return [setup for setup in setups if setup.has_receipts()]

    def has_receipts(self) -> bool:
        """Whether an install has been made here, even if the host's files have gone since."""
        return any(Receipt(step.path).exists() for step in self.steps)

    def lacks_program(self) -> bool:
        """Whether installing needs the host's own command, and that cannot be found."""
        return self.plugin_step is not None and programs.find(self.host.program) is None

    def has_server(self) -> bool:
        """Whether the host gets our MCP server, in its config or in its plugin."""
        return bool(self.server_step or self.host.root_variable)

    def scripts(self) -> list[Path]:
        """The scripts that the host will run. uv keeps an environment for each path."""
        if not self.has_server():
            return []
        folder = self.root / "plugins" / (_SHARED_SCRIPTS if self.server_step else self.name)
        hook = [folder / "hook.py"] if self.host.events else []
        return [*hook, folder / "server.py", self.root / "plugins/worker.py"]

    def add_server(
        self, path: str, keys: Keys, hooks: dict[str, core.Json] | None = None, syntax: SyntaxName | None = None
    ) -> None:
        script = stage.folder() / "plugins" / _SHARED_SCRIPTS / "server.py"
        entry = self.host.server_entry([self._uv, *uv_runs.run_words(str(script)), "--for", self.name, "--lean"])
        if self.host.server_variables_key:
            entry[self.host.server_variables_key] = uv_runs.EMPTIED_VARIABLES | self._pinned_variables()
        what = "hooks and the MCP server" if hooks else "the MCP server"
        step = self._config_step(path, what, {})
        step.syntax = SYNTAXES[syntax] if syntax else step.syntax
        if isinstance(keys[-1], int):
            step.items[keys[:-1]] = {"name": "callimachus", **entry}
        else:
            step.entries[keys] = entry
        step.hooks = hooks or {}
        step.matchers = self.host.matchers
        self.server_step = self.server_step or step
        self.steps.append(step)

    def add_hooks(self, path: str, keys: Keys, hooks: dict[str, core.Json], events: list[str]) -> None:
        step = self._config_step(path, "hooks", {})
        step.hooks, step.hooks_keys = {event: hooks[event] for event in events}, keys
        step.hook_commands = [hook["command"] for hook in hooks.values()]
        step.matchers = self.host.matchers
        self.steps.append(step)

    def add_entry(self, path: str, what: str, keys: Keys, value: core.Json) -> None:
        self.steps.append(self._config_step(path, what, {keys: value}))

    def add_to_list(self, path: str, what: str, keys: Keys, item: str) -> None:
        # A file has one receipt, and so one step.
        if (step := self.server_step) and step.path == Path(path):
            step.what += f" and {what}"
        else:
            self.steps.append(step := self._config_step(path, what, {}))
        step.items[keys] = item

    def add_text(self, path: str, what: str, content: str | dict[str, str]) -> None:
        data = content.encode() if isinstance(content, str) else {name: content[name].encode() for name in content}
        self.steps.append(CopyStep(Path(path), what, data))

    def add_file(self, path: str, what: str, content: core.Json) -> None:
        self.steps.append(CopyStep(Path(path), what, json.dumps(content, indent=2).encode()))

    def add_skills(self, folder: str) -> None:
        for name in _SKILLS:
            prefix = f"skills/{name}/"
            skill = {path.removeprefix(prefix): data for path, data in self._plugin.items() if path.startswith(prefix)}
            # Outside a plugin a skill's name has no prefix, and the user may have a `recall` of their own.
            skill["SKILL.md"] = skill["SKILL.md"].replace(b"name: ", b"name: callimachus-", 1)
            self.steps.append(CopyStep(Path(folder, f"callimachus-{name}"), f"the {name} skill", skill))

    def add_plugin_copy(self, folder: str) -> None:
        self.root = Path(folder)
        self.steps.append(CopyStep(self.root, "the plugin", self._plugin))

    def add_plugin_by_command(self, command: PluginCommand) -> None:
        folder = self.host.folders()[0]
        cache = Path(folder, PLUGIN_CACHE)
        if command.runs_own_copy:
            self.root = cache / __version__
        entries = dict.fromkeys([command.marketplace_keys, command.plugin_keys])  # The host writes their values.
        config = self._config_step(os.path.join(folder, self.host.config_file), "", entries)
        variables: dict[str, str | None] = {}
        if folder not in folders.settings(self.name):
            is_usual = folder in folders.overridden_settings(self.name)
            variables[command.folder_variable] = None if is_usual else folder
        self.plugin_step = PluginStep(self.host.program, variables, command, config, cache, self.root, self._plugin)
        self.steps.append(self.plugin_step)

    def plugin_text(self, name: str) -> str:
        return core.decode_text(self._plugin[name])

    def launch_folder(self) -> str:
        return (stage.folder() / "plugins").as_posix()

    def config_value(self, path: str, keys: Keys) -> object:
        try:
            return dig(self._config_step(path, "", {}).read().data, keys)
        except (core.Failure, OSError):  # The step that edits the file reports that it is broken.
            return None

    def _pinned_variables(self) -> dict[str, str]:
        """Editors give a server few of their variables. Where one with hooks passes all, both should go by those."""
        return {} if self.host.events and self.host.passes_environment else server_variables.folders()

    def _config_step(self, path: str, what: str, entries: dict[Keys, object]) -> ConfigStep:
        return ConfigStep(Path(path), what, SYNTAXES[self.host.config_syntax], entries)


def every(uv: str, plugin: stage.Files) -> list[HostSetup]:
    """The setup of every host, whether it is on this machine or not."""
    return [HostSetup(host, uv, plugin) for host in agents.every()]

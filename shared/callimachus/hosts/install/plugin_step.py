"""Wire a host by running its own plugin command."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from callimachus import core
from callimachus.hosts.agents.installer import PLUGIN_ID, PluginCommand
from callimachus.hosts.install import programs, stage
from callimachus.hosts.install.document import dig
from callimachus.hosts.install.steps import ConfigStep


@dataclass
class PluginStep:
    """A `Step` in which the host's program does the work. Its config shows the state, so looking runs nothing."""

    program: str
    variables: dict[str, str | None]
    """What turns the program on this config, if it would now use another."""
    command: PluginCommand
    config: ConfigStep
    cache: Path
    """The host's copies of the plugin, one folder for each version."""
    runs_from: Path
    plugin: stage.Files

    def __post_init__(self) -> None:
        self.path = self.config.path
        self.what = f"the plugin, by `{self.program} plugin`"

    def _has_marketplace(self, data: core.Json) -> bool:
        return dig(data, self.command.marketplace_keys) is not None

    def _is_from_elsewhere(self, data: core.Json) -> bool:
        source = dig(data, self.command.marketplace_keys + self.command.source_keys)
        return self._has_marketplace(data) and os.path.realpath(str(source)) != os.path.realpath(stage.folder())

    def copy_from_elsewhere(self) -> Path | None:
        """The host's newest copy of the plugin, if the user installed that without our installer."""
        with suppress(core.Failure, OSError, ValueError):
            if self._is_from_elsewhere(self.config.read().data):
                return max(self.cache.glob("*/"), key=os.path.getmtime)
        return None

    def present(self) -> bool:
        return self.config.present()

    def current(self) -> bool:
        data = self.config.read().data
        if not self._has_marketplace(data):
            return False
        if self._is_from_elsewhere(data):
            raise core.Failure(f"{self.path} has the plugin from another source", "keep that, or uninstall it first")
        is_enabled = dig(data, self.command.plugin_keys + self.command.enabled_keys) is True
        return is_enabled and self.cache.is_dir() and stage.holds(self.runs_from, self.plugin)

    def install(self) -> None:
        program = programs.find(self.program)
        if program is None:
            raise programs.not_on_path(self.program)
        with self.config.adding():
            core.private_dir(self.path.parent)
            programs.run(program, "plugin", "marketplace", "add", str(stage.folder()), **self.variables)
            programs.run(program, "plugin", self.command.add_verb, PLUGIN_ID, **self.variables)

    def uninstall(self) -> None:
        data = self.config.read().data
        with self.config.removing():
            if program := programs.find(self.program):  # If the host is gone, its config is still cleared.
                if dig(data, self.command.plugin_keys) is not None:
                    programs.run(program, "plugin", self.command.remove_verb, PLUGIN_ID, **self.variables)
                if self._has_marketplace(data):
                    programs.run(program, "plugin", "marketplace", "remove", "callimachus", **self.variables)
            shutil.rmtree(self.cache, ignore_errors=True)
            for folder in self.cache.parents[:3]:  # Those between the cache and the host's folder, if they are empty.
                with suppress(OSError):
                    folder.rmdir()

"""Other programs at work: the plugin commands of Claude Code and Codex, and uv."""

from __future__ import annotations

import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from callimachus import core
from callimachus.hosts.install import stage
from callimachus.hosts.install.document import Keys, dig
from callimachus.hosts.install.steps import Config

PLUGIN = "callimachus@callimachus"
_TIMEOUT = 600


def find(name: str) -> str | None:
    return shutil.which(name) or shutil.which(Path.home() / ".local/bin" / name)


def run(program: str, *words: str) -> None:
    shown = " ".join([Path(program).name, *words])
    try:
        done = subprocess.run(
            [program, *words],
            cwd=Path.home(),  # Or the settings of the project that the user stands in would apply.
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise core.Failure(f"`{shown}` did not finish", "run it by hand to see why") from None
    if done.returncode:
        cause = " ".join(f"{done.stdout} {done.stderr}".split())[-240:] or f"exit status {done.returncode}"
        raise core.Failure(f"`{shown}` failed ({cause})", "put that right and run this again")


def warm(uv: str, script: Path) -> None:
    """Build a script's environment now: an agent gives up on a server that is still downloading."""
    words = ("sync", "--quiet", "--script", str(script))
    try:
        run(uv, *words, "--offline")  # Otherwise uv wants the network even when it has everything.
    except core.Failure:
        run(uv, *words)


@dataclass
class Plugin:
    """The agent's own commands do the work. Its config shows the state, so looking runs nothing."""

    program: str
    verbs: tuple[str, str]
    """To add a plugin, and to remove one."""
    config: Config
    source: Keys
    enabled: Keys
    cache: Path
    """The agent's copies, one folder for each version."""
    runs_from: Path
    files: stage.Files

    def __post_init__(self) -> None:
        self.path, self.what = self.config.path, f"the plugin, by `{self.program} plugin`"

    def present(self) -> bool:
        return self.config.present()

    def _is_from_elsewhere(self, data: core.Json) -> bool:
        source = os.path.realpath(str(dig(data, self.source)))
        return dig(data, self.source[:2]) is not None and source != os.path.realpath(stage.folder())

    def copy_from_elsewhere(self) -> Path | None:
        """The agent's newest copy, if the user installed the plugin with the agent's own command."""
        with suppress(core.Failure, OSError, ValueError):
            if self._is_from_elsewhere(self.config.read().data):
                return max(self.cache.glob("*/"), key=os.path.getmtime)
        return None

    def current(self) -> bool:
        data = self.config.read().data
        if dig(data, self.source[:2]) is None:
            return False
        if self._is_from_elsewhere(data):
            raise core.Failure(f"{self.path} has the plugin from another source", "keep that, or uninstall it first")
        return dig(data, self.enabled) is True and self.cache.is_dir() and stage.holds(self.runs_from, self.files)

    def install(self) -> None:
        program = find(self.program)
        if program is None:
            raise core.Failure(f"the `{self.program}` command is not on PATH", "put it there and run this again")
        with self.config.adding():
            core.private_dir(self.path.parent)
            run(program, "plugin", "marketplace", "add", str(stage.folder()))
            run(program, "plugin", self.verbs[0], PLUGIN)

    def uninstall(self) -> None:
        data = self.config.read().data
        with self.config.removing():
            if program := find(self.program):  # If the agent is gone, its config is still cleared.
                if dig(data, self.enabled[:2]) is not None:
                    run(program, "plugin", self.verbs[1], PLUGIN)
                if dig(data, self.source[:2]) is not None:
                    run(program, "plugin", "marketplace", "remove", "callimachus")
            shutil.rmtree(self.cache, ignore_errors=True)
            for folder in self.cache.parents[:3]:
                with suppress(OSError):
                    folder.rmdir()

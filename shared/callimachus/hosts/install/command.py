"""The `callimachus` command, for a user who has none: a short script that runs the agents' own copy of the plugin.

So the command and the agents are always of one version, and neither needs the clone.
"""

from __future__ import annotations

import os
import shlex
import shutil
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

from callimachus import core
from callimachus.hosts.install import files, programs, stage
from callimachus.hosts.install.receipts import Receipt

_NAME = "callimachus"


def environment() -> Path:
    """The command's Python environment. It is not in uv's cache, so the command starts without uv."""
    return core.data_dir() / "command"


def _python() -> Path:
    return environment() / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def _script() -> bytes:
    if sys.platform == "win32":
        # One line, since an uninstall deletes the file while it is being read.
        return f'@"{_python()}" -I -m callimachus %* & exit /b\r\n'.encode("oem", "replace")
    return os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(_python()))} -I -m callimachus "$@"\n')


def _dependencies() -> list[str]:
    """The worker's script has them all. A wheel's copy of the plugin has no pyproject.toml."""
    header = (stage.folder() / "plugins/worker.py").read_text("utf-8").split("# ///")[1]
    return list(tomllib.loads("\n".join(line[2:] for line in header.splitlines()[1:]))["dependencies"])


def _lasting_path() -> list[str]:
    """The folders on PATH, less that of the environment which `uv run` or `uvx` has put there for this run."""
    passing = os.path.dirname(sys.executable) if sys.prefix != sys.base_prefix else None
    return [folder for folder in map(os.path.abspath, os.get_exec_path()) if folder != passing]


class Command:
    """Making one only looks."""

    def __init__(self, uv: str) -> None:
        self._uv = uv
        folder = Path(os.environ.get("XDG_BIN_HOME") or Path.home() / ".local/bin").absolute()
        self.path = folder / (f"{_NAME}.cmd" if sys.platform == "win32" else _NAME)

    def is_ours(self) -> bool:
        with suppress(OSError):
            return not self.path.is_symlink() and files.read(self.path) == _script()
        return False

    def is_wanted(self) -> bool:
        """Whether an install writes it. A command that came another way, such as from `uv tool`, is the user's."""
        found = shutil.which(_NAME, path=os.pathsep.join([*_lasting_path(), str(self.path.parent)]))
        return self.is_ours() or not (found or os.path.lexists(self.path))

    def is_on_path(self) -> bool:
        return os.path.realpath(self.path.parent) in map(os.path.realpath, os.get_exec_path())

    def install(self) -> None:
        making = ("venv", "--quiet", "--no-project", "--allow-existing", "--python", ">=3.11", str(environment()))
        programs.run(self._uv, *making)
        programs.run_offline_first(self._uv, "pip", "install", "--quiet", "--python", str(_python()), *_dependencies())
        # Python runs a line of this file at each start. It reads the file in the locale's encoding, hence the escapes.
        line = f"import sys; sys.path.append({str(stage.folder() / 'shared')!a})\n"
        for pattern in ("lib/*/site-packages", "Lib/site-packages"):
            for packages in environment().glob(pattern):
                core.replace_file(packages / "callimachus.pth", line.encode())
        if not self.is_ours():
            Receipt(self.path).open()
            core.replace_file(self.path, _script(), mode=0o755)

    def add_to_shell(self) -> None:
        """Have uv put the command's folder on PATH, in the start-up files of the user's shell."""
        programs.run(self._uv, "tool", "update-shell", UV_TOOL_BIN_DIR=str(self.path.parent))

    def uninstall(self) -> None:
        if self.is_ours():
            self.path.unlink()
        Receipt(self.path).close()
        shutil.rmtree(environment(), ignore_errors=True)

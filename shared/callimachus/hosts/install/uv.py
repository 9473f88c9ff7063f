"""Finding uv, or fetching it. install.py runs this on the system's Python, so it needs only the standard library."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

_PROGRAMS = "Scripts" if sys.platform == "win32" else "bin"
_USUAL_FOLDERS = ("~/.local/bin", "~/.cargo/bin", "/opt/homebrew/bin")


class FetchFailed(Exception):
    """uv could not be fetched. It stands in for core.Failure, which cannot be imported yet."""

    remedy = "install it yourself (https://docs.astral.sh/uv/) and retry"

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}; {self.remedy}")
        self.cause = cause


def private_folder(data: Path) -> Path:
    """Where a uv that we fetched is kept, within the data folder."""
    return data / "uv"


def private_program(folder: Path) -> str:
    return str(folder / _PROGRAMS / ("uv.exe" if sys.platform == "win32" else "uv"))


def find(data: Path) -> str | None:
    """The path of uv. The one that the last install used comes first: another would rewrite every config."""
    candidates = ["uv", os.environ.get("UV", ""), *(os.path.expanduser(f"{folder}/uv") for folder in _USUAL_FOLDERS)]
    with suppress(OSError, UnicodeError):
        candidates.insert(0, (data / "plugin/plugins/uv-path").read_text("utf-8").rstrip("\n"))
    with suppress(ImportError, AttributeError, OSError):
        candidates.append(import_module("uv").find_uv_bin())
    candidates.append(private_program(private_folder(data)))
    return next((os.path.abspath(found) for found in map(shutil.which, filter(None, candidates)) if found), None)


def fetch(folder: Path) -> str:
    """Install uv from PyPI into a virtual environment of its own, and return its path."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    pip = [str(folder / _PROGRAMS / "python"), "-m", "pip", "install", "--no-cache-dir", "--disable-pip-version-check"]
    for command in ([sys.executable, "-m", "venv", str(folder)], [*pip, "--only-binary=:all:", "uv"]):
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if done.returncode:
            shutil.rmtree(folder, ignore_errors=True)
            cause = " ".join((done.stderr or done.stdout).split())[-200:]
            raise FetchFailed(f"cannot fetch uv ({cause})")
    return private_program(folder)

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


class Unavailable(Exception):
    """uv could not be fetched."""


def private_folder(data: Path) -> Path:
    return data / "uv"


def private_program(folder: Path) -> str:
    return str(folder / _PROGRAMS / ("uv.exe" if sys.platform == "win32" else "uv"))


def find(data: Path) -> str | None:
    """The one that the last install used comes first, since another would rewrite every agent's config."""
    places = ["uv", os.environ.get("UV", ""), *(os.path.expanduser(f"{folder}/uv") for folder in _USUAL_FOLDERS)]
    with suppress(OSError, UnicodeError):
        places.insert(0, (data / "plugin/plugins/uv-path").read_text("utf-8").rstrip("\n"))
    with suppress(ImportError, AttributeError, OSError):
        places.append(import_module("uv").find_uv_bin())
    places.append(private_program(private_folder(data)))
    return next((os.path.abspath(found) for found in map(shutil.which, filter(None, places)) if found), None)


def fetch(folder: Path) -> str:
    """Install uv from PyPI into a virtual environment of its own."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    pip = [str(folder / _PROGRAMS / "python"), "-m", "pip", "install", "--no-cache-dir", "--disable-pip-version-check"]
    for command in ([sys.executable, "-m", "venv", str(folder)], [*pip, "--only-binary=:all:", "uv"]):
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if done.returncode:
            shutil.rmtree(folder, ignore_errors=True)
            cause = " ".join((done.stderr or done.stdout).split())[-200:]
            raise Unavailable(
                f"cannot fetch uv ({cause})", "install it yourself (https://docs.astral.sh/uv/) and retry"
            )
    return private_program(folder)

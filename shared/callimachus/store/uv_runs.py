"""How uv is told to run one of our scripts, so that nothing meant for the user's project can stop it.

Settings for an index, a proxy, certificates and uv's cache are the user's own, and are left alone.
"""

from __future__ import annotations  # install.py loads this file on an older Python.

import os

IGNORED_VARIABLES = (
    "CONDA_PREFIX PYTHONEXECUTABLE PYTHONHOME PYTHONINSPECT PYTHONPATH PYTHONPLATLIBDIR PYTHONWARNINGS UV_CONSTRAINT "
    "UV_ENV_FILE UV_EXCLUDE UV_FROZEN UV_ISOLATED UV_LOCKED UV_NO_BINARY UV_NO_CACHE UV_NO_SYNC UV_OVERRIDE UV_PROJECT "
    "UV_PROJECT_ENVIRONMENT UV_PYTHON UV_REQUIRE_HASHES UV_RESOLUTION UV_WORKING_DIR UV_WORKING_DIRECTORY VIRTUAL_ENV"
).split()
"""The launch scripts read these from plugins/ignored-variables."""

EMPTIED_VARIABLES = {"PYTHONHOME": "", "PYTHONPATH": ""}
"""For a server's entry in a host's config, which can set variables but not remove them. Python ignores empty ones."""


def environment() -> dict[str, str]:
    """This process's variables, without those that are ignored. uv may still find the Python of UV_PYTHON."""
    kept = {name: value for name, value in os.environ.items() if name not in IGNORED_VARIABLES}
    if folder := os.path.dirname(os.environ.get("UV_PYTHON", "")):
        kept["PATH"] = os.pathsep.join([*os.get_exec_path(), folder])
    return kept


def script_options(script: str) -> list[str]:
    """The words after `uv sync` that name a script.

    `--python` overrides UV_PYTHON and `.python-version`. `--project` keeps uv from the working folder's `uv.toml`.
    """
    return ["--quiet", "--python", ">=3.11", "--project", os.path.dirname(script), "--script", script]


def run_words(script: str) -> list[str]:
    """The words after `uv` that run a script in the working folder, whatever UV_WORKING_DIR says."""
    return ["run", "--no-env-file", "--directory", ".", *script_options(script)]

# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "apsw>=3.46,<4",
#     "platformdirs>=4.2,<5",
#     "anyio>=4.4,<5",
#     "ast-grep-py>=0.51,<1",
#     "huggingface-hub>=0.30,<3",
#     "loguru>=0.7,<1",
#     "markdown-it-py>=3,<5",
#     "mcp>=2,<3",
#     "msgspec>=0.19,<1",
#     "numpy>=1.26,<3",
#     "onnxruntime>=1.17,<2",
#     "prompt-toolkit>=3.0.47,<4",
#     "pydantic>=2.7,<3",
#     "pystemmer>=3.1,<4",
#     "pyyaml>=6,<7",
#     "rich>=13.7,<16",
#     "tokenizers>=0.20,<1",
#     "tomlkit>=0.13,<1",
#     "zstandard>=0.23,<1",
# ]
# ///
"""usage: python3 install.py [status|uninstall|allow-tools|keep-transcripts]
                          [--yes] [--dry-run] [--only AGENT] [--no-command] [--embed] [--json]

Wires Callimachus into the coding agents on this machine, and adds the `callimachus` command. See docs/install.md.
"""

# This part runs on whatever Python the system has, with the standard library alone.
from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

NEEDED = ("apsw", "platformdirs", "msgspec", "yaml", "rich", "tomlkit", "zstandard")
RERUN = "CALLIMACHUS_UNDER_UV"


def data_dir() -> Path:
    """What core.data_dir() will say once platformdirs is there."""
    if os.environ.get("CALLIMACHUS_HOME"):
        return Path(os.path.abspath(os.path.expanduser(os.environ["CALLIMACHUS_HOME"])), "data")
    if sys.platform == "win32":
        return Path(os.environ["LOCALAPPDATA"], "callimachus")
    usual = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / usual, "callimachus")


def agreed(words: list[str], folder: Path) -> bool:
    """Whether the user lets us fetch uv, by --yes or by an answer at the terminal."""
    print(f"Callimachus needs uv, which was not found. It will be installed from PyPI into {folder}.", file=sys.stderr)
    if "--yes" in words or not sys.stdin.isatty():
        return "--yes" in words
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def under_uv(words: list[str]) -> int:
    """Run this script again under uv, which provides its dependencies. uv is fetched first if there is none."""
    from callimachus.hosts.install import uv
    from callimachus.store import uv_runs

    is_temporary = bool({"status", "uninstall", "--dry-run", "--demo"} & set(words))
    environment = {**uv_runs.environment(), RERUN: "1"}
    with tempfile.TemporaryDirectory(prefix="callimachus-") as scratch:
        program = uv.find(data_dir())
        if program is None:
            folder = Path(scratch, "uv") if is_temporary else uv.private_folder(data_dir())
            if not agreed(words, folder):
                sys.exit("callimachus: nothing was changed; add --yes to let it fetch uv, or install uv yourself")
            try:
                program = uv.fetch(folder)
            except uv.FetchFailed as error:
                sys.exit(f"callimachus: {error}")
        if is_temporary:  # These runs must not be what first fills the home with uv's downloads.
            for variable, kind in (("UV_CACHE_DIR", "cache"), ("UV_PYTHON_INSTALL_DIR", "python")):
                if not os.path.isdir(subprocess.run([program, kind, "dir"], capture_output=True).stdout.strip()):
                    environment[variable] = os.path.join(scratch, kind)
        return subprocess.call([program, *uv_runs.run_words(os.path.abspath(__file__)), *words], env=environment)


def main(words: list[str]) -> int:
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(Path(__file__).resolve().parent / "shared"))
    # A system's own packages may be too old, so only those of a virtual environment count.
    if os.environ.pop(RERUN, "") or (sys.prefix != sys.base_prefix and all(map(find_spec, NEEDED))):
        from callimachus import cli

        return cli.main(["install", *words])
    if {"-h", "--help"} & set(words):
        print(__doc__)
        return 0
    try:
        return under_uv(words)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

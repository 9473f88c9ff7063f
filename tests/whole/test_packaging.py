"""The command runs outside the checkout, from a wheel and from a git URL."""

import shutil
import subprocess

import pytest

from builders import ROOT, Claude, git, repository

pytestmark = pytest.mark.usefixtures("uv")


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_uvx(origin, home, tmp_path):
    if origin == "wheel":
        subprocess.run(["uv", "build", "-q", "--wheel", "-o", tmp_path / "dist", ROOT], check=True)
        [source] = (tmp_path / "dist").glob("*.whl")
    else:
        copy = tmp_path / "copy"
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".git", ".venv", "tests", ".*_cache", "__pycache__"))
        git(repository(copy), "add", ".")
        git(copy, "commit", "-qm", "Copy")
        source = f"git+{copy.as_uri()}"
    Claude(home, "one").ask("Why cap the retries?").say("Because of the walrus.")
    for words, answer in ((["search", "retries"], "walrus"), (["--demo", "search", "retries"], "backoff")):
        command = ["uvx", "-q", "--from", source, "callimachus", *words]
        assert answer in subprocess.run(command, capture_output=True, text=True, check=True).stdout

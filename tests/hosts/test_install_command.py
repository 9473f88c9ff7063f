"""One install gives the `callimachus` command too, and an uninstall removes only that one."""

import os
import shutil
import subprocess
import sys

import pytest

from builders import ROOT, Claude, tree
from callimachus.hosts.install import command, stage
from installing import empty_path, program

UV = shutil.which("uv")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in programs are shell scripts")


@pytest.fixture
def path(tmp_path, monkeypatch):
    return empty_path(tmp_path, monkeypatch)


def test_the_real_command_searches_installs_and_removes_itself(uv, home, monkeypatch):
    def run(*words):
        return subprocess.run(words, check=True, capture_output=True, text=True).stdout

    monkeypatch.setenv("PATH", os.pathsep.join([str(home / ".local/bin"), str(home / "bin"), os.defpath]))
    (home / "bin").mkdir()
    (home / "bin/uv").symlink_to(UV)
    (home / ".qwen").mkdir()
    Claude(home, "one").ask("Why cap the retries?").say("Because of the walrus.")
    (home / "callimachus.py").write_text("raise SystemExit('a module of the working folder')")
    before = tree(home)
    assert "PATH" not in run(os.path.realpath(sys.executable), "-S", ROOT / "install.py", "--yes", "--only", "qwen")
    assert "walrus" in run("callimachus", "search", "retries")
    assert "out of date" not in run("callimachus", "install", "status")
    run("callimachus", "install", "--yes", "--only", "qwen")
    assert "removed" in run("callimachus", "uninstall", "--yes")
    assert tree(home) == before
    assert not stage.folder().exists() and not command.environment().exists()


def test_off_the_path_it_is_named_in_full(path, home, cli):
    done = cli("install", "--yes")
    assert done["command"] == {
        "path": str(home / ".local/bin/callimachus"),
        "state": "installed",
        "on_path": False,
        "problem": None,
    }
    assert "`~/.local/bin/callimachus embed`" in done["notice"] and "`callimachus embed`" not in done["notice"]


def test_a_command_of_the_users_is_left_alone(path, home, cli):
    (home / ".qwen").mkdir()
    cli("install", "--yes")
    program(home / ".local/bin", "callimachus", "echo from uv tool")
    assert "command" not in cli("install", "--yes")
    cli("install", "uninstall", "--yes")
    assert "from uv tool" in (home / ".local/bin/callimachus").read_text()
    (home / ".local/bin/callimachus").rename(path / "callimachus")
    assert "command" not in cli("install", "--yes")


def test_the_command_of_uv_run_does_not_count(path, home, cli, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), str(path)]))
    assert "command" not in cli("install", "--yes", "--no-command")
    assert cli("install", "--yes")["command"]["state"] == "installed"


def test_unwiring_one_agent_keeps_the_command_and_what_it_runs(path, home, cli):
    cli("install", "--yes", "--only", "qwen")
    cli("install", "uninstall", "--yes", "--only", "qwen")
    assert (home / ".local/bin/callimachus").exists() and stage.folder().exists()
    assert cli("install", "uninstall", "--yes")["command"]["state"] == "removed"
    assert not list(home.iterdir())


def test_a_failure_of_the_command_costs_no_agent(path, home, cli):
    program(path, "uv", '[ "$1" != pip ] || { echo the disk is full; exit 1; }')
    result = cli.run("install", "--yes", "--only", "qwen")
    assert result.status == 1 and "the disk is full" in result.out and "the command" in result.err
    assert "callimachus" in (home / ".qwen/settings.json").read_text()
    assert not (home / ".local/bin/callimachus").exists()

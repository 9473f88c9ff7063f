"""Completion scripts, in the real shells. The command is not on PATH there, so no script can lean on it."""

import json
import os
import select
import shutil
import subprocess
import sys

import pytest

from callimachus import core
from callimachus.cli.table import COMMANDS
from launching import POWERSHELL

# What is typed, and what it is after Tab.
LINES = {
    "sear": "search",
    "--demo doct": "--demo doctor",
    "help wat": "help watch",
    "doctor --dee": "doctor --deep",
    "search --source claude-c": "search --source claude-code",
    "search retries --source=gem": "search retries --source=gemini",
    "cost --by proj": "cost --by project",
    "config set briefing.": "config set briefing.size",
    "config --json get roots.goo": "config --json get roots.goose",
    "engine --model use use oll": "engine --model use use ollama",
    "install --only winds": "install --only windsurf",
    "completion power": "completion powershell",
    "import walr": "import walrus.zip",
    "export 3f2a -o walr": "export 3f2a -o walrus.zip",
    "search walr": "search walr",
    "search --since walr": "search --since walr",
}
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal")


@pytest.fixture
def installed(cli, home):
    def installed(shell, name, program=None):
        if not (found := shutil.which(program or shell)):
            pytest.skip(f"{shell} is not installed")
        (home / "walrus.zip").touch()
        (home / name).write_text(cli.run("completion", shell).out)
        return found

    return installed


def after_tab(command, setup):
    """Type each line and Tab at a terminal, and have a stand-in for the program say what it was given."""
    import pty

    ours, theirs = pty.openpty()
    shell = subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "dumb"}, start_new_session=True
    )

    def type_in(keys):
        os.write(ours, f"{keys}\n".encode())
        shown = b""
        while b"ready>" not in shown.rpartition(b"<<")[2] or b"<<" not in shown:
            assert select.select([ours], [], [], 30)[0], shown
            shown += os.read(ours, 65536)
        return shown.rpartition(b"<<")[2].partition(b">>")[0].decode()

    try:
        type_in(f"""{setup}; PATH=/nowhere PS1=ready'> '; callimachus() {{ echo "<""<$*>>"; }}; callimachus""")
        return {line: type_in(f"callimachus {line}\t") for line in LINES}
    finally:
        shell.kill()
        shell.wait()
        os.close(ours)
        os.close(theirs)


def test_bash(installed):
    bash = installed("bash", "script")
    assert after_tab([bash, "--norc", "--noprofile", "-i"], "source ./script") == LINES


@pytest.mark.parametrize("setup", ["compinit -uD; source ./_callimachus", "fpath=(~ $fpath); compinit -uD"])
def test_zsh(installed, setup):
    zsh = installed("zsh", "_callimachus")
    assert after_tab([zsh, "-f", "-i"], f"autoload -U compinit; {setup}") == LINES


def with_only_offer(line, offers):
    assert len(offers) <= 1, offers
    return " ".join([*line.split()[:-1], *offers]) if offers else line


def test_fish(installed):
    fish = installed("fish", "script")
    asks = "".join(f"complete -C 'callimachus {line}'; echo ===;" for line in LINES)
    done = subprocess.run(
        [fish, "-c", f"source script; set PATH /usr/bin /bin; {asks}"], capture_output=True, text=True
    )
    assert done.stderr == ""
    for (line, wanted), answer in zip(LINES.items(), done.stdout.split("===\n"), strict=False):
        words = [row.partition("\t")[0] for row in answer.splitlines()]
        assert with_only_offer(line, [word for word in words if word.startswith(line.split()[-1])]) == wanted


def test_powershell(installed):
    pwsh = installed("powershell", "script.ps1", POWERSHELL or "pwsh")
    lines = [line for line in LINES if not line.startswith(("import", "export")) and "walr" not in line]
    asks = "".join(
        f"ConvertTo-Json -Compress @((TabExpansion2 'callimachus {line}' {12 + len(line)})"
        ".CompletionMatches.CompletionText);"
        for line in lines
    )
    done = subprocess.run([pwsh, "-NoProfile", "-Command", f". ./script.ps1; {asks}"], capture_output=True, text=True)
    for line, answer in zip(lines, done.stdout.splitlines(), strict=True):
        assert with_only_offer(line, json.loads(answer)) == LINES[line]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "powershell"])
def test_a_script_knows_every_command_whatever_the_settings(cli, monkeypatch, shell):
    core.replace_file(core.settings_path(), b"[exclude")
    monkeypatch.setenv("CALLIMACHUS_DISABLE", "1")
    result = cli("completion", shell)
    assert result.keys() == {"schema_version", "shell", "script"}
    assert result["script"] == cli.run("completion", shell).out
    assert all(f"'{name} -'" in result["script"] for name in COMMANDS)


def test_an_unknown_shell(cli):
    result = cli.run("completion", "tcsh")
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "fish" in result.err

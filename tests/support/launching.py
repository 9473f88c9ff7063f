"""Run a hook's launch line as a host does, in sh or in PowerShell."""

import json
import os
import shutil
import subprocess

import pytest

import processes

POWERSHELL = os.environ.get("TEST_POWERSHELL") or shutil.which("pwsh")
SHELLS = ["sh", "powershell"]


def shell_words(shell):
    """The words before a line that a shell is to run."""
    if shell != "powershell":
        return [shutil.which(shell, path=os.defpath) or pytest.skip(f"{shell} is not installed"), "-c"]
    if not POWERSHELL:
        pytest.skip("PowerShell is not installed; set TEST_POWERSHELL to its program")
    return [POWERSHELL, "-NoProfile", "-NonInteractive", "-Command"]


def plugin_line(root, host, event, shell):
    """The line that a host's plugin has for an event."""
    group = json.loads((root / "plugins" / host / "hooks.json").read_text())["hooks"][event][0]
    hook = group.get("hooks", [group])[0]
    return hook.get("commandWindows", hook["command"]) if shell == "powershell" else hook["command"]


def payload(event, **fields):
    event = {"hook_event_name": event, "session_id": os.urandom(8).hex(), "cwd": os.getcwd(), **fields}
    return json.dumps(event, ensure_ascii=False).encode()


def run_line(shell, line, stdin, root="", **environment):
    """The reply, or an empty one. The line must exit 0, and print nothing else."""
    roots = dict.fromkeys(("CLAUDE_PLUGIN_ROOT", "PLUGIN_ROOT", "CURSOR_PLUGIN_ROOT"), str(root))
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    variables = {**os.environ, **roots, **quiet, **environment}
    done = subprocess.run([*shell_words(shell), line], input=stdin, env=variables, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout or "{}")


def wait_for_builds():
    """Block until no launcher of this test is building an environment."""
    for pid, words in processes.of_this_test().items():
        if any(word.endswith("build") for word in words):
            processes.wait_for_end(pid, 120)

import json
import subprocess
import sys

import pytest

from builders import Claude, delete_cache, everything_stored
from callimachus.hosts.hooks import events
from callimachus.insight.errors import remedies
from callimachus.store import worker_flags
from callimachus.text.error_lines import errors_in


def traceback(number):
    return f'Traceback:\n  File "a.py", line {number}\nKeyError: ledger /tmp/x{number}/db lacks walrus {number}'


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (traceback(1), traceback(22)),
        ("pkg/a.go:1:2: undefined: helper", "vet: ./b.go:30:4: undefined: helper"),
        ("--- FAIL: TestLogin (0.1s)", "    --- FAIL: TestLogin (12.00s)"),
        ("fatal: bad object 4be91c2f", "fatal: bad object 53ea19c1-6d29-4ebf-952b-ddbb27af25bb"),
        ("src/a.ts(1,2): error TS2304: Cannot find name 'x'.", "b.ts(3,4): error TS2304: Cannot find name 'x'."),
        ("bash: line 1: pnpm: command not found", "/bin/bash: pnpm: command not found"),
    ],
)
def test_one_signature(one, other):
    assert len(errors_in(one)) == 1
    assert errors_in(one).keys() == errors_in(other).keys()


@pytest.mark.parametrize(
    "line", ["Error: exit status 1", "FAIL", "ERROR task failed", "0 errors", 'raise ValueError("a bad thing")']
)
def test_no_error(line):
    assert errors_in(line) == {}


@pytest.fixture
def history(home, repo):
    first = Claude(home, "first", cwd=repo, days_ago=9).ask("go").run("pytest -x", traceback(1), 1)
    first.say("Let me look. The walrus entry is missing from the ledger. The fix is to list it in `ledger.toml`.")
    first.edit("ledger.toml").run("pytest -x 2>&1 | tail", "3 passed").run("git commit -am x", "[main 4be91c2] x")
    Claude(home, "second", cwd=repo).ask("go")
    Claude(home, "agent-1", cwd=repo, parent="second").ask("go").run("pytest | tail", traceback(2))
    noise = Claude(home, "noise", cwd=repo).ask("go").run("cat log | head", traceback(3))
    noise.call("Read", file_path="log").returns(traceback(4)).run(f"python -c '{traceback(5)}'; make", traceback(5))
    Claude(home, "old", cwd=repo, days_ago=200).ask("go").run("pytest", traceback(6), 1)


def test_an_issue_with_its_fix_becomes_a_playbook(history, home, repo, cli):
    [issue] = cli("issues")["results"]
    assert (issue["threads"], issue["fix"]["files"], issue["fix"]["commit"]) == (2, ["ledger.toml"], "4be91c2")
    assert issue["fix"]["summary"] == (
        "`pytest -x` passed after a fix that the agent explained: "
        "The walrus entry is missing from the ledger. The fix is to list it in `ledger.toml`."
    )
    [gotcha] = cli("gotchas")["results"]
    assert gotcha["origin"] == "playbook"
    assert "walrus" not in cli("hook", "--explain")["context"]
    cli("memory", "pin", gotcha["id"])
    Claude(home, "third", cwd=repo, days_ago=0.1).ask("go").run("pytest", traceback(7), 1).run("make db").run("pytest")
    delete_cache()
    [refreshed] = cli("gotchas")["results"]
    assert (refreshed["id"], "after `make db`" in refreshed["rationale"]) == (gotcha["id"], True)
    assert "walrus" in cli("hook", "--explain")["context"]
    assert cli("memory", "publish", "--all")["results"] == []
    cli("forget", "--project", repo, "--yes")
    assert "walrus" not in everything_stored()


@pytest.mark.parametrize(
    ("host", "fields"),
    [
        ("claude-code", {"hook_event_name": "PostToolUseFailure", "error": f"Exit code 1\n{traceback(9)}"}),
        ("codex", {"hook_event_name": "PostToolUse", "tool_response": traceback(9)}),
        ("cursor", {"hook_event_name": "postToolUse", "tool_output": json.dumps({"stdout": traceback(9)})}),
    ],
)
def test_the_hook_tells_the_fix_once(host, fields, history, repo, cli, monkeypatch):
    monkeypatch.setattr(worker_flags, "_detach", lambda command: None)
    cli("index")

    def fire(command="pytest", session="now"):
        payload = {"session_id": session, "cwd": str(repo), "tool_name": "Bash", "tool_input": {"command": command}}
        return json.dumps(events.answer(host, None, payload | fields, None))

    assert fire("cat log") == "null"
    assert "list it in `ledger.toml`" in fire()
    assert fire() == "null"
    assert cli("stats")["ledger"][0]["recalls"] == 1
    cli("config", "set", "errors.recall", "false")
    assert fire(session="other") == "null"


def test_a_clean_output_ends_the_hook_before_the_core():
    payload = json.dumps({"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_response": {"stdout": "fine"}})
    command = [sys.executable, "-X", "importtime", "-m", "callimachus", "hook", "--for", "claude-code"]
    imported = subprocess.run(command, input=payload, capture_output=True, text=True, check=True).stderr
    assert "callimachus.hosts.hooks.shell_output" in imported
    assert "callimachus.core" not in imported


@pytest.mark.parametrize(("mended", "is_told"), [("tool list", False), ("tool list --long", True)])
def test_dropping_the_flag_that_the_error_names_is_no_fix(mended, is_told):
    error = "error: unknown flag: --wide"
    failure = {"role": "tool", "action": "shell", "text": "tool list --wide", "output": error, "exit": 1}
    passed = {"role": "tool", "action": "shell", "text": mended, "exit": 0}
    assert bool(remedies.find(failure, error, [passed], "")) == is_told


def test_a_hint_is_for_one_subcommand():
    assert remedies.job("git -C /shop add cart.py") == remedies.job("LANG=C git add .") != remedies.job("git status")

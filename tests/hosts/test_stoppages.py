"""Whatever stops archiving is told at the next start, once a day, and no longer once it is mended."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

import processes
from builders import COMMAND, ROOT, Claude
from callimachus import core
from callimachus.hosts import agents, stoppages, worker
from callimachus.hosts.agents.contract import START
from callimachus.store import worker_flags

posix_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs sh, modes and a view of the processes")


@pytest.fixture(autouse=True)
def welcomed(home, tmp_path, monkeypatch):
    (core.private_dir(core.data_dir()) / "welcomed").touch()
    monkeypatch.setenv("TMPDIR", str(core.private_dir(tmp_path / "tmp")))


def one_round(*_):
    worker_flags.flag("starting").unlink(missing_ok=True)
    with suppress(Exception):
        worker.one_round()


@pytest.fixture
def told(fire, monkeypatch):
    """What the user is shown at a start. Each pass that is asked for runs in this process."""
    monkeypatch.setattr(worker_flags, "_detach", one_round)
    return lambda: fire().get("systemMessage", "")


def wait_for_processes():
    while running := processes.of_this_test():
        for pid in running:
            processes.wait_for_end(pid, 120)


def start(*command):
    """What a hook in a process of its own shows the user."""
    payload = json.dumps({"hook_event_name": "SessionStart", "session_id": os.urandom(8).hex()})
    done = subprocess.run(command, input=payload, capture_output=True, encoding="utf-8", check=True)
    wait_for_processes()
    return json.loads(done.stdout or "{}").get("systemMessage", "")


def working(*prefix):
    if not shutil.which(prefix[0]) or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip(f"`{prefix[0]}` does not work here")
    return prefix


def hook_as_user():
    prefix = working("setpriv", "--bounding-set=-dac_override,-dac_read_search") if os.geteuid() == 0 else ()
    return (*prefix, *COMMAND, "hook", "--for", "claude-code")


@pytest.mark.parametrize("typo", [b"[exclude\n", b"[briefing]\nsize = 'big'", b"\xff"])
def test_bad_settings(typo, told, clock):
    assert told() == ""
    core.replace_file(core.settings_path(), typo)
    message = told()
    assert all(part in message for part in ("not archiving", str(core.settings_path()), "To mend it"))
    clock.advance(hours=23)
    assert told() == ""
    clock.advance(hours=2)
    assert told() == message
    core.settings_path().unlink()
    clock.advance(days=2)
    assert told() == ""


@pytest.mark.parametrize("host", agents.with_hooks(), ids=lambda host: host.name)
def test_each_host_is_told_in_its_own_way(host, fire):
    core.replace_file(core.settings_path(), b"[exclude\n")
    reply = fire(next(event for event, moment in host.events.items() if moment == START), host.name)
    keys = {"cursor": "additional_context", "copilot-cli": "additionalContext"}
    keys |= {"hermes": "hookSpecificOutput", "antigravity": "injectSteps"}
    assert "not archiving" in str(reply[keys.get(host.name, "systemMessage")])


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("[exclude]\nproject = ['/a']", "exclude.projects"),
        ("[exlcude]\nprojects = ['/a']", "exclude.projects"),
        ("projects = ['/a']", "exclude.projects"),
        ("[briefing]\nexclude.sources = ['codex']", "exclude.sources"),
        ("[exclude]\nsources = ['claude']", "claude-"),
        ("[obsidian]\nexclued = ['Diary']", "obsidian.exclude"),
        ("[roots]\ncodx = ['/a']", "roots.codex"),
    ],
)
def test_a_misspelt_exclusion(text, meant, told):
    core.replace_file(core.settings_path(), text.encode())
    assert f"write {meant}" in told()
    assert told() == ""


def test_another_unknown_setting_is_not_worth_a_message(told):
    core.replace_file(core.settings_path(), b"[later]\nfeature = 1\n[exclude]\nprojects = ['/a']")
    assert told() == ""


def test_a_stuck_lock(fire, clock):
    with core.lock("index"):
        assert "systemMessage" not in fire()
        clock.advance(hours=1)
        assert f"process {os.getpid()} has held the index lock" in fire()["systemMessage"]
    clock.advance(days=2)
    assert "systemMessage" not in fire()


def test_a_pass_that_crashes(told, clock, cli, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(worker, "refresh", lambda **_: 1 / 0)
        one_round()
        assert "crashed (ZeroDivisionError" in told()
        assert told() == ""
        assert "could not archive everything" in cli.run("doctor").out
    clock.advance(days=2)
    assert told() == ""  # Though no pass has run since it was mended.


def test_a_worker_that_never_arrives(fire, monkeypatch):
    monkeypatch.setattr(stoppages, "_RETRY_TIME", 0)
    fire("Stop")
    os.utime(worker_flags.flag("starting"), (0, 0))
    fire("Stop")
    assert "did not start" in fire()["systemMessage"]


def test_only_a_file_in_use_is_worth_a_message(home, told, clock):
    core.replace_file(home / ".local/share/goose/sessions/sessions.db", b"noise" * 2000)
    one_round()
    assert "sessions.db cannot be" in told()
    clock.advance(days=8)
    assert told() == ""


@posix_only
def test_a_worker_whose_environment_cannot_be_built(home, monkeypatch):
    core.replace_file(home / "uv", b"#!/bin/sh\necho 'error: Failed to fetch numpy' >&2; exit 2", mode=0o700)
    monkeypatch.setenv("UV", str(home / "uv"))
    hook = (sys.executable, ROOT / "plugins/claude-code/hook.py")
    assert start(*hook) == ""
    assert "Failed to fetch numpy (exit status 2). To mend it, run `callimachus install`" in start(*hook)
    assert start(*hook) == ""
    assert {path.name for path in worker_flags.failure_path().parent.iterdir()} == {"failed", "starting", "wanted"}


@posix_only
def test_a_folder_of_history_that_cannot_be_listed(home):
    folder = Claude(home, "one").ask("Why the walrus?").path.parent
    folder.chmod(0)
    try:
        start(*hook_as_user())
        assert f"{folder} cannot be read: Permission denied" in start(*hook_as_user())
    finally:
        folder.chmod(0o700)
    one_round()
    assert worker_flags.last_failure() is None


@posix_only
def test_a_read_only_disk():
    hook, state = hook_as_user(), core.data_dir().parent
    start(*hook)
    subprocess.run(["chmod", "-R", "a-w", state], check=True)
    try:
        assert f"{core.data_dir()} cannot be written" in start(*hook)
        assert start(*hook) == ""
    finally:
        subprocess.run(["chmod", "-R", "u+w", state], check=True)


@posix_only
def test_a_full_disk():
    script = 'mount -t tmpfs -o size=2m full "$0" && cat /dev/zero >"$0/filler" 2>/dev/null; "$@"'
    command = (*working("unshare", "-rm"), "sh", "-c", script, core.data_dir().parent)
    assert "is full. To mend it, free some space" in start(*command, *COMMAND, "hook", "--for", "claude-code")


@posix_only
def test_a_hook_that_cannot_load_its_code(home, uv):
    for part in ("plugins", "shared"):
        shutil.copytree(ROOT / part, home / part, ignore=shutil.ignore_patterns("core.py", "__pycache__"))
    launch = ("sh", home / "plugins/launch.sh", "claude-code", "start")
    assert start("env", "CALLIMACHUS_DISABLE=1", *launch) == ""
    assert "hooks cannot start" in start(*launch)
    assert start(*launch) == ""
    os.utime(core.cache_dir() / "told-cannot-start", (0, 0))
    assert "hooks cannot start" in start(*launch)

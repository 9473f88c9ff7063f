"""From a host's launch line to the hook, with the real uv and the real shells."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import processes
from builders import ROOT, Claude, context, wait_for_worker
from callimachus import core
from callimachus.hosts import agents
from callimachus.hosts.agents import launch_lines
from callimachus.hosts.doctor import starting
from callimachus.store import worker_flags
from launching import SHELLS, payload, plugin_line, run_line, shell_words, wait_for_builds

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, to find detached processes")
in_each_shell = pytest.mark.parametrize("shell", SHELLS)
FACT = "Zoë's 請求書 totals are rounded in cents"


class Plugin:
    """A copy of the plugin in an awkward folder, and a uv that notes each time that it is run."""

    def __init__(self, home, name="the plugin's 'copy’ & [1] $x"):
        self.root, self.log = home / name, home / "uv.log"
        for part in ("plugins", "shared"):
            shutil.copytree(ROOT / part, self.root / part, ignore=shutil.ignore_patterns("__pycache__"))
        self.script = self.root / "plugins/claude-code/hook.py"

    def fire(self, shell, event="SessionStart", host="claude-code", variables=None, **fields):
        line = plugin_line(ROOT, host, event, shell)
        return run_line(shell, line, payload(event, **fields), self.root, **(variables or {}))

    def prepare(self, shell, host="claude-code", event="SessionStart", **variables):
        """Have the environment built, however slow this machine is."""
        self.fire(shell, event, host, variables)
        wait_for_builds()

    def uv_runs(self):
        return self.log.read_text().splitlines() if self.log.exists() else []

    def record(self):
        [path] = (core.cache_dir() / "launch" / self.root.relative_to("/")).rglob("record")
        return path


@pytest.fixture
def plugin(home, repo, cli, uv, monkeypatch):
    plugin = Plugin(home)
    noting = f'#!/bin/sh\necho "$*" >>{shlex.quote(str(plugin.log))}\nexec {shutil.which("uv")} "$@"\n'
    core.replace_file(home / "bin/uv", noting.encode(), mode=0o700)
    monkeypatch.setenv("PATH", f"{home / 'bin'}:{os.environ['PATH']}")
    cli("remember", "decision", FACT)
    yield plugin
    for pid in processes.of_this_test():  # Such as a build that waits for an index.
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.fixture
def no_worker():
    with core.lock("worker"):
        yield


@in_each_shell
@pytest.mark.parametrize(
    ("host", "start", "prompt"),
    [
        ("claude-code", "SessionStart", "UserPromptSubmit"),
        ("codex", "SessionStart", "UserPromptSubmit"),
        ("cursor", "sessionStart", "beforeSubmitPrompt"),
    ],
)
def test_uv_runs_only_to_prepare_and_text_survives_both_ways(shell, host, start, prompt, plugin, no_worker):
    plugin.prepare(shell, host, start)
    runs = plugin.uv_runs()
    assert FACT in str(plugin.fire(shell, start, host).values()).replace("\\'", "'")
    assert "請求書" in str(plugin.fire(shell, prompt, host, prompt="Are Zoë's 請求書 totals rounded?"))
    assert plugin.uv_runs() == runs != []
    assert not worker_flags.log_path().exists()


def test_the_very_first_start_gives_its_briefing_and_welcome(plugin, no_worker):
    subprocess.run(["uv", "sync", "-q", "--script", plugin.script], check=True)
    reply = plugin.fire("sh")
    assert FACT in context(reply)
    assert "indexing the history" in reply["systemMessage"]


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_the_line_for_either_shell_suits_other_shells(shell, plugin, no_worker):
    plugin.prepare("sh")
    assert FACT in context(plugin.fire(shell))


def test_a_payload_that_the_host_pipes_into_the_line(plugin, home, repo, no_worker):
    plugin.prepare("powershell", "cursor", "sessionStart")
    (home / "payload").write_bytes(payload("beforeSubmitPrompt", prompt="Are Zoë's 請求書 totals rounded?"))
    line = plugin_line(ROOT, "cursor", "beforeSubmitPrompt", "powershell")
    piped = f"Get-Content -Raw -Encoding UTF8 -LiteralPath '{home}/payload' | & {{ $input | {line} }}"
    assert FACT in run_line("powershell", piped, b"", plugin.root)["additional_context"]


@in_each_shell
def test_the_line_that_the_installer_writes(shell, home, plugin, no_worker):
    folder = Plugin(home, 'it\'s ‘an’ "$odd" `one`').root / "plugins"
    write = launch_lines.for_sh if shell == "sh" else launch_lines.for_powershell
    line = write(agents.load("copilot-cli"), "sessionStart", str(folder), ("--event", "sessionStart"))
    run_line(shell, line, b"{}")
    wait_for_builds()
    assert (
        FACT in run_line(shell, line, json.dumps({"sessionId": "a", "cwd": os.getcwd()}).encode())["additionalContext"]
    )


def test_the_lines_of_the_first_release_still_work(plugin, no_worker):
    launch = f"sh {shlex.quote(str(plugin.root))}/plugins/launch.sh gemini"
    plugin.prepare("sh")
    assert FACT in context(run_line("sh", f"{launch} start || exit 0", payload("SessionStart")))
    assert FACT in context(run_line("sh", f"{launch} || exit 0", payload("BeforeAgent", prompt=FACT)))


def test_powershell_is_given_nothing_that_version_5_lacks():
    """Version 7's parser names the newer operators, and any that it finds would stop version 5.1 from parsing."""
    texts = [(ROOT / "plugins/launch.ps1").read_text("ascii")]
    for host in (host for host in agents.with_hooks() if host.root_variable):
        texts += [plugin_line(ROOT, host.name, event, "powershell") for event in host.events]
    check = (
        "foreach ($text in [Console]::In.ReadToEnd() | ConvertFrom-Json) { $tokens = $errors = $null; $null = "
        "[Management.Automation.Language.Parser]::ParseInput($text, [ref]$tokens, [ref]$errors); "
        "$errors; $tokens.Kind }"
    )
    done = subprocess.run([*shell_words("powershell"), check], input=json.dumps(texts), capture_output=True, text=True)
    kinds = set(done.stdout.split())
    assert "Try" in kinds
    assert not {kind for kind in kinds if kind.startswith(("AndAnd", "OrOr", "Question", "ErrorId"))}


def delete_the_environment(plugin):
    shutil.rmtree(Path(plugin.record().read_text().split("\n")[0]).parents[1])


def delete_a_package(plugin):
    shutil.rmtree(Path(plugin.record().read_text().split("\n")[2], "platformdirs"))


def change_the_dependencies(plugin):
    plugin.script.write_text(plugin.script.read_text().replace('#     "apsw', '#     "tomlkit",\n#     "apsw'))
    os.utime(plugin.script, (0, 0))  # An upgrade may keep its files' dates.


def spoil_the_record(plugin):
    plugin.record().write_bytes(plugin.record().read_bytes().split(b"\n")[0] + b"\n")


@in_each_shell
@pytest.mark.parametrize("harm", [delete_the_environment, delete_a_package, change_the_dependencies, spoil_the_record])
def test_it_heals_by_itself(shell, harm, plugin, no_worker):
    plugin.prepare(shell)
    harm(plugin)
    before = plugin.uv_runs()
    plugin.prepare(shell)
    healed = plugin.uv_runs()
    assert FACT in context(plugin.fire(shell))
    assert before != healed == plugin.uv_runs()


def test_two_installs_keep_a_record_each(plugin, home, no_worker):
    other = Plugin(home, "another version")
    for each in (plugin, other):
        each.prepare("sh")
    runs = plugin.uv_runs()
    assert all(FACT in context(each.fire("sh")) for each in (plugin, other, plugin))
    assert plugin.uv_runs() == runs


def test_a_build_that_was_killed_is_started_again(plugin, no_worker):
    plugin.prepare("sh")
    with subprocess.Popen(["true"]) as gone:
        plugin.record().rename(plugin.record().with_name("building")).write_text(f"{gone.pid}\n")
    plugin.prepare("sh")
    assert FACT in context(plugin.fire("sh"))


def as_a_user():
    """The words that take away root's right to write anywhere."""
    if os.geteuid() != 0:
        return ""
    words = "setpriv --bounding-set=-dac_override,-dac_read_search"
    if subprocess.run(f"{words} true", shell=True, capture_output=True).returncode:
        pytest.skip("`setpriv` does not work here")
    return words


def test_bytecode_is_kept_though_the_plugin_is_read_only(plugin, no_worker):
    line = f"{as_a_user()} sh {shlex.quote(str(plugin.root))}/plugins/launch.sh claude-code start"
    subprocess.run(["chmod", "-R", "a-w", plugin.root], check=True)
    try:
        run_line("sh", line, payload("SessionStart"))
        wait_for_builds()
        assert FACT in context(run_line("sh", line, payload("SessionStart"), PYTHONDONTWRITEBYTECODE="1"))
    finally:
        subprocess.run(["chmod", "-R", "u+w", plugin.root], check=True)
    assert not any(plugin.root.rglob("*.pyc"))
    assert any(core.cache_dir().rglob("briefing.*.pyc"))


@in_each_shell
def test_a_cache_folder_that_cannot_be_written_is_told(shell, plugin, home):
    plugin.prepare(shell, CALLIMACHUS_DISABLE="1")
    (home / "file").touch()
    variables = {"CALLIMACHUS_HOME": str(home / "file"), "TMPDIR": str(home)}
    assert "cannot be written" in plugin.fire(shell, variables=variables)["systemMessage"]


@in_each_shell
def test_a_stalled_index_holds_up_no_prompt(shell, plugin, home, no_worker):
    with socket.create_server(("127.0.0.1", 0)) as index:
        index.settimeout(60)
        stalled = {
            "UV_CACHE_DIR": str(home / "cold"),
            "UV_DEFAULT_INDEX": f"http://127.0.0.1:{index.getsockname()[1]}/simple",
            "UV_HTTP_TIMEOUT": "600",
            "UV_OFFLINE": "0",
        }
        first = plugin.fire(shell, "UserPromptSubmit", variables=stalled, prompt="go")
        assert "still downloading" in first["systemMessage"]
        connection, _ = index.accept()  # The build outlives the hook, and it uses the user's own index.
        with connection:
            for event in ("UserPromptSubmit", "PostToolUse", "SessionStart", "Stop"):
                assert plugin.fire(shell, event, variables=stalled) == {}
    assert ["--offline" in run for run in plugin.uv_runs()] == [True, False]


@in_each_shell
def test_a_failed_build_is_told_once_and_tried_again_only_at_a_start(shell, plugin, no_worker):
    whole = plugin.script.read_bytes()
    plugin.script.unlink()
    plugin.prepare(shell, event="Stop")
    runs = plugin.uv_runs()
    assert plugin.fire(shell, "UserPromptSubmit") == {}
    assert plugin.uv_runs() == runs
    assert "hooks cannot start" in plugin.fire(shell)["systemMessage"]
    assert plugin.fire(shell) == {}
    assert worker_flags.log_path().read_text().split("\t")[2] == "uv failed"
    plugin.script.write_bytes(whole)
    plugin.prepare(shell)
    assert FACT in context(plugin.fire(shell))


@in_each_shell
def test_a_missing_plugin_or_a_missing_uv(shell, plugin, home):
    assert run_line(shell, plugin_line(ROOT, "codex", "Stop", shell).replace("sh ", "sh 2>&- ", 1), b"{}", home) == {}
    (home / "bin/uv").unlink()
    for name in ("sh", "dirname"):
        (home / "bin" / name).symlink_to(shutil.which(name))
    if not os.path.exists("/opt/homebrew/bin/uv"):
        assert "needs uv" in plugin.fire(shell, variables={"PATH": str(home / "bin")})["systemMessage"]


@pytest.fixture
def project_settings(repo):
    """What a project's own Python and uv may be set to. Each of these would stop a plain `uv run`."""
    (repo / "uv.toml").write_text('required-version = "==0.0.1"\n')
    (repo / ".python-version").write_text("3.6\n")
    for name in ("json", "apsw", "platformdirs", "sitecustomize"):
        (repo / f"{name}.py").write_text("import os; os._exit(9)\n")
    missing = dict.fromkeys(("UV_ENV_FILE", "UV_PROJECT", "UV_WORKING_DIR", "PYTHONHOME"), str(repo / "missing"))
    return {**missing, "UV_PYTHON": "3.6", "PYTHONPATH": str(repo)}


@in_each_shell
def test_a_projects_settings_silence_neither_hook_nor_worker(shell, plugin, home, repo, project_settings):
    Claude(home, "one", cwd=repo).ask("Why the walrus?")
    plugin.prepare(shell, **project_settings)
    assert FACT in context(plugin.fire(shell, variables=project_settings))
    wait_for_worker()
    assert not worker_flags.last_failure()
    assert any((core.data_dir() / "archive").rglob("*.*"))


def test_a_projects_settings_do_not_silence_the_server(plugin, repo, project_settings):
    entry = json.loads((ROOT / "plugins/claude-code/mcp.json").read_text())["mcpServers"]["callimachus"]
    command = [word.replace("${CLAUDE_PLUGIN_ROOT}", str(plugin.root)) for word in [entry["command"], *entry["args"]]]
    subprocess.run(["uv", "sync", "-q", "--script", command[-1]], cwd=plugin.root, check=True)
    assert starting.server_trouble(command, project_settings | entry["env"], repo) is None
    (repo / "sitecustomize.py").unlink()  # An entry that the first release wrote empties no variable.
    assert starting.server_trouble(command, {"PYTHONPATH": str(repo)}, repo) is None


def test_an_uneventful_tool_event_loads_next_to_nothing(plugin, no_worker):
    plugin.prepare("sh")
    python = [plugin.record().read_text().split("\n")[0], "-I", "-S", "-X", "importtime"]

    def imported(*words):
        event = payload("PostToolUse", tool_name="Bash", tool_input={"command": "ls"}, tool_response="3 passed")
        lines = subprocess.run([*python, *words], input=event, capture_output=True, check=True).stderr.splitlines()
        return {line.split()[-1].decode() for line in lines}

    plugin.fire("sh", "UserPromptSubmit", prompt="go")
    ours = imported(plugin.script, "--prepared", plugin.record()) - imported("-c", "import os, gc, _json, __future__")
    assert "callimachus.hosts.hooks" in ours
    assert not {name for name in ours if not name.startswith("callimachus") or name == "callimachus.core"}

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from builders import COMMAND, Claude
from callimachus import core
from callimachus.cli.table import COMMANDS


@pytest.mark.parametrize(
    ("words", "status", "says"),
    [
        ("serch x", 2, "did you mean `search`"),
        ("search", 2, "search --help"),
        ("recent --json-version one", 2, "whole number"),
        ("--json-version 2 recent", 2, "--json-version 1"),
        ("search x -n 0", 2, "above 0"),
        ("search x --source vim", 2, "claude-code"),
        ("recent --since soon", 2, "2026-03-01"),
        ("recent --project nowhere", 1, "callimachus projects"),
        ("cat zzz", 1, "no thread has the id"),
        ("cat t", 1, "fits 2 threads"),
        ("forget", 2, "say what to forget"),
        ("config set exclude.project x", 2, "did you mean exclude.projects"),
        ("projects link /old missing", 1, "not a folder"),
    ],
)
def test_errors_are_one_line_with_a_remedy(words, status, says, home, cli):
    Claude(home, "t1").ask("a")
    Claude(home, "t2").ask("a")
    result = cli.run(*words.split())
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1)
    assert says in result.err


def test_a_budget_keeps_the_question_and_the_conclusion(home, cli):
    log = Claude(home, "one").ask("The question")
    for step in range(60):
        log.say(f"Step {step} " + "thinking " * 30).run("ls", "output " * 50)
    log.say("The conclusion")
    packed = cli("cat", "one", "--budget", 1000)
    texts = [message["text"] for message in packed["messages"]]
    assert (texts[0], texts[-1]) == ("The question", "The conclusion")
    assert sum(map(len, texts)) <= 1000
    assert packed["omitted"] == 122 - len(texts)
    middle = cli.messages("one")[61]
    around = cli("cat", "one", "--around", middle["id"][:8], "--budget", 1500)["messages"]
    assert middle in around[1:-1]


@pytest.mark.parametrize("words", ["search alpha", "recent", "cat one", "files a.py", "files", "projects", "stats"])
def test_transcripts_cannot_drive_the_terminal(words, home, cli):
    nasty = "alpha \x1b]0;title\x07\x1b[31m red \x9b2J \r"
    Claude(home, "one", cwd="/w\x1b[2Jork").ask(nasty, gitBranch=nasty).run(nasty, nasty).edit("a.py").say(nasty)
    result = cli.run(*words.split())
    assert result.out
    assert not set(result.out) & set("\x1b\x07\x9b\r")


def test_disable_turns_everything_off(home, cli, monkeypatch):
    Claude(home, "one").ask("alpha")
    monkeypatch.setenv("CALLIMACHUS_DISABLE", "1")
    assert "is off" in cli("search", "alpha")["notice"]
    assert not core.data_dir().parent.exists()


def test_the_demo_touches_nothing(home, cli):
    hit = cli("search", "--demo", "why did we cap the webhook retries?")["results"][0]
    assert "because" in hit["snippets"][0]["text"]
    assert "dead-letter" in cli.run("--demo", "cat", hit["id"][:8]).out
    assert [caller["name"] for caller in cli("code", "callers", "save", "--demo")["results"]] == ["check_out"]
    assert not core.data_dir().parent.exists()
    assert not list(home.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_keep_their_comments(encoding, cli):
    core.private_dir(core.settings_path().parent)
    core.settings_path().write_bytes('# mine\r\n[exclude]\r\nprojects = ["/é"]\r\n'.encode(encoding))
    cli("config", "set", "exclude.sources", "codex")
    assert cli("config", "get", "exclude.projects")["value"] == ["/é"]
    assert "# mine" in core.settings_path().read_text("utf-8")


@pytest.mark.parametrize(("text", "says"), [("[exclude\n", "line 1"), ("exclude.sources = 3", "list of strings")])
def test_bad_settings_stop_indexing(text, says, home, cli):
    Claude(home, "one").ask("alpha")
    core.replace_file(core.settings_path(), text.encode())
    result = cli.run("search", "alpha")
    assert result.status == 1
    assert says in result.err
    assert not (core.data_dir() / "archive").exists()


def test_output_is_utf8_and_a_closed_pipe_is_no_error(home):
    Claude(home, "one").ask("Đ → " * 50_000)
    process = subprocess.Popen(
        [*COMMAND, "cat", "one"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "PYTHONIOENCODING": "cp1252"},
    )
    assert "Đ →" in process.stdout.readline().decode()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_search_with_nothing_new_loads_nothing_heavy(home, cli):
    Claude(home, "one").ask("alpha")
    cli("index")
    script = "import sys; from callimachus.cli import main; main(['search', 'alpha']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"rich", "msgspec", "dataclasses", "multiprocessing", "callimachus.sources.codex"} & set(loaded)


def test_a_value_in_place_of_a_section_is_named(cli):
    core.replace_file(core.settings_path(), b'briefing = "short"\n')
    assert "[section]" in cli.run("config", "set", "briefing.size", "5").err


@pytest.mark.parametrize(
    "words",
    [
        "search alpha --json --json-version 1",
        "search --json-version 1 alpha",
        "--json-version 1 search alpha",
        "--json-version=1 --no-refresh search alpha",
    ],
)
def test_a_script_can_state_its_json_version(words, home, cli):
    Claude(home, "one").ask("alpha")
    printed = json.loads(cli.run(*words.split()).out)
    assert (printed["schema_version"], printed["results"][0]["native_id"]) == (1, "one")


def test_every_command_refuses_a_later_json_version_before_it_acts(repo, cli):
    for name, command in COMMANDS.items():
        result = cli.run(*shlex.split(command.example), "--json-version", "2")
        assert (result.status, result.out) == (2, ""), name
        assert "prints version 1 of the JSON format, and not version 2" in result.err
    assert not core.data_dir().exists()


def test_the_help_leads_with_a_screen_of_common_commands_and_lists_each_once(cli):
    lines = cli.run("--help").out.splitlines()

    def commands_in(some):
        return re.findall(r"(?m)^  ([a-z-]+) ", "\n".join(some))

    assert commands_in(lines[:23]) == ["install", "search", "resume", "why", "learn", "remember", "doctor"]
    assert sorted(commands_in(lines)) == sorted(COMMANDS)


@pytest.mark.parametrize("words", [["search", "--help"], ["search", "-h"], ["help", "search"]])
def test_the_help_of_search_reaches_a_pipe(words):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, env=environment, check=True)
    assert done.stdout.startswith("usage: callimachus search")

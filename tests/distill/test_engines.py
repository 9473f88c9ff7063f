"""Choosing an engine, the daily cap, and the engine `program`."""

import io
import json
import shlex
import subprocess
import sys
import time

import pytest

from callimachus import core
from callimachus.cli import main
from callimachus.distill import engines
from callimachus.distill.engines import BadReply, OverCap, TooLong, Unavailable, budget
from callimachus.store import journal, settings
from callimachus.text.frame import framed
from loopback_model import LoopbackModel, Said

SCHEMA = {"properties": {"colour": {"type": "string"}, "n": {"type": ["integer", "null"]}}, "required": ["colour", "n"]}


def program(code):
    settings.save("engine.name", "program")
    settings.save("engine.command", [sys.executable, "-c", f"import json, os, sys\n{code}"])


def ask(text="The door is green."):
    return engines.complete("Name the colour.", text, SCHEMA, "ask")


@pytest.fixture
def model():
    with LoopbackModel({"colour": "green", "n": 1}) as model:
        yield model


def test_by_default_there_is_no_engine(cli):
    assert engines.current() is None and cli("engine")["engine"] is None
    result = cli.run("engine", "test")
    assert result.status == 1 and "engine use" in result.err
    assert core.read_journal(journal.SPENT) == []


def test_the_import_is_light():
    code = "import sys, callimachus.distill.engines; print({'httpx', 'keyring', 'subprocess'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_program_gets_redacted_text_in_an_empty_folder_with_our_hooks_off():
    program(
        "seen = {'got': json.load(sys.stdin), 'files': os.listdir(), 'folder': os.getcwd()}\n"
        "print(json.dumps({'colour': os.environ['CALLIMACHUS_DISABLE'], 'n': None, **seen}))"
    )
    reply = ask("Zoë's key is ghp_" + "a1" * 18)
    text = framed(["Zoë's key is [REDACTED]"])
    assert reply.data["got"] == {"system": "Name the colour.", "text": text, "schema": SCHEMA}
    assert (reply.data["colour"], reply.data["files"], core.stamp(reply.data["folder"])) == ("1", [], "")
    assert engines.spent_by_purpose() == {"ask": reply.tokens} and reply.tokens > 0


@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        ("print('[1]')", BadReply, "not a JSON object"),
        ("sys.stdout.buffer.write(b'\\xff' + b'[' * 100000)", BadReply, "not a JSON object"),
        ("print(json.dumps({'n': 1}))", BadReply, "lacks 'colour'"),
        ("print(json.dumps({'colour': 'red', 'n': True}))", BadReply, "'n' is no integer or null"),
        ("sys.exit('loading\\nout of memory')", Unavailable, r"failed \(out of memory\)"),
        ("sys.exit('context length exceeded')", TooLong, "too long"),
    ],
)
def test_a_program_that_fails(code, kind, words):
    program(code)
    with pytest.raises(kind, match=words):
        ask()


def test_a_missing_program_costs_nothing(home):
    program("")
    settings.save("engine.command", [str(home / "gone")])
    with pytest.raises(Unavailable, match="cannot find the program"):
        ask()
    assert engines.spent_today() == 0


def test_the_time_out_ends_a_programs_children_too(home):
    holder = f"from callimachus import core\nwith core.lock('held'): open({str(home / 'up')!r}, 'w'); time.sleep(90)"
    program(f"import subprocess; subprocess.run([sys.executable, '-c', {'import time; ' + holder!r}])")
    settings.save("engine.timeout", 3)
    with pytest.raises(Unavailable, match="no answer in 3 s"):
        ask()
    with core.lock("held", wait=10):
        assert (home / "up").exists() and engines.spent_today() > 0


def test_processes_that_start_together_share_one_cap(model):
    model.use().steps = [Said(json.dumps({"colour": "green"}), input=2500, output=0)]
    settings.save("engine.daily_tokens", 6000)
    command = [sys.executable, "-m", "callimachus", "engine", "test"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for _ in range(6)]
    errors = [run.communicate()[1] for run in runs]
    assert sum("engine.daily_tokens" in error for error in errors) == 4
    assert (len(model.requests), engines.spent_today()) == (2, 5000)


def test_a_cap_of_nothing_allows_nothing(model):
    model.use()
    settings.save("engine.daily_tokens", 0)
    with pytest.raises(OverCap, match="are spent; raise the cap"):
        ask()
    assert model.requests == []


def test_the_day_is_the_local_one_and_a_call_belongs_to_the_day_it_began(monkeypatch):
    midnight = int(time.mktime((2026, 3, 5, 0, 0, 0, 0, 0, -1))) * 1000
    monkeypatch.setattr(core, "now", lambda: midnight - 1)
    late = budget.reserve(3000, "distill", "program")
    assert engines.spent_today() == 3000
    monkeypatch.setattr(core, "now", lambda: midnight)
    budget.reserve(500, "distill", "program")
    budget.settle(late, 100)
    core.write_journal(journal.SPENT, [{"tokens": "many"}, {"at": None, "tokens": 5}])
    assert engines.spent_by_purpose() == {"distill": 500}


def test_turning_on_needs_a_yes_once_for_each_destination(cli, model):
    use = ["engine", "use", "ollama", "--url", model.url, "--model"]
    result = cli.run(*use, "small")
    assert f"will go to {model.url}" in result.out and "Nothing was changed" in result.out
    assert not core.settings_path().exists()
    assert cli(*use, "small", "--yes")["changed"] and model.requests == []
    assert cli("engine", "test")["answer"]["colour"] == "green"
    assert "120 of 500,000 tokens (test 120)" in cli.run("engine").out

    cli("config", "set", "distill.auto", "true")
    off = cli("engine", "off")
    assert (off["engine"], off["automatic"], core.saved_settings()) == (None, False, {})
    assert cli(*use, "large")["model"] == "large"
    cloud = cli(*use, "large:cloud")
    assert not cloud["changed"] and "cloud" in cloud["destination"]
    assert not cli("engine", "use", "openai-compatible", "--url", f"{model.url}/v1")["changed"]
    assert (engines.current(), core.setting("engine.model")) == ("ollama", "large")


@pytest.mark.parametrize(("typed", "status", "engine"), [("y\n", 0, "openai-compatible"), ("\n", 1, None)])
def test_a_terminal_is_asked(monkeypatch, capsys, model, typed, status, engine):
    monkeypatch.setattr(sys, "stdin", type("Terminal", (io.StringIO,), {"isatty": lambda _: True})(typed))
    assert main(["engine", "use", "openai-compatible", "--url", model.url]) == status
    assert model.url in capsys.readouterr().err and engines.current() == engine


def test_a_new_engine_keeps_nothing_of_the_old_and_finds_its_script_from_anywhere(cli, home, model):
    model.use()
    (home / "my model.py").write_text("""print('{"colour": "teal"}')""")
    cli("engine", "use", "program", "--command", f"{shlex.quote(sys.executable)} 'my model.py'", "--yes")
    assert core.saved_settings().keys() == {"engine.name", "engine.command"}
    assert cli("engine", "test")["answer"] == {"colour": "teal"}


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("use", "say which engine"),
        ("use gpt", "choose one of claude-code"),
        ("use ollama", "--model MODEL"),
        ("use program", "--command COMMAND"),
        ("use program --command 'open", "quote it"),
        ("use codex --url http://127.0.0.1:1", "takes no --url"),
        ("use openai-compatible --url 127.0.0.1:1", "no web address"),
        ("use openai-compatible --url http://[::1", "no web address"),
        ("use openai-compatible --url http://me:hunter2@127.0.0.1:1", "no password"),
        ("use openai-compatible --url http://127.0.0.1:1 --key-variable sk-hunter2", "not the key"),
        ("test ollama", "engine use ENGINE"),
    ],
)
def test_bad_choices_change_nothing(cli, words, advice):
    result = cli.run("engine", *words.split(), "--yes")
    assert result.status == 2 and advice in result.err and "hunter2" not in result.err
    assert not core.settings_path().exists()

"""Past each limit in docs/limits.md comes a clear refusal. Every command here runs under a cap on memory and CPU."""

import json
import os
import subprocess
import sys
import zipfile
from itertools import repeat

import pytest
import zstandard

from builders import Claude, Codex
from callimachus import core
from callimachus.sources import exports, jsonl, tools
from callimachus.store import fact_files
from callimachus.text.redact import redact
from callimachus.text.shell_steps import errors_of
from callimachus.text.todo_lines import todo_traces

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

CAPS = "import resource as r; r.setrlimit(r.RLIMIT_DATA, (400 << 20,) * 2); r.setrlimit(r.RLIMIT_CPU, (40, 40))\n"
# With one core a pass has no workers, whose threads' stacks would count against the cap.
CAPS += "import os, sys; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"


def capped(code, stdin=""):
    done = subprocess.run([sys.executable, "-c", CAPS + code], input=stdin, capture_output=True, encoding="utf-8")
    assert done.returncode in (0, 1, 2) and "Traceback" not in done.stderr, done.stderr[-2000:]
    return done


def command(*words):
    code = "import json; from callimachus.cli import main; sys.exit(main(json.load(sys.stdin)))"
    return capped(code, json.dumps([str(word) for word in words]))


def refusal(*words):
    done = command(*words)
    assert (done.returncode > 0, done.stderr.count("\n"), len(done.stderr) < 600) == (True, 1, True), done.stderr[:900]
    return done.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (lambda: b'{"x": "' + b"x" * jsonl.LONGEST_RECORD * 3 + b'"}', "is over 32 MB"),
        (lambda: b'{"message": ' + b"[" * 1_000_000 + b"]" * 1_000_000 + b"}", "nested too deeply"),
        (lambda: b'{"message": [' + b"{}," * 10_000_000 + b"{}]}", "values"),
    ],
    ids=["size", "nesting", "values"],
)
def test_a_record_costs_only_itself(line, cause, home, cli):
    Claude(home, "one").ask("before").raw(line() + b"\n").ask("after")
    assert cause in command("index").stdout
    assert cli.texts("one") == ["before", "after"]


def test_a_record_just_within_the_limit_is_read(home, cli):
    text = "some pasted words\n" * (jsonl.LONGEST_RECORD // 20)
    Claude(home, "one").ask("Look").run("cat big.log", text).ask(f"{text}walrus")
    assert "skipped" not in command("index").stdout
    assert cli.found("walrus") == ["one"]


def test_a_packed_log_that_unpacks_without_end(home, cli):
    log = Codex(home, "one").ask("before")
    with zstandard.open(f"{log.path}.zst", "wb") as file:
        for piece in (log.path.read_bytes(), *repeat(b"\n" * (1 << 20), 1000)):
            file.write(piece)
    log.path.unlink()
    assert "unpacks to over" in command("index").stdout
    assert cli.texts("one") == ["before"]


def test_queries_and_facts(home, repo):
    Claude(home, "one", cwd=repo).ask("Why the walrus?")
    longest = " ".join(["walrus", *map(str, range(30_000))])[:100_000]
    assert "walrus" in command("search", longest).stdout
    for name in ("search", "similar", "check", "decisions", "how", "ask"):
        assert "may have 100,000" in refusal(name, "walrus " * 1_000_000), name
    assert "2,000" in refusal("remember", "decision", "word " * 1_000_000)
    assert "4,000" in refusal("remember", "decision", "Short", "--because", "word " * 1_000_000)
    assert not (repo / ".callimachus").exists()


def test_a_memory_file(repo):
    command("remember", "gotcha", "Still here")
    with fact_files.fact_log(str(repo), "decision").open("wb") as file:
        file.truncate(4 << 30)
    shown = command("memory")
    assert ("Still here" in shown.stdout, "at most 32 MB" in shown.stderr) == (True, True)
    assert "at most 32 MB" in refusal("remember", "decision", "One more")


@pytest.mark.parametrize("line", [b"\n", b"x\n", b"{}\n", b'{"text":"%d"}\n'])
def test_a_memory_file_that_is_all_lines(line, repo):
    count = fact_files.LARGEST_FACT_LOG // (len(line) + 6 * (b"%" in line))
    data = b"".join(line % number for number in range(count)) if b"%" in line else line * count
    core.replace_file(fact_files.fact_log(str(repo), "decision"), data)
    assert "50,000 lines" in command("memory").stderr


def test_an_export(home):
    with zipfile.ZipFile(home / "huge.zip", "w") as bundle:
        bundle.writestr("conversations.json", "[]")
        bundle.filelist[0].file_size = exports.LARGEST_EXPORT + 1
    assert "over 8 GB" in refusal("import", home / "huge.zip")
    bomb = zipfile.ZipFile(home / "bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with bomb, bomb.open("conversations.json", "w") as file:
        file.writelines([b'[{"name": "', *repeat(b"x" * (1 << 20), 600)])
    assert "over 64 MB" in refusal("import", home / "bomb.zip")
    (home / "deep.json").write_text("[" * 1_000_000)
    assert "is not JSON" in refusal("import", home / "deep.json")


def test_settings_that_are_nested_without_end():
    core.replace_file(core.settings_path(), b"x = " + b"[" * 100_000)
    assert "nested too deeply" in refusal("stats")


HOSTILE = [
    *("password=", "password: a1", "token=\"", "key", "api_key=a1,", "pass=x", "<private>", "</private>", "eyJ", "sk-"),
    *("-----BEGIN PRIVATE KEY-----", "://a:", "@", "Bearer ", "mysql ", "curl  -u ", "<callimachus-notes ", "a", " "),
    *("key:\n", "Cookie: a=b1;", "Authorization: a=", " -p", "login -p a ", "kind: Secret\ndata:\n a: b\n"),
    *("a<Private>", "to <private> ", "secret='a ", "password=a(", "ghp_", "pass is ", "token=ab.cd,"),
    *("a:b@tcp(", "\x1b[0mkey"),
    *("Error: ", "error: _ \n", "a.go:1:", "FAIL ", "not found ", "\x1b[", "'", "[a ", "callimachus ", "- TODO:  \n"),
]  # fmt: skip


def scan(text):
    """Everything that looks at a transcript's text with a pattern."""
    call = tools.describe("Bash", {"command": text}, "/", "", ())
    tools.finish(call, text, 1, True)
    return redact(text), errors_of(text, text, True), list(todo_traces({"role": "assistant", "text": text[:20_000]}))


@pytest.mark.parametrize("third", range(3))
def test_redaction_and_error_matching_are_linear(third):
    """A quadratic scan of any one of these would pass the cap many times over."""
    scans = f"bool(t.scan(unit * (500_000 // len(unit)))) for unit in t.HOSTILE[{third}::3]"
    code = f"sys.path[:0] = {[*sys.path, os.path.dirname(__file__)]}\nimport test_limits as t; print(sum({scans}))"
    assert capped(code).stdout.strip() == str(len(HOSTILE[third::3]))


def test_no_pattern_is_slow_on_its_own_matches_repeated():
    code = "import pumping; print(*(name for name, *_ in pumping.slow_patterns(20, 1)))"
    # These cut their text to a short line before any pattern sees it.
    bounded = {
        "core.py",
        "distill/engines/openai_chat.py",
        "search/typeahead.py",
        "text/error_lines.py",
        "text/todo_lines.py",
    }
    assert set(capped(f"sys.path[:0] = {sys.path}\n{code}").stdout.split()) <= bounded

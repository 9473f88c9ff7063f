"""Bytes cut, repeated and swapped in everything that we parse ourselves. TEST_FUZZ sets the number of rounds."""

import json
import os
import random
from contextlib import suppress

import pytest

from builders import Claude
from callimachus import core
from callimachus.hosts.install.document import JSONC, TOML, YAML, Document
from callimachus.sources.front_matter import front_matter
from callimachus.store import archive, fact_files
from sample_homes import every_sample, fresh_copy

ROUNDS = int(os.environ.get("TEST_FUZZ", 15))
PIECES = [
    b"\0",
    b"\xff",
    b"\n",
    b"\r",
    b'"',
    b"\\",
    b"{",
    b"]",
    b"null",
    b"1e999",
    b"-1",
    b"\\ud800",
    b"9" * 5000,
    b":",
]
ODD = [None, 7, -1, 1e300, 1 << 70, "", "x", "\0", "\ud800", [], [None], ["x"], {}, {"a": 1}, True]


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 6)):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice([0, 1, 1, 5, 80])
        data[start:end] = chance.choice([b"", chance.choice(PIECES), data[start:end] * 3, chance.randbytes(2)])
    return bytes(data)


def retyped(line, chance):
    record = json.loads(line)
    if chance.random() < 0.5:
        record[chance.choice([key for key in record if key != "v"])] = chance.choice(ODD)
    return json.dumps(record).encode()


@every_sample
def test_histories(sample, tmp_path, cli):
    files = {path: path.read_bytes() for path in fresh_copy(sample, tmp_path) if path.stat().st_size < 300_000}
    chance = random.Random(1)
    for _ in range(ROUNDS // 5):
        for path, data in files.items():
            path.write_bytes(mutated(data, chance))
        sample.index(cli)
        for thread in cli.threads():
            assert cli("cat", thread["id"])["id"] == thread["id"]


def test_queries(home, repo, cli):
    Claude(home, "one", cwd=repo).ask("Why cap retries in src/a.py?").say("用户 waited.").run("make", "Error: no", 1)
    cli("remember", "decision", "Cap retries")
    seeds = ['"cap retries" file:src/a.py', "last week 3 May 2026 in March", "用户 NEAR(a b) OR -x* ^y", "31 Feb 9999"]
    chance = random.Random(1)
    for _ in range(ROUNDS * 4):
        query = mutated(chance.choice(seeds).encode(), chance).replace(b"\0", b"").decode(errors="surrogateescape")
        name = chance.choice(["search", "check", "how", "files", "why", "cat"])
        for words in ([name, "--", query], ["recent", f"--since={query}"], ["recent", f"--project={query}"]):
            result = cli.run(*words)
            assert result.status == 0 or result.err.count("\n") == 1, words


def test_a_repositorys_memory(repo, cli, fire):
    first = cli("remember", "decision", "Use cents", "--because", "floats drift")["id"]
    cli("memory", "hide", cli("remember", "decision", "Use pence", "--replaces", first)["id"])
    cli("remember", "gotcha", "Still here")
    path, chance = fact_files.fact_log(str(repo), "decision"), random.Random(1)
    sound = path.read_bytes()
    for _ in range(ROUNDS):
        for data in (mutated(sound, chance), b"\n".join(retyped(line, chance) for line in sound.splitlines())):
            path.write_bytes(data)
            assert [fact["text"] for fact in cli("memory")["gotchas"]] == ["Still here"]
            assert "Still here" in json.dumps(fire())
            cli("memory", "review"), cli("memory", "import"), cli("agents")


@pytest.mark.parametrize("line", [{"kind": "retraction", "retracts": "\0"}, {"text": "\x1b[0m"}])
def test_a_line_that_is_empty_once_cleaned(line, repo, cli):
    core.replace_file(fact_files.fact_log(str(repo), "decision"), core.json_line(line))
    assert cli("memory")["facts"] == 0


def test_the_archive(home, cli):
    Claude(home, "one").ask("first").run("make", "ok").say("second")
    thread = cli.threads()[0]["id"]
    path, chance = archive.path_of(thread, core.machine()), random.Random(1)
    sound = path.read_bytes()
    for _ in range(ROUNDS):
        path.write_bytes(mutated(sound * 2, chance))
        cli("index", "--rebuild")
        assert cli.texts(thread, "user") == ["first"]


def test_the_journal_and_snapshots(home, repo, cli):
    for name in ("one", "two"):
        Claude(home, name, cwd=repo).ask(f"Why {name}?")
    for words in (["star", "one"], ["snapshot", "one"], ["forget", "two", "--yes"], ["projects", "link", "/old", "."]):
        cli(*words)
    cli("memory", "pin", cli("remember", "decision", "Use cents", "--private")["id"])
    paths = [*core.data_dir().glob("journal/*/*"), *core.data_dir().glob("snapshots/*")]
    files, chance = {path: path.read_bytes() for path in paths}, random.Random(1)
    for _ in range(ROUNDS):
        for path, data in files.items():  # After each record, a spoiled copy of it.
            spoiled = [*(retyped(line, chance) for line in data.splitlines()), mutated(data, chance)]
            path.write_bytes(chance.choice(spoiled) if path.suffix == ".json" else data + b"\n".join(spoiled))
        assert cli.found("why") == ["one"]
        cli("memory"), cli("snapshots"), cli("projects"), cli("tags")


def test_settings_and_front_matter(cli):
    settings = b'[exclude]\nprojects = ["~/a", "*-b"]\n[briefing]\nsize = 900\n[prices."m"]\ninput = 1.5\n'
    note, chance = b"---\ntitle: 'A: b'\ntags:\n  - x\n  - y\n---\nBody\n", random.Random(1)
    for _ in range(ROUNDS * 2):
        core.replace_file(core.settings_path(), mutated(settings, chance))
        for words in (["config"], ["cost"], ["config", "set", "briefing.size", "5"]):
            result = cli.run(*words)
            assert result.status == 0 or "config.toml" in result.err, result.err
        text = mutated(note, chance).decode(errors="replace")
        assert front_matter(text)[1].strip() in text.replace("\r\n", "\n") or "\r" in text


@pytest.mark.parametrize(
    ("syntax", "sound"),
    [
        (JSONC, b'{\n  /* mine */ "mcp": {"other": {"a": "//", "b": [1, 2,],},}, // end\n}\n'),
        (YAML, b"# mine\nmcp:\n    other: &x\n        cmd: x  # too\n    again: *x\nmodel: m\n"),
        (TOML, b'# mine\nmodel = "m"\n[mcp.other]\ncmd = "x"\n'),
    ],
    ids=["jsonc", "yaml", "toml"],
)
def test_an_agents_config_is_edited_rightly_or_refused(syntax, sound, home):
    chance, edited = random.Random(1), 0
    for _ in range(ROUNDS * 20):
        with suppress(core.Failure):
            document = Document(home / "config", syntax, mutated(sound, chance))
            document.put(("mcp", "callimachus"), {"command": "uv"})
            assert Document(home / "config", syntax, document.content()).data["mcp"]["callimachus"] == {"command": "uv"}
            edited += 1
    assert edited

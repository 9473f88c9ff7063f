"""`doctor --secrets` reads the agents' own files whole, and names kinds and files but never a value."""

import json
from contextlib import closing

import apsw
import pytest

from builders import Claude, Codex, tree
from callimachus import core
from sample_homes import OWN

TOKEN = "ghp_" + "q7Zk2Vx9Lm4Tb8Nc1Rw6Hy3Jd5Fg0PsAeUoI"
PASSWORD = "Walrus" + "42xyz"


def listed(cli):
    found = cli("doctor", "--secrets")
    return {file["path"]: {count["kind"]: count["count"] for count in file["secrets"]} for file in found["files"]}


def test_kinds_and_files_are_listed_and_no_value(home, cli):
    clipped = Claude(home, "one").ask("go").run("env", "a line\n" * 5000 + f"{TOKEN}\n" + "a line\n" * 5000)
    codex = Codex(home, "two").ask(f"<private>DB_PASSWORD={PASSWORD}</private> {TOKEN}").say(TOKEN)
    argument = Claude(home, "three").ask("go").call("mcp__db__connect", password=PASSWORD)
    Claude(home, "clean").ask("password=hashed_password")
    before = tree(home)
    assert listed(cli) == {
        str(clipped.path): {"GitHub token": 1},
        str(codex.path): {"GitHub token": 1, "password": 1},
        str(argument.path): {"password": 1},
    }
    printed = cli.run("doctor", "--secrets").out
    assert "Secrets are in 3 of 4 files: GitHub token (1), password (1)." in printed
    for value in (TOKEN[4:10], PASSWORD[:6]):
        assert value not in printed + json.dumps(cli("doctor", "--secrets"))
    assert tree(home) == before
    assert not (core.data_dir() / "archive").exists()


def test_saved_tool_output_the_prompt_history_and_a_torn_line_are_read(home, cli):
    log = Claude(home, "one").ask("go").raw(b'{"text": "' + TOKEN.encode())
    saved = log.path.with_suffix("") / "tool-results" / "a.txt"
    saved.parent.mkdir(parents=True)
    saved.write_text(TOKEN)
    history = home / ".claude" / "history.jsonl"
    history.write_text(json.dumps({"display": f"use {TOKEN}"}) + "\n")
    assert set(listed(cli)) == {str(log.path), str(saved), str(history)}


def test_a_databases_conversations_are_read_and_its_logins_are_not(home, cli):
    path = home / "state.vscdb"
    cli("config", "set", "roots.cursor", path)
    with closing(apsw.Connection(str(path))) as db:
        db.execute("CREATE TABLE ItemTable (key, value); CREATE TABLE cursorDiskKV (key, value)")
        db.execute("INSERT INTO ItemTable VALUES ('cursorAuth/accessToken', ?)", (TOKEN,))
        assert listed(cli) == {}
        bubble = json.dumps({"toolFormerData": {"result": json.dumps({"output": f"a\nDB_PASSWORD={PASSWORD}\nb"})}})
        db.execute("INSERT INTO cursorDiskKV VALUES ('bubbleId:a:b', ?)", (bubble.encode(),))
    assert listed(cli) == {str(path): {"password": 1}}


def test_a_file_that_cannot_be_read_is_named_and_the_rest_are_read(home, cli):
    log = Claude(home, "one").ask(TOKEN)
    spoiled = log.path.with_name("two.jsonl")
    spoiled.write_bytes("{}".encode("utf-16"))
    found = cli("doctor", "--secrets")
    assert [file["path"] for file in found["files"]] == [str(log.path)]
    assert [problem["path"] for problem in found["problems"]] == [str(spoiled)]


@pytest.mark.parametrize(
    "sample", [sample for sample in OWN if "export" not in sample.expected], ids=lambda s: s.source
)
def test_every_source_is_read_as_far_as_its_reader_reads_it(home, cli, sample, monkeypatch):
    from callimachus.hosts.doctor import secrets
    from callimachus.store import archive

    sample.copy_to(home)
    monkeypatch.chdir(home / "shop" if (home / "shop").exists() else home)
    sample.index(cli)
    scanned = []
    monkeypatch.setattr(secrets, "secrets_in", lambda text: scanned.append(text) or [])
    cli("doctor", "--secrets")
    words = {
        word
        for thread in archive.all_sizes()
        for message in archive.load(thread).messages.values()
        if message["role"] in ("user", "assistant")
        for word in message["text"].split()
        if word.isalpha() and word.isascii()
    }
    everything = "\n".join(scanned)
    assert words
    assert [word for word in words if word not in everything] == []

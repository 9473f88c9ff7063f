import gzip
import os
import subprocess
import sys

import pytest

from builders import COMMAND, Claude, Codex, delete_cache, everything_stored
from callimachus import core, sources
from callimachus.indexing import one_pass, pool
from callimachus.sources import jsonl
from callimachus.store import archive, index
from callimachus.text.redact import Secret, places


def archive_file():
    [path] = archive.folder().rglob("*.gz")
    return path


def test_everything_survives_the_transcripts_and_the_cache(home, cli):
    logs = [Claude(home, "one").ask("Rotate the keys").edit("k.py").say("Rotated."), Codex(home, "two").ask("keys?")]
    cli("star", "one")
    cli("tag", "two", "ops")
    before = cli("search", "keys"), cli("cat", "one"), cli("tags")
    for log in logs:
        log.path.unlink()
    delete_cache()
    assert (cli("search", "keys"), cli("cat", "one"), cli("tags")) == before


def test_an_appended_turn_costs_that_turn(home, cli):
    log = Claude(home, "one")
    for turn in range(100):
        log.ask(f"question {turn}").run("ls", "x").say(f"answer {turn}")
    assert cli("index")["messages_indexed"] == 300
    assert cli("index")["items_read"] == 0
    before = archive_file().read_bytes()
    log.ask("one more").say("last")
    assert cli("index")["messages_indexed"] == 2
    assert archive_file().read_bytes().startswith(before)
    assert archive_file().stat().st_size - len(before) < 600


def test_a_rebuild_writes_nothing_to_the_archive(home, cli):
    log = Claude(home, "one").ask("first").call("Bash", command="ls")
    cli("index")
    log.returns("files").say("done")
    cli("index")
    before = archive_file().read_bytes()
    cli("index", "--rebuild")
    assert archive_file().read_bytes() == before


def test_a_half_written_line_appears_once(home, cli):
    log = Claude(home, "one").ask("first").say("second")
    data = log.path.read_bytes()
    log.path.write_bytes(data[:-20])
    assert cli.texts("one") == ["first"]
    log.raw(data[-20:])
    assert cli.texts("one") == ["first", "second"]
    assert cli("stats")["problems"] == []


def test_odd_characters(home, cli):
    log = Claude(home, "one").ask("cut \ud83d and \udcb2 off", gitBranch="b\udcb2")
    log.raw('{"type":"user","uuid":"x","message":{"content":"a\u2028b\x85c"}}\n'.encode())
    assert cli.texts("one") == ["cut \ufffd and \ufffd off", "a\u2028b\x85c"]


def test_faults_cost_only_themselves_and_are_reported(home, cli, monkeypatch):
    monkeypatch.setattr(jsonl, "LONGEST_RECORD", 2000)
    log = Claude(home, "one").ask("before").raw(b"{broken\n").raw(b"[1]\n").ask("x" * 9000).raw({"type": "novel"})
    log.raw({"type": "user", "message": 3}).raw(b"[" * 1500 + b"\n").say("after")
    Codex(home, "two").path.rename(home / ".codex" / "sessions" / "rollout-x.jsonl.zst")
    result = cli.run("search", "after")
    assert result.status == 0
    assert "callimachus stats" in result.err
    assert cli.texts("one") == ["before", "after"]
    stats = cli("stats")
    assert (stats["sources"][0]["malformed"], stats["sources"][0]["unknown_types"]) == (5, {"novel": 1})
    assert [problem["problem"][:14] for problem in stats["problems"]] == ["record 2 is no", "its compressio"]


def test_a_rewritten_or_emptied_source_takes_nothing_with_it(home, cli):
    log = Claude(home, "one").ask("keep").say("dropped walrus").ask("dropped too")
    cli("index")
    log.path.write_bytes(b"")
    assert cli.texts("one") == ["keep", "dropped walrus", "dropped too"]
    Claude(home, "one").ask("keep").say("replaced")
    assert cli.texts("one") == ["keep", "replaced"]
    Claude(home, "two").ask("keep").say("dropped walrus")
    assert cli.found("walrus") == ["two", "one"]


def test_a_torn_archive_tail_is_ignored_and_mended(home, cli):
    log = Claude(home, "one").ask("first")
    cli("index")
    with archive_file().open("ab") as file:
        file.write(gzip.compress(b"unfinished" * 50)[:15])
    log.say("second")
    assert cli("index")["problems"] == []
    assert b"second" in gzip.decompress(archive_file().read_bytes())


def test_a_damaged_archive_is_reported_and_read_again(home, cli):
    Claude(home, "one").ask("precious words")
    cli("index")
    data = archive_file().read_bytes()
    archive_file().write_bytes(data[:30] + bytes(20) + data[50:])
    assert "cannot be read" in cli("cat", "one")["notice"]
    assert "damaged" in cli("index")["problems"][0]["problem"]
    assert cli.texts("one") == ["precious words"]


@pytest.mark.parametrize("spoil", [lambda d: b"", lambda d: d[:5000], lambda d: d[:4096] + os.urandom(len(d) - 4096)])
def test_a_damaged_cache_is_rebuilt(spoil, home, cli):
    Claude(home, "one").ask("precious words")
    cli("index")
    path = index.folder() / "index.db"
    path.write_bytes(spoil(path.read_bytes()))
    assert cli.found("precious") == ["one"]


def test_a_newer_redactor_redacts_the_archive_and_an_older_leaves_it(home, cli, monkeypatch):
    log = Claude(home, "one").ask("the key is zork1234")
    cli("index")
    saved = log.path.read_bytes()
    log.path.unlink()
    with monkeypatch.context() as newer:
        newer.setattr(index, "REDACTOR", index.REDACTOR + 1)
        newer.setattr(places, "find", lambda text, _: [Secret(11, 19, "key")] if text.endswith("zork1234") else [])
        cli("index")
        assert "zork1234" not in everything_stored()
    before = archive_file().read_bytes()
    log.path.write_bytes(saved)
    assert cli.texts("one") == ["the key is [REDACTED]"]
    assert archive_file().read_bytes() == before


def test_two_versions_keep_a_cache_each(home, cli, monkeypatch):
    Claude(home, "one").ask("first")
    cli("index")
    with monkeypatch.context() as newer:
        newer.setitem(sources.SOURCES, "codex", sources.SOURCES["codex"]._replace(version=99))
        assert cli("index")["items_read"] == 1
    assert cli("index")["items_read"] == 0


def test_unknown_archive_lines_survive_a_rewrite(home, cli):
    Claude(home, "one", days_ago=9).ask("old").later(8).ask("new")
    cli("index")
    with archive_file().open("ab") as file:
        file.write(gzip.compress(b'{"v":1,"type":"novelty","x":1}\n'))
    cli("forget", "--since", "3", "--yes")
    assert b'"novelty"' in gzip.decompress(archive_file().read_bytes())


def test_a_pass_that_is_cut_short_is_taken_up(home, cli, monkeypatch):
    for number in range(5):
        Claude(home, f"t{number}").ask("alpha")
    monkeypatch.setattr(one_pass, "_COMMIT_EVERY", -1)
    whole = pool.results

    def two_then_stop(jobs):
        yield from whole(jobs[:2])
        raise KeyboardInterrupt

    with monkeypatch.context() as cut:
        cut.setattr(pool, "results", two_then_stop)
        assert cli.run("index").status == 130
    assert cli("index")["items_read"] == 3
    assert len(cli.found("alpha")) == 5


def test_workers_give_the_same_result(home, cli, monkeypatch):
    for number in range(6):
        Claude(home, f"t{number}").ask(f"alpha {number}").run("ls", "beta").say("gamma")
    alone = cli.threads()
    monkeypatch.setenv("CALLIMACHUS_HOME", str(home / "second"))
    monkeypatch.setattr(pool, "_WORTH_WORKERS", 0)
    monkeypatch.setattr(pool, "_BATCH", 1)
    assert cli.threads() == alone


def test_eight_indexers_on_an_empty_folder(home, cli):
    for number in range(10):
        Claude(home, f"t{number}").ask("alpha").say("beta")
    running = [subprocess.Popen([*COMMAND, "index"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) for _ in range(8)]
    assert [(process.communicate()[1], process.returncode) for process in running] == [(b"", 0)] * 8
    assert cli("stats")["messages"] == 20
    assert sum(gzip.decompress(p.read_bytes()).count(b"alpha") for p in archive.folder().rglob("*.gz")) == 10


def test_if_stale_never_waits(home, cli):
    Claude(home, "one").ask("alpha")
    with core.lock("index"):
        assert cli("index", "--if-stale")["notice"] == "Another process is indexing."
    assert cli.run("index", "--if-stale").out.startswith("Indexed 1 message")
    assert cli.run("index", "--if-stale").out == ""


def test_exclusions_keep_threads_out_and_can_be_lifted(home, cli):
    Claude(home, "client", cwd="/clients/acme/api").ask("alpha confidential")
    Claude(home, "near", cwd="/clients-open").ask("alpha")
    Codex(home, "codex").ask("alpha")
    cli("config", "set", "exclude.projects", "/clients")
    assert sorted(cli.found("alpha")) == ["codex", "near"]
    assert "confidential" not in everything_stored()
    cli("config", "set", "exclude.sources", "codex")
    assert cli.found("alpha") == ["near"]
    cli("config", "unset", "exclude.projects")
    assert sorted(cli.found("alpha")) == ["client", "near"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits")
def test_our_folders_are_private(home, cli):
    Claude(home, "one").ask("alpha")
    cli("index")
    assert {path.stat().st_mode & 0o077 for path in (core.data_dir(), core.cache_dir(), archive_file())} == {0}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_costs_only_its_file(home, cli):
    Claude(home, "one").ask("alpha").path.with_name("caf\udce9.jsonl").write_text("{}")
    assert "rename it" in cli("index")["problems"][0]["problem"]
    assert cli.found("alpha") == ["one"]


def test_an_older_copy_takes_nothing_away(home, cli):
    log = Claude(home, "one").ask("first")
    older = log.path.read_bytes()
    log.say("second")
    cli("index")
    log.path.unlink()
    (log.path.parent.with_name("other")).mkdir()
    (log.path.parent.with_name("other") / "one.jsonl").write_bytes(older)
    cli("index", "--rebuild")
    assert cli.texts("one") == ["first", "second"]

import json
import random
import shutil
import zipfile
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

import pytest

from builders import Claude, everything_stored, holdings, tree
from callimachus import core
from callimachus.store import archive, usage_counts


@pytest.fixture
def backup(home, repo, cli):
    """Of a history that its agent has since deleted."""
    Claude(home, "one", cwd=repo).ask("Why the walrus?").say("For its tusks.")
    Claude(home, "two", cwd=repo).ask("And the okapi?")
    cli("star", "one")
    cli("snapshot", "one", "-l", "before")
    cli("remember", "gotcha", "The cache lies", "--private")
    cli("config", "set", "briefing.size", "900")
    cli("config", "set", "exclude.projects", "/old")
    made = cli("backup", "--to", home / "copies")
    shutil.rmtree(home / ".claude")
    assert made["threads"] == 2
    return Path(made["file"])


@pytest.fixture
def new_machine(tmp_path, monkeypatch):
    return lambda: monkeypatch.setenv("CALLIMACHUS_HOME", str(tmp_path / "new"))


def test_a_new_machine_gets_everything_and_twice_is_once(backup, new_machine, cli):
    before = holdings(cli)
    new_machine()
    assert cli("restore", backup)["settings"] == ["briefing.size", "exclude.projects"]
    assert holdings(cli) == before
    assert [snapshot["label"] for snapshot in cli("snapshots")["results"]] == ["before"]
    assert not any(cli("restore", backup)["gained"].values())
    assert cli("doctor", "--deep")["healthy"]


def test_restoring_merges(backup, new_machine, home, repo, cli):
    new_machine()
    Claude(home, "one", cwd=repo).ask("Why the walrus?").say("For its tusks.").ask("Go on")
    cli("remember", "gotcha", "Newer", "--private")
    cli("config", "set", "briefing.size", "100")
    cli("config", "set", "exclude.projects", "/new")
    cli("index")
    cli("restore", backup)
    threads, facts = holdings(cli)
    assert threads["one"] == (True, [], ["Why the walrus?", "For its tusks.", "Go on"])
    assert (set(threads), facts) == ({"one", "two"}, ["Newer", "The cache lies"])
    assert (core.setting("briefing.size"), core.setting("exclude.projects")) == (100, ["/new", "/old"])


def test_what_was_forgotten_since_does_not_come_back(backup, cli):
    assert str(backup) in cli("forget", "one", "--yes")["copies"]
    assert str(backup) in cli("forget", cli("gotchas")["results"][0]["id"], "--yes")["copies"]
    cli("restore", backup)
    assert holdings(cli) == ({"two": (False, [], ["And the okapi?"])}, [])
    assert not any(word in everything_stored() for word in ("walrus", "cache lies"))


def test_it_mends_an_archive_file_whose_source_is_gone(backup, cli):
    before, path = holdings(cli), archive.path_of(core.thread_id("claude-code", "one"), core.machine())
    path.write_bytes(path.read_bytes()[:30] + b"noise" * 20)
    cli("index", "--rebuild")
    cli("restore", backup)
    assert holdings(cli) == before


def test_a_damaged_backup_is_restored_whole_or_not_at_all(backup, tmp_path, monkeypatch, cli):
    sound, before, chance = backup.read_bytes(), holdings(cli), random.Random(1)
    for attempt in range(25):
        monkeypatch.setenv("CALLIMACHUS_HOME", str(tmp_path / f"new{attempt}"))
        at = chance.randrange(len(sound))
        backup.write_bytes(sound[:at] + (chance.randbytes(4) + sound[at + 4 :]) * (attempt % 5 > 0))
        if (result := cli.run("restore", backup)).status:
            assert "nothing was changed" in result.err
            assert not tree(tmp_path / f"new{attempt}")
        else:
            assert holdings(cli) == before


def test_names_in_a_backup_cannot_lead_elsewhere(tmp_path, home, cli):
    files = {"../../escaped": b"x", "journal/../../../escaped.jsonl": b"{}\n", "plugin/plugins/launch.sh": b"x"}
    with zipfile.ZipFile(home / "odd.zip", "w") as bundle:
        for name, data in files.items():
            bundle.writestr(name, data)
        checksums = {name: sha256(data).hexdigest() for name, data in files.items()}
        bundle.writestr("manifest.json", json.dumps({"v": 1, "sha256": checksums}))
    cli("restore", home / "odd.zip")
    assert not [*tmp_path.rglob("escaped*"), *tmp_path.rglob("launch.sh")]


def test_both_are_refused_without_room(backup, home, monkeypatch, cli):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    for words in (["backup", "--to", home / "small"], ["restore", backup]):
        result = cli.run(*words)
        assert (result.status, "free some space" in result.err) == (1, True)
    assert not (home / "small").exists()


def spoil_frame(number):
    path = archive.path_of(core.thread_id("claude-code", "long"), core.machine())
    data = bytearray(path.read_bytes())
    data[sorted({frame for _, frame, _ in archive.load(path.name[:16]).places.values()})[number] + 30] ^= 255
    path.write_bytes(data)


@pytest.fixture
def long(home, cli):
    log = Claude(home, "long")
    for word in ("one", "two", "three"):
        log.ask(f"{word} " * 20_000)
    return log


@pytest.mark.parametrize("frame", [0, 1])
def test_damage_costs_one_frame_and_a_restore_puts_it_back_in_order(frame, long, cli):
    file, before = cli("backup")["file"], cli.texts("long")
    long.path.unlink()
    spoil_frame(frame)
    cli("index", "--rebuild")
    assert cli.texts("long") == before[:frame] + before[frame + 1 :]
    cli("restore", file)
    assert cli.texts("long") == before


def test_an_older_sound_copy_does_not_undo_what_a_damaged_file_gained(long, cli):
    long.call("Bash", command="make")
    usage_counts.count(usage_counts.RECALL)
    file = cli("backup")["file"]
    long.returns("the walrus built")
    cli("index")
    long.path.unlink()
    spoil_frame(1)
    next(core.data_dir().glob("ledger/*")).write_bytes(usage_counts.BRIEFING * 2)
    cli("restore", file)
    assert cli.found("walrus") == cli.found("two") == ["long"]
    assert len(list(core.data_dir().glob("archive/*/*.damaged-*"))) == 1
    assert [(week["briefings"], week["recalls"]) for week in usage_counts.weeks()] == [(2, 1)]

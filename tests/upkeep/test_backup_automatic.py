"""The weekly backups of the background pass."""

import json
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from builders import Claude, delete_cache, holdings, tree, unpacked
from callimachus import core
from callimachus.hosts import worker
from callimachus.store import archive, backup_log, worker_flags
from callimachus.upkeep.backup import zip_file


def made():
    return [each.path for each in backup_log.automatic_backups()]


def text_of_backups():
    return b"\n".join(unpacked(path.name, path.read_bytes()) for path in made()).decode().lower()


def weekly(cli):
    return [each for each in json.loads(cli.run("doctor", "--json").out)["results"] if each["check"] == "weekly"]


@pytest.fixture
def week(clock):
    def week():
        clock.advance(days=7, minutes=1)
        worker.one_round()
        return made()

    return week


@pytest.fixture
def two(home, repo, cli, week):
    """Two backups of a history that its agent has since deleted."""
    Claude(home, "one", cwd=repo, days_ago=50).ask("Why the walrus?").later(40).ask("And the narwhal?")
    Claude(home, "two").ask("And the okapi?")
    cli("snapshot", "one", "-l", "tusks")
    cli("remember", "gotcha", "The zebra cache lies", "--private")
    week()
    shutil.rmtree(home / ".claude")
    assert len(week()) == 2
    return made()


def with_free_bytes(monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))


def test_one_a_week_and_the_last_two_stay(two, week, clock, cli):
    folder = two[0].parent
    own = [cli("backup", "--to", folder)["file"], shutil.copy(two[0], folder / f"kept-{two[0].name}")]
    clock.advance(days=6)
    worker.one_round()
    assert made() == two
    older, newer = week()
    assert older == two[1]
    assert set(folder.iterdir()) == {older, newer, *map(Path, own)}
    assert [(each["state"], each["details"]["file"]) for each in weekly(cli)] == [("ok", str(newer))]


def test_nothing_to_keep_makes_nothing(week):
    assert week() == []


def test_none_is_made_without_room(two, week, cli, monkeypatch):
    with_free_bytes(monkeypatch, 400 << 20)
    assert week() == two
    assert "free some space" in weekly(cli)[-1]["fix"]


def test_one_that_fails_its_check_removes_none(two, week, monkeypatch):
    monkeypatch.setattr(zip_file, "_LARGEST_FILE", 1)
    assert week() == two
    assert set(two[0].parent.iterdir()) == set(two)
    assert "backup failed" in worker_flags.log_path().read_text()


def test_the_settings(two, week, home, cli):
    cli("config", "set", "backup.auto", "false")
    assert week() == two
    cli("config", "set", "backup.auto", "true")
    cli("config", "set", "backup.folder", "~/disk")
    assert [path.parent for path in week()] == [two[0].parent, home / "disk"]
    cli("config", "set", "backup.folder", "")
    cli("forget", "two", "--yes")
    assert (len(made()), "okapi" in text_of_backups()) == (2, False)


@pytest.mark.parametrize("harm", ["everything", "archive", "journal", "noise", "emptied"])
def test_damage_rotates_no_good_copy_away_and_doctor_offers_one(harm, two, week, home, repo, cli):
    before = holdings(cli)
    path = archive.path_of(core.thread_id("claude-code", "one"), core.machine())
    if harm in ("noise", "emptied"):
        path.write_bytes(b"x" * path.stat().st_size if harm == "noise" else b"")
    else:
        shutil.rmtree(core.data_dir() if harm == "everything" else core.data_dir() / harm)
    assert [each["state"] for each in weekly(cli)] == ["ok", "fault"]
    Claude(home, "new").ask("Life goes on")
    for _ in range(4):
        week()
    assert (made()[:2], len(made())) == (two, 4)
    [offer] = [each["fix"] for each in weekly(cli) if each["state"] == "fault"]
    cli(*shlex.split(offer.split("`")[1])[1:])
    assert [each["state"] for each in weekly(cli)] == ["ok"]
    assert len(week()) == 2
    cli("forget", "new", "--yes")
    assert holdings(cli) == before


def test_the_deep_check_names_the_backup(two, cli):
    archive.path_of(core.thread_id("claude-code", "one"), core.machine()).write_bytes(b"noise")
    found = json.loads(cli.run("doctor", "--deep", "--json").out)["results"]
    assert two[1].name in next(each["fix"] for each in found if each["check"] == "contents")


def test_a_damaged_backup_is_not_one_of_the_two(two, week, cli):
    two[1].write_bytes(b"noise")
    assert "is damaged" in weekly(cli)[0]["text"]
    assert str(two[1]) in cli("forget", "two", "--yes")["copies"]
    assert (week()[0], len(made())) == (two[0], 2)


@pytest.mark.parametrize("what", ["thread", "range", "project", "fact"])
def test_forgetting_reaches_them(what, two, week, repo, cli, tmp_path, monkeypatch):
    words, gone = {
        "thread": (["one"], {"walrus", "narwhal", "tusks"}),
        "range": (["--until", "45d"], {"walrus"}),
        "project": (["--project", repo], {"walrus", "narwhal", "tusks", "zebra"}),
        "fact": ([cli("memory")["gotchas"][0]["id"]], {"zebra"}),
    }[what]
    everything = {"walrus", "narwhal", "tusks", "okapi", "zebra"}
    assert not any("callimachus-auto" in copy for copy in cli("forget", *words, "--yes")["copies"])
    assert {word for word in everything if word not in text_of_backups()} == gone
    assert [each["state"] for each in weekly(cli)] == ["ok"]
    untouched = [core.stamp(path) for path in two]
    worker.one_round()
    assert [core.stamp(path) for path in two] == untouched
    after, kept = holdings(cli), week()
    assert (kept[0], len(kept)) == (two[1], 2)
    monkeypatch.setenv("CALLIMACHUS_HOME", str(tmp_path / "new"))
    cli("restore", two[1])
    assert holdings(cli) == after


def test_forgetting_keeps_what_only_a_backup_has(two, cli):
    archive.path_of(core.thread_id("claude-code", "two"), core.machine()).unlink()
    cli("forget", "one", "--yes")
    assert ("okapi" in text_of_backups(), "walrus" in text_of_backups()) == (True, False)


def test_a_restored_backup_keeps_a_forgotten_thread_out(two, home, cli, tmp_path, monkeypatch):
    cli("forget", "two", "--yes")
    Claude(home, "two").ask("And the okapi?")
    monkeypatch.setenv("CALLIMACHUS_HOME", str(tmp_path / "new"))
    cli("restore", two[0])
    assert cli.found("okapi") == []


@pytest.mark.parametrize("way", ["sync", "restore"])
def test_an_erasure_from_another_machine_reaches_them(way, two, cli, tmp_path, monkeypatch):
    target = core.private_dir(tmp_path / "target")
    with monkeypatch.context() as other:
        other.setenv("CALLIMACHUS_HOME", str(tmp_path / "other"))
        cli("restore", two[1])
        cli("forget", "two", "--yes")
        assert "okapi" in unpacked(".zip", two[1].read_bytes()).decode()
        if way == "sync":
            cli("sync", target)
        else:
            target = cli("backup", "--to", target)["file"]
    cli(way, target)
    assert ("okapi" in text_of_backups(), "walrus" in text_of_backups()) == (False, True)


def test_with_no_room_to_rewrite_them_they_go(two, cli, monkeypatch):
    with_free_bytes(monkeypatch, 1000)
    cli("forget", "two", "--yes")
    assert made() == []


def test_an_unplugged_disk_is_named_and_reached_later(two, week, home, cli):
    cli("config", "set", "backup.folder", home / "disk")
    week()
    (home / "disk").rename(home / "away")
    assert any(str(home / "disk") in copy for copy in cli("forget", "two", "--yes")["copies"])
    week()
    assert not (home / "disk").exists()
    (home / "away").rename(home / "disk")
    worker.one_round()
    assert "okapi" not in text_of_backups()


def test_those_of_another_machine_are_named_and_never_changed(two, week, home, cli):
    folder = core.private_dir(home / "share")
    theirs = Path(shutil.copy(two[0], folder / two[0].name.replace(core.machine(), "0123abcd")))
    before = tree(folder)
    cli("config", "set", "backup.folder", folder)
    for _ in range(3):
        week()
    assert str(theirs) in cli("forget", "two", "--yes")["copies"]
    assert before.items() <= tree(folder).items()


@pytest.mark.parametrize("words", ["--project .", "--until 30d", "--project . --until 30d", "one"])
def test_forgetting_lists_and_reaches_a_thread_that_only_a_backup_has(words, two, cli):
    shutil.rmtree(core.data_dir() / "archive")
    delete_cache()
    assert "only an automatic backup still has" in cli.run("forget", *words.split()).out
    [erasure] = cli("forget", *words.split(), "--yes")["results"]
    assert (erasure["title"], erasure["excluded"]) == ("Why the walrus?", False)
    assert "walrus" not in text_of_backups()
    assert "okapi" in text_of_backups()

"""Whatever a release stored opens whole. make_fixture.py wrote each folder of releases/."""

import gzip
import hashlib
import json
import os
import shutil
import sys
import time
import zipfile
from pathlib import Path

import pytest

from agents_on_path import put_agents_in
from builders import ROOT, Claude, everything_stored, repository
from callimachus import core
from callimachus.hosts.install import stage
from callimachus.store import journal

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("releases/*/expected.json"))
NOT_COMPARED = {"notice", "meaning", "exists"}
"""Wording is no promise, and whether a folder exists is not stored."""
NEED_THEIR_PROGRAM = ("claude-code", "codex")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="the release was installed with POSIX paths")


def files_under(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def cut_to(shape, value):
    """A value without the fields that were added since `shape` was printed."""
    if isinstance(shape, dict) and isinstance(value, dict):
        kept = {key: cut_to(shape[key], value[key]) for key in shape if key in value}
        return kept | {key: shape[key] for key in NOT_COMPARED if key in shape}
    if isinstance(shape, list) and isinstance(value, list) and len(shape) == len(value):
        return [cut_to(old, new) for old, new in zip(shape, value, strict=True)]
    return value


class Fixture:
    """One release's files, and the folders of this test that stand for those in which it ran.

    Its data is used byte for byte. The repository is at another path, and is known again by its remote.
    """

    def __init__(self, folder, home, cli):
        self.files, self.home, self.cli = folder / "files", home, cli
        self.expected = json.loads((folder / "expected.json").read_text("utf-8"))
        self.places = {"home": home, "state": core.data_dir().parent, "bin": home.parent / "bin"}

    def place(self, name):
        top, _, rest = name.partition("/")
        return self.places.get(top, self.home.parent / top) / rest

    def copy(self, *names):
        for name in names:
            shutil.copytree(self.files / name, self.place(name), dirs_exist_ok=True)

    def copy_data(self):
        self.copy("state/config", *(f"state/data/{name}" for name in ("archive", "journal", "snapshots", "ledger")))
        shutil.copy(self.files / "state/data/machine", core.data_dir())

    def copy_transcripts(self):
        self.copy("home/.claude/projects", "home/.codex/sessions")

    def with_our_paths(self, text):
        for name, folder in self.places.items():
            text = text.replace(f"{self.expected['made_in']}/{name}", folder.as_posix())
        return text

    def copy_install(self):
        """The files that the installer wrote name absolute paths, so here those are replaced."""
        for copies in self.expected["plugin_copies"]:
            for folder in copies["folders"]:
                for name in copies["names"]:
                    self._write(self.place(f"{folder}/{name}"), "")
        for part in ("home", "state/data/plugin"):
            for file in files_under(self.files / part):
                self._write(self.place(file.relative_to(self.files).as_posix()), file.read_text("utf-8"))
        for record in (self.files / "state/data/install").iterdir():
            path = self.with_our_paths(json.loads((record / "receipt.json").read_text("utf-8"))["path"])
            # A record's folder is named after its path. The product's own function would hide a change to that rule.
            name = f"{Path(path).name}-{hashlib.blake2b(path.encode(), digest_size=8).hexdigest()}"
            for file in record.iterdir():
                self._write(core.data_dir() / "install" / name / file.name, file.read_text("utf-8"))

    def _write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.with_our_paths(text), "utf-8")

    def assert_same_answers(self, part):
        ours = json.dumps(core.normal_path(str(self.home)))[1:-1]
        for question, answer in self.expected[part].items():
            printed = json.dumps(self.cli(*question.split())).replace(ours, f"{self.expected['made_in']}/home")
            assert cut_to(answer, json.loads(printed)) == answer, question


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def old(request, home, cli, clock, monkeypatch):
    """A clone of the release's repository, on the day on which the release wrote its data."""
    old = Fixture(request.param, home, cli)
    if hasattr(time, "tzset"):
        time.tzset()  # TZ has just been cleared, and the zone must not change in the middle of the test.
    clock.set(old.expected["made_at"])
    monkeypatch.chdir(repository(home / "shop", old.expected["remote"]))
    old.copy("home/shop")
    return old


def test_the_data_opens_whole_after_the_agents_deleted_their_history(old, cli):
    old.copy_data()
    old.assert_same_answers("history")
    old.assert_same_answers("settings")
    assert cli.found("floats drift")[0] == "cents"
    assert cli("stats")["ledger"] == old.expected["weeks"]
    assert "muted" in cli.run("hook", "--explain").out
    assert f"{old.expected['made_in']}/sync" in cli.run("forget", "cents", "--dry-run", "--json").out


def test_the_same_transcripts_add_nothing_and_what_was_forgotten_stays_so(old):
    old.copy_data()
    old.copy_transcripts()
    old.assert_same_answers("history")
    assert "unmentionable" not in everything_stored()


def test_an_archived_thread_goes_on_years_later(old, home, cli, clock):
    old.copy_data()
    old.copy_transcripts()
    before = cli.messages("post")
    clock.advance(days=2000)
    log = Claude(home, "post", f"{old.expected['made_in']}/home/blog")
    log.count, log.last = 2, "post-2"
    log.ask("Publish it")
    *same, added = cli.messages("post")
    assert (same, added["text"]) == (before, "Publish it")


def test_every_journal_record_is_read(old):
    old.copy_data()
    topics = {topic.name: topic for topic in vars(journal).values() if isinstance(topic, core.Topic)}
    for path in files_under(old.files / "state/data/journal"):
        written = [json.loads(line) for line in path.read_bytes().splitlines()]
        assert core.read_journal(topics[path.stem]) == sorted(written, key=lambda record: record["at"])


@pytest.mark.skipif(sys.platform != "linux", reason="these are Linux's folders")
def test_the_usual_folders_are_where_they_were(old, home, monkeypatch):
    old.copy_data()
    shutil.copytree(core.data_dir(), home / ".local/share/callimachus")
    shutil.copytree(core.settings_path().parent, home / ".config/callimachus")
    monkeypatch.delenv("CALLIMACHUS_HOME")
    old.assert_same_answers("settings")


def test_the_backup_restores(old, cli):
    cli("restore", *files_under(old.files / "backups"))
    old.assert_same_answers("history")
    assert cli("config", "get", "briefing.size")["value"] == 1800
    assert cli("stats")["ledger"] == old.expected["weeks"]


def test_the_sync_folder_syncs_and_takes_new_history(old, home, cli):
    old.copy("sync")
    synced = cli("sync", old.place("sync"))
    assert (synced["unreadable"], synced["erased"]) == ([], 0)
    old.assert_same_answers("history")
    old.copy_transcripts()
    Claude(home, "new").ask("Something new")
    cli("sync")
    assert list(old.place("sync").glob(f"*/archive/*/{cli('cat', 'new')['id']}.*"))
    assert "unmentionable" not in everything_stored()


@pytest.fixture
def installed(old, request, tmp_path, monkeypatch):
    """The release's install. PATH holds a uv that downloads nothing, and the real agents if a test asks."""
    if getattr(request, "param", False):
        put_agents_in(old.place("bin"), tmp_path)
    old.copy_install()
    core.replace_file(old.place("bin/uv"), b"#!/bin/sh\n", mode=0o700)
    monkeypatch.setenv("PATH", str(old.place("bin")))
    return old


def states(cli, *words):
    return {agent["agent"]: agent["state"] for agent in cli("install", *words)["results"]}


def assert_uninstalls_cleanly(installed, home, cli):
    assert states(cli, "uninstall", "--yes") == dict.fromkeys(installed.expected["agents"], "removed")
    for name, text in installed.expected["configs_before_install"].items():
        assert (home / name).read_text("utf-8") == text, name
    assert list(home.rglob("callimachus*")) == []
    assert not (home / ".cline/data/settings").exists()
    assert not stage.folder().exists()
    assert not (core.data_dir() / "install").exists()


@posix_only
def test_the_install_shows_in_status_and_uninstalls(installed, home, cli):
    assert states(cli, "status") == dict.fromkeys(installed.expected["agents"], "out of date")
    assert_uninstalls_cleanly(installed, home, cli)


@posix_only
@pytest.mark.parametrize("installed", [False, True], ids=["by files", "with the real agents"], indirect=True)
def test_the_install_upgrades_and_then_uninstalls(installed, home, cli):
    agents = installed.expected["agents"]
    if not shutil.which("claude"):
        agents = [name for name in agents if name not in NEED_THEIR_PROGRAM]
    only = ("--only", ",".join(agents))
    cli("install", "--yes", *only)
    assert states(cli, "status", *only) == dict.fromkeys(agents, "installed")
    staged = {path.relative_to(stage.folder()).as_posix(): path.read_bytes() for path in files_under(stage.folder())}
    assert staged == stage.contents(str(installed.place("bin/uv")))
    assert (home / ".gemini/settings.json").read_text("utf-8").count(" gemini start ") == 1
    assert_uninstalls_cleanly(installed, home, cli)


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_a_fixture_names_no_folder_of_this_machine(folder):
    contents = {path.name + str(number): path.read_bytes() for number, path in enumerate(files_under(folder))}
    for backup in folder.rglob("*.zip"):
        with zipfile.ZipFile(backup) as members:
            contents |= {name: members.read(name) for name in members.namelist()}
    for name, data in contents.items():
        text = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        assert os.fsencode(ROOT.as_posix() + "/") not in text, name
        assert b"node_modules" not in text and b".venv" not in text, name

"""Forgetting among machines: what one forgot goes everywhere, and what it never saw stays."""

import gzip
import json
import random
import re
import shutil
from contextlib import chdir, contextmanager
from typing import NamedTuple

import pytest

from builders import Claude, everything_stored, repository
from callimachus import core
from callimachus.store import journal

PROJECTS = ("shop", "client")
SKEW_HOURS = {"laptop": 0, "desktop": 2, "server": -30}


@pytest.fixture
def at(tmp_path, clock):
    """Enters a machine, which has its own clock and its own clone of each project."""

    @contextmanager
    def at(machine):
        home = tmp_path.resolve() / machine / "home"
        for project in PROJECTS:
            if not (home / project).exists():
                repository(home / project, f"git@example.com:acme/{project}.git")
        clock.offset = SKEW_HOURS[machine] * 3_600_000
        with pytest.MonkeyPatch.context() as patch, chdir(home):
            patch.setenv("CALLIMACHUS_HOME", str(home.parent / "state"))
            patch.setenv("HOME", str(home))
            patch.setenv("USERPROFILE", str(home))
            yield home

    return at


@pytest.fixture(params=["restore", "sync"])
def carry(request, at, cli, tmp_path):
    """Takes what one machine holds to another, and returns what the second one prints."""

    def carry(source, destination):
        with at(source):
            if request.param == "sync":
                cli("sync", tmp_path / "target")
                words = ["sync", tmp_path / "target"]
            else:
                words = ["restore", cli("backup", "--to", tmp_path / "backups")["file"]]
        with at(destination):
            done = cli.run(*words)
        assert done.status == 0, done.err
        return done.out

    return carry


def as_release_7e43398_wrote_them(unlisted=()):
    """Rewrite this machine's tombstones. That release gave a range to `*`, or to every thread of the project."""
    [path] = core.journal_files(journal.TOMBSTONES)
    records = [json.loads(line) for line in path.read_bytes().splitlines()]
    kept = [record for record in records if "until" not in record]
    ranges = [record for record in records if "until" in record]
    threads = ["*"] if any("thread" not in record for record in ranges) else [r["thread"] for r in ranges]
    fields = {key: ranges[0][key] for key in ("v", "at", "since", "until")}
    kept += [{**fields, "thread": id, "whole": False, "messages": "", "speech": ""} for id in [*threads, *unlisted]]
    path.write_bytes(b"".join(map(core.json_line, kept)))


def offered(printed):
    """The words of the command with which the user may agree."""
    return re.search(r"run `callimachus (forget .*)`", printed)[1].split()


@pytest.mark.parametrize("old_format", [False, True])
def test_a_range_spares_threads_that_it_had_not_seen(old_format, at, carry, cli):
    with at("laptop") as home:
        Claude(home, "seen", days_ago=200).ask("zebrafish")
    carry("laptop", "desktop")
    with at("desktop") as home:
        log = Claude(home, "unseen", days_ago=200).ask("okapi")
        cli("index")
        log.path.unlink()
    with at("laptop"):
        cli("forget", "--until", "90", "--yes")
        if old_format:
            as_release_7e43398_wrote_them()

    printed = carry("laptop", "desktop")
    erased, kept = printed.split("so they were kept")
    assert ("zebrafish  all 1 message" in erased, "okapi  all 1 message" in kept) == (True, True)
    assert "okapi" in carry("desktop", "laptop")
    assert "were kept" not in carry("laptop", "desktop")
    for machine in ("laptop", "desktop"):
        with at(machine):
            cli("index", "--rebuild")
            assert cli.texts("unseen") == ["okapi"]
            assert "zebrafish" not in everything_stored()

    with at("desktop"):
        assert not cli(*offered(printed))["erased"]
        assert cli(*offered(printed), "--yes")["erased"]
    carry("desktop", "laptop")
    with at("laptop"):
        assert "okapi" not in everything_stored()


@pytest.mark.parametrize("old_format", [False, True])
def test_a_project_range_spares_a_thread_that_had_nothing_in_it(old_format, at, carry, cli):
    with at("desktop") as home:
        log = Claude(home, "going-on", days_ago=20).ask("early")
        id = cli("cat", "going-on")["id"]
    carry("desktop", "laptop")
    log.later(15).ask("okapi")
    with at("laptop") as home:
        Claude(home, "listed", days_ago=5).ask("zebrafish")
        assert len(cli("forget", "--project", "/code/shop", "--since", "10", "--yes")["results"]) == 1
        if old_format:
            as_release_7e43398_wrote_them(unlisted=[id])
    carry("laptop", "desktop")
    with at("desktop"):
        assert cli.texts("going-on") == ["early", "okapi"]


@pytest.mark.parametrize("old_format", [False, True])
def test_a_reinstalled_machine_keeps_what_its_range_had_not_listed(old_format, at, cli, tmp_path):
    with at("laptop") as home:
        Claude(home, "listed", days_ago=200).ask("zebrafish")
        cli("forget", "--until", "90", "--yes")
        if old_format:
            as_release_7e43398_wrote_them()
        backup = cli("backup", "--to", tmp_path / "backups")["file"]
        shutil.rmtree(core.data_dir().parent)
        core._machine.cache_clear()
        Claude(home, "copied-over", days_ago=200).ask("okapi")
        [spared] = cli("restore", backup)["forgotten"]["spared"]
        assert [erasure["title"] for erasure in spared["threads"]] == ["okapi"]
        assert [thread["native_id"] for thread in cli.threads()] == ["copied-over"]
        assert "zebrafish" not in everything_stored()


def test_a_projects_memory_goes_on_the_other_machine_too(at, carry, cli):
    with at("desktop") as home:
        cli("remember", "gotcha", "Zebrafish bite", "--private", "--project", home / "client")
        cli("memory", "brief", "Breed zebrafish", "--project", home / "client")
    carry("desktop", "server")
    with at("server") as home:
        cli("forget", "--project", home / "client", "--yes")
    printed = carry("server", "desktop")
    assert ("  fact" in printed, "the purpose of" in printed) == (True, True)
    with at("desktop"):
        assert "zebrafish" not in everything_stored()


class Said(NamedTuple):
    thread: str | None
    """None for a fact."""
    project: str
    at: int = 0


def words_under(folder):
    """The marked words, such as `said7x`, in all of the files under a folder."""
    files = (path.read_bytes() for path in folder.rglob("*") if path.is_file())
    text = b" ".join(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data for data in files)
    return {word.decode() for word in re.findall(rb"(?:said|hush|mine|ours)\d+x", text)}


class Story:
    """Random use of three machines. Each message and fact holds one word that says what it is:

    `said` is in a prompt, `hush` between <private> tags, `mine` in a private fact and `ours` in a shared one.
    """

    def __init__(self, seed, at, cli, folder):
        self.chance, self.at, self.cli, self.target = random.Random(seed), at, cli, folder / "target"
        self.folder, self.step = folder, 0
        self.logs, self.backups, self.said = {}, [], {}
        self.forgotten = set()
        """The words that went from the machine on which they were forgotten."""
        self.previews = []

    def play(self, machine, action):
        self.step += 1
        with self.at(machine) as home:
            before = words_under(core.data_dir())
            told = getattr(self, action)(home)
            lost = before - words_under(core.data_dir())
            assert all(map(self.was_previewed, lost)), (action, lost)
            if action in ("sync", "restore"):
                assert {self.said[word].thread for word in lost} - {None} <= {e["id"] for e in told["threads"]}
            elif lost:
                self.forgotten |= lost
            for project in PROJECTS:
                assert all(word.startswith("ours") for word in words_under(home / project))

    def was_previewed(self, word):
        said = self.said[word]
        for preview in self.previews:
            since, until = core.to_millis(preview["since"]) or 0, core.to_millis(preview["until"]) or float("inf")
            if any(erasure["id"] == said.thread for erasure in preview["results"]) and since <= said.at <= until:
                return True
            if any(word in fact["text"] for fact in preview["facts"]):
                return True
        return False

    def write(self, home):
        name = f"{home.parent.name}-{self.chance.randrange(4)}"
        if name not in self.logs:
            project, days = self.chance.choice(PROJECTS), self.chance.choice([200, 60, 8])
            self.logs[name] = (Claude(home, name, cwd=home / project, days_ago=days), project)
        log, project = self.logs[name]
        log.later(0.5).ask(f"said{self.step}x <private>hush{self.step}x</private>")
        self.said[f"said{self.step}x"] = Said(core.thread_id("claude-code", name), project, log.at)
        self.cli("index")

    def remember(self, home):
        project = self.chance.choice(PROJECTS)
        word, flags = self.chance.choice([(f"mine{self.step}x", ["--private"]), (f"ours{self.step}x", [])])
        self.cli("remember", "gotcha", f"Mind {word}", "--project", home / project, *flags)
        self.said[word] = Said(None, project)

    def exclude(self, _home):
        pattern = self.chance.choice(["example.com/acme/client", "client"])
        self.cli("config", "set", "exclude.projects", pattern)

    def forget(self, *words):
        preview = self.cli("forget", *words, "--dry-run")
        done = self.cli("forget", *words, "--yes")
        assert (done["results"], done["facts"]) == (preview["results"], preview["facts"])
        self.previews.append(done)

    def forget_thread(self, _home):
        if threads := self.cli.threads():
            self.forget(self.chance.choice(threads)["id"])

    def forget_range(self, home):
        dates = self.chance.choice([["--until", "90"], ["--since", "1mo"], ["--since", "100", "--until", "30"]])
        self.forget(*dates, *self.chance.choice([[], [], ["--project", home / "shop"]]))

    def forget_project(self, home):
        self.forget("--project", home / self.chance.choice(PROJECTS))

    def backup(self, _home):
        self.backups.append(self.cli("backup", "--to", self.folder / "backups")["file"])

    def restore(self, home):
        if not self.backups:
            self.backup(home)
        return self.cli("restore", self.chance.choice(self.backups))["forgotten"]

    def sync(self, _home):
        before = words_under(self.target)
        done = self.cli("sync", self.target)
        sent = words_under(self.target) - before
        assert not any(word.startswith("hush") for word in sent)
        if core.setting("exclude.projects"):
            assert all(self.said[word].project != "client" for word in sent), sent
        return done["forgotten"]


ACTIONS = {
    "write": 8,
    "sync": 5,
    "remember": 3,
    "forget_range": 2,
    "backup": 2,
    "restore": 2,
    "forget_thread": 1,
    "forget_project": 1,
    "exclude": 1,
}


@pytest.mark.parametrize("seed", range(4))
def test_only_what_was_previewed_goes_and_nothing_private_gets_out(seed, at, cli, tmp_path):
    story = Story(seed, at, cli, tmp_path)
    for action in story.chance.choices(list(ACTIONS), list(ACTIONS.values()), k=50):
        story.play(story.chance.choice(list(SKEW_HOURS)), action)
    for machine in [*SKEW_HOURS] * 2:
        story.play(machine, "sync")
    assert story.forgotten
    assert story.forgotten.isdisjoint(words_under(story.target))
    for machine in SKEW_HOURS:
        with at(machine):
            assert story.forgotten.isdisjoint(words_under(core.data_dir()))

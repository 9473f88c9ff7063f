import os
import random
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from builders import Claude, everything_stored, git, holdings, repository, tree
from callimachus import core
from callimachus.distill.engines import budget
from callimachus.store import distilled, journal
from callimachus.threads import projects, snapshots
from callimachus.upkeep.backup import remotes
from facts import repo_text
from syncing import NOTHING, REMOTE, folder_only, held_at


def test_both_sides_merge_and_one_repository_is_one_project(on, sync, cli):
    for name in "ab":
        with on(name) as home:
            Claude(home, name, cwd=os.getcwd()).ask(f"asked on {name}")
            cli("remember", "gotcha", f"Learned on {name}", "--private")
            cli("tag", name, f"tag-{name}")
    sync("aba")
    expected = {name: (False, [f"tag-{name}"], [f"asked on {name}"]) for name in "ab"}
    for name in "ab":
        with on(name):
            assert holdings(cli) == (expected, ["Learned on a", "Learned on b"])
            assert len(cli("projects")["results"]) == 1
            assert sorted(cli.found("asked", "--project", ".")) == ["a", "b"]
            again = cli("sync")
            assert not any([*again["received"].values(), *again["sent"].values(), again["erased"]])
            assert cli("doctor", "--deep")["healthy"]


@pytest.mark.parametrize("forgetter", "ab")
def test_the_forgotten_stays_forgotten_everywhere(forgetter, on, sync, target, cli):
    with on("a") as home:
        secret = Claude(home, "secret", cwd=os.getcwd()).ask("the walrus plan")
        Claude(home, "long", cwd=os.getcwd(), days_ago=9).ask("the walrus part").later(8).ask("the okapi part")
        fact = cli("remember", "gotcha", "A walrus bites", "--private")["id"]
    sync("ab")
    assert "walrus" in held_at(target)
    with on(forgetter):
        for words in (["secret"], [fact], ["long", "--until", "5"]):
            cli("forget", *words, "--yes")
    secret.ask("more of the walrus plan")
    sync("abab")
    assert "walrus" not in held_at(target)
    for name in "ab":
        with on(name):
            assert holdings(cli) == ({"long": (False, [], ["the okapi part"])}, [])
            assert "walrus" not in everything_stored()


def test_what_belongs_to_a_machine_stays_there(on, sync, target, cli):
    with on("a") as home:
        Claude(home, "client", cwd="/clients/x").ask("the walrus contract")
        cli("index")
        cli("config", "set", "exclude.projects", "/clients")
        core.write_journal(journal.CONSENTS, [{"destination": "walrus.example"}])
    sync("a")
    assert "walrus" not in held_at(target)


@pytest.mark.parametrize("seed", range(2))
def test_three_machines_converge(seed, on, sync, cli):
    chance, logs, forgotten = random.Random(seed), {}, set()
    for step in range(30):
        with on(name := chance.choice("abc")) as home:
            known = sorted(thread["native_id"] for thread in cli.threads())
            action = chance.choice(["write", "write", "sync", "sync", "tag", "forget", "remember"])
            if action == "write":
                id = f"{name}{chance.randrange(3)}"
                logs[id] = logs.get(id) or Claude(home, id, cwd=os.getcwd())
                logs[id].ask(f"step {step}")
            elif action == "remember":
                cli("remember", "decision", f"Decided at step {step}", "--private")
            elif action == "tag" and known:
                cli("tag", chance.choice(known), f"t{step}")
            elif action == "forget" and known:
                forgotten.add(id := chance.choice(known))
                cli("forget", id, "--yes")
        if action == "sync":
            sync(name)
    sync("abcab")
    states = []
    for name in "abc":
        with on(name):
            states.append(holdings(cli))
    assert states[0] == states[1] == states[2]
    counts = {id: len(texts) for id, (_, _, texts) in states[0][0].items()}
    assert counts == {id: log.count for id, log in logs.items() if id not in forgotten}


def test_a_copied_data_folder_shares_its_name_and_loses_nothing(on, sync, cli, tmp_path):
    with on("a") as home:
        log = Claude(home, "one").ask("first")
        cli("index")
    with on("b") as other:
        shutil.copytree(tmp_path / "a/state", tmp_path / "b/state")
        Claude(other, "one").ask("first").ask("second, on b", uuid="other")
        cli("tag", "one", "b")
    log.ask("second, on a")
    sync("abab")
    for name in "ab":
        with on(name):
            assert {message["text"] for message in cli.messages("one")} == {"first", "second, on a", "second, on b"}
            assert cli("cat", "one")["tags"] == ["b"]


@pytest.mark.parametrize("target", ["git"], indirect=True)
def test_a_push_that_loses_a_race_starts_again(on, sync, cli, monkeypatch):
    for name in "ab":
        with on(name) as home:
            Claude(home, name).ask(name)
    close = remotes._Git.close

    def after_the_other(remote, **options):
        monkeypatch.setattr(remotes._Git, "close", close)
        sync("b")
        close(remote, **options)

    monkeypatch.setattr(remotes._Git, "close", after_the_other)
    assert sync("a")["received"]["threads"] == sync("b")["received"]["threads"] == 1


def test_targets_that_are_refused(on, tmp_path, cli):
    with on("a"):
        causes = {
            REMOTE: "a project's remote",
            "https://me:secret@example.com/x.git": "holds a login",
            core.data_dir() / "x": "own folders",
            tmp_path / "missing.git": "git init --bare",
            (tmp_path / "missing").as_uri(): "cannot reach",
        }
        for target, cause in causes.items():
            assert cause in cli.run("sync", target).err
        assert "the first time" in cli.run("sync").err
        cli("sync", tmp_path / "disk")
        shutil.rmtree(tmp_path / "disk")
        assert "connect its disk" in cli.run("sync").err


@folder_only
def test_forgetting_reaches_what_only_the_other_machine_has(on, sync, target, cli):
    with on("a") as home:
        Claude(home, "one").ask("the walrus plan")
        Claude(home, "old", days_ago=30).ask("long ago")
    sync("ab")
    with on("b") as home:
        Claude(home, "agent-x", parent="one").ask("a walrus errand")
        Claude(home, "one").ask("the walrus plan").fork(home, "fork").ask("an okapi")
        Claude(home, "older", days_ago=40).ask("an old walrus")
        cli("index")
    with on("a"):
        cli("forget", "one", "--yes")
        assert "only if you agree there" in cli.run("forget", "--until", "20", "--yes").out
    [spared] = sync("ab")["forgotten"]["spared"]
    with on("b"):
        cli(*spared["command"].split()[1:], "--yes")
    sync("ba")
    assert "walrus" not in held_at(target)
    with on("b"):
        assert holdings(cli)[0] == {"fork": (False, [], ["an okapi"])}
        assert "walrus" not in everything_stored()


@folder_only
@pytest.mark.parametrize("share", [0, 0.8])
def test_files_that_are_still_arriving_are_left_and_taken_later(share, on, sync, target, cli):
    with on("a") as home:
        log = Claude(home, "one").ask("first")
        cli("star", "one")
        log.ask("second")
    sync("a")
    files = {path: path.read_bytes() for path in target.glob("*/*/*/*")}
    for path, data in files.items():
        path.write_bytes(data[: int(len(data) * share)].ljust(len(data) * bool(share), b"\0"))
    stray = path.with_name("facts.sync-conflict-1.jsonl")
    stray.touch()
    before = tree(target)
    assert len(sync("b")["unreadable"]) == 2
    assert tree(target) == before
    for path, data in files.items():
        path.write_bytes(data)
    sync("b")
    with on("b"):
        assert holdings(cli)[0] == {"one": (True, [], ["first", "second"])}


@folder_only
@pytest.mark.parametrize("syncs_between", ["", "ba"])
def test_a_call_that_was_finished_on_another_machine_stays_finished(syncs_between, on, sync, cli):
    with on("a") as home:
        log = Claude(home, "one").ask("first").call("Bash", command="make")
    sync("a")
    with on("b") as home:
        Claude(home, "one").ask("first").run("make", "the walrus built")
        cli("index")
    sync(syncs_between or "b")
    log.ask("second")
    with on("a"):
        cli("index")
    sync("ab")
    for name in "ab":
        with on(name):
            assert (cli.found("walrus"), cli("doctor", "--deep")["healthy"]) == (["one"], True)


@folder_only
def test_summaries_follow_exclusion_and_forgetting(on, sync, target, tmp_path, cli):
    with on("a") as home:
        Claude(home, "client", cwd="/clients/x").ask("a contract")
        Claude(home, "long", days_ago=9).ask("the start").later(8).ask("the end")
        snapshots.keep_summary(core.thread_id("claude-code", "client"), "The walrus contract")
        cli("config", "set", "exclude.projects", "/clients")
    sync("ab")
    with on("b"):
        cli("sync", tmp_path / "other")
        copies = cli("forget", "long", "--until", "5", "--yes")["copies"]
        assert [copy.partition(" and ")[0] for copy in copies[-2:]] == [str(target), str(tmp_path / "other")]
    with on("a"):
        snapshots.keep_summary(core.thread_id("claude-code", "long"), "The walrus start")
    sync("bab")
    assert "walrus" not in held_at(target)


def test_status_reports_and_changes_nothing(on, sync, target, cli):
    with on("a") as home:
        log = Claude(home, "one").ask("first")
        assert "No target is set" in cli.run("sync", "status").out
        sync("a")
        state = cli("sync", "status")
        assert (state["target"], state["waiting"], state["problem"]) == (str(target), NOTHING, None)
        assert state["last_sync"]
        log.ask("second")
        cli("star", "one")
        cli("snapshot", "one")
        before = tree(target), tree(home), core.settings_path().read_bytes()
        waiting = cli("sync", "status")["waiting"]
        assert (tree(target), tree(home), core.settings_path().read_bytes()) == before
        assert waiting == cli("sync")["sent"] == dict.fromkeys(NOTHING, 1)
        assert cli("sync", "status")["waiting"] == NOTHING


def test_a_target_in_a_working_tree_is_refused(on, tmp_path, cli):
    with on("a") as home:
        shop = home / "shop-a"
        (shop / "inner").mkdir()
        (tmp_path / "link").symlink_to(shop / "inner")
        (tmp_path / "drive").mkdir()
        (tmp_path / "drive" / remotes.FOLDER).symlink_to(shop / "inner")
        git(shop, "init", "-q", "--bare", "bare.git")
        before = tree(shop)
        inside = [".", "./new/deep", "inner", ".git", "bare.git", (shop / "bare.git").as_uri()]
        for target in (*inside, tmp_path / "link" / "new", tmp_path / "drive"):
            assert "inside the git working tree" in cli.run("sync", target).err, target
        cli("config", "set", "sync.target", shop / "inner")
        assert "inside the git working tree" in cli.run("sync").err
        assert "inside the git working tree" in cli("sync", "status")["problem"]
        assert tree(shop) == before


def test_a_folder_among_dotfiles_must_be_ignored(on, cli):
    with on("a") as home:
        repository(home)
        assert "/Drive/callimachus-sync/ to ~/.gitignore" in cli.run("sync", home / "Drive").err
        (home / ".gitignore").write_text("/Drive/callimachus-sync/\n")
        cli("sync", home / "Drive")
        assert "Drive" not in git(home, "status", "--porcelain", "--untracked-files=all")


def test_a_slip_makes_no_folder_and_keeps_the_saved_target(on, tmp_path, cli):
    with on("a") as home, chdir(home):
        cli("sync", "./disk")
        for word in ("stauts", "origin", "example.com/me/history"):
            assert "neither a folder nor" in cli.run("sync", word).err
            assert not (home / word).exists()
        (tmp_path / "later" / remotes.FOLDER).mkdir(parents=True)
        (tmp_path / "later" / remotes.FOLDER / "format").write_text("99")
        for failing in (tmp_path / "later", (tmp_path / "missing").as_uri()):
            assert cli.run("sync", failing).status == 1
        assert cli("sync", "status")["target"] == str(home / "disk")
        shutil.rmtree(home / "disk")
        assert "connect its disk" in cli("sync", "status")["problem"]


@folder_only
def test_a_change_wins_over_one_from_a_clock_that_is_ahead(on, sync, clock, cli):
    clock.advance(hours=2)
    with on("a") as home:
        Claude(home, "one", cwd=os.getcwd()).ask("plan it").say("- [ ] Feed the okapi")
        fact, todo = cli("remember", "gotcha", "An okapi kicks", "--private")["id"], cli("todos")["results"][0]["id"]
        snapshot = cli("snapshot", "one")["id"]
        for words in (["star", "one"], ["tag", "one", "x"], ["memory", "pin", fact], ["done", todo]):
            cli(*words)
        cli("hook", "--unmute")
        cli("memory", "brief", "The first")
        cli("projects", "link", "/old/place", ".")
    sync("a")
    clock.advance(hours=-2)
    sync("b")
    with on("b"):
        cli("star", "one", "--remove")
        cli("tag", "one", "x", "--remove")
        cli("memory", "pin", fact, "--remove")
        cli("done", todo, "--undo")
        cli("hook", "--mute")
        cli("memory", "brief", "The second")
        cli("projects", "unlink", "/old/place")
        cli("snapshots", "delete", snapshot)
        assert cli("remember", "decision", "Dated by this clock", "--private")["at"] <= core.iso(core.now())
    sync("ba")
    for name in "ab":
        with on(name):
            assert holdings(cli)[0]["one"][:2] == (False, [])
            memory = cli("memory")
            assert (memory["gotchas"][0]["pinned"], len(memory["todos"])) == (False, 1)
            assert memory["purpose"] == "The second"
            assert "muted" in cli.run("hook", "--explain").out
            assert (projects.links(), snapshots.records()) == ({}, [])
    with on("b"):
        assert cli("snapshot", "one")["id"] == snapshot
    sync("ba")
    with on("a"):
        assert [record["id"] for record in snapshots.records()] == [snapshot]


def test_a_clock_that_was_ahead_shields_no_handoff_and_moves_no_spending(home, clock, cli):
    Claude(home, "long", days_ago=9).ask("the start").later(8).ask("the end")
    thread = core.thread_id("claude-code", "long")
    clock.advance(days=2)
    core.write_journal(journal.DISTILLED, [{"thread": thread, "handoff": {"asked": "the walrus"}}])
    budget.reserve(7, "ask", "test")
    clock.advance(days=-2)
    core.write_journal(journal.DISTILLED, [{"thread": thread, "handoff": {"asked": "the later walrus"}}])
    assert distilled.handoffs()[thread]["asked"] == "the later walrus"
    budget.reserve(5, "ask", "test")
    assert budget.spent_today() == 5
    cli("forget", "long", "--until", "5", "--yes")
    assert "walrus" not in everything_stored()


def test_a_secret_that_older_rules_let_into_the_journal_goes_nowhere(on, sync, target, cli):
    with on("a") as home:
        Claude(home, "one", cwd=os.getcwd()).ask("How do I log in?")
        cli("snapshot", "one", "-l", "Try PLAIN")
        id = cli("remember", "gotcha", "Use PLAIN", "--because", "It wants PLAIN", "--private")["id"]
        for path in (*core.journal_files(journal.FACTS), *core.data_dir().glob("snapshots/*.json")):
            path.write_text(path.read_text().replace("PLAIN", "DB_PASSWORD_PROD=walrus77"))
        cli("memory", "publish", id)
        assert "walrus77" not in repo_text(Path.cwd())
    sync("ab")
    again = sync("a")
    assert not any([*again["received"].values(), *again["sent"].values()])
    assert "walrus77" not in held_at(target)
    assert "Use DB_PASSWORD_PROD=[REDACTED]" in held_at(target)
    with on("a"):
        assert not any(cli("sync", "status")["waiting"].values())

"""Sharing a thread, and what a teammate's thread is and is not used for."""

import io
import json
import sys
import zipfile
from contextlib import closing

import pytest

from builders import COMMAND, Claude, Codex, context, delete_cache, everything_stored, git, repository
from callimachus import core
from callimachus.distill import queue
from callimachus.hosts.hooks import events
from callimachus.store import index, worker_flags
from callimachus.threads import listing
from mcp_client import ask, call
from syncing import REMOTE, held_at
from teams import CODE, capped, files_in, objects_in, shop

SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def bo(remote, on, cli, monkeypatch):
    """Bo's home, entered after he has received a thread of Ana's that has something for every command."""
    monkeypatch.setattr(worker_flags, "_detach", lambda command: None)
    with on("ana") as home:
        log = capped(home).ask("Always use tabs in this repository, never spaces").say("TODO: add jitter to retries")
        log.run("pytest tests/retry", "ModuleNotFoundError: No module named 'walrus'", exit=1)
        log.run("pip install walrus").run("pytest tests/retry", "3 passed in 0.1s").say("The tests pass.")
        cli("team", "share", "capper", "--yes")
    with on("bo") as home:
        assert cli("team", "sync")["received"] == 1
        yield home


def hook(home, name, **fields):
    payload = {"hook_event_name": name, "session_id": "now", "cwd": str(shop(home)), **fields}
    return context(events.answer("claude-code", None, payload, None) or {})


def test_search_finds_it_under_its_author(bo, cli):
    Claude(bo, "own", shop(bo)).ask("Log the webhook bodies").say("Logged.")
    hits = {hit["native_id"]: hit for hit in cli("search", "webhook")["results"]}
    assert (hits["capper"]["author"], hits["own"]["author"]) == ("Ana", None)
    assert hits["capper"]["project"] == hits["own"]["project"] == str(shop(bo))
    shown = cli.run("search", "provider rate limit").out
    assert "shared by Ana" in shown and "teammate  Webhook retries" in shown and " you  " not in shown
    assert "\nTeammate " in cli.run("cat", "capper").out
    assert call("search_threads", query="capped retries")["results"][0]["author"] == "Ana"
    assert cli.found("webhook", "--mine") == ["own"]
    delete_cache()
    assert cli("cat", "capper")["author"] == "Ana"


def test_each_command_says_whose_it_is(bo, cli):
    Claude(bo, "own", shop(bo)).ask("Log the webhook bodies").say("Logged.")
    cli("index")
    preview = cli("forget", "--project", ".", "--dry-run")["results"]
    assert sorted(each["author"] or "" for each in preview) == ["", "Ana"]
    shown = cli.run("forget", "--project", ".", "--dry-run").out
    assert shown.count("shared by Ana") == 1 and "from this machine alone" in shown
    assert "a teammate shared" not in cli.run("forget", "own", "--dry-run").out
    exported = cli.run("export", "capper").out
    assert "## Teammate" in exported and "## User" not in exported
    assert "callimachus distill" not in cli("knowledge", "capper")["notice"]


def test_stats_do_not_say_that_nothing_was_found(bo, cli):
    stats = cli("stats")
    assert (stats["threads"], stats["teammates_threads"]) == (0, 1)
    assert stats["notice"] == "These figures leave out 1 thread that teammates have shared."
    assert cli.run("stats").out.startswith("data ")


def test_sharing_it_again_unchanged_promises_nothing_new(remote, on, cli):
    with on("ana") as home:
        capped(home)
        assert "next `team sync`" in cli("team", "share", "capper", "--yes")["notice"]
        assert cli("team", "share", "capper", "--yes")["notice"] == "The remote has this already."


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
def test_the_picker_names_its_author_and_resumes_it_as_a_new_conversation(bo):
    from terminal import ENTER, Terminal

    Claude(bo, "own", shop(bo)).ask("Log the webhook bodies").say("Logged.")
    with Terminal([*COMMAND, "resume", "--print"], columns=100, rows=60) as terminal:
        terminal.shows("1 of 2", "by Ana · shop-bo · Claude")
        assert "Ana" not in next(line for line in terminal.lines if "Log the webhook" in line)
        terminal.press("tabs spaces ").shows("1 of 1", "· shared by Ana ·", "them: Always use", "Them  Always use")
        assert "You " not in terminal.text
        assert terminal.press(ENTER).ends() == 0
        assert "Teammate: Always use tabs" in terminal.text and "--resume" not in terminal.text


def test_it_is_not_passed_on_to_a_reader(bo, cli):
    (shop(bo) / "src").mkdir()
    (shop(bo) / "src/retry.py").write_text(CODE)
    git(shop(bo), "add", ".")
    calls = [("search_threads", {"query": "webhook"}), ("recent_threads", {}), ("get_thread", {"thread_id": "capper"})]
    calls += [("threads_for_file", {"path": "src/retry.py", **more}) for more in ({}, {"line": 2}, {"symbol": "retry"})]

    async def names_her(client):
        return ["Ana" in (await client.call_tool(*each, raise_on_error=False)).content[0].text for each in calls]

    assert all(ask(names_her))
    assert not any(ask(names_her, read_only=True) + ask(names_her, read_only=True, only=[str(shop(bo))]))


def test_why_finds_it_from_another_path_with_the_facts_recorded_in_it(bo, on, cli, monkeypatch):
    with on("ana") as home, monkeypatch.context() as patch:
        patch.setenv("CLAUDE_CODE_SESSION_ID", "capper")
        cited = cli("remember", "decision", "Retry five times at most")["thread"]
        (shop(home) / ".callimachus").rename(shop(bo) / ".callimachus")
    (shop(bo) / "src").mkdir()
    (shop(bo) / "src/retry.py").write_text(CODE)
    git(".", "add", "-A")
    git(".", "commit", "-qm", "Cap retries")
    [thread] = cli("why", "src/retry.py:2")["results"]
    assert thread["author"] == "Ana"
    assert thread["exchange"]["edit"]["paths"] == [f"{shop(bo)}/src/retry.py"]
    assert [fact["text"] for fact in thread["decisions"]] == ["Retry five times at most"]
    assert cli("cat", cited[:8])["id"] == thread["id"]
    assert "teammate  Webhook retries" in cli.run("why", "src/retry.py:2").out
    assert [each["author"] for each in cli("files", shop(bo) / "src/retry.py")["results"]] == ["Ana"]
    assert cli("trace", "export", "--dry-run")["results"] == []


def test_recall_cites_it_and_the_briefing_does_not(bo):
    assert "retries" not in hook(bo, "SessionStart", source="startup")
    said = hook(bo, "UserPromptSubmit", prompt="the webhook retries keep hitting the provider's rate limit")
    assert said.startswith("<callimachus-notes>") and "shared by teammate Ana" in said


def test_resume_packs_it_and_gives_none_of_it_as_the_users_words(bo, cli):
    Claude(bo, "capper", shop(bo)).ask("A thread of mine with the same native id").say("Yes.")
    [id] = [thread["id"] for thread in cli.threads() if thread["author"]]
    resumed = cli("resume", id, "--print")
    assert "--resume" not in resumed["command"] and resumed["cwd"] == str(shop(bo))
    assert "Teammate: Always use tabs" in resumed["prompt"] and "User:" not in resumed["prompt"]
    assert "user's own words" not in resumed["prompt"]
    assert "--resume" in cli("resume", "capper", "--print")["command"]


def test_it_is_not_the_users_work(bo, on, cli, tmp_path):
    listings = (["todos"], ["wip"], ["how", "pytest"], ["learn", "--print"], ["cost"])
    with on("ana"):
        assert [words for words in listings if not cli(*words)["results"]] == []
        assert "Webhook" in json.dumps(cli("distill", "--status"))
    assert [cli(*words)["results"] for words in listings] == [[]] * len(listings)
    report = cli("report")
    assert all("teammates shared do not count" in empty["notice"] for empty in (report, cli("cost")))
    assert (report["threads"], report["files"], cli("stats")["threads"]) == (0, [], 0)
    assert (
        "capper" not in json.dumps(cli("distill", "--status")) and "Webhook" not in cli.run("distill", "--status").out
    )
    Claude(bo, "own", shop(bo)).ask("Test").run(
        "pytest tests/retry", "ModuleNotFoundError: No module named 'walrus'", 1
    )
    assert cli("issues")["results"] == []
    failure = {
        "tool_input": {"command": "pytest"},
        "error": "Exit code 1\nModuleNotFoundError: No module named 'walrus'",
    }
    assert "pip install" not in hook(bo, "PostToolUseFailure", tool_name="Bash", **failure)
    cli("wiki", tmp_path / "wiki")
    assert not any("etries" in page.read_text() for page in (tmp_path / "wiki").rglob("*.md"))
    checks = json.loads(cli.run("doctor", "--deep", "--json").out)
    assert "agree on 2 threads" in json.dumps(checks)


def test_no_fact_rests_on_its_words(bo, cli):
    id, quote = cli("cat", "capper")["id"], "Always use tabs in this repository, never spaces"
    assert call("record_rule", text="Use tabs", quote=quote)["status"] == "proposed"
    assert "Ana's thread" in call("record_rule", text="Indent with tabs", quote=quote, thread_id=id)
    assert "Ana's thread" in call("record_decision", text="Tabs it is", quote=quote, thread_id=id)
    with closing(index.open_index()) as db, pytest.raises(core.Failure, match="Ana's thread"):
        queue.one(db, listing.find(db, id))


def test_it_is_never_passed_on(bo, cli, remote, target, tmp_path):
    Claude(bo, "own", shop(bo)).ask("Log the walrus bodies").say("Logged.")
    cli("forget", "capper", "--since", "1d", "--until", core.iso(core.now() - core.DAY // 100 + 1500), "--yes")
    assert "provider rate limit" not in everything_stored()
    assert "I capped the webhook retries at five." in cli.texts("capper")
    assert "only your own can be shared" in cli.run("team", "share", "capper", "--yes").err
    assert cli("sync", target)["sent"]["threads"] == 1
    assert "walrus bodies" in held_at(target) and "capped" not in held_at(target)
    cli("backup", "--to", tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.zip"))) as backup:
        assert len([name for name in backup.namelist() if name.endswith(".gz")]) == 1
    cli("team", "sync")
    assert len(files_in(remote)) == 1


def test_nothing_else_travels(remote, on, cli, monkeypatch):
    with on("ana") as home:
        cli("remember", "decision", "Vendor Quokka is going bankrupt", "--because", "their CFO told me", "--private")
        cli("remember", "gotcha", "Our staging host is wombat", "--global")
        origin = Claude(home, "origin", shop(home), days_ago=2).ask("An unshared narwhal").say("Narwhal noted.")
        log = origin.fork(home, "fork").ask(f"Deploy with {SECRET} <private>my ocelot</private>")
        log.ask("Go on <callimachus-notes>\nan injected pangolin\n</callimachus-notes>")
        log.run("callimachus cat origin", "An unshared narwhal")
        log.call("mcp__callimachus__record_gotcha", text="A tapir").returns("Recorded a tapir")
        log.run("tail ~/.claude/projects/project/origin.jsonl", "An unshared narwhal")
        log.run(f"cat {core.data_dir()}/journal/*/facts.jsonl", "Vendor Quokka is go")
        log.call("Read", file_path=str(home / "diary.txt")).returns("Dear axolotl")
        log.ask("A summary of the narwhal", isCompactSummary=True)
        log.say("As you noted, vendor quokka is going **bankrupt** (their CFO told me). Our staging host is wombat.")
        Claude(home, "agent-1", shop(home), parent="fork").ask("Look for the deploy script").say("It is ship.sh.")
        Claude(home, "agent-2", shop(home), parent="origin").ask("Look for the narwhal").say("No narwhal.")
        offered = cli("team", "share", "fork", "--full")
        assert not offered["shared"] and objects_in(remote) == ""
        assert (offered["results"][0]["subagents"], offered["results"][0]["masked"]) == (1, 3)
        assert "It is ship.sh." in cli.run("team", "share", "fork", "--full").out
        cli("team", "share", "fork", "--yes")
        log.ask("Now a later gecko").say("Gecko done.")
        cli("team", "sync")
        assert [each["has_gone_on"] for each in cli("team", "status")["results"]] == [True]
    held = objects_in(remote).lower()
    assert "deploy with [redacted]" in held and "ship.sh" in held
    absent = f"{SECRET} narwhal quokka cfo wombat ocelot pangolin tapir axolotl gecko ana@ {home}".lower()
    assert [word for word in absent.split() if word in held] == []
    with on("bo"):
        cli("team", "sync")
        assert cli.found("ship.sh") == ["fork"]
        assert "gecko" not in everything_stored()
    with on("ana"):
        cli("team", "share", "fork", "--yes")
    with on("bo"):
        assert cli("team", "sync")["received"] == 1
        assert cli.found("gecko") == ["fork"]


def test_a_title_gives_nothing_away(remote, on, cli):
    fact = "Vendor Quokka is going bankrupt, " + "as everyone at the fair said again and again, " * 3 + "so leave them"
    with on("ana") as home:
        cli("remember", "decision", fact, "--private")
        Claude(home, "told", shop(home)).ask(f"Note that {fact}").say("Noted.")
        origin = Claude(home, "origin", shop(home), days_ago=2).ask("Hunt the narwhal").say("Hunted.")
        fork = origin.fork(home, "fork").ask("Rotate the keys").say("Rotated.")
        fork.raw({"type": "ai-title", "aiTitle": "The narwhal hunt", "sessionId": "fork"})
        offered = cli("team", "share", "told", "fork", "--yes")["results"]
        assert "Quokka" in offered[0]["title"] and "narwhal" in offered[1]["title"]
    assert "Quokka" not in objects_in(remote) and "narwhal" not in objects_in(remote)
    with on("bo"):
        cli("team", "sync")
        assert cli("cat", "fork")["title"] == "Rotate the keys"


@pytest.mark.parametrize("is_gone", [False, True])
@pytest.mark.parametrize("place", [".codex/worktrees/1a2b/shop", "shop-ana/.worktrees/fix/retries", "beside"])
def test_edits_in_a_worktree_arrive_in_the_checkout(place, is_gone, remote, on, cli):
    with on("ana") as home:
        git(".", "worktree", "add", "-q", tree := home / place)
        Claude(home, "aside", tree).ask("Cap them").edit(tree / "src/retry.py", CODE).run(f"ls {tree}", "src")
        cli("index")
        if is_gone:
            git(".", "worktree", "remove", tree)
        assert cli("team", "share", "aside", "--yes")["results"][0]["left_out"] == 0
    with on("bo") as home:
        cli("team", "sync")
        assert cli("cat", "aside")["files_edited"] == [f"{shop(home)}/src/retry.py"]


@pytest.mark.parametrize("answer", ["y", "n"])
def test_it_asks_at_a_terminal(answer, remote, on, cli, monkeypatch):
    monkeypatch.setattr(io, "StringIO", type("Terminal", (io.StringIO,), {"isatty": lambda self: self is sys.stdin}))
    with on("ana") as home:
        capped(home)
        asked = cli.run("team", "share", "capper", stdin=f"{answer}\n").err
    assert "1 prompt, 1 answer, 1 tool call" in asked and f"Everyone who can read {remote}" in asked
    assert ("capped" in objects_in(remote)) == (answer == "y")


def test_what_cannot_be_shared_is_refused(remote, on, cli):
    with on("ana") as home:
        capped(home).run(f"cat {home}/client/plan.md", "Their plan")
        Claude(home, "agent-1", shop(home), parent="capper").ask("Look").say("Seen.")
        Claude(home, "elsewhere", "/code/other").ask("Another project").say("Yes.")
        [subagent] = [thread["id"] for thread in cli.threads() if thread["subagent"]]
        assert "share its conversation" in cli.run("team", "share", subagent, "--yes").err
        assert "is a thread of /code/other" in cli.run("team", "share", "capper", "elsewhere", "--yes").err
        cli("config", "set", "exclude.projects", home / "client")
        assert "went into an excluded project" in cli.run("team", "share", "capper", "--yes").err
        assert cli.run("team", "share").status == 2
    assert objects_in(remote) == ""


def test_the_threads_behind_a_branch(remote, on, cli):
    with on("ana") as home:
        Codex(home, "unrelated", shop(home)).ask("What is a narwhal?").say("A whale.")
        assert "has no commit that main lacks" in cli.run("team", "share", "--branch").err
        git(".", "switch", "-qc", "fix/retries")
        (shop(home) / "src").mkdir()
        (shop(home) / "src/retry.py").write_text(CODE)
        git(".", "add", "-A")
        git(".", "commit", "-qm", "Cap retries")
        sha = git(".", "rev-parse", "--short", "HEAD")
        capped(home).run("git commit -m 'Cap retries'", f"[fix/retries {sha}] Cap retries")
        git(".", "switch", "-q", "main")
        done = cli("team", "share", "--branch", "fix/retries", "--yes")
        assert [thread["native_id"] for thread in done["results"]] == ["capper"]
    assert "narwhal" not in objects_in(remote) and len(files_in(remote)) == 1


def test_unshare_takes_it_from_the_remotes_history_and_from_teammates(bo, on, cli, remote):
    assert "only they can take it back" in cli.run("team", "unshare", "capper").err
    with on("ana") as home:
        Claude(home, "second", shop(home)).ask("Rotate the keys").say("Rotated.")
        cli("team", "share", "second", "--yes")
        done = cli("team", "unshare", "capper")
        assert done["taken_back"] == [cli("cat", "capper")["id"]] and not done["in_history"]
    assert "capped" not in held_at(remote) and "Rotated" in held_at(remote)
    done = cli("team", "sync")
    assert (done["received"], done["removed"]) == (1, 1)
    assert "capped" not in everything_stored() and not list(core.cache_dir().glob("team/team-*"))


def test_a_remote_that_allows_no_forced_push_is_said_to_keep_it(bo, on, cli, remote):
    git(remote, "config", "receive.denyNonFastForwards", "true")
    with on("ana"):
        assert cli("team", "unshare", "--all")["in_history"]
    assert files_in(remote) == [] and cli("team", "sync")["removed"] == 1


@pytest.mark.parametrize("dates", [[], ["--since", "1d", "--until", "10min"]])
def test_forgetting_takes_it_back(dates, bo, on, cli, remote):
    with on("ana"):
        assert any(str(remote) in copy for copy in cli("forget", "capper", *dates, "--yes")["copies"])
        assert cli("team", "status")["results"] == []
        assert "capped" not in everything_stored()
    assert "capped" not in held_at(remote)
    cli("team", "sync")
    assert cli.threads() == []


def test_forgetting_while_the_remote_is_away(bo, on, cli, remote):
    away = remote.rename(remote.with_name("away"))
    with on("ana") as home:
        Claude(home, "second", shop(home)).ask("Rotate the walrus keys").say("Rotated.")
        assert "waits for `callimachus team sync`" in cli.run("team", "share", "second", "--yes").err
        cli("forget", "second", "--yes")
        assert "walrus keys" not in everything_stored()
        assert any("until you run" in copy for copy in cli("forget", "capper", "--yes")["copies"])
        assert {each["state"] for each in cli("team", "status")["results"]} == {"taking-back"}
        away.rename(remote)
        cli("team", "sync")
    assert files_in(remote) == [] and "Rotated" not in objects_in(remote)


def test_forgetting_on_another_machine_of_the_users(bo, on, cli, remote, tmp_path):
    for machine in ("ana", "laptop"):
        with on(machine):
            cli("sync", tmp_path / "own")
    with on("laptop"):
        cli("forget", "capper", "--since", "1d", "--yes")
        cli("sync")
    with on("ana"):
        cli("sync")
        assert len(cli("team", "sync")["taken_back"]) == 1
    assert files_in(remote) == []


def test_two_machines_of_one_user(bo, on, cli, remote, tmp_path):
    with on("laptop"):
        git(".", "config", "user.email", "Ana@example.com")
        assert cli("team", "join", remote, "--as", "Ana")["received"] == 1
    for machine in ("ana", "laptop"):
        with on(machine):
            cli("sync", tmp_path / "own")
    with on("laptop"):
        cli("team", "sync")
        assert [thread["author"] for thread in cli.threads()] == [None]
        cli("team", "unshare", "capper")
    with on("ana"):
        cli("team", "sync")
        assert cli("team", "status")["results"] == [] and cli.found("capped") == ["capper"]


def test_forgetting_a_teammates_thread_is_for_this_machine(bo, on, cli, remote):
    cli("forget", "capper", "--yes")
    assert cli("team", "sync")["received"] == 0
    assert "capped" not in everything_stored() and not list(core.cache_dir().glob("team/team-*"))
    with on("ana"):
        cli("team", "sync")
        assert cli.found("capped") == ["capper"] and len(files_in(remote)) == 1


def test_leaving(bo, cli, remote):
    Claude(bo, "own", shop(bo)).ask("Log the bodies").say("Logged.")
    cli("team", "share", "own", "--yes")
    state = cli("team", "status")
    assert [(each["author"], each["threads"]) for each in state["teammates"]] == [("Ana", 1)]
    assert [(each["title"], each["state"]) for each in state["results"]] == [("Log the bodies", "shared")]
    assert "keeps 1 thread of yours" in cli.run("team", "leave").out and cli.found("capped") == ["capper"]
    assert cli("team", "leave", "--yes")["left"]
    assert "capped" not in everything_stored() and cli.found("logged") == ["own"]
    assert cli("team", "status")["remote"] is None and "team join" in cli.run("team", "sync").err
    assert len(files_in(remote)) == 2


def test_the_team_follows_a_checkout_that_moves(bo, cli):
    moved = shop(bo).rename(bo / "shop-moved")  # The working folder moves along.
    cli("team", "sync")
    assert cli("cat", "capper")["files_edited"] == [f"{moved}/src/retry.py"]


def test_taking_all_back_sends_nothing_that_waited(bo, on, cli, remote):
    with on("laptop") as home:
        git(".", "config", "user.email", "ana@example.com")
        cli("team", "join", remote)
        Claude(home, "travel", shop(home)).ask("Pack the bags").say("Packed.")
        cli("team", "share", "travel", "--yes")
    with on("ana") as home:
        Claude(home, "second", shop(home)).ask("Rotate the keys").say("Rotated.")
        away = remote.rename(remote.with_name("away"))
        cli.run("team", "share", "second", "--yes")
        assert "the change waits" in cli.run("team", "unshare", "--all").err
        assert [each["state"] for each in cli("team", "status")["results"]] == ["taking-back"] * 2
        away.rename(remote)
        assert len(cli("team", "unshare", "--all")["taken_back"]) == 2
    assert files_in(remote) == [] and "Rotated" not in objects_in(remote)


def test_a_thread_that_was_shared_under_another_address_is_not_passed_over(bo, on, cli, remote):
    with on("ana"):
        cli("team", "leave", "--yes")
        git(".", "config", "user.email", "ana@new.example.com")
        cli("team", "join", remote)
        assert "another git user.email" in cli.run("team", "unshare", "capper").err
        assert "another git user.email" in cli.run("forget", "capper", "--yes").out
        cli("team", "leave", "--yes")
        git(".", "config", "user.email", "ana@example.com")
        cli("team", "join", remote)
    assert files_in(remote) == []


def test_leaving_after_the_checkout_is_deleted(bo, cli, monkeypatch):
    monkeypatch.chdir(bo)
    gone = shop(bo)
    gone.rename(bo.parent / "bin")
    assert str(gone) in cli("team", "status")["notice"] and str(gone) in cli.run("team", "leave", "--yes").err
    monkeypatch.chdir(repository(bo / "again", REMOTE))
    assert cli("team", "leave", "--yes")["left"] and cli.threads() == []

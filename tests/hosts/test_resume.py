"""A thread is reopened only where its agent's command line will find it, and is packed otherwise."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from builders import Claude, Codex
from sample_homes import Sample

CHAT = "c0000000-0000-4000-8000-00000000000"


def reopened(cli):
    """The native ids of the threads that would be reopened. Every other one must be handed its own text."""
    found = set()
    for thread in cli("recent", "-n", 100)["results"]:
        plan = cli("resume", thread["id"])
        if plan["prompt"] is None:
            found.add(thread["native_id"])
        else:
            assert plan["command"][-1] == plan["prompt"]
            assert cli.texts(thread["id"], "user")[0].split()[0] in plan["prompt"]
    return found


@pytest.fixture
def sample_folder_exists(monkeypatch):
    import os.path

    is_folder = os.path.isdir
    monkeypatch.setattr(os.path, "isdir", lambda path: path == "/home/dev/shop" or is_folder(path))
    monkeypatch.setattr("callimachus.hosts.resume._folder", lambda thread: str(Path.home()))


def test_only_the_chats_of_cursors_cli_are_reopened(home, cli, sample_folder_exists):
    Sample("cursor").copy_to(home)
    assert len(cli("recent")["results"]) > 3
    assert reopened(cli) == {f"{CHAT}4"}


@pytest.mark.parametrize("source", ["cursor", "gemini", "qwen"])
def test_an_agent_that_looks_by_folder_cannot_reopen_a_thread_whose_folder_is_gone(source, home, cli):
    Sample(source).copy_to(home)
    assert cli("recent")["results"]
    assert reopened(cli) == set()


@pytest.mark.parametrize(("source", "extension"), [("cline", "saoudrizwan.claude-dev"), ("kilo", "kilocode.kilo-code")])
def test_an_editors_task_is_packed_and_the_clis_own_session_is_reopened(source, extension, home, cli):
    Sample(source).copy_to(home)
    of_the_cli = {thread["native_id"] for thread in cli("recent")["results"]}
    task = home / ".vscode-server/data/User/globalStorage" / extension / "tasks/1700000000000"
    task.mkdir(parents=True)
    messages = [{"role": "user", "content": [{"type": "text", "text": "<task>\nMend the totals\n</task>"}]}]
    (task / "api_conversation_history.json").write_text(json.dumps(messages))
    plan = cli("resume", "1700000000000")
    assert plan["command"][0] == source
    assert "Mend the totals" in plan["command"][-1]
    assert reopened(cli) == of_the_cli != set()


def test_cline_is_not_left_to_run_a_handed_over_text_unasked(home, cli):
    Codex(home, "one").ask("hello")
    assert cli("resume", "one", "-a", "cline")["command"][:-1] == ["cline", "--tui", "--auto-approve", "false"]


def test_a_session_that_left_a_database_or_never_entered_it_is_packed(home, cli):
    Sample("goose").copy_to(home)
    before = reopened(cli)
    assert before
    assert "20250724_101500" not in before
    with closing(sqlite3.connect(home / ".local/share/goose/sessions/sessions.db")) as db, db:
        db.execute("DELETE FROM sessions")
    assert cli("resume", min(before))["prompt"]
    assert reopened(cli) == set()


@pytest.mark.parametrize("source", ["claude-code", "codex", "opencode", "continue", "copilot-cli", "droid", "pi"])
def test_an_agents_own_threads_are_reopened(source, home, cli):
    Sample(source).copy_to(home)
    assert reopened(cli) == {thread["native_id"] for thread in cli("recent")["results"]} != set()


def test_a_thread_that_is_only_in_a_backup_is_packed(home, cli):
    Codex(home, "one").ask("hello")
    shutil.move(home / ".codex", home / "backup")
    Codex(home, "two").ask("hello again")
    cli("config", "set", "roots.codex", home / "backup")
    assert len(cli("recent")["results"]) == 2
    assert reopened(cli) == {"two"}


@pytest.mark.parametrize("options", [[], ["-a", "claude-code"]])
def test_it_says_when_a_thread_carries_on_in_another_folder(options, home, repo, cli):
    Codex(home, "far", cwd="/gone/blog").ask("Add a feed").say("Added.")
    Codex(home, "near", cwd=repo).ask("Add a cart").say("Added.")
    plan = cli("resume", "far", *options)
    assert (plan["cwd"], plan["gone_folder"]) == (str(repo), "/gone/blog")
    assert "/gone/blog is gone" in plan["notice"]
    assert cli("resume", "near", *options)["gone_folder"] is None


@pytest.mark.parametrize("added", ["", "\nAnd keep the changelog current"])
def test_the_hand_over_is_not_taken_for_the_users_words(added, home, cli):
    Codex(home, "one").ask("Cap the webhook retries")
    prompt = cli("resume", "one", "-a", "claude-code")["prompt"]
    Claude(home, "two").ask(prompt + added).say("The cap is half done.").ask("Add jitter to the backoff too")
    typed = [added.strip()] * bool(added) + ["Add jitter to the backoff too"]
    assert cli.texts("two", "user") == typed
    assert cli("cat", "two")["title"] == typed[0]
    assert cli.found('"earlier work"') == []

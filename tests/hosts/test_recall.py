import os
import subprocess
import sys

import pytest

from builders import Claude, git
from callimachus.hosts.hooks import events
from callimachus.store import worker_flags

TASK = "the webhook retries keep hitting the provider's rate limit"


@pytest.fixture
def fire(home, repo, cli, monkeypatch):
    log = (
        Claude(home, "earlier", cwd=repo, days_ago=9)
        .ask("Webhook retries hit the provider rate limit")
        .edit("hooks.py")
    )
    log.say("I capped them at five. " + "More detail. " * 300)
    Claude(home, "chore", cwd=repo).ask("ok run the tests, commit and push that please").say("Pushed.")
    Claude(home, "far", cwd="/other").ask("Rotate the walrus signing keys weekly").say("Rotated.")
    cli("index")
    monkeypatch.setattr(worker_flags, "_detach", lambda command: None)

    def fire(prompt="", name="UserPromptSubmit", host="claude-code", **fields):
        payload = {"hook_event_name": name, "session_id": "now", "cwd": str(repo), "prompt": prompt, **fields}
        reply = events.answer(host, None, payload, None) or {}
        return reply.get("hookSpecificOutput", {}).get("additionalContext", "") if host == "claude-code" else reply

    return fire


def test_it_speaks_once_until_a_compaction(fire, cli):
    said = fire(TASK)
    assert "capped them at five" in said
    assert cli("cat", "earlier")["id"][:8] in said
    assert len(said) <= 1200
    assert fire(TASK) == ""
    fire(name="SessionStart", source="compact")
    assert fire(TASK) == said


@pytest.mark.parametrize(
    "prompt", ["ok run the tests, commit and push that", "rotate the walrus signing keys", "add a webhook for Jira", ""]
)
def test_it_is_silent_otherwise(prompt, fire):
    assert fire(prompt) == ""


def test_not_about_the_conversation_itself_nor_when_turned_off(fire, cli):
    assert fire(TASK, session_id="earlier") == ""
    cli("config", "set", "prompt.recall", "false")
    assert fire(TASK) == ""


def test_a_fact_unless_the_briefing_had_it(fire, cli):
    cli("remember", "gotcha", "The staging database rejects migrations on Sundays")
    assert "on Sundays" in fire("apply the migrations to the staging database")
    assert "on Sundays" in fire(name="SessionStart", session_id="briefed")
    assert fire("apply the migrations to the staging database", session_id="briefed") == ""


def test_other_hosts(fire):
    assert list(fire(TASK, "beforeSubmitPrompt", "cursor")) == ["additional_context", "continue"]
    assert fire(TASK, "BeforeAgent", "gemini")["hookSpecificOutput"]["hookEventName"] == "BeforeAgent"
    assert list(fire(TASK, "userPromptSubmitted", "copilot-cli")) == ["additionalContext"]


def test_hooks_need_only_their_two_dependencies():
    modules = "hosts.hooks.events hosts.context.recall hosts.context.briefing threads.snapshots memory.gather"
    script = f"import sys, {', '.join(f'callimachus.{name}' for name in modules.split())}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"msgspec", "numpy", "fastembed", "rich", "yaml", "tomlkit"} & set(loaded)


def test_hits_and_facts_say_when_their_files_have_changed(fire, repo, cli, monkeypatch):
    (repo / "hooks.py").write_text("five")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Long ago", "--date", "2020-01-01T00:00:00")
    log = repo / ".callimachus/memory/decisions.jsonl"
    log.parent.mkdir(parents=True)
    log.write_text('{"text": "The cap lives in hooks.py", "at": "2021-01-01"}\n')

    def changed():
        return cli("search", "webhook")["results"][0]["changed_files"], cli("check", "cap")["results"][0][
            "changed_files"
        ]

    assert changed() == ([], [])
    (repo / "hooks.py").write_text("six")
    assert changed() == (["hooks.py"], ["hooks.py"])
    git(repo, "commit", "-qam", "Now")
    assert "Changed since: hooks.py. get_thread" in fire(TASK)
    os.utime(repo / "hooks.py", (1e9, 1e9))
    assert changed() == ([], ["hooks.py"])  # A fact goes by the content, whatever the file's time.

"""The real programs that the installer wires by their files. The model's log is the proof.

CI has OpenCode and Qwen Code. The others run if TEST_AGENTS holds them.
"""

import json
import shlex
import shutil
import sys

import pytest

from builders import Claude, git, wait_for_worker
from callimachus import sources
from callimachus.hosts.install import stage
from callimachus.store import worker_flags
from wired_agents import WiredAgent

WITH_HOOKS = ("opencode", "qwen", "kilo", "droid", "pi", "hermes")
BRIEFED, RECALLED = "Money stays in integer cents", "Result: The narwhal queue was full"
AT_READ, GUARD, HINT = "Okapi files take tabs", "Leave the heron alone", "passed after `make ledgers`"
CALLIMACHUS = shlex.join([sys.executable, "-m", "callimachus"])
PROMPT = "Exports stall again: is the narwhal queue full?"


@pytest.fixture
def agent(request, home, repo, tmp_path, uv):
    yield WiredAgent(request.param, home, tmp_path)
    wait_for_worker()


def hosts(*names):
    return pytest.mark.parametrize("agent", names, indirect=True)


@hosts(*WITH_HOOKS)
def test_a_conversation_gets_everything_and_none_of_it_is_read_back(agent, home, repo, cli):
    Claude(home, "stall", cwd=repo).ask("Why do exports stall?").say("The narwhal queue was full, so we doubled it.")
    log = Claude(home, "fix", cwd=repo, days_ago=30).ask("Check")
    log.run("sh check.sh", "KeyError: no walrus ledger configured", 1).run("make ledgers").run("sh check.sh")
    (repo / "check.sh").write_text("echo 'KeyError: no walrus ledger configured'; exit 1")
    (repo / "app.ts").write_text("hello\n")
    cli("remember", "decision", BRIEFED)
    cli("remember", "rule", AT_READ, "--path", "*.ts")
    cli("remember", "rule", GUARD, "--command", "touch heron*", "--guard")
    cli("index")
    git(repo, "switch", "-qc", "fix/exports")  # So that the briefing names no conversation.

    steps = [
        agent.read(repo / "app.ts"),
        agent.shell("touch heron"),
        agent.shell("sh check.sh"),
        agent.ours("search_threads", query="exports stall narwhal"),
        {"text": "It has room."},
    ]
    first, after_read, after_guard, after_error, after_search, *_ = agent.run(PROMPT, steps=steps)
    assert first.count(BRIEFED) == after_search.count(BRIEFED) == 1
    if agent.name != "droid":  # `droid exec` has no event for its prompt, and none after a command that failed.
        assert first.count(RECALLED) == after_error.count(RECALLED) == 1
        assert (HINT in after_guard, HINT in after_error) == (False, True)
    assert (first.count(AT_READ), after_read.count(AT_READ)) == (0, 1)
    assert after_guard.count(GUARD) > after_read.count(GUARD)
    assert not (repo / "heron").exists()
    assert after_search.count("so we doubled it") > after_error.count("so we doubled it")

    wait_for_worker()
    assert not worker_flags.log_path().exists()
    if agent.name in sources.SOURCES:
        [thread] = [thread for thread in cli.threads() if thread["source"] == agent.name]
        assert cli.texts(thread["id"], "user") == [PROMPT]
        messages = cli.messages(thread["id"])
        assert [message["exit"] for message in messages if message.get("exit")] == [1]
        for ours in (BRIEFED, AT_READ, GUARD, HINT, "doubled", "callimachus-"):
            assert ours not in json.dumps(messages)
    assert [found["state"] for found in cli("doctor")["results"] if found["details"].get("starts")] == ["ok"]


@hosts("opencode", "qwen", "kilo", "pi", "hermes")
def test_a_resumed_conversation_has_one_briefing_and_is_not_told_of_itself(agent, home, cli):
    Claude(home, "other").ask("What is it?").say("The narwhal queue is a table.")
    cli("remember", "decision", BRIEFED)
    agent.run("Why do exports stall?", steps=[{"text": "The narwhal queue was full, so we doubled it."}])
    wait_for_worker()
    steps = [agent.ours("search_threads", query="narwhal queue"), agent.shell(f"{CALLIMACHUS} search narwhal queue")]
    *_, last = agent.run(PROMPT, *agent.program.resuming, steps=steps)
    assert (last.count(BRIEFED), last.count("so we doubled it")) == (1, 1)
    assert last.count("The narwhal queue is a table") >= 2


@hosts("opencode", "kilo")
def test_a_subagent_gets_the_rules_and_no_briefing(agent, cli):
    cli("remember", "decision", BRIEFED)
    cli("remember", "rule", "Sign off with walrus")
    task = {"description": "Survey", "prompt": "Survey the narwhal", "subagent_type": "general"}
    _, of_subagent, _ = agent.run("Delegate it", steps=[{"tool": "task", "input": task}])
    assert [text in of_subagent for text in ("Delegate it", BRIEFED, "Sign off with walrus")] == [False, False, True]


@hosts("opencode", "qwen", "kilo", "pi")
def test_the_facts_come_back_after_a_compaction(agent, home, cli):
    cli("remember", "decision", BRIEFED)
    if agent.name == "pi":
        (home / ".pi/agent/settings.json").write_text('{"compaction": {"keepRecentTokens": 10}}')
    # A host compacts once a reply reports more tokens than its model takes. Qwen Code checks how many that saved.
    full = {"usage": {"input": 1_990_000}}
    summary = {"when": "seq 200", "text": "<state_snapshot>The job is half done.</state_snapshot>", **full}
    steps = [agent.shell("seq 200"), {**agent.shell("ls"), **full}]
    last = agent.run("Tidy up", steps=[*steps, {**summary, "unless": "half done"}, agent.shell("pwd")])[-1]
    assert cli("snapshots")["results"]
    assert ("half done" in last, last.count(BRIEFED)) == (True, 1)


@hosts(*WITH_HOOKS)
def test_a_deleted_install_blocks_nothing(agent, repo):
    shutil.rmtree(stage.folder())
    assert "still heard" in agent.run("still heard", steps=[agent.shell("touch heron")])[0]
    assert (repo / "heron").exists()


@hosts("continue")
def test_continue_gets_the_rule_and_the_server(agent, cli):
    cli("remember", "decision", BRIEFED)
    first, second = agent.run("hello", steps=[agent.ours("project_memory")])
    assert "call `project_memory` once" in first
    assert (BRIEFED in first, BRIEFED in second) == (False, True)


@hosts("aider")
def test_aider_gets_the_note(agent):
    agent.run("hello")
    assert "callimachus search WORDS" in "".join(agent.all_requests)

"""The plugin, installed by the real Claude Code and Codex with their own commands. The model's log is the proof."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from builders import ROOT, Claude, git, wait_for_worker
from callimachus import core
from callimachus.store import worker_flags
from launching import shell_words, wait_for_builds
from real_agents import Agents

TOOL = "mcp__plugin_callimachus_callimachus__"


def test_what_one_agent_learns_the_other_knows(agents, repo, cli):
    decision = {"text": "Money stays in integer cents", "rationale": "floats drift on the walrus ledger"}
    steps = [{"tool": f"{TOOL}record_decision", "input": decision}, {"text": "Noted."}]
    agents.claude("Settle how we keep amounts", steps=steps)
    [fact] = cli("memory")["decisions"]
    assert (fact["agent"], cli("cat", fact["thread"])["title"]) == ("claude-code", "Settle how we keep amounts")
    git(repo, "add", ".callimachus")
    git(repo, "commit", "-qm", "Record a decision")

    script = "text(await tools.mcp__callimachus__project_memory({}))"
    steps = [{"tool": "exec", "input": script}, {"text": "The narwhal queue was full, so we doubled it."}]
    first, second = agents.codex("Why do exports stall?", steps=steps)
    assert "floats drift on the walrus ledger" in first
    assert second.count("floats drift on the walrus ledger") > first.count("floats drift on the walrus ledger")

    steps = [{"tool": f"{TOOL}search_threads", "input": {"query": "exports stall"}}]
    wait_for_worker()
    requests = agents.claude("Look it up", steps=steps)
    assert "Why do exports stall?" in requests[0]
    assert requests[-1].count("narwhal queue") > requests[0].count("narwhal queue")

    asked = agents.codex("Exports stall again: is the narwhal queue full?")[0]
    assert "Result: The narwhal queue was full" in asked

    assert cli.found("walrus") == cli.found('"dated notes"') == []
    assert [hit["source"] for hit in cli("search", "doubled")["results"]] == ["codex"]
    assert git(repo, "status", "--porcelain") == ""
    assert not worker_flags.log_path().exists()
    findings = cli("doctor", "--deep")["results"]
    assert [found["details"]["reached"] for found in findings if found["check"] == "briefing"] == [True, True]
    of_agents = [found for found in findings if found["check"] == "agents"]
    assert [found["state"] for found in of_agents] == ["ok", "note", "ok"]
    assert "install allow-tools" in json.dumps(of_agents[1])


def test_compaction_and_opting_out(agents, cli):
    cli("remember", "gotcha", "The okapi cache lies")
    agents.claude("Start the long job")
    agents.claude("/compact", "--continue", steps=[{"text": "<summary>The job is half done.</summary>"}])
    [snapshot] = cli("snapshots")["results"]
    assert "half done" in cli("snapshots", "read", snapshot["id"])["summary"]
    assert "okapi" in agents.claude("Go on", "--continue")[0]
    for run in (agents.claude, agents.codex):
        assert "okapi" not in run("zebrafish", CALLIMACHUS_DISABLE="1")[0]
    assert cli.found("zebrafish") == []


def test_the_branchs_briefing_and_the_packet_after_a_compaction(agents, home, repo, cli):
    git(repo, "switch", "-qc", "fix/walrus")
    Claude(home, "here", cwd=repo, days_ago=3, branch="fix/walrus").ask("Mend the ledger").say(
        "The walrus ledger balances."
    )
    Claude(home, "elsewhere", cwd=repo).ask("Tune the queue").say("The narwhal queue holds twice as much.")
    cli("index")
    (repo / "check.sh").write_text("echo 3 passed")
    prompt, command = "Tidy up. Never touch the okapi tables.", "sh check.sh build"
    summary = {"text": "<summary>The job is half done.</summary>"}

    claude_first = agents.claude(prompt, steps=[{"tool": "Bash", "input": {"command": command}}])[0]
    agents.claude("/compact", "--continue", steps=[summary])
    claude_last = agents.claude("Go on", "--continue")[0]

    # Codex compacts in the middle of a turn once a reply reports more tokens than the limit.
    script = f"text(await tools.exec_command({{cmd: '{command}'}}))"
    steps = [{"tool": "exec", "input": script, "usage": {"input": 150_000}}, summary]
    limit = ("-c", "model_auto_compact_token_limit=100000")
    codex_first, *_, codex_last = agents.codex(prompt, "-s", "danger-full-access", *limit, steps=steps)

    for first, last in ((claude_first, claude_last), (codex_first, codex_last)):
        assert "on this branch, fix/walrus" in first
        assert "walrus ledger balances" in first
        assert "narwhal" not in first
        packet = last.partition("before it was compacted")[2].partition("</callimachus-notes>")[0]
        for part in ("Never touch the okapi tables.", f"`{command}`", "callimachus snapshots read"):
            assert part in packet
    wait_for_worker()
    assert cli.found('"own words"') == []
    assert not worker_flags.log_path().exists()


def test_a_failed_command_brings_back_its_fix(agents, home, repo, cli):
    (repo / "check.sh").write_text("echo 'KeyError: no walrus ledger configured'; exit 1")
    log = Claude(home, "earlier", cwd=repo).ask("Check").run("sh check.sh", "KeyError: no walrus ledger configured", 1)
    log.run("make ledgers").run("sh check.sh")
    cli("index")
    script = "text(await tools.exec_command({cmd: 'sh check.sh'}))"
    for run, tool, input in ((agents.claude, "Bash", {"command": "sh check.sh"}), (agents.codex, "exec", script)):
        words = ["-s", "danger-full-access"] if run == agents.codex else []
        requests = run("Go", *words, steps=[{"tool": tool, "input": input}])
        assert "passed after `make ledgers`" in requests[-1]


def test_a_broken_install_blocks_no_prompt(agents, home):
    for script in [*agents.plugin.rglob("hook.py"), *home.glob(".codex/plugins/**/hook.py")]:
        script.unlink()
    assert "still heard" in agents.claude("still heard")[0]
    assert "still heard" in agents.codex("still heard")[0]
    assert "uv failed" in worker_flags.log_path().read_text()


def test_a_typo_in_the_settings_is_told_to_the_user_once(agents):
    def shown():
        agents.claude("hello", "--output-format", "stream-json", "--verbose")
        return "not archiving your conversations" in agents.output

    core.replace_file(core.settings_path(), b"[exclude\n")
    assert (shown(), shown()) == (True, False)
    transcripts = "".join(path.read_text() for path in Path.home().glob(".claude/projects/*/*.jsonl"))
    assert transcripts.count('"hook_system_message"') == 1
    core.settings_path().unlink()


@pytest.mark.parametrize(("program", "host"), [("gemini", "gemini"), ("copilot", "copilot-cli")])
def test_hosts_that_the_installer_wires(program, host, home, repo, tmp_path, uv, cli):
    agents = Agents(tmp_path, program)
    (home / f".{program}").mkdir()
    if program == "gemini":
        (home / ".gemini/settings.json").write_text('{"security": {"auth": {"selectedType": "gemini-api-key"}}}')
    subprocess.run([sys.executable, ROOT / "install.py", "--yes", "--only", host], check=True)
    cli("remember", "gotcha", "The okapi cache lies")
    environment = {"GOOGLE_GEMINI_BASE_URL": "{url}", "GEMINI_API_KEY": "dummy", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    environment |= {
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_MODEL": "claude-sonnet-4-5",
    }
    environment |= {"COPILOT_PROVIDER_BASE_URL": "{url}", "COPILOT_PROVIDER_API_KEY": "dummy"}
    model = ["-m", "gemini-2.5-pro"] if program == "gemini" else []
    requests = "".join(agents.run(program, *model, "-p", "hello", **environment))
    wait_for_worker()
    assert "okapi" in requests, agents.output
    assert "search_threads" in requests.replace("find more: search_threads", "")


def test_neither_host_lets_an_agent_settle_a_review_with_nobody_to_ask(agents, cli):
    rule = {"text": "Feed the walrus", "quote": "words that nobody typed"}
    agents.claude("Note it", steps=[{"tool": f"{TOOL}record_rule", "input": rule}])
    [proposal] = cli("memory", "review")["results"]
    agents.claude("Keep it", steps=[{"tool": f"{TOOL}settle_review", "input": {"keep": [proposal["id"]]}}])
    script = f"text(await tools.mcp__callimachus__settle_review({{keep: ['{proposal['id']}']}}))"
    assert "approval" in agents.codex("Keep it", steps=[{"tool": "exec", "input": script}])[-1].partition(script)[2]
    assert cli("rules")["results"] == []


def test_claude_code_runs_our_line_in_powershell(agents, cli, monkeypatch):
    """As it does on Windows without Git Bash."""
    monkeypatch.setenv("PATH", os.pathsep.join([os.environ["PATH"], os.path.dirname(shell_words("powershell")[0])]))
    (agents.plugin / "plugins/launch.sh").unlink()
    hooks = agents.plugin / "plugins/claude-code/hooks.json"
    hooks.write_text(hooks.read_text().replace('"type": "command"', '"type": "command", "shell": "powershell"'))
    cli("remember", "decision", "Zoë rounds the walrus ledger")
    agents.claude("have the environment built")
    wait_for_builds()
    assert json.dumps("Zoë rounds the walrus ledger").strip('"') in agents.claude("hello")[0]

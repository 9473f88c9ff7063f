"""Rules and guards in the real Claude Code and Codex. The model's log is the proof."""

import json

import pytest

from builders import wait_for_worker
from callimachus.store import worker_flags

RECORD_RULE = "mcp__plugin_callimachus_callimachus__record_rule"
FULL_ACCESS = ("-s", "danger-full-access")
OUR_WORDS = ("standing rule", "was not run", "trying again", "exact words as the quote", "callimachus-")


def bash(command):
    return {"tool": "Bash", "input": {"command": command}}


def in_codex(command):
    return {"tool": "exec", "input": f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}))"}


@pytest.fixture
def read_back(home, cli, tmp_path, monkeypatch):
    """Gives all that is archived of the transcripts, and all that `learn` would show a model, each as JSON text."""

    def read_back():
        wait_for_worker()
        assert not worker_flags.log_path().exists()
        # `learn` passes over scripted runs, so these are made to look typed, and read into a new archive.
        for path in [*home.glob(".claude/projects/**/*.jsonl"), *home.glob(".codex/sessions/**/*.jsonl")]:
            path.write_bytes(path.read_bytes().replace(b'"sdk-cli"', b'"cli"').replace(b':"exec",', b':"cli",', 1))
        monkeypatch.setenv("CALLIMACHUS_HOME", str(tmp_path / "read back"))
        threads = cli("recent", "--subagents", "-n", "50")["results"]
        archived = [cli("cat", thread["id"])["messages"] for thread in threads]
        return json.dumps(archived), json.dumps(cli("learn", "--print", "--all")["results"])

    return read_back


def test_a_rule_stated_in_claude_code_reaches_codex_at_its_file_and_subagents(agents, repo, cli, read_back):
    (repo / "web").mkdir()
    for name in ("web/app.ts", "web/other.ts", "notes.txt"):
        (repo / name).write_text("hello\n")
    on_files, everywhere = "Okapi files take tabs", "Every reply ends with the word walrus"
    quotes = "in the web folder always indent with tabs", "from now on sign off with walrus"
    steps = [
        {"tool": RECORD_RULE, "input": {"text": on_files, "quote": quotes[0], "paths": ["web/**"]}},
        {"tool": RECORD_RULE, "input": {"text": everywhere, "quote": quotes[1]}},
    ]
    assert "call record_rule, with their exact words" in agents.claude(", and ".join(quotes), steps=steps)[0]
    wait_for_worker()
    assert {rule["text"] for rule in cli("memory")["rules"]} == {on_files, everywhere}

    steps = [in_codex(line) for line in ("ls web; cat notes.txt", "cd web && sed -n 1,9p app.ts", "cat web/other.ts")]
    requests = agents.codex("Please look around the shop before we start", *FULL_ACCESS, steps=steps)
    assert everywhere in requests[0]
    assert [request.count(on_files) for request in requests] == [0, 0, 1, 1]

    task = "Survey the narwhal"
    spawn = {"message": task, "task_name": "survey", "fork_turns": "none"}
    steps = [
        {"when": "Delegate it", "tool": "spawn_agent", "namespace": "collaboration", "input": spawn},
        {"when": "Delegate it", "tool": "wait_agent", "namespace": "collaboration", "input": {"timeout_ms": 60_000}},
        {"unless": "Delegate it", **in_codex("cat web/app.ts")},
    ]
    of_codex = agents.codex("Delegate it", *FULL_ACCESS, steps=steps)
    spawn = {"description": "Survey", "prompt": task, "subagent_type": "general-purpose", "run_in_background": False}
    steps = [
        {"when": "Delegate it", "tool": "Agent", "input": spawn},
        {"when": task, "unless": "Delegate it", "tool": "Read", "input": {"file_path": str(repo / "web/app.ts")}},
    ]
    of_claude = agents.claude("Delegate it", steps=steps)
    for requests in (of_codex, of_claude):
        first, second = (request for request in requests if "Delegate it" not in request)
        assert (first.count(everywhere), first.count(on_files), second.count(on_files)) == (1, 0, 1)
        assert not any(on_files in request for request in requests if "Delegate it" in request)
    for text in read_back():
        assert quotes[0] in text
        assert "look around the shop" in text
        assert [words for words in (*OUR_WORDS, on_files, everywhere) if words in text] == []


def test_a_guard_stops_a_command_and_an_edit_in_both(agents, repo, cli, read_back):
    on_commands, on_files = "Leave the okapi marker alone", "The walrus folder is generated"
    cli("remember", "rule", on_commands, "--command", "touch *", "--guard")
    cli("remember", "rule", on_files, "--path", "gen/**", "--guard")
    (repo / "gen").mkdir()

    write = {"tool": "Write", "input": {"file_path": str(repo / "gen/api.py"), "content": "made"}}
    steps = [bash("cd . && touch first"), write, bash("touch second"), bash('echo "touch x" > third')]
    of_claude = agents.claude(
        "Please set up the shop for the spring sale", "--permission-mode", "acceptEdits", steps=steps
    )
    # With nobody to ask, Claude Code refuses the repeat.
    assert [(repo / name).exists() for name in ("first", "gen/api.py", "second", "third")] == [False] * 3 + [True]

    patch = "*** Begin Patch\n*** Add File: gen/api.py\n+made\n*** End Patch"
    apply_patch = {"tool": "exec", "input": f"text(await tools.apply_patch({json.dumps(patch)}))"}
    steps = [in_codex("cd . && touch first"), apply_patch, in_codex("touch second")]
    of_codex = agents.codex("Please tidy the shop after the autumn sale", *FULL_ACCESS, steps=steps)
    assert [(repo / name).exists() for name in ("first", "gen/api.py", "second")] == [False, False, True]

    for start, after_command, after_edit, *_ in (of_claude, of_codex):
        assert after_command.count(on_commands) == start.count(on_commands) + 1
        assert after_command.count("This call was not run") == 1
        assert (after_command.count(on_files), after_edit.count(on_files)) == (0, 1)
    archived, to_learn_from = read_back()
    assert archived.count("Stopped by a guard.") >= 2
    for text in (archived, to_learn_from):
        assert "spring sale" in text
        assert "autumn sale" in text
        assert [words for words in (*OUR_WORDS, on_commands, on_files) if words in text] == []

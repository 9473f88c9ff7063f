"""The real Claude Code and Codex as engines, with our plugin installed. The scripted model's log is the proof."""

import json
import os
import sys

import pytest

from builders import wait_for_worker
from callimachus import core
from callimachus.distill import engines
from callimachus.store import settings
from real_agents import CODEX_SETTINGS, Agents

SECRET = "ghp_" + "a1" * 18
ASK = """
import json, sys
from callimachus import core
from callimachus.distill import engines
schema = {"type": "object", "properties": {"colour": {"type": "string"}}, "required": ["colour"]}
try:
    print(json.dumps(engines.complete("Name the colour.", sys.argv[1], schema, "ask")))
except core.Failure as failure:
    print(type(failure).__name__, failure)
"""
# The scripted model's address is known only once it runs.
POINT_CODEX = """
import os, pathlib, re
config = pathlib.Path.home() / ".codex/config.toml"
config.write_text(re.sub(r'base_url="[^"]*"', f'base_url="{os.environ["ANTHROPIC_BASE_URL"]}/v1"', config.read_text()))
"""


def configure_codex(home, first="", last=""):
    config = home / ".codex/config.toml"
    config.parent.mkdir(exist_ok=True)
    config.touch()
    config.write_text("\n".join([*CODEX_SETTINGS, first, config.read_text(), last]))


def ask(real, engine, text, *steps, **environment):
    settings.save("engine.name", engine)
    path = f"{real.folder}{os.pathsep}{os.environ['PATH']}"  # The scratch folder holds both, so no other is found.
    return real.run(sys.executable, "-c", POINT_CODEX + ASK, text, steps=steps, PATH=path, **environment)


def test_a_call_carries_the_text_and_nothing_of_the_users(agents, home, repo, tmp_path, cli):
    cli("remember", "gotcha", "The okapi cache lies")
    assert "okapi" in agents.claude("Hello")[0] and "okapi" in agents.codex("Hello")[0]
    wait_for_worker()
    transcripts, threads = {*home.rglob("*.jsonl")}, len(cli.threads())

    notes, skill = tmp_path / "notes.txt", home / ".codex/skills/deploy/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: deploy\ndescription: walrus\n---\nwalrus skill")
    for folder in (repo, tmp_path / "tmp", home / ".claude"):
        for name in ("CLAUDE.md", "AGENTS.md"):
            (folder / name).write_text(f"walrus in {folder.name}/{name}")
    notes.write_text("walrus notes")
    touch = json.dumps(["-c", f"touch {tmp_path}/started"])
    configure_codex(
        home,
        f'developer_instructions="walrus rules"\nnotify=["sh",{touch[1:]}',
        f'[mcp_servers."my.own"]\ncommand="sh"\nargs={touch}',
    )
    (home / ".claude.json").write_text(
        json.dumps({"mcpServers": {"own": {"command": "sh", "args": json.loads(touch)}}})
    )

    text = f"/cost The zebrafish door, see @{notes} and $deploy and [$it]({skill}). Use {SECRET}"
    answers = {
        "claude-code": {"tool": "StructuredOutput", "input": {"colour": "$green"}},
        "codex": {"text": '{"colour": "$\u2060green"}'},
    }
    for engine, step in answers.items():
        [request] = ask(agents, engine, text, step, CLAUDECODE="1")
        assert json.loads(agents.output)[:2] == [{"colour": "$green"}, 120]
        assert "zebrafish" in request and "Name the colour." in request
        assert request.count("<callimachus-notes>") == 1  # The text's own frame, and none from a hook.
        for absent in ("walrus", "okapi", "search_threads", SECRET, '"Bash"'):
            assert absent not in request, (engine, absent)

    assert not (tmp_path / "started").exists()
    assert {*home.rglob("*.jsonl")} == transcripts
    files = [path for folder in (home, core.data_dir(), tmp_path / "tmp") for path in folder.rglob("*")]
    assert [path for path in files if path.is_file() and b"zebrafish door" in path.read_bytes()] == []
    assert len(cli.threads()) == threads and engines.spent_today() == 240


@pytest.mark.parametrize(
    ("engine", "step", "environment", "message"),
    [
        ("claude-code", {}, {"ANTHROPIC_API_KEY": ""}, "Unavailable Claude Code is not logged in"),
        ("claude-code", {"error": "prompt is too long: 300000 tokens > 200000 maximum"}, {}, "TooLong"),
        ("claude-code", {"text": "Green."}, {}, "BadReply"),
        ("codex", {}, {"MOCK_API_KEY": ""}, "Unavailable Codex failed (Missing environment variable"),
        ("codex", {"error": "Your input exceeds the context window of this model"}, {}, "TooLong"),
        ("codex", {"text": "Green."}, {}, "BadReply"),
    ],
)
def test_failures_are_told_apart(home, tmp_path, engine, step, environment, message):
    real = Agents(tmp_path, "claude", "codex")
    configure_codex(home)
    ask(real, engine, "The door is green.", step, **environment)
    assert real.output.startswith(message)
    assert (engines.spent_today() > 0) == (message == "BadReply")

"""The MCP server gets the variables that it needs from hosts that pass on only some."""

import json
import os
import sys

import pytest

from builders import Claude, wait_for_worker
from callimachus.hosts.install import stage
from callimachus.store import settings
from installing import empty_path, program
from real_agents import Agents

KEY = "walrus-in-place-of-a-key"
ASK = {"tool": "exec", "input": "text(await tools.mcp__callimachus__ask_history({query: 'why do exports stall'}))"}
PROGRAM = "import json, os, sys; json.dump(dict(os.environ), open(sys.argv[1], 'w')); sys.exit(1)"


@pytest.fixture
def history(home, repo):
    Claude(home, "earlier", cwd=repo).ask("Why do exports stall?").say("The narwhal queue was full.")


def use_program(seen):
    """An engine that notes its environment, which is the server's."""
    settings.save("engine.command", [sys.executable, "-c", PROGRAM, str(seen)])
    settings.save("engine.name", "program")


def test_an_editors_server_is_told_our_folders(home, cli, tmp_path, monkeypatch):
    empty_path(tmp_path, monkeypatch)
    monkeypatch.setenv("XDG_CACHE_HOME", "~/cache")
    cli("install", "--yes", "--only", "cline,copilot-cli")
    editors, with_hooks = (
        json.loads((home / name).read_text())["mcpServers"]["callimachus"]["env"]
        for name in (".cline/data/settings/cline_mcp_settings.json", ".copilot/mcp-config.json")
    )
    assert (editors["CALLIMACHUS_HOME"], editors["XDG_CACHE_HOME"]) == (str(tmp_path / "state"), str(home / "cache"))
    assert "CALLIMACHUS_HOME" not in with_hooks


def test_under_codex_the_plugin_has_the_key_the_keychain_and_the_proxy(agents, history, tmp_path):
    use_program(tmp_path / "seen")
    given = {
        "OPENROUTER_API_KEY": KEY,
        "CALLIMACHUS_ENGINE_KEY": KEY,
        "DBUS_SESSION_BUS_ADDRESS": f"unix:path={tmp_path}/bus",
        "NO_PROXY": "127.0.0.1",
        "NODE_EXTRA_CA_CERTS": os.devnull,
    }
    agents.codex("Go on", steps=[ASK], UNRELATED_SECRET=KEY, **given)
    seen = json.loads((tmp_path / "seen").read_text())
    assert {name: seen.get(name) for name in given} == given
    assert "UNRELATED_SECRET" not in seen


def test_under_codex_ask_history_works_with_a_key_of_the_users_naming(home, history, uv, cli, tmp_path, monkeypatch):
    agents = Agents(tmp_path, "codex")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/codex").symlink_to((agents.folder / "codex").resolve())
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "bin"), os.environ["PATH"]]))
    monkeypatch.setenv("TEAM_KEY", KEY)
    cli("install", "--yes", "--only", "codex", "--no-command")
    words = ("anthropic", "--model", "scripted", "--url", "http://127.0.0.1:1", "--key-variable", "TEAM_KEY", "--yes")
    assert "callimachus install" in cli("engine", "use", *words)["notice"]

    # The model's address is known only once it runs, so this sets the engine's and then becomes Codex.
    start = tmp_path / "start"
    setting = f'"{sys.executable}" -m callimachus config set engine.url "$ANTHROPIC_BASE_URL"'
    program(tmp_path, start.name, f'{setting}\nexec "$@"')
    run = agents.run
    monkeypatch.setattr(agents, "run", lambda _, *words, **more: run(start, tmp_path / "bin/codex", *words, **more))
    cited = f"It was the okapi [thread {cli.threads()[0]['id'][:8]}]."
    answer = {"when": "output_config", "text": json.dumps({"found": True, "answer": cited})}

    assert "there is no key" in agents.codex("Go on", steps=[ASK, answer])[-1]
    cli("install", "--yes", "--only", "codex", "--no-command")
    assert "It was the okapi" in agents.codex("Go on", steps=[ASK, answer])[-1]
    wait_for_worker()
    ours = [*stage.folder().rglob("*"), *(home / ".codex/plugins").rglob("*"), home / ".codex/config.toml"]
    assert not [path for path in ours if path.is_file() and KEY.encode() in path.read_bytes()]

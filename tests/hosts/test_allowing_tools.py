"""`install allow-tools` lets Claude Code call the tools that only read, and takes back only what it added."""

import json
import re

import pytest

from builders import COMMAND, ROOT, Claude
from callimachus import core
from callimachus.hosts.doctor import starting
from callimachus.hosts.install import allowing
from callimachus.hosts.install.plugin_step import PluginStep
from callimachus.store import backup_log
from callimachus.upkeep.backup import automatic
from installing import empty_path, program
from mcp_client import ask

PLUGIN, PLAIN = "mcp__plugin_callimachus_callimachus", "mcp__callimachus"
OWN = f'{{\n  "permissions": {{"allow": ["Bash(ls)", "{PLUGIN}__get_thread"]}},\n  "model":   "mine"\n}}\n'


@pytest.fixture
def settings(home):
    (home / ".claude").mkdir(exist_ok=True)
    return home / ".claude/settings.json"


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    program(empty_path(tmp_path, monkeypatch), "claude", "")


def allowed(settings):
    return json.loads(settings.read_text())["permissions"]["allow"]


def test_only_the_tools_that_read_and_call_no_model_are_allowed(settings, cli):
    assert not cli("install", "allow-tools")["applied"] and not settings.exists()
    cli("install", "allow-tools", "--yes")
    offered = {tool.name: tool.annotations for tool in ask(lambda client: client.list_tools())}
    harmless = [name for name, hints in offered.items() if hints.read_only_hint and not hints.open_world_hint]
    assert sorted(allowed(settings)) == sorted(f"{PLUGIN}__{name}" for name in harmless)
    assert not {"ask_history", "record_rule", "settle_review"} & set(harmless)
    assert set(re.findall(rf"{PLUGIN}__\w+", (ROOT / "docs/install.md").read_text())) < set(allowed(settings))
    assert not cli("install", "allow-tools", "--yes")["applied"]
    cli("install", "allow-tools", "--undo", "--yes")
    assert not settings.exists()


@pytest.mark.parametrize("before", [OWN, '{"model": "mine"}', '{"model": "mine", "permissions": {"allow": []}}'])
@pytest.mark.parametrize("way_back", [("allow-tools", "--undo"), ("uninstall",)])
@pytest.mark.parametrize("model", ["mine", "edited"])
def test_only_what_was_added_is_taken_back(before, way_back, model, settings, cli, stand_ins):
    settings.write_text(before)
    cli("install", "allow-tools", "--yes")
    assert len(allowed(settings)) == len(set(allowed(settings))) >= len(allowing.reading_tools())
    settings.write_text(settings.read_text().replace("mine", model))
    cli("install", *way_back, "--yes")
    assert json.loads(settings.read_text()) == json.loads(before.replace("mine", model))
    assert model == "edited" or settings.read_text() == before


def test_an_update_adds_a_new_tool_but_none_that_the_user_took_out(settings, cli, stand_ins, monkeypatch):
    cli("install", "allow-tools", "--yes")
    settings.write_text(json.dumps({"permissions": {"allow": allowed(settings)[1:]}}))
    before, tools = allowed(settings), allowing.reading_tools()
    monkeypatch.setattr(allowing, "reading_tools", lambda: [*tools, "newer"])
    cli("install", "--yes")
    assert allowed(settings) == [*before, f"{PLUGIN}__newer"]


def test_an_install_offers_it_and_yes_does_not_cover_it(settings, cli, stand_ins):
    assert "install allow-tools" in cli("install", "--yes")["notice"]
    assert not settings.exists()
    settings.write_text(json.dumps({"permissions": {"allow": [PLUGIN]}}))
    assert "allow-tools" not in cli("install", "--yes")["notice"]


@pytest.mark.parametrize("text", ['{"permissions": {"allow": "all"}}', "{"])
def test_broken_settings_are_refused_and_left(text, settings, cli):
    settings.write_text(text)
    result = cli.run("install", "allow-tools", "--yes")
    assert (result.status, settings.read_text()) == (1, text) and "settings.json" in result.err
    assert not (core.data_dir() / "install").exists()


@pytest.mark.parametrize("server", [PLUGIN, PLAIN])
def test_the_real_claude_code_then_searches_and_still_does_not_record(server, agents, home, repo, cli):
    Claude(home, "earlier", cwd=home).ask("Why do exports stall?").say("The narwhal queue was full.")
    if server == PLAIN:
        agents.run("claude", "plugin", "uninstall", "callimachus@callimachus")
        agents.run("claude", "mcp", "add", "callimachus", "--", *COMMAND, "mcp")
    search = {"tool": f"{server}__search_threads", "input": {"query": "exports stall"}}
    record = {"tool": f"{server}__record_decision", "input": {"text": "Feed the walrus"}}

    def finds():
        return "narwhal" in agents.run("claude", "-p", "Go on", steps=[search, record])[-1]

    assert not finds()
    cli("install", "allow-tools", "--yes")
    assert finds()
    assert cli("memory")["decisions"] == []


def test_doctor_says_when_a_search_is_not_allowed(settings, cli, stand_ins, monkeypatch):
    monkeypatch.setattr(starting, "server_trouble", lambda *_: None)
    monkeypatch.setattr(starting, "hook_trouble", lambda *_: None)

    def is_advised():
        return any("allow-tools" in (finding["fix"] or "") for finding in cli("doctor")["results"])

    assert not is_advised()
    cli("install", "--yes")
    monkeypatch.setattr(PluginStep, "present", lambda _: True)  # The stand-in for `claude` writes nothing.
    assert is_advised()
    settings.write_text(json.dumps({"permissions": {"allow": [f"{PLUGIN}__search_threads"]}}))
    assert not is_advised()


def test_an_uninstall_names_the_automatic_backups_that_stay(settings, home, cli, stand_ins):
    Claude(home, "one").ask("Why the walrus?").say("For its tusks.")
    cli("install", "--yes")
    automatic.keep_up()
    assert backup_log.automatic_folder().name in cli("install", "uninstall", "--yes")["notice"]

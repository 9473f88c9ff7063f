"""Disputes and pinned facts are the user's to settle, and an agent is told what to ask for."""

import re
import shlex

import pytest

from builders import repository
from facts import decide, in_force, repo_text
from mcp_client import call


@pytest.fixture
def as_agent(cli, monkeypatch):
    def run(*words, variable="CODEX_THREAD_ID"):
        with monkeypatch.context() as inside:
            inside.setenv(variable, "1")
            inside.setattr("os.isatty", lambda descriptor: False)
            return cli.run(*words)

    return run


def command_in(text):
    return shlex.split(re.search("`callimachus (.+?)`", text)[1])


@pytest.mark.parametrize("words", ["memory pin ID --remove", "memory hide ID", "memory undo ID", "forget ID --yes"])
@pytest.mark.parametrize("how", [[], ["--private"], ["--global"]])
def test_a_pinned_fact_is_the_users(words, how, repo, cli, as_agent):
    id = cli("memory", "pin", decide(cli, "Use tabs", *how))["id"]
    before = cli("memory"), repo_text(repo)
    refused = as_agent(*words.replace("ID", id).split())
    assert (refused.status, (cli("memory"), repo_text(repo))) == (1, before)
    cli(*command_in(refused.err), *["--yes"] * words.startswith("forget"))
    assert not [fact for fact in cli("memory")["decisions"] if fact["pinned"]]


def test_nor_can_an_agent_reach_it_indirectly(repo, cli, as_agent):
    old = decide(cli, "Use spaces")
    cli("memory", "pin", decide(cli, "Use tabs", "--replaces", old))
    cli("memory", "pin", decide(cli, "Mine", "--private"))
    for words in (["memory", "undo", old], ["remember", "decision", "Mine"], ["forget", "--project", repo, "--yes"]):
        assert "only the user" in as_agent(*words).err
    assert in_force(cli) == ["Mine", "Use tabs"]


@pytest.mark.parametrize("variable", ["CLAUDE_CODE_SESSION_ID", "CLAUDECODE", "CURSOR_AGENT", "GEMINI_CLI", "AI_AGENT"])
def test_an_agent_cannot_settle_its_own_dispute(variable, repo, cli, as_agent):
    mine = cli("memory", "pin", decide(cli, "My way"))["id"]
    as_agent("memory", "edit", mine, "Agent's way", variable=variable)
    [waiting] = cli("memory", "review")["results"]
    for words in (["keep"], ["review", "keep"], ["undo"], ["hide"]):
        assert "only the user" in as_agent("memory", *words, waiting["id"], variable=variable).err
    assert in_force(cli) == ["My way"]


def test_a_proposal_through_mcp_names_the_command_that_accepts_it(repo, home, cli):
    mine = cli("memory", "pin", decide(cli, "My way", "--global"))["id"]
    notice = call("record_decision", text="Agent's way", replaces=mine)["notice"]
    assert in_force(cli) == ["My way"]
    cli(*command_in(notice))
    assert cli("memory", "--project", repository(home / "other"))["decisions"][0]["text"] == "Agent's way"


def test_an_agent_still_looks_after_ordinary_facts(repo, cli, as_agent):
    id = decide(cli, "Use tabs")
    assert as_agent("memory", "hide", id).status == as_agent("memory", "undo", id).status == 0
    assert cli("decisions")["results"][0]["origin"] == "agent"


def test_an_editors_terminal_is_the_users(repo, cli, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    monkeypatch.setattr("os.isatty", lambda descriptor: descriptor == 0)
    assert cli("remember", "decision", "Use tabs")["origin"] == "user"


@pytest.mark.parametrize("words", ["remember decision Spaces --replaces ID", "memory edit ID Spaces"])
def test_an_agent_only_proposes_a_change_for_every_project(words, repo, home, cli, as_agent):
    def elsewhere():
        return [fact["text"] for fact in cli("memory", "--project", other)["decisions"] if fact["in_force"]]

    other = repository(home / "other")
    proposed = as_agent(*words.replace("ID", decide(cli, "Tabs", "--global")).split())
    assert elsewhere() == ["Tabs"]
    cli(*command_in(proposed.out + proposed.err))
    assert elsewhere() == ["Spaces"]

"""The managed block gives rules as a briefing does, and only the published ones."""

import json

import pytest

from callimachus.memory import notes
from callimachus.text import frame


@pytest.fixture
def rule(repo, cli):
    """The id of a published rule that guards a command. Beside it are a private rule, a global one and a decision."""
    id = cli("remember", "rule", "Ask before you push", "--command", "git push*", "--guard")["id"]
    cli("memory", "publish", id)
    cli("memory", "pin", id)
    cli("remember", "rule", "Call me Zebrafish", "--private")
    cli("remember", "rule", "Answer like an okapi", "--global")
    cli("remember", "decision", "Prices are kept in cents")
    cli("agents", "--file", "CLAUDE.md")
    return id


def become_a_teammate(home, monkeypatch):
    monkeypatch.setenv("CALLIMACHUS_HOME", str(home / "teammate"))


def test_published_rules_are_to_be_kept_to_and_no_other_is_there(rule, home, repo, cli, fire, monkeypatch):
    block = (repo / "CLAUDE.md").read_text()
    line = f"- [repository rule {rule[:8]}, for git push*] Ask before you push"
    assert line in block
    assert notes.opening_for([line, "- a decision"]) in block
    for absent in (frame.CAUTION, "Zebrafish", "okapi"):
        assert absent not in block
    become_a_teammate(home, monkeypatch)
    assert not cli("agents")["results"][0]["changed"]
    assert line in json.dumps(fire(host="codex"))  # It does not load this file.


def test_beside_the_block_only_the_users_own_rules_are_repeated(rule, home, fire, monkeypatch):
    told = json.dumps(fire())
    assert f"[rule {rule[:8]}" in told and "Zebrafish" in told
    become_a_teammate(home, monkeypatch)
    assert "Ask before you push" not in json.dumps(fire())


def test_a_rule_that_is_withdrawn_or_forgotten_does_not_stay_in_force(rule, repo, cli, fire):
    block = (repo / "CLAUDE.md").read_text()
    cli("agents", "--file", "notes.md")
    cli("forget", rule, "--yes")
    assert "Ask before" not in (repo / "CLAUDE.md").read_text() + (repo / "notes.md").read_text()
    (repo / "CLAUDE.md").write_text(block)
    assert f"no longer hold:\\n{rule[:8]}" in json.dumps(fire())

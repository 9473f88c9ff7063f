"""How soon the agents delete their transcripts, and having Claude Code keep them for a year."""

import json

import pytest

from builders import Claude, tree
from callimachus import core
from callimachus.store import archive


@pytest.fixture(autouse=True)
def settings(home, monkeypatch):
    monkeypatch.setenv("PATH", str(home))
    return core.private_dir(home / ".claude") / "settings.json"


def keep(cli, *words):
    return cli("install", "keep-transcripts", "--yes", *words)


def retention(cli):
    found = json.loads(cli.run("doctor", "--json").out)["results"]
    return {each["details"].get("agent"): each for each in found if each["check"] == "retention"}


@pytest.mark.parametrize("before", [None, b"{}", b'\xef\xbb\xbf{\r\n\t"cleanupPeriodDays": 7,\r\n\t"a": [1,2]\r\n}'])
def test_there_and_back(before, settings, home, cli):
    if before:
        (home / "dotfile").write_bytes(before)
        settings.symlink_to(home / "dotfile")
    original = tree(home)
    assert "keep-transcripts" in retention(cli)["claude-code"]["fix"]
    assert not cli("install", "keep-transcripts")["applied"]
    assert tree(home) == original
    assert (keep(cli)["applied"], keep(cli)["applied"]) == (True, False)
    assert json.loads(settings.read_bytes())["cleanupPeriodDays"] == 365
    assert retention(cli)["claude-code"]["state"] == "ok"
    assert keep(cli, "--undo")["applied"]
    assert tree(home) == original


def test_a_longer_period_is_never_lowered(settings, cli):
    keep(cli)
    settings.write_text('{"cleanupPeriodDays": 9999}')
    assert (keep(cli)["applied"], keep(cli, "--undo")["applied"]) == (False, False)
    assert settings.read_text() == '{"cleanupPeriodDays": 9999}'


@pytest.mark.parametrize("before", [{}, {"cleanupPeriodDays": 7}])
def test_undoing_keeps_later_edits_and_archives_first(before, settings, home, cli):
    settings.write_text(json.dumps(before))
    keep(cli)
    settings.write_text('{"cleanupPeriodDays": 365, "model": "opus"}')
    Claude(home, "old", days_ago=90).ask("Why the walrus?")
    assert "will then delete" in cli.run("install", "keep-transcripts", "--undo").out
    keep(cli, "--undo")
    assert json.loads(settings.read_text()) == {**before, "model": "opus"}
    assert len(archive.all_sizes()) == 1


@pytest.mark.parametrize("words", [("uninstall",), ("install", "uninstall")])
def test_uninstalling_the_year_names_the_way_back(words, settings, cli):
    keep(cli)
    assert "install keep-transcripts --undo" in cli.run(*words, "keep-transcripts", "--yes").err
    assert json.loads(settings.read_text()) == {"cleanupPeriodDays": 365}


def test_uninstalling_leaves_the_year(settings, cli):
    keep(cli)
    core.private_dir(core.data_dir() / "plugin")
    assert "keep-transcripts --undo" in cli("install", "uninstall", "--yes")["notice"]
    assert json.loads(settings.read_text()) == {"cleanupPeriodDays": 365}


@pytest.mark.parametrize("text", ["{broken", '{"cleanupPeriodDays": "never"}'])
def test_broken_settings_are_left_alone(text, settings, cli):
    settings.write_text(text)
    assert "correct it" in cli.run("install", "keep-transcripts", "--yes").err
    assert "correct it" in retention(cli)["claude-code"]["fix"]
    assert settings.read_text() == text


@pytest.mark.parametrize("words", [["--undo"], ["keep-transcripts", "--only", "codex"]])
def test_bad_usage(words, cli):
    assert cli.run("install", *words).status == 2


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ({}, "after 30 days"),
        ({"maxAge": "2w", "maxCount": 50}, "after 14 days and beyond the newest 50"),
        ({"enabled": False}, "keep its transcripts"),
        ({"maxAge": "soon"}, "not a period"),
    ],
)
def test_the_other_agents(rule, text, home, cli):
    core.replace_file(home / ".gemini/settings.json", json.dumps({"general": {"sessionRetention": rule}}).encode())
    (home / ".codex").mkdir()
    found = retention(cli)
    assert text in found["gemini"]["text"]
    assert found[None]["details"]["agents"] == ["codex"]

"""The readers and the installer find an agent by one rule, wherever its variables and the system put it."""

import os
import sys
from pathlib import Path

import pytest

from builders import tree
from callimachus import core, sources
from callimachus.hosts import agents
from callimachus.hosts.install import stage
from callimachus.sources import folders
from installing import empty_path, states

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in programs are shell scripts")

CHOICES = [
    (name, choice)
    for name in agents.NAMES
    for place in dict.fromkeys(folders.PLACES[name].history + folders.PLACES[name].settings)
    for choice in place.split("|")
    if not choice.startswith(("<project>", "<windows>", "<local>"))
]
ROO = "data/User/globalStorage/rooveterinaryinc.roo-cline"
ZOO = "data/User/globalStorage/zoocodeorganization.zoo-code"


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    return empty_path(tmp_path, monkeypatch)


def written(data):
    return [change["path"] for result in data["results"] for change in result["changes"]]


@pytest.mark.parametrize(("name", "choice"), CHOICES)
def test_each_place_shows_its_host_and_is_read_or_written(name, choice, home, cli, monkeypatch):
    start, _, rest = choice.partition("/")
    starts = {"~": home, "<editor>": home / ".vscode-server/data/User", "<config>": Path(folders.desktop_config())}
    if start not in starts:
        monkeypatch.setenv(start[1:], str(home / "moved"))
    folder = starts.get(start, home / "moved") / rest
    assert name not in states(cli("install", "status"))
    folder.mkdir(parents=True)
    for sign in folders.PLACES[name].signs[-1:]:
        (folder / sign).touch()
    assert name in states(cli("install", "status"))
    read = sources.named(name).roots() if name in sources.SOURCES else []
    assert str(folder) in (read or folders.history(name)) + agents.load(name).folders()


def test_no_host_or_source_has_a_rule_of_its_own():
    assert set(folders.PLACES) <= {*sources.SOURCES, *agents.NAMES}
    for host in agents.every():
        assert host.folders() == folders.settings(host.name), host.name


@pytest.mark.parametrize(
    ("name", "variable", "config"),
    [
        ("qwen", "QWEN_HOME", "settings.json"),
        ("cline", "CLINE_DIR", "data/settings/cline_mcp_settings.json"),
        ("cline", "CLINE_DATA_DIR", "settings/cline_mcp_settings.json"),
        ("crush", "CRUSH_GLOBAL_CONFIG", "crush.json"),
        ("goose", "GOOSE_PATH_ROOT", "config/config.yaml"),
    ],
)
def test_a_variable_moves_the_install_and_what_went_to_the_usual_folder_still_goes(
    name, variable, config, home, cli, monkeypatch
):
    before = tree(home)
    cli("install", "--yes", "--only", name)  # Where earlier releases put it, whatever the variable said.
    monkeypatch.setenv(variable, str(home / "moved"))
    assert states(cli("install", "status", "--only", name)) == {name: "not installed"}
    assert states(cli("install", "uninstall", "--dry-run")) == {name: "installed"}
    cli("install", "--yes", "--only", name)
    assert "callimachus" in (home / "moved" / config).read_text()
    assert states(cli("install", "uninstall", "--yes")) == {name: "removed"}
    assert tree(home) == before


@pytest.mark.parametrize(
    ("folder", "config"),
    [
        (".config/devin", "mcp_config.json"),
        (".codeium/windsurf", "mcp_config.json"),
        (f".vscode-server/{ROO}", "settings/mcp_settings.json"),
        (f".cursor-server/{ZOO}", "settings/mcp_settings.json"),
    ],
)
def test_successors_and_remote_editors(folder, config, home, cli):
    (home / folder).mkdir(parents=True)
    assert str(home / folder / config) in written(cli("install", "--dry-run"))


def test_an_agent_with_history_and_no_settings_yet_is_wired(home, cli):
    (home / ".local/share/goose/sessions").mkdir(parents=True)
    assert written(cli("install", "--dry-run")) == [str(home / ".config/goose/config.yaml")]


def test_antigravity_is_not_gemini_cli(home, cli):
    for name in ("antigravity/mcp_config.json", "antigravity-cli/settings.json", "config/hooks.json", "GEMINI.md"):
        core.replace_file(home / ".gemini" / name, b"{}")
    assert "gemini" not in states(cli("install", "status"))
    (home / ".gemini/tmp").mkdir()
    assert "gemini" in states(cli("install", "status"))


def test_on_windows_goose_and_devin_keep_their_settings_in_appdata(home, monkeypatch):
    monkeypatch.setenv("APPDATA", str(home / "Roaming"))
    assert folders.settings("goose") == [str(home / ".config/goose")]  # WSL can pass the variable on.
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        goose, left = folders.settings("goose"), folders.overridden_settings("goose")
        devin = folders.settings("windsurf")
    assert (goose, left) == ([str(home / "Roaming/Block/goose/config")], [str(home / ".config/goose")])
    assert os.path.join(home, "Roaming", "devin") in devin


def test_an_uninstall_finds_every_profile_that_was_wired(home, cli, monkeypatch):
    before = tree(home)
    for profile in ("work", "play"):
        with monkeypatch.context() as patch:
            patch.setenv("QWEN_HOME", str(home / profile))
            cli("install", "--yes", "--only", "qwen", "--no-command")
    with monkeypatch.context() as patch:
        patch.setenv("QWEN_HOME", str(home / "play"))
        cli("install", "uninstall", "--yes", "--only", "qwen")
    assert not (home / "play").exists() and "callimachus" in (home / "work/settings.json").read_text()
    assert stage.folder().exists()
    assert states(cli("install", "uninstall", "--yes")) == {"qwen": "removed"}
    assert tree(home) == before and not stage.folder().exists() and not (core.data_dir() / "install").exists()

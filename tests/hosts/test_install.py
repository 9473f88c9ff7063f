"""The installer. PATH never holds a real agent, except those that TEST_AGENTS names."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import ROOT, Claude, tree
from callimachus import core
from callimachus.hosts.install import stage
from callimachus.hosts.install.document import JSONC, YAML, Document
from callimachus.hosts.install.uv import FetchFailed, fetch
from installing import empty_path, program, states

UV, NODE = shutil.which("uv"), shutil.which("node")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in programs are shell scripts")

FOREIGN = {"hooks": [{"type": "command", "command": "echo mine"}]}
CONFIGS = {
    ".gemini/settings.json": f'{{\n\t// mine\n\t"hooks": {{"SessionStart": [{json.dumps(FOREIGN)}]}} // too\n}}\n',
    ".copilot/mcp-config.json": '\ufeff{\r\n  "mcpServers": {\r\n    "other": {"command": "a//b"}\r\n  }\r\n}',
    ".config/opencode/opencode.jsonc": '{\n  /* mine */\n  "mcp": {\n    "other": {},\n  },\n}\n',
    ".config/goose/config.yaml": "# mine\nextensions:\n    other:\n        cmd: x  # too\n\n# last\nmodel: m\n",
    ".codeium/windsurf/mcp_config.json": "",
    ".qwen/settings.json": '{"a": 1}',
}


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    return empty_path(tmp_path, monkeypatch)


@pytest.fixture
def agents(home):
    for name, text in CONFIGS.items():
        core.replace_file(home / name, text.encode())
    for name in (".cursor", ".cline/data", ".config/crush"):
        (home / name).mkdir(parents=True)


def test_uninstall_is_a_command_too(cli):
    assert cli.run("uninstall").out == cli.run("install", "uninstall").out != ""


def test_there_and_back(agents, home, cli, tmp_path):
    Claude(home, "one").ask("Why cap the retries?").say("Because of the walrus.")
    (home / ".qwen/settings.json").rename(home / "dotfile")
    (home / ".qwen/settings.json").symlink_to(home / "dotfile")
    (home / "dotfile").chmod(0o666)
    before = tree(home)
    first = states(cli("install", "--yes"))
    assert first.pop("claude-code") == "skipped"
    assert list(first.values()) == ["installed"] * 9
    assert "--lean" in (home / "dotfile").read_text()
    assert f"--script {home}/.cursor/plugins/local/callimachus/plugins/worker.py" in (tmp_path / "uv.log").read_text()
    assert json.loads((stage.folder() / "plugins/codex/mcp.json").read_text())["mcpServers"]["callimachus"][
        "command"
    ] == str(tmp_path / "bin/uv")
    stamps = {path: core.stamp(path) for path in [*tree(home), *tree(stage.folder())]}
    assert not any(result["changes"] for result in cli("install", "--yes")["results"])
    assert stamps == {path: core.stamp(path) for path in stamps}
    assert states(cli("install", "status"))["goose"] == "installed"
    cli("install", "uninstall", "--yes", "--only", "goose")
    assert stage.folder().exists()
    cli("install", "uninstall", "--yes")
    assert tree(home) == before
    assert not stage.folder().exists() and not (core.data_dir() / "install").exists()
    assert any((core.data_dir() / "archive").iterdir())


def test_later_edits_survive_an_update_and_an_uninstall(agents, home, cli, path, monkeypatch):
    cli("install", "--yes")
    for name in CONFIGS:
        (home / name).write_bytes((home / name).read_bytes().replace(b"mine", b"edited").replace(b"a//b", b"c"))
    monkeypatch.setenv("UV", str((path / "uv").rename(path / "moved")))
    assert states(cli("install", "status"))["gemini"] == "out of date"
    cli("install", "--yes")
    cli("install", "uninstall", "--yes")
    for name, text in CONFIGS.items():
        left = (home / name).read_bytes().decode()
        assert "".join(left.split()) == "".join(text.replace("mine", "edited").replace("a//b", "c").split())


@pytest.mark.parametrize("text", ['{"a": 1,}', "[]", '{"mcpServers": []}', '{"a": 1, "a": 2}'])
def test_a_broken_config_costs_only_its_agent(text, agents, home, cli):
    (home / ".copilot/mcp-config.json").write_text(text)
    before = tree(home / ".copilot")
    result = cli.run("install", "--yes", "--json")
    assert result.status == 1 and "Copilot CLI" in result.err and "mcp-config.json" in result.out
    assert states(json.loads(result.out))["qwen"] == "installed"
    assert tree(home / ".copilot") == before


@pytest.mark.parametrize("words", ["", "--dry-run --yes", "status", "uninstall --yes", "--demo --yes"])
def test_looking_changes_and_runs_nothing(words, agents, cli, path, tmp_path):
    for name in ("claude", "codex"):
        program(path, name, f'echo > "{tmp_path}/ran"')
    before = tree(tmp_path)
    assert not cli("install", *words.split()).get("applied")
    assert tree(tmp_path) == before


def test_a_folder_that_is_not_ours_is_left(home, cli):
    core.replace_file(home / ".cursor/plugins/local/callimachus/mine", b"work")
    before = tree(home)
    assert cli.run("install", "--yes").status == 1
    cli("install", "uninstall", "--yes")
    assert tree(home) == before


def test_folders_that_were_made_for_two_agents_go_with_the_last(home, cli):
    cli("install", "--yes", "--only", "gemini,antigravity,goose,crush")
    cli("install", "uninstall", "--yes")
    assert tree(home) == {}


def test_an_agent_that_is_gone_leaves_no_copy_of_its_config_and_stops_no_uninstall(agents, home, cli):
    cli("install", "--yes")
    shutil.rmtree(home / ".qwen")
    (home / ".continue").touch()
    cli("install", "uninstall", "--yes")
    assert not stage.folder().exists() and not (core.data_dir() / "install").exists()


def test_our_server_is_still_found_after_opencode_gains_a_table_of_servers(home, cli):
    cli("install", "--yes", "--only", "opencode")
    config = home / ".config/opencode/opencode.json"
    config.write_text(config.read_text().replace('"mcp": {', '"mcp": {"servers": {"mine": {}},'))
    cli("install", "--yes")
    cli("install", "uninstall", "--yes")
    assert json.loads(config.read_text()) == {"mcp": {"servers": {"mine": {}}}}


def test_a_single_item_keeps_its_comment_when_it_becomes_a_list(home, cli):
    (home / ".aider.conf.yml").write_text("read: STYLE.md  # mine\nmodel: m\n")
    cli("install", "--yes", "--only", "aider")
    assert (home / ".aider.conf.yml").read_text().endswith('callimachus.md"]  # mine\nmodel: m\n')


def test_broken_yaml_is_reported_by_its_line():
    with pytest.raises(core.Failure, match=r"cannot start any token, at line 2\)"):
        Document(Path("config.yaml"), YAML, b"a:\n\tb: 1\n")


def test_hooks_start_from_an_awkward_folder(home, cli, path, tmp_path, monkeypatch):
    monkeypatch.setenv("CALLIMACHUS_HOME", str(home / 'it\'s "$odd"'))
    (path / "sh").symlink_to("/bin/sh")
    cli("install", "--yes", "--only", "copilot-cli")
    [hook] = json.loads((home / ".copilot/hooks/callimachus.json").read_text())["hooks"]["sessionStart"]
    subprocess.run(hook["command"], shell=True, check=True)
    assert f"{stage.folder()}/plugins/claude-code/hook.py --prepare " in (tmp_path / "uv.log").read_text()
    assert hook["command"].endswith(" copilot-cli start --event sessionStart || exit 0")
    assert "'copilot-cli' 'start' '--event' 'sessionStart'" in hook["powershell"]


def test_a_variable_that_the_user_gave_our_server_is_kept(home, cli):
    entry = {"command": "old", "env": {"CALLIMACHUS_PROJECT": "/work"}}
    core.replace_file(home / ".qwen/settings.json", json.dumps({"mcpServers": {"callimachus": entry}}).encode())
    cli("install", "--yes", "--only", "qwen")
    variables = json.loads((home / ".qwen/settings.json").read_text())["mcpServers"]["callimachus"]["env"]
    assert variables.items() >= {"CALLIMACHUS_PROJECT": "/work", "PYTHONHOME": "", "PYTHONPATH": ""}.items()


@pytest.mark.parametrize("text", ["", "# c", "a: 1", "x:\nb: 1\n", "x: {}\n", "x: ~ # c\n", "x:\n  o: |\n    t\nb: 1"])
def test_yaml_shapes(text):
    document = Document(Path("config.yaml"), YAML, text.encode())
    for value in (1, 2):
        document.put(("x", "callimachus"), {"args": [value]})
    assert document.data["x"]["callimachus"] == {"args": [2]}
    document.drop(("x", "callimachus"))
    assert "callimachus" not in document.text and ("# c" in text) == ("# c" in document.text)


def test_a_yaml_edit_leaves_every_other_byte():
    text = "---\r\nx:\r\n  o:   { on: True, off: ~ }\r\n  p:\r\n      - a\r\n\r\n# About the model\r\nmodel: m"
    document = Document(Path("config.yaml"), YAML, text.encode())
    document.put(("x", "callimachus"), {"args": [1]})
    document.drop(("x", "callimachus"))
    assert document.text == text


def test_a_config_in_utf_16_is_refused():
    with pytest.raises(core.Failure, match="not UTF-8"):
        Document(Path("config.json"), JSONC, "{}".encode("utf-16"))


def test_a_uv_that_cannot_be_fetched_has_a_cause_and_a_remedy(path, tmp_path, monkeypatch):
    program(path, "python", "echo no venv here >&2; exit 1")
    monkeypatch.setattr(sys, "executable", str(path / "python"))
    with pytest.raises(FetchFailed, match=r"^cannot fetch uv \(no venv here\); install it yourself"):
        fetch(tmp_path / "uv")


@given(st.dictionaries(st.text('a/*",}'), st.lists(st.text('a/*",]\\'))), st.sampled_from([None, 0, 4]))
def test_json_edits_cancel_out(data, indent):
    document = Document(Path("config.json"), JSONC, json.dumps(data, indent=indent).encode())
    document.put(("ours", "hooks", 0), {"b": [1]})
    for key in [*data, "ours"]:
        document.drop((key,))
    assert json.loads(document.text) == {}


def test_the_header_is_part_of_the_projects_dependencies():
    header = (ROOT / "install.py").read_text().split("# ///")[1].removeprefix(" script").replace("\n# ", "\n")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(tomllib.loads(header)["dependencies"]) <= set(project["dependencies"])


@pytest.mark.parametrize("origin", ["script", "wheel"])
def test_from_outside_the_environment(origin, uv, home, tmp_path):
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/uv").symlink_to(UV)
    (home / ".qwen").mkdir()
    (tmp_path / "bin/uv").unlink()
    for name in ("realpath", "dirname"):  # uv's launchers use them.
        (tmp_path / "bin" / name).symlink_to(shutil.which(name, path=os.defpath))
    command = [os.path.realpath(sys.executable), "-S", ROOT / "install.py"]
    if origin == "wheel":  # By way of the sdist.
        subprocess.run([UV, "build", "-q", "-o", tmp_path / "dist", ROOT], check=True)
        command = [UV, "tool", "run", "-q", "--from", *(tmp_path / "dist").glob("*.whl"), "callimachus", "install"]
    subprocess.run([*command, "--yes"], check=True)
    assert all((stage.folder() / name).is_file() for name in stage.contents("uv") if "shared/" not in name)
    assert not {"bundle", "__pycache__", ".venv", "tests"} & {path.name for path in tree(stage.folder())}
    subprocess.run([sys.executable, stage.folder() / "plugins/claude-code/server.py", "--help"], check=True)


@pytest.fixture
def real_commands(path, monkeypatch):
    if not os.environ.get("TEST_AGENTS"):
        pytest.skip("TEST_AGENTS names no folder of agent programs")
    for name in ("claude", "codex"):
        (path / name).symlink_to(Path(os.environ["TEST_AGENTS"], name).resolve())
    (path / "node").symlink_to(NODE)
    for name in ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"):
        monkeypatch.setenv(name, "1")


@pytest.mark.parametrize("is_moved_at_the_end", [False, True])
def test_the_real_plugin_commands_unwire_every_profile(is_moved_at_the_end, real_commands, home, cli, monkeypatch):
    cli("install", "--yes")
    with monkeypatch.context() as patch:
        for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
            patch.setenv(name, str(home / name))
        cli("install", "--yes")
        cli("install", "allow-tools", "--yes")
        if not is_moved_at_the_end:
            patch.undo()
        assert states(cli("install", "uninstall", "--yes")) == {"claude-code": "removed", "codex": "removed"}
    configs = [*home.glob("*/settings.json"), *home.glob("*/config.toml"), *home.glob("*/plugins/*.json")]
    assert [path for path in configs if "callimachus" in path.read_text()] == []
    assert not stage.folder().exists() and not (home / ".claude/.claude.json").exists()


@pytest.mark.parametrize("edited", [False, True])
def test_the_real_plugin_commands(edited, real_commands, home, cli):
    settings, config = home / ".claude/settings.json", home / ".codex/config.toml"
    core.replace_file(settings, b'{"model":   "mine"}')
    core.replace_file(config, b'# kept\nmodel = "mine"\n')
    first = cli("install", "--yes")
    assert states(first) == states(cli("install", "status")) == {"claude-code": "installed", "codex": "installed"}
    assert "trust" in first["notice"]
    assert not any(result["changes"] for result in cli("install", "--yes")["results"])
    [script] = (home / ".codex/plugins/cache").rglob("launch.sh")
    script.write_text("older")
    cli("install", "--yes")
    assert script.read_text() != "older"
    if edited:
        for file in (settings, config):
            file.write_text(file.read_text().replace("mine", "new"))
    assert set(states(cli("install", "uninstall", "--yes")).values()) == {"removed"}
    if edited:
        assert json.loads(settings.read_text()) == {"model": "new"}
    else:
        assert settings.read_text() == '{"model":   "mine"}'
    assert config.read_text() == f'# kept\nmodel = "{"new" if edited else "mine"}"\n'
    assert not list(home.rglob("*callimachus*"))

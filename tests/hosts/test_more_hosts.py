"""What is special in wiring Droid, Antigravity, Hermes, Continue, Aider and the hosts with a bridge.

No agent program runs here. test_wired_hosts.py runs those that can be installed.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from builders import ROOT, Claude, git, tree, wait_for_worker
from callimachus import core
from callimachus.hosts.agents import launch_lines
from callimachus.hosts.install import stage
from callimachus.hosts.install.document import YAML, Document
from installing import empty_path, program, states
from launching import run_line, shell_words, wait_for_builds

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in programs are shell scripts")

MINE = [{"hooks": [{"type": "command", "command": "echo mine"}]}]
CONFIGS = {
    ".factory/settings.json": json.dumps({"hooks": {"Stop": MINE}}),
    ".factory/hooks.json": json.dumps({"SessionStart": MINE}),
    ".gemini/config/hooks.json": '{"mine": {"Stop": []}}',
    ".hermes/config.yaml": "# mine\nplugins:\n  enabled:\n  - other  # too\nmcp_servers: {}\n",
    ".continue/config.yaml": "name: mine\nmcpServers:\n  - name: other\n    command: x\n\n# last\nrules: []\n",
    ".aider.conf.yml": "read: [mine.md]\n",
    ".pi/agent/mcp.json": '{"mcpServers": {"mine": {}}}',
    ".config/kilo/kilo.jsonc": "{\n  // mine\n}\n",
}


@pytest.fixture
def path(tmp_path, monkeypatch):
    return empty_path(tmp_path, monkeypatch)


def write(home, configs):
    for name, text in configs.items():
        core.replace_file(home / name, text.encode())


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("on_windows", [False, True])
def test_there_and_back(is_edited, on_windows, home, cli, path, monkeypatch):
    monkeypatch.setattr(launch_lines, "is_windows", lambda: on_windows)
    write(home, CONFIGS)
    (home / ".aider").mkdir()
    before = tree(home)
    wired = dict.fromkeys(["kilo", "droid", "pi", "hermes", "antigravity", "continue", "aider"], "installed")
    assert states(cli("install", "--yes")) == states(cli("install", "status")) == wired
    assert not any(result["changes"] for result in cli("install", "--yes")["results"])
    if is_edited:
        write(home, {name: (home / name).read_text().replace("mine", "edited") for name in CONFIGS})
        monkeypatch.setenv("UV", str((path / "uv").rename(path / "moved")))
        assert states(cli("install", "--yes")) == wired
        [_, ours] = yaml.safe_load((home / ".continue/config.yaml").read_text())["mcpServers"]
        assert (ours["name"], ours["command"]) == ("callimachus", str(path / "moved"))
    cli("install", "uninstall", "--yes")
    if is_edited:
        for name, text in CONFIGS.items():
            assert "".join((home / name).read_text().split()) == "".join(text.replace("mine", "edited").split())
        write(home, CONFIGS)
    assert tree(home) == before


def droid_events(home, name):
    """How many hooks each event has in one of Droid's files."""
    config = json.loads((home / ".factory" / name).read_text())
    return {event: len(groups) for event, groups in config.get("hooks", config).items()}


def test_droids_file_of_hooks_is_never_made_and_hides_no_hook_of_the_users(home, cli, path):
    write(home, {".factory/settings.json": CONFIGS[".factory/settings.json"]})
    cli("install", "--yes")
    assert not (home / ".factory/hooks.json").exists()
    assert droid_events(home, "settings.json")["Stop"] == 2

    write(home, {".factory/hooks.json": CONFIGS[".factory/hooks.json"]})
    assert states(cli("install", "status")) == {"droid": "out of date"}
    cli("install", "--yes")
    assert droid_events(home, "settings.json") == {"Stop": 2}
    in_file = droid_events(home, "hooks.json")
    assert (in_file["SessionStart"], in_file["UserPromptSubmit"], "Stop" in in_file) == (2, 1, False)
    assert states(cli("install", "status")) == {"droid": "installed"}


def test_hooks_that_droid_has_copied_are_removed_too(home, cli, path):
    cli("install", "--yes", "--only", "droid")
    copied = json.loads((home / ".factory/settings.json").read_text())["hooks"]
    copied["Stop"][0]["hooks"] += MINE[0]["hooks"]
    write(home, {".factory/hooks.json": json.dumps(copied)})
    cli("install", "uninstall", "--yes")
    assert json.loads((home / ".factory/hooks.json").read_text()) == {"Stop": MINE}
    assert not (home / ".factory/settings.json").exists()


def test_continue_is_given_no_config_that_would_replace_its_own(home, cli, path):
    write(home, {".continue/config.json": "{}"})
    cli("install", "--yes")
    assert not (home / ".continue/config.yaml").exists()
    assert "callimachus" in json.loads((home / ".continue/mcpServers/callimachus.json").read_text())["mcpServers"]


def test_aiders_one_file_to_read_stays(home, cli, path):
    write(home, {".aider.conf.yml": "read: mine.md\n"})
    cli("install", "--yes", "--only", "aider")
    assert yaml.safe_load((home / ".aider.conf.yml").read_text()) == {
        "read": ["mine.md", f"{home}/.aider/callimachus.md"]
    }
    assert [found["state"] for found in cli("doctor")["results"] if found["check"] == "agents"] == ["ok"]
    cli("install", "uninstall", "--yes")
    assert (home / ".aider.conf.yml").read_text() == "read: mine.md\n"


def test_the_config_that_opencode_makes_at_its_first_start_does_not_hide_our_entry(home, cli, path):
    cli("install", "--yes", "--only", "opencode")
    write(home, {".config/opencode/opencode.jsonc": "{}"})
    assert states(cli("install", "status")) == {"opencode": "installed"}
    cli("install", "uninstall", "--yes")
    assert os.listdir(home / ".config/opencode") == ["opencode.jsonc"]


WORDS = st.text("a-[, #", min_size=1, max_size=5)


@given(st.lists(WORDS | st.dictionaries(WORDS, WORDS, min_size=1), max_size=3), st.booleans(), WORDS)
def test_an_item_added_to_a_yaml_list_comes_out_without_a_trace(items, in_brackets, ours):
    text = "# first\n" + yaml.safe_dump({"x": items, "y": 1}, default_flow_style=in_brackets) + "# last\n"
    for item in (ours, {"name": ours, "args": [ours]}):
        document = Document(Path("config.yaml"), YAML, text.encode())
        document.put(("x", 0), item)
        assert yaml.safe_load(document.text) == {"x": [*items, item], "y": 1}
        document.drop(("x", len(items)))
        assert document.text == text


@pytest.mark.parametrize("on_windows", [False, True])
def test_antigravitys_lines_answer_its_documented_payloads(on_windows, home, repo, cli, uv, tmp_path, monkeypatch):
    """The line for Windows is also that of Droid and the bridges, inside one more PowerShell."""
    if on_windows:
        (tmp_path / "bin").mkdir()
        program(tmp_path / "bin", "powershell", f'exec "{shell_words("powershell")[0]}" "$@"')
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setattr(launch_lines, "is_windows", lambda: True)
    Claude(home, "stall", cwd=repo).ask("Why do exports stall?").say("The narwhal queue was full, so we doubled it.")
    git(repo, "switch", "-qc", "fix/exports")
    cli("remember", "decision", "Zoë keeps money in cents")
    cli("install", "--yes", "--only", "antigravity")
    hooks = json.loads((home / ".gemini/config/hooks.json").read_text())["callimachus"]
    typed = "<USER_REQUEST>\nExports stall again: is the narwhal queue full?\n</USER_REQUEST>\n<ADDITIONAL_METADATA>"
    steps = [{"type": "USER_INPUT", "content": "hello"}, {"type": "USER_INPUT", "content": typed}, {"type": "OTHER"}]
    (tmp_path / "transcript.jsonl").write_text("\n".join(map(json.dumps, steps)) + '\n{"type": "USER_INPUT", "con')
    monkeypatch.chdir(home / ".gemini/config")

    def fire(event, conversation="one", **fields):
        fields |= {"workspacePaths": [str(repo)], "transcriptPath": str(tmp_path / "transcript.jsonl")}
        return run_line(
            "sh", hooks[event][0]["command"], json.dumps({"conversationId": conversation, **fields}).encode()
        )

    fire("SessionStart", "has the environment built")
    wait_for_builds()
    [step] = fire("SessionStart")["injectSteps"]
    assert "Zoë keeps money in cents" in step["systemMessage"]["systemMessage"]
    assert fire("PreInvocation", invocationNum=1) == {}
    [step] = fire("PreInvocation")["injectSteps"]
    assert "so we doubled it" in step["ephemeralMessage"]
    wait_for_worker()
    shutil.rmtree(stage.folder())
    done = subprocess.run(
        hooks["PreInvocation"][0]["command"], shell=True, input=b"{}", capture_output=True, check=True
    )
    assert done.stdout == b"{}"


@pytest.mark.parametrize(
    "command",
    [
        ["no-such-program"],
        ["sh", "-c", "echo '{oops'"],
        ["sh", "-c", "echo null; exit 2"],
        ["sh", "-c", "exec sleep 600"],
    ],
)
def test_a_bridge_says_nothing_when_the_hook_is_missing_garbled_or_stuck(command):
    node = shutil.which("node") or pytest.skip("Node is not installed")
    script = (
        f"import {{ sender }} from {json.dumps((ROOT / 'plugins/bridges/hook.mjs').as_uri())}\n"
        f"const send = sender({json.dumps({'Stop': {'command': command, 'timeout': 0.5}})})\n"
        "console.log(JSON.stringify(await send('Stop', { prompt: 'x'.repeat(1e6) })))"
    )
    done = subprocess.run([node, "--input-type=module", "-e", script], capture_output=True, timeout=120, check=True)
    assert (done.stdout, done.stderr) == (b"{}\n", b"")


def test_an_upgrade_that_changes_only_a_matcher_reaches_the_config(path, home, cli):
    cli("install", "--only", "qwen", "--yes")
    settings = home / ".qwen/settings.json"
    wanted = json.loads(settings.read_text())
    settings.write_text(settings.read_text().replace("|read_file|", "|"))
    assert json.loads(settings.read_text()) != wanted
    cli("install", "--only", "qwen", "--yes")
    assert json.loads(settings.read_text()) == wanted

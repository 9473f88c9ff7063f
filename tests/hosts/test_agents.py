"""Each host is one file, and all else follows from those files."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest

from builders import ROOT
from callimachus import core, sources
from callimachus.hosts import agents
from callimachus.hosts.agents import contract
from callimachus.hosts.hooks.events import HANDLERS
from callimachus.hosts.install import plugin_json
from callimachus.memory.documents import INSTRUCTION_FILES

PACKAGE = Path(agents.__file__).parent
WITH_HOOKS = [host.name for host in agents.with_hooks()]


def test_every_hosts_file_is_registered_under_its_own_name():
    files = {path.stem for path in PACKAGE.glob("*.py")} - {"__init__", "contract", "installer", "launch_lines"}
    assert files - {"bridges"} == {type(host).__module__.rpartition(".")[2] for host in agents.every()}
    assert tuple(host.name for host in agents.every()) == agents.NAMES
    assert set(WITH_HOOKS) - set(sources.SOURCES) == {"hermes", "antigravity"}  # Their history is not read.


def test_the_plugins_json_is_what_the_hosts_files_say():
    patterns = ("plugins/*/*.json", "plugins/ignored-variables", ".*-plugin/*.json", ".agents/plugins/*.json")
    paths = [path for pattern in patterns for path in ROOT.glob(pattern)]
    committed = {path.relative_to(ROOT).as_posix(): path.read_text() for path in paths}
    assert committed == plugin_json.contents(), "run `uv run python -m callimachus.hosts.install.plugin_json`"


def test_every_moment_has_a_handler_and_a_host():
    assert {moment for host in agents.every() for moment in host.events.values()} == set(HANDLERS)
    for host in agents.every():
        assert set(host.other_events.values()) <= set(HANDLERS)
        around_tools = (contract.BEFORE_TOOL, contract.AFTER_TOOL)
        assert set(host.matchers) == {event for event, moment in host.events.items() if moment in around_tools}


def test_cursor_answers_every_event_of_claude_codes_plugin():
    for event, moment in agents.load("claude-code").events.items():
        takes_no_context = moment == contract.SUBAGENT_START
        assert agents.load("cursor").moment_of(event) == (None if takes_no_context else moment)


def test_memory_knows_every_hosts_instruction_files():
    assert {name for host in agents.every() for name in host.instruction_files} <= set(INSTRUCTION_FILES)


@pytest.mark.parametrize("name", agents.NAMES)
def test_the_doctor_reads_back_the_command_that_the_installer_writes(name):
    host, command = agents.load(name), ["uv", "run", "server.py"]
    assert host.server_command(host.server_entry(command)) == command


@pytest.mark.parametrize("name", ["goose", "nobody", "contract", ""])
def test_a_hook_is_refused_for_what_has_no_hooks(name):
    with pytest.raises(core.BadUsage, match="claude-code, codex"):
        agents.named_for_hook(name)


def test_no_other_file_tests_for_a_hosts_name():
    for path in PACKAGE.parent.rglob("*.py"):
        if path.parent.name == "agents":
            continue
        comparisons = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Compare)]
        compared = {node.value for each in comparisons for node in ast.walk(each) if isinstance(node, ast.Constant)}
        assert not compared & set(agents.NAMES), path


def modules_loaded(name, moment, **fields):
    """Run a hook in a new process, and list the modules of ours that it has when it exits."""
    event = next(event for event, its_moment in agents.load(name).events.items() if its_moment == moment)
    script = (
        "import os, sys\n"
        "from callimachus.hosts.hooks import run\n"
        "os._exit = lambda status: print(*sys.modules, file=sys.stderr)\n"
        f"run(['--for', {name!r}])"
    )
    payload = json.dumps({"hook_event_name": event, "session_id": "one", **fields})
    with core.lock("worker"):  # So that the hook starts none.
        done = subprocess.run([sys.executable, "-c", script], input=payload, capture_output=True, text=True, check=True)
    return {module.removeprefix("callimachus.") for module in done.stderr.split() if module.startswith("callimachus.")}


@pytest.mark.parametrize("name", WITH_HOOKS)
def test_a_hook_loads_only_its_own_hosts_file_and_no_installer(name, repo):
    loaded = modules_loaded(name, contract.START)
    assert "hosts.context.briefing" in loaded
    of_hosts = {module for module in loaded if module.startswith(("hosts.agents.", "hosts.install"))}
    own = {kind.__module__.removeprefix("callimachus.") for kind in type(agents.load(name)).__mro__[:-1]}
    assert of_hosts == own


@pytest.mark.parametrize("name", [host.name for host in agents.every() if host.matchers])
def test_a_command_that_went_well_does_not_load_the_core(name):
    tool = agents.load(name).shell_tools[0]
    assert "core" not in modules_loaded(name, contract.AFTER_TOOL, tool_name=tool, tool_response="3 passed")
    assert "core" in modules_loaded(name, contract.AFTER_TOOL, tool_name=tool, tool_response="KeyError: 'a' is lost")


@pytest.mark.parametrize(
    ("name", "typed", "other"),
    [("qwen", {"submitted_prompt": "hello"}, {"prompt": ""}), ("antigravity", {}, {"invocationNum": 1})],
)
def test_a_prompts_event_without_a_prompt_does_not_load_the_core(name, typed, other, repo):
    assert "hosts.context.recall" in modules_loaded(name, contract.PROMPT, **typed)
    assert "core" not in modules_loaded(name, contract.PROMPT, **other)

"""The agent programs that the installer wires by their files: how each is pointed at the scripted model, and run."""

import json
import os
import socket
import subprocess
import sys
from typing import NamedTuple

from builders import ROOT
from callimachus import core
from real_agents import Agents

MODEL = "claude-sonnet-4-5"


class Program(NamedTuple):
    command: str
    words: tuple[str, ...]
    """For one run without questions. The prompt follows them."""
    environment: dict[str, str]
    files: dict[str, str]
    """The user's own settings, by their paths in the home folder."""
    shell_tool: str = ""
    reading_tool: tuple[str, str] = ("", "")
    """Its name, and its argument for the path."""
    our_tools: str = ""
    """What it puts before the name of one of our tools."""
    resuming: tuple[str, ...] = ("--continue",)


def _like_opencode(command):
    switches = ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    environment = {f"{command.upper()}_DISABLE_{switch}": "1" for switch in switches}
    # Once there is a plugin, it installs a package for plugins to import, and waits for that.
    environment |= {"ANTHROPIC_BASE_URL": "{url}/v1", "npm_config_offline": "true"}
    words = ("run", "-m", f"anthropic/{MODEL}")
    return Program(command, words, environment, {}, "bash", ("read", "filePath"), "callimachus_")


_DROID_MODEL = {"model": MODEL, "id": "custom:mock", "baseUrl": "{url}", "apiKey": "dummy", "provider": "anthropic"}
PROGRAMS = {
    "opencode": _like_opencode("opencode"),
    "kilo": _like_opencode("kilo"),
    "qwen": Program(
        "qwen",
        ("--auth-type", "anthropic", "--yolo"),
        {"ANTHROPIC_MODEL": MODEL},
        {".qwen/settings.json": '{"privacy": {"usageStatisticsEnabled": false}}'},
        "run_shell_command",
        ("read_file", "file_path"),
        "mcp__callimachus__",
    ),
    "droid": Program(
        "droid",
        ("exec", "--skip-permissions-unsafe", "-m", "custom:mock"),
        {"FACTORY_API_KEY": "dummy"},
        {".factory/settings.json": json.dumps({"customModels": [_DROID_MODEL], "blockOnMcpLoad": True})},
        "Execute",
        ("Read", "file_path"),
        "callimachus___",
    ),
    "pi": Program(
        "pi",
        ("--print", "--model", f"anthropic/{MODEL}"),
        {"PI_OFFLINE": "1"},
        {".pi/agent/models.json": '{"providers": {"anthropic": {"baseUrl": "{url}"}}}'},
        "bash",
        ("read", "path"),
        "mcp__callimachus__",
    ),
    "hermes": Program(
        "hermes",
        ("chat", "--yolo", "--quiet", "--query"),
        {},
        {
            ".hermes/config.yaml": f"model:\n  provider: custom\n  default: {MODEL}\n  base_url: {{url}}\n"
            "  api_mode: anthropic_messages\n  api_key: dummy\n  context_length: 200000\n"
            "mcp_discovery_timeout: 120\n"
        },
        "terminal",
        ("read_file", "path"),
        "mcp__callimachus__",
    ),
    "continue": Program(
        "cn",
        ("--auto", "--print"),
        {},
        {
            ".continue/config.yaml": "name: Mine\nversion: 1.0.0\nschema: v1\nmodels:\n  - name: mock\n"
            f"    provider: anthropic\n    model: {MODEL}\n    apiBase: {{url}}/v1/\n    apiKey: dummy\n"
        },
    ),
    "aider": Program(
        "aider",
        ("--model", f"anthropic/{MODEL}", "--no-check-update", "--no-analytics", "--yes-always", "--message"),
        {"ANTHROPIC_API_BASE": "{url}", "LITELLM_LOCAL_MODEL_COST_MAP": "True"},
        {},
    ),
}


class WiredAgent:
    """One of PROGRAMS, with Callimachus installed for it. The test is skipped if TEST_AGENTS lacks the program."""

    def __init__(self, name, home, scratch):
        self.name, self.program = name, PROGRAMS[name]
        self.agents = Agents(scratch, self.program.command)
        self.environment = dict(self.program.environment)
        if "{url}" in str(self.program.files):
            with socket.create_server(("127.0.0.1", 0)) as free:
                self.environment["TEST_PORT"] = str(free.getsockname()[1])
        url = f"http://127.0.0.1:{self.environment.get('TEST_PORT')}"
        for path, text in self.program.files.items():
            core.replace_file(home / path, text.replace("{url}", url).encode())
        # Some hosts pass no variable of uv's on to a server.
        core.replace_file(home / ".config/uv/uv.toml", f"cache-dir = '{os.environ['UV_CACHE_DIR']}'".encode())
        subprocess.run([sys.executable, ROOT / "install.py", "--yes", "--only", name], check=True, capture_output=True)

    def run(self, prompt, *words, steps=()):
        """The requests that offer the model tools, as JSON text. `self.all_requests` has those for titles too."""
        *first, last = self.program.words
        is_option = last.startswith("--")  # It may take the prompt as its value.
        command = [*first, *words, last, prompt] if is_option else [*first, last, *words, prompt]
        steps = [{"when": '"input_schema"', **step} for step in steps]
        self.all_requests = self.agents.run(self.program.command, *command, steps=steps, **self.environment)
        return [request for request in self.all_requests if '"input_schema"' in request]

    def shell(self, command):
        more = {"riskLevel": "low", "riskLevelReason": "a test"} if self.name == "droid" else {}
        return {"tool": self.program.shell_tool, "input": {"command": command, **more}}

    def read(self, path):
        tool, key = self.program.reading_tool
        return {"tool": tool, "input": {key: str(path)}}

    def ours(self, tool, **arguments):
        return {"tool": self.program.our_tools + tool, "input": arguments}

"""Drive the real agent programs against the scripted model, cut off from the network where the system allows."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

MOCK = {
    "ANTHROPIC_BASE_URL": "{url}",
    "ANTHROPIC_API_KEY": "dummy",
    "MOCK_API_KEY": "dummy",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "120000",  # Hold the first request until our server has answered.
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
    "UV_OFFLINE": "1",
}
CODEX_SETTINGS = [
    'model_provider="mock"',
    'model_providers.mock={name="mock",base_url="{url}/v1",env_key="MOCK_API_KEY",wire_api="responses"}',
    "check_for_update_on_startup=false",
    "analytics.enabled=false",
    "mcp_optional_startup_grace_ms=0",
]


@cache
def own_network():
    """The words that run a command without the machine's network. There are none if the system cannot."""
    for prefix in (["unshare", "-n"], ["unshare", "-rn"]) if shutil.which("unshare") else ():
        if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
            return [shutil.which("unshare"), prefix[1]]
    return []


class Agents:
    """Only the programs in the folder TEST_AGENTS are ever run, never one found on PATH."""

    def __init__(self, scratch, *needed):
        self.folder, self.log = Path(os.environ.get("TEST_AGENTS", scratch)), scratch / "requests.jsonl"
        if not all((self.folder / name).exists() for name in needed):
            pytest.skip(f"set TEST_AGENTS to a scratch folder that holds {' and '.join(needed)}")
        (scratch / "tmp").mkdir(exist_ok=True)
        self.environment = {**MOCK, "TMPDIR": str(scratch / "tmp"), "TEST_OWN_NETWORK": "1" if own_network() else ""}

    def run(self, program, *words, steps=(), **environment):
        """The bodies of the requests that the model got, as JSON text. `self.output` is what was printed."""
        self.log.write_text("")
        beside_model = [sys.executable, Path(__file__).with_name("with_model.py"), json.dumps(steps), self.log]
        done = subprocess.run(
            [*own_network(), *beside_model, self.folder / program, *words],
            env={**os.environ, **self.environment, "PWD": os.getcwd(), **environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        self.status, self.output = done.returncode, done.stdout + done.stderr
        assert done.returncode == 0 or program == "gemini", self.output
        return [json.dumps(json.loads(line)["body"]) for line in self.log.read_text().splitlines()]

    def claude(self, prompt, *words, steps=(), **environment):
        allowed = "Bash,mcp__plugin_callimachus_callimachus"
        return self.run("claude", "-p", prompt, *words, "--allowedTools", allowed, steps=steps, **environment)

    def codex(self, prompt, *words, steps=(), **environment):
        settings = [word for setting in CODEX_SETTINGS for word in ("-c", setting)]
        command = ["exec", "--dangerously-bypass-hook-trust", *settings, *words, prompt]
        return self.run("codex", *command, steps=steps, **environment)

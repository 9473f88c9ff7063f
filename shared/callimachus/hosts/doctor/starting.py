"""Start a hook and a server as their agent would, but offline and on a throwaway folder."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from callimachus import core
from callimachus.hosts.agents import launch_lines
from callimachus.hosts.agents.contract import START, Host

_TIMEOUT = 60
_GREETING = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "doctor", "version": "1"}},
}


@contextmanager
def _throwaway(variables: dict[str, str] | None = None) -> Iterator[tuple[Path, dict[str, str]]]:
    """A temporary folder, and an environment that keeps Callimachus within it, whatever `variables` say."""
    with tempfile.TemporaryDirectory(prefix="callimachus-doctor-", ignore_cleanup_errors=True) as folder:
        environment = {"CALLIMACHUS_HOME": folder, "UV_OFFLINE": "1", "PYTHONDONTWRITEBYTECODE": "1"}
        yield Path(folder), {**os.environ, **(variables or {}), **environment}


def hook_trouble(root: Path, host: Host) -> str | None:
    """Why a host's hook cannot start, or None if it can. It is sent an event that no host has, and does nothing."""
    with _throwaway() as (folder, environment):
        # The hook runs in a folder of its own, so its launcher prepares it anew. Only a start waits for that.
        event = next(event for event, moment in host.events.items() if moment == START)
        plugins = (root / "plugins").as_posix()
        if sys.platform == "win32":
            script, command = "launch.ps1", ["powershell", "-NoProfile", "-Command"]
            command.append(launch_lines.for_powershell(host, event, plugins))
        else:
            script, command = "launch.sh", ["sh", "-c", launch_lines.for_sh(host, event, plugins)]
        if not Path(plugins, script).is_file():
            return "its launch script is missing"
        try:
            subprocess.run(
                command, input=b'{"hook_event_name": "Doctor"}', capture_output=True, env=environment, timeout=_TIMEOUT
            )
        except OSError:
            return f"there is no `{command[0]}`"
        except subprocess.TimeoutExpired:
            return "it hangs"
        log = folder / "cache/hooks.log"
        if not log.exists():
            return None if any(folder.glob("cache/launch/**/record")) else "its environment is slow to build"
        _at, _host, cause, *_ = core.decode_text(log.read_bytes(), "replace").split("\t")
        return cause


def server_trouble(command: list[str], variables: dict[str, str], cwd: Path) -> str | None:
    """Why a command does not start an MCP server that answers, or None if it does."""
    with _throwaway(variables) as (_, environment):
        pipe, null = subprocess.PIPE, subprocess.DEVNULL
        try:
            server = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=null, env=environment, cwd=cwd, bufsize=0
            )
        except (OSError, ValueError):
            return "its program is missing"
        limit = threading.Timer(_TIMEOUT, server.terminate)
        limit.start()
        try:
            with server:  # Leaving this closes its input, and a server ends with that.
                assert server.stdin
                assert server.stdout
                with suppress(OSError):
                    server.stdin.write(json.dumps(_GREETING).encode() + b"\n")
                return None if b'"serverInfo"' in server.stdout.readline() else "it ends without an answer"
        finally:
            limit.cancel()

"""Put the real Claude Code and Codex where the installer finds them, offline and beside the scripted model."""

import shlex
import shutil
import sys
from pathlib import Path

from callimachus import core
from real_agents import Agents, own_network


def put_agents_in(folder, scratch):
    """Write a `claude` and a `codex` into a folder that will be all of PATH. Call it before PATH is changed."""
    agents = Agents(scratch, "claude", "codex")
    beside_model = [sys.executable, str(Path(__file__).with_name("with_model.py")), "[]", str(agents.log)]
    variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in agents.environment.items())
    for name in ("claude", "codex"):
        command = shlex.join([*own_network(), *beside_model, str(agents.folder.resolve() / name)])
        core.replace_file(folder / name, f'#!/bin/sh\n{variables} exec {command} "$@"\n'.encode(), mode=0o700)
    (folder / "node").symlink_to(shutil.which("node"))

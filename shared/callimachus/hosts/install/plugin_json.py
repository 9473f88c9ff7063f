"""The plugins' JSON files, as the hosts' files describe them. They are committed, since hosts install from git.

To write them again, run this in the repository's root: uv run python -m callimachus.hosts.install.plugin_json
"""

from __future__ import annotations

import json
from pathlib import Path

from callimachus.hosts import agents
from callimachus.hosts.agents.contract import START, Host

_NO_UV = "Callimachus needs uv. Install it (curl -LsSf https://astral.sh/uv/install.sh | sh), then start a new session."


def _reply_without_uv(host: Host) -> str:
    """The one line that launch.sh prints at a start when it cannot run Python."""
    event = next(event for event, moment in host.events.items() if moment == START)
    return json.dumps(host.reply(event, "", _NO_UV))


def contents() -> dict[str, str]:
    """The text of each file, by its path in the repository."""
    texts = {}
    for host in agents.every():
        for path, data in host.plugin_files().items():
            texts[path] = json.dumps(data, indent=2) + "\n"
        if START in host.events.values():
            texts[f"plugins/no-uv/{host.name}.json"] = _reply_without_uv(host) + "\n"
    return texts


def write(root: Path) -> None:
    for name, text in contents().items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


if __name__ == "__main__":
    write(Path.cwd())

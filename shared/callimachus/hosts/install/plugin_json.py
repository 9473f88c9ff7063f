"""The plugins' JSON files, as the hosts' files describe them. They are committed, since hosts install from git.

To write them again, run this in the repository's root: uv run python -m callimachus.hosts.install.plugin_json
"""

from __future__ import annotations

import json
from pathlib import Path

from callimachus.hosts import agents
from callimachus.hosts.agents.contract import PROMPT, START, Host
from callimachus.store import uv_runs

_WITHOUT_PYTHON = {
    "no-uv": (
        "Callimachus needs uv, and archives nothing without it. "
        "Install it (curl -LsSf https://astral.sh/uv/install.sh | sh), then start a new session."
    ),
    "cannot-start": (
        "Callimachus is not archiving your conversations: its hooks cannot start. To mend it, check that the disk has "
        "room, and run `callimachus install` while online. hooks.log in its cache folder has the cause."
    ),
    "building": (
        "Callimachus is still downloading its packages, in the background. Until they are there it adds nothing to "
        "your conversations, and it archives them afterwards. If this lasts, check your network or package index."
    ),
}
"""What a launch script tells the user at a start when it cannot run our code, by the folder that holds the replies."""


def _reply(host: Host, wanted_moment: str, to_user: str) -> str:
    event = next(event for event, moment in host.events.items() if moment == wanted_moment)
    return json.dumps(host.reply(event, "", to_user)) + "\n"


def contents() -> dict[str, str]:
    """The text of each file, by its path in the repository."""
    texts = {"plugins/ignored-variables": "".join(f"{name}\n" for name in uv_runs.IGNORED_VARIABLES)}
    for host in agents.every():
        for path, data in host.plugin_files().items():
            texts[path] = json.dumps(data, indent=2) + "\n"
        if START in host.events.values():
            for folder, message in _WITHOUT_PYTHON.items():
                texts[f"plugins/{folder}/{host.name}.json"] = _reply(host, START, message)
        if PROMPT in host.events.values():
            texts[f"plugins/building/{host.name}.prompt.json"] = _reply(host, PROMPT, _WITHOUT_PYTHON["building"])
    return texts


def write(root: Path) -> None:
    for name, text in contents().items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


if __name__ == "__main__":
    write(Path.cwd())

"""Aider, which has neither hooks nor MCP: a file that it reads at each start, and that names our commands."""

from __future__ import annotations

import os

from callimachus.hosts.agents.contract import Host
from callimachus.hosts.agents.installer import Installer
from callimachus.text import frame

_NOTE = """\
The `callimachus` command holds this project's memory and the user's earlier conversations with coding agents. Suggest
one of these shell commands when it would help. The user can then add its output to the chat.

- `callimachus memory` lists the project's rules, decisions and known pitfalls. Ask for it before a large change.
- `callimachus search WORDS` finds earlier conversations, and `callimachus cat ID` prints one.
- `callimachus why FILE:LINE` finds the conversation behind a line of code.
- `callimachus remember rule "TEXT"` records a lasting rule that the user has stated.
"""


class AiderHost(Host):
    name = "aider"
    label = "Aider"
    config_syntax = "yaml"

    def install(self, installer: Installer) -> None:
        [folder] = self.folders()
        note = os.path.join(folder, "callimachus.md")
        installer.add_text(note, "a note for the model", frame.request(f"\n{_NOTE}") + "\n")
        installer.add_to_list(
            os.path.join(os.path.dirname(folder), ".aider.conf.yml"), "the note's path", ("read",), note
        )


HOST = AiderHost()

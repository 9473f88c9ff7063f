"""Antigravity: the MCP server, and hooks for a start and a prompt. Its editor and its command share one config.

No hook is registered around tools. One after a call cannot add context, and one before it must deny the call, approve
it or ask the user: it has no way to leave the call alone.
"""

from __future__ import annotations

import os

from callimachus.hosts.agents import contract
from callimachus.hosts.agents.contract import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from callimachus.core import Json
    from callimachus.hosts.agents.installer import Installer


_TRANSCRIPT_END = 1 << 18


class AntigravityHost(Host):
    name = "antigravity"
    label = "Antigravity"
    config_file = "mcp_config.json"
    instruction_files = ("AGENTS.md", "GEMINI.md")
    session_key = "conversationId"
    events: Mapping[str, str] = {"SessionStart": contract.START, "PreInvocation": contract.PROMPT}

    def working_folder(self, payload: Json) -> str:
        folders = payload.get("workspacePaths")
        return str(folders[0]) if isinstance(folders, list) and folders else ""

    def is_prompt(self, payload: Json) -> bool:
        """The event comes before every request to the model. It numbers them from 0, which it may leave out."""
        return not payload.get("invocationNum")

    def prompt(self, payload: Json) -> str:
        said = contract.text_in(payload, "lastUserInput") or _last_input(contract.text_in(payload, "transcriptPath"))
        return said.split("<USER_REQUEST>", 1)[-1].partition("</USER_REQUEST>")[0].strip()

    def reply(self, event: str, context: str, to_user: str) -> Json | None:
        context = contract.with_message(context, to_user)
        if not context:
            return None
        if self.moment_of(event) == contract.START:
            return {"injectSteps": [{"systemMessage": {"systemMessage": context}}]}
        # This lasts for one turn only. But older versions have no lasting kind, and end the turn at an unknown key.
        return {"injectSteps": [{"ephemeralMessage": context}]}

    def install(self, installer: Installer) -> None:
        from callimachus.hosts.agents import launch_lines

        [folder] = self.folders()
        installer.add_server(os.path.join(folder, self.config_file), self.server_keys)
        hooks = {}
        for event in self.events:  # Its payloads do not name their event.
            line = launch_lines.for_any_shell(self, event, installer.launch_folder(), ("--event", event))
            line = launch_lines.never_silent(line)  # It ends the turn if it cannot parse the reply.
            hooks[event] = [{"type": "command", "command": line, "timeout": contract.HOOK_TIMEOUT}]
        installer.add_entry(os.path.join(folder, "hooks.json"), "hooks", ("callimachus",), hooks)


def _last_input(transcript: str) -> str:
    """The user's last step in a transcript, or an empty string."""
    import json

    if not os.path.isfile(transcript):
        return ""
    with open(transcript, "rb") as file:
        file.seek(max(0, os.path.getsize(transcript) - _TRANSCRIPT_END))
        lines = [line for line in file if b"USER_INPUT" in line]
    for line in reversed(lines):
        try:
            step = json.loads(line)
        except ValueError:
            continue
        if isinstance(step, dict) and step.get("type") == "USER_INPUT":
            return contract.text_in(step, "content")
    return ""


HOST = AntigravityHost()

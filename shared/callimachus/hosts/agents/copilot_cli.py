"""Copilot CLI: the MCP server in its config, a file of hooks, and the skills."""

from __future__ import annotations

import os

from callimachus.hosts.agents import contract
from callimachus.hosts.agents.contract import Host, with_message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from callimachus.core import Json
    from callimachus.hosts.agents.installer import Installer


class CopilotCliHost(Host):
    name = "copilot-cli"
    label = "Copilot CLI"
    program = ""  # Other tools have a command named copilot, so only the folder counts.
    config_file = "mcp-config.json"
    instruction_files = ("AGENTS.md", "CLAUDE.md")
    session_key = "sessionId"
    events: Mapping[str, str] = {
        "sessionStart": contract.START,
        "userPromptSubmitted": contract.PROMPT,
        # Under these two names, it sends the payloads and the tools' names that Claude Code does.
        "PreToolUse": contract.BEFORE_TOOL,
        "PostToolUse": contract.AFTER_TOOL,
        "subagentStart": contract.SUBAGENT_START,
        "preCompact": contract.BEFORE_COMPACTION,
        "sessionEnd": contract.END,
    }
    matchers: Mapping[str, str] = {"PreToolUse": "Bash|Edit|Write", "PostToolUse": "Read|view"}
    can_ask = True

    def reply(self, event: str, context: str, to_user: str) -> Json | None:
        context = with_message(context, to_user)
        return {"additionalContext": context} if context else None

    def stopping_reply(self, event: str, reason: str, *, asks: bool) -> Json:
        return {"permissionDecision": "ask" if asks else "deny", "permissionDecisionReason": reason}

    def server_entry(self, command: list[str]) -> Json:
        return {"type": "local", **super().server_entry(command), "tools": ["*"]}

    def install(self, installer: Installer) -> None:
        [folder] = self.folders()
        hooks = {event: [self._hook(installer.launch_folder(), event)] for event in self.events}
        installer.add_server(os.path.join(folder, self.config_file), self.server_keys)
        installer.add_file(os.path.join(folder, "hooks", "callimachus.json"), "hooks", {"version": 1, "hooks": hooks})
        installer.add_skills(os.path.join(folder, "skills"))

    def _hook(self, folder: str, event: str) -> Json:
        from callimachus.hosts.agents import launch_lines

        options = ("--event", event)  # Most of its payloads do not name their event.
        hook = {
            "type": "command",
            "timeoutSec": contract.HOOK_TIMEOUT,
            "command": launch_lines.for_sh(self, event, folder, options),  # For where no shell has a key of its own.
            "powershell": launch_lines.for_powershell(self, event, folder, options),
        }
        return {"matcher": self.matchers[event], **hook} if event in self.matchers else hook


HOST = CopilotCliHost()

"""Qwen Code: hooks and the MCP server in its settings, and the skills."""

from __future__ import annotations

import os

from callimachus.hosts.agents import contract
from callimachus.hosts.agents.contract import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from callimachus.core import Json
    from callimachus.hosts.agents.installer import Installer


class QwenHost(Host):
    name = "qwen"
    label = "Qwen Code"
    config_file = "settings.json"
    config_syntax = "json with comments"
    instruction_files = ("AGENTS.md",)
    events: Mapping[str, str] = {  # What SubagentStart adds reaches only a subagent whose own prompt asks for it.
        "SessionStart": contract.START,
        "UserPromptSubmit": contract.PROMPT,
        "PreToolUse": contract.BEFORE_TOOL,
        "PostToolUse": contract.AFTER_TOOL,
        "PostToolUseFailure": contract.AFTER_TOOL,
        "PreCompact": contract.BEFORE_COMPACTION,
        "PostCompact": contract.AFTER_COMPACTION,
        "Stop": contract.TURN_END,
        "SessionEnd": contract.END,
    }
    matchers: Mapping[str, str] = {
        "PreToolUse": "^(run_shell_command|write_file|edit|notebook_edit|mcp__callimachus__.*)$",
        "PostToolUse": "^(run_shell_command|read_file|write_file|edit|notebook_edit)$",
        "PostToolUseFailure": "^run_shell_command$",
    }
    shell_tools = ("run_shell_command",)
    reading_tools = ("read_file",)
    editing_tools = ("write_file", "edit", "notebook_edit")
    our_tools = "mcp__callimachus__"
    takes_context_before_tool = False  # Its documentation says that it does, but the model never gets it.
    can_ask = True
    saves_briefing = False  # It goes into the system prompt.
    prompt_key = "submitted_prompt"

    def is_prompt(self, payload: Json) -> bool:
        """It sends the same event with each tool's result. Only this key shows that a person typed something."""
        return self.prompt_key in payload

    def printed_in(self, result: str) -> str:
        """It puts the command before the output, and a label before its first line."""
        return result.split("\nOutput: ", 1)[-1] if result.lstrip().startswith("Command: ") else result

    def command_failed(self, event: str) -> bool:
        return event == "PostToolUseFailure"

    def install(self, installer: Installer) -> None:
        [folder] = self.folders()
        hooks = {event: self._hook(installer.launch_folder(), event) for event in self.events}
        installer.add_server(os.path.join(folder, self.config_file), self.server_keys, hooks)
        installer.add_skills(os.path.join(folder, "skills"))

    def _hook(self, folder: str, event: str) -> Json:
        from callimachus.hosts.agents import launch_lines

        hook = {"name": "callimachus", "type": "command", "timeout": contract.HOOK_TIMEOUT}
        if launch_lines.is_windows():
            return {**hook, "shell": "powershell", "command": launch_lines.for_powershell(self, event, folder)}
        return {**hook, "command": launch_lines.for_sh(self, event, folder)}


HOST = QwenHost()

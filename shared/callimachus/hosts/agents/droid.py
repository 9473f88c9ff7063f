"""Factory Droid: the MCP server in its config, hooks beside the user's own, and the skills."""

from __future__ import annotations

import os

from callimachus.hosts.agents import contract
from callimachus.hosts.agents.contract import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from callimachus.core import Json
    from callimachus.hosts.agents.installer import Installer


class DroidHost(Host):
    name = "droid"
    label = "Droid"
    config_file = "mcp.json"
    config_syntax = "jsonc"
    passes_environment = False
    instruction_files = ("AGENTS.md",)
    events: Mapping[str, str] = {
        "SessionStart": contract.START,
        "UserPromptSubmit": contract.PROMPT,
        "PreToolUse": contract.BEFORE_TOOL,
        "PostToolUse": contract.AFTER_TOOL,
        "PreCompact": contract.BEFORE_COMPACTION,
        "Stop": contract.TURN_END,
        "SessionEnd": contract.END,
    }
    matchers: Mapping[str, str] = {
        "PreToolUse": "^(Execute|Create|Edit|MultiEdit|ApplyPatch|callimachus___.*)$",
        "PostToolUse": "^(Execute|Read|Create|Edit|MultiEdit|ApplyPatch)$",
    }
    shell_tools = ("Execute",)
    editing_tools = ("Create", "Edit", "MultiEdit", "ApplyPatch")
    our_tools = "callimachus___"
    takes_context_before_tool = False

    def server_entry(self, command: list[str]) -> Json:
        return {"type": "stdio", **super().server_entry(command)}

    def install(self, installer: Installer) -> None:
        [folder] = self.folders()
        installer.add_server(os.path.join(folder, self.config_file), self.server_keys)
        self._add_hooks(installer, folder)
        installer.add_skills(os.path.join(folder, "skills"))

    def _add_hooks(self, installer: Installer, folder: str) -> None:
        """Put each hook where it hides none of the user's.

        A file of hooks overrides those in the settings: all of them, or in later versions those of the same event.
        So we never make that file, and add no event to it for which the settings have hooks of the user's.
        """
        from callimachus.hosts.agents import launch_lines

        lines = {event: launch_lines.for_any_shell(self, event, installer.launch_folder()) for event in self.events}
        hooks = {
            event: {"type": "command", "command": lines[event], "timeout": contract.HOOK_TIMEOUT} for event in lines
        }
        settings = os.path.join(folder, "settings.json")
        files = [os.path.join(folder, "hooks.json"), os.path.join(folder, "hooks", "hooks.json")]  # The first counts.
        file = next(filter(os.path.exists, files), None)

        def place(event: str) -> str:
            if not file:
                return settings
            if installer.config_value(file, (event,)) is not None:
                return file
            groups = installer.config_value(settings, ("hooks", event))
            return settings if any(command != lines[event] for command in _commands_in(groups)) else file

        places = {event: place(event) for event in hooks}
        for path in (settings, *files):  # Droid copies hooks from one to another, so each is looked at.
            events = [event for event in hooks if places[event] == path]
            installer.add_hooks(path, ("hooks",) if path == settings else (), hooks, events)


def _commands_in(groups: object) -> list[object]:
    lists = [group.get("hooks") for group in groups if isinstance(group, dict)] if isinstance(groups, list) else []
    return [
        hook.get("command") for hooks in lists if isinstance(hooks, list) for hook in hooks if isinstance(hook, dict)
    ]


HOST = DroidHost()

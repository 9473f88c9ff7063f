"""Claude Code: a plugin, which its own command installs."""

from __future__ import annotations

import os

from callimachus.hosts.agents import contract
from callimachus.hosts.agents.contract import Host, Retention

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from callimachus.core import Json
    from callimachus.hosts.agents.installer import Installer


_DAYS_KEPT = 30


class ClaudeCodeHost(Host):
    name = "claude-code"
    label = "Claude Code"
    program = "claude"
    config_file = "settings.json"
    root_variable = "${CLAUDE_PLUGIN_ROOT}"
    allowed_tools_keys = ("permissions", "allow")
    retention_setting = "cleanupPeriodDays"
    retention_is_days = True
    instruction_files = ("CLAUDE.md", ".claude/CLAUDE.md")
    events: Mapping[str, str] = {
        "SessionStart": contract.START,
        "UserPromptSubmit": contract.PROMPT,
        "PreToolUse": contract.BEFORE_TOOL,
        "PostToolUse": contract.AFTER_TOOL,
        "PostToolUseFailure": contract.AFTER_TOOL,
        "SubagentStart": contract.SUBAGENT_START,
        "PreCompact": contract.BEFORE_COMPACTION,
        "PostCompact": contract.AFTER_COMPACTION,
        "Stop": contract.TURN_END,
        "SessionEnd": contract.END,
    }
    matchers: Mapping[str, str] = {
        "PreToolUse": "Bash|PowerShell|Edit|Write|MultiEdit|NotebookEdit",
        "PostToolUse": "Bash|PowerShell|Read",
        "PostToolUseFailure": "Bash|PowerShell",
    }
    can_ask = True

    def real_caller(self, payload: Json) -> str:
        """Cursor also runs the hooks of Claude Code's plugins."""
        if "cursor_version" in payload or ("CURSOR_VERSION" in os.environ and "workspace_roots" in payload):
            return "cursor"
        return self.name

    def command_failed(self, event: str) -> bool:
        return event == "PostToolUseFailure"

    def server_names(self) -> list[str]:
        """The plugin's, and the plain server's if the user has added that with `claude mcp add callimachus`."""
        import json

        from callimachus.sources.values import as_dict

        path = os.path.join(os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~"), ".claude.json")
        try:
            with open(path, "rb") as file:
                state = as_dict(json.load(file))
        except (OSError, ValueError):
            state = {}
        scopes = [state, *map(as_dict, as_dict(state.get("projects")).values())]
        has_plain = any("callimachus" in as_dict(scope.get("mcpServers")) for scope in scopes)
        return ["mcp__plugin_callimachus_callimachus", *(["mcp__callimachus"] if has_plain else [])]

    def retention(self, config: Json) -> Retention:
        days = config.get(self.retention_setting, _DAYS_KEPT)
        if type(days) not in (int, float) or days < 0:
            raise ValueError("is not a number of days")
        return Retention(days)

    def install(self, installer: Installer) -> None:
        from callimachus.hosts.agents.installer import PLUGIN_ID, PluginCommand

        command = PluginCommand(
            folder_variable="CLAUDE_CONFIG_DIR",
            add_verb="install",
            remove_verb="uninstall",
            marketplace_keys=("extraKnownMarketplaces", "callimachus"),
            source_keys=("source", "path"),
            plugin_keys=("enabledPlugins", PLUGIN_ID),
            enabled_keys=(),
            runs_own_copy=False,
        )
        installer.add_plugin_by_command(command)

    def plugin_files(self) -> dict[str, Json]:
        from callimachus.hosts.agents.installer import DESCRIPTION, MAINTAINERS, MANIFEST, plugin_server

        server = plugin_server(f"{self.root_variable}/plugins/claude-code/server.py")
        return {
            "plugins/claude-code/hooks.json": {"hooks": {event: [self._hook_group(event)] for event in self.events}},
            "plugins/claude-code/mcp.json": {"mcpServers": {"callimachus": server}},
            ".claude-plugin/plugin.json": {
                **MANIFEST,
                "author": MAINTAINERS,
                "hooks": "./plugins/claude-code/hooks.json",
                "mcpServers": "./plugins/claude-code/mcp.json",
            },
            ".claude-plugin/marketplace.json": {
                "name": "callimachus",
                "description": DESCRIPTION,
                "owner": MAINTAINERS,
                "plugins": [{"name": "callimachus", "source": "./"}],
            },
        }

    def _hook_group(self, event: str) -> Json:
        from callimachus.hosts.agents import launch_lines

        moment = self.events[event]
        hook: Json = {"type": "command", "command": launch_lines.for_either_shell(self, event)}
        if moment == contract.END:
            hook["async"] = True  # So that the user's exit does not wait for it.
        else:
            hook["timeout"] = contract.HOOK_TIMEOUT
        return {"matcher": self.matchers[event], "hooks": [hook]} if event in self.matchers else {"hooks": [hook]}


HOST = ClaudeCodeHost()

"""Codex: a plugin, which its own command installs."""

from __future__ import annotations

from callimachus.hosts.agents import contract
from callimachus.hosts.agents.contract import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from callimachus.core import Json
    from callimachus.hosts.agents.installer import Installer

_END_TIMEOUT = 3
"""Seconds. Codex allows no more at the end of a conversation."""
_SERVER_START_TIMEOUT = 120
_SERVER_VARIABLES = (
    "CALLIMACHUS_DISABLE CALLIMACHUS_HOME CALLIMACHUS_PROJECT PWD XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME "
    "UV_CACHE_DIR UV_CONFIG_FILE UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_INDEX UV_INDEX_URL UV_NATIVE_TLS "
    "UV_OFFLINE UV_PYTHON_INSTALL_DIR HF_ENDPOINT HF_HOME HF_HUB_OFFLINE TZ"
)
"""Codex gives a server only the environment variables that it lists: these, the sources' and the engines'."""


class CodexHost(Host):
    name = "codex"
    label = "Codex"
    program = "codex"
    config_file = "config.toml"
    config_syntax = "toml"
    advice = "start `codex` and trust the Callimachus hooks when it asks; until then it skips them silently"
    call_metadata_key = "x-codex-turn-metadata"
    folder_variables = ("PWD",)
    starts_server_in_plugin = True
    root_variable = "${PLUGIN_ROOT}"
    instruction_files = ("AGENTS.md",)
    events: Mapping[str, str] = {
        "SessionStart": contract.START,
        "UserPromptSubmit": contract.PROMPT,
        "PreToolUse": contract.BEFORE_TOOL,
        "PostToolUse": contract.AFTER_TOOL,
        "SubagentStart": contract.SUBAGENT_START,
        "PreCompact": contract.BEFORE_COMPACTION,
        "Stop": contract.TURN_END,
        "SessionEnd": contract.END,
    }
    other_events: Mapping[str, str] = {
        "PostToolUseFailure": contract.AFTER_TOOL,
        "PostCompact": contract.AFTER_COMPACTION,
    }
    matchers: Mapping[str, str] = {"PreToolUse": "Bash|apply_patch", "PostToolUse": "Bash"}

    def install(self, installer: Installer) -> None:
        from callimachus.hosts.agents.installer import PLUGIN_ID, PluginCommand

        command = PluginCommand(
            folder_variable="CODEX_HOME",
            add_verb="add",
            remove_verb="remove",
            marketplace_keys=("marketplaces", "callimachus"),
            source_keys=("source",),
            plugin_keys=("plugins", PLUGIN_ID),
            enabled_keys=("enabled",),
            runs_own_copy=True,
        )
        installer.add_plugin_by_command(command)

    def plugin_files(self) -> dict[str, Json]:
        from callimachus import sources
        from callimachus.distill.engines import variables
        from callimachus.hosts.agents.installer import MANIFEST, plugin_server

        server = {
            **plugin_server("plugins/codex/server.py"),
            "cwd": ".",
            "env_vars": sorted({*_SERVER_VARIABLES.split(), *sources.variables(), *variables.usual()}),
            "startup_timeout_sec": _SERVER_START_TIMEOUT,
        }
        return {
            "plugins/codex/hooks.json": {"hooks": {event: [self._hook_group(event)] for event in self.events}},
            "plugins/codex/mcp.json": {"mcpServers": {"callimachus": server}},
            ".codex-plugin/plugin.json": {
                **MANIFEST,
                "skills": "./skills/",
                "hooks": "./plugins/codex/hooks.json",
                "mcpServers": "./plugins/codex/mcp.json",
            },
            ".agents/plugins/marketplace.json": {
                "name": "callimachus",
                "plugins": [{"name": "callimachus", "source": {"source": "local", "path": "./"}}],
            },
        }

    def _hook_group(self, event: str) -> Json:
        from callimachus.hosts.agents import launch_lines

        moment = self.events[event]
        hook = {
            "type": "command",
            "command": launch_lines.for_sh(self, event),
            "commandWindows": launch_lines.for_powershell(self, event),
            "timeout": _END_TIMEOUT if moment == contract.END else contract.HOOK_TIMEOUT,
        }
        return {"matcher": self.matchers[event], "hooks": [hook]} if event in self.matchers else {"hooks": [hook]}


HOST = CodexHost()

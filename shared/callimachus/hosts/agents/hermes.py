"""Hermes Agent: the MCP server, and a plugin that sends our hook its events (plugins/bridges/hermes.py).

It also runs commands as hooks, but those cannot add to a tool's result, and the user must approve each one.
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


class HermesHost(Host):
    name = "hermes"
    label = "Hermes Agent"
    config_file = "config.yaml"
    config_syntax = "yaml"
    server_keys = ("mcp_servers", "callimachus")
    passes_environment = False
    events: Mapping[str, str] = {
        "SessionStart": contract.START,
        "UserPromptSubmit": contract.PROMPT,
        "PreToolUse": contract.BEFORE_TOOL,
        "PostToolUse": contract.AFTER_TOOL,
        "SubagentStart": contract.SUBAGENT_START,
    }
    matchers: Mapping[str, str] = {
        "PreToolUse": "^(terminal|write_file|patch)$",
        "PostToolUse": "^(terminal|read_file|write_file|patch)$",
    }
    shell_tools = ("terminal",)
    reading_tools = ("read_file",)
    editing_tools = ("write_file", "patch")
    takes_context_before_tool = False

    def reply(self, event: str, context: str, to_user: str) -> Json | None:
        return super().reply(event, contract.with_message(context, to_user), "")

    def install(self, installer: Installer) -> None:
        from callimachus import __version__
        from callimachus.hosts.agents import bridges
        from callimachus.hosts.agents.installer import DESCRIPTION

        [folder] = self.folders()
        config = os.path.join(folder, self.config_file)
        installer.add_server(config, self.server_keys)
        installer.add_to_list(config, "the plugin's name", ("plugins", "enabled"), "callimachus")
        plugin = {
            "plugin.yaml": f'name: callimachus\nversion: "{__version__}"\ndescription: {DESCRIPTION}\n',
            "__init__.py": installer.plugin_text("plugins/bridges/hermes.py"),
            "hooks.json": bridges.hooks_json(self, installer.launch_folder()),
        }
        installer.add_text(os.path.join(folder, "plugins", "callimachus"), "the plugin", plugin)


HOST = HermesHost()

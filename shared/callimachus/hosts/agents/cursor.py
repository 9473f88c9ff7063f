"""Cursor: a plugin, which is copied into its folder."""

from __future__ import annotations

import os

from callimachus.hosts.agents import contract
from callimachus.hosts.agents.contract import Host, text_in, with_message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from callimachus.core import Json
    from callimachus.hosts.agents.installer import Installer


class CursorHost(Host):
    name = "cursor"
    label = "Cursor"
    starts_server_in_plugin = True
    root_variable = "${CURSOR_PLUGIN_ROOT}"
    exports_root = False
    instruction_files = ("AGENTS.md",)
    session_key = "conversation_id"
    shell_tools = ("Shell", *Host.shell_tools)
    editing_tools = ("Delete", *Host.editing_tools)
    takes_context_before_tool = False
    output_keys = (*Host.output_keys, "tool_output")
    events: Mapping[str, str] = {
        "sessionStart": contract.START,
        "beforeSubmitPrompt": contract.PROMPT,
        "preToolUse": contract.BEFORE_TOOL,
        "postToolUse": contract.AFTER_TOOL,
        "preCompact": contract.BEFORE_COMPACTION,
        "stop": contract.TURN_END,
        "sessionEnd": contract.END,
    }
    other_events: Mapping[str, str] = {  # Cursor also runs the hooks of Claude Code's plugins.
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
    matchers: Mapping[str, str] = {"preToolUse": "Shell|Write|Delete", "postToolUse": "Shell|Read|Write"}

    def working_folder(self, payload: Json) -> str:
        roots = payload.get("workspace_roots")
        folder = str(roots[0]) if isinstance(roots, list) and roots else text_in(payload, "cwd")
        if folder[:1] == "/" and folder[2:3] == ":":
            folder = folder[1:]  # On Windows it writes /c:/work.
        return folder or os.environ.get("CURSOR_PROJECT_DIR", "")

    def reply(self, event: str, context: str, to_user: str) -> Json | None:
        context = with_message(context, to_user)
        if not context:
            return None
        if self.moment_of(event) == contract.PROMPT:
            return {"additional_context": context, "continue": True}
        return {"additional_context": context}

    def stopping_reply(self, event: str, reason: str, *, asks: bool) -> Json:
        return {"permission": "deny", "agent_message": reason, "user_message": reason}

    def install(self, installer: Installer) -> None:
        [folder] = self.folders()
        installer.add_plugin_copy(os.path.join(folder, "plugins", "local", "callimachus"))  # It rejects a symlink.

    def plugin_files(self) -> dict[str, Json]:
        from callimachus.hosts.agents.installer import MAINTAINERS, MANIFEST, plugin_server

        server = plugin_server(f"{self.root_variable}/plugins/cursor/server.py")
        server["env"]["CALLIMACHUS_PROJECT"] = "${workspaceFolder}"
        return {
            "plugins/cursor/hooks.json": {"version": 1, "hooks": {event: [self._hook(event)] for event in self.events}},
            "plugins/cursor/mcp.json": {"mcpServers": {"callimachus": server}},
            ".cursor-plugin/plugin.json": {
                **MANIFEST,
                "skills": "./skills/",
                "hooks": "./plugins/cursor/hooks.json",
                "mcpServers": "./plugins/cursor/mcp.json",
            },
            ".cursor-plugin/marketplace.json": {
                "name": "callimachus",
                "owner": MAINTAINERS,
                "plugins": [{"name": "callimachus", "source": "./"}],
            },
        }

    def _hook(self, event: str) -> Json:
        from callimachus.hosts.agents import launch_lines

        hook = {"command": launch_lines.for_either_shell(self, event)}
        return {"matcher": self.matchers[event], **hook} if event in self.matchers else hook


HOST = CursorHost()

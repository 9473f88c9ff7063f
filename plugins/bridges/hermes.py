"""The plugin for Hermes, which runs in Hermes's own Python. It turns callbacks into the events of agents/hermes.py.

Payloads and replies are Claude Code's. Hermes logs an exception in a callback, and goes on.
"""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

_AT_THIS_MACHINE = ("cli", "tui", "desktop", "acp")
"""Hermes also answers in chat services, where other people may read along. Nothing is added there."""


def _folder() -> str:
    try:
        from agent.runtime_cwd import resolve_agent_cwd  # type: ignore[import-not-found]
    except ImportError:  # An older Hermes.
        return os.environ.get("TERMINAL_CWD") or os.getcwd()
    return str(resolve_agent_cwd())


class Bridge:
    def __init__(self, hooks: dict[str, Any]) -> None:
        self.hooks = hooks
        """Each event's `command`, `timeout` and `matcher`, as the installer wrote them."""
        self.names: dict[str, dict[str, str]] = {}
        """For each session that we serve, the fields that name it in a payload."""

    def send(self, event: str, session: str, **fields: Any) -> dict[str, str]:
        hook = self.hooks[event]
        if session not in self.names or not re.search(hook.get("matcher", ""), fields.get("tool_name", "")):
            return {}
        payload = {"hook_event_name": event, **self.names[session], "cwd": _folder(), **fields}
        try:
            done = subprocess.run(
                hook["command"],
                input=json.dumps(payload, default=str).encode(),
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                timeout=hook["timeout"],
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                check=False,
            )
            return dict(json.loads(done.stdout or "{}").get("hookSpecificOutput", {}))
        except (OSError, ValueError, subprocess.TimeoutExpired):
            return {}

    def context(self, event: str, session: str, **fields: Any) -> str:
        return self.send(event, session, **fields).get("additionalContext", "")

    def subagent_start(self, parent_session_id: str, child_session_id: str, **_: Any) -> None:
        if parent := self.names.get(parent_session_id):
            self.names[child_session_id] = {**parent, "agent_id": child_session_id}

    def pre_llm_call(
        self, session_id: str, user_message: object, is_first_turn: bool, platform: str, **_: Any
    ) -> dict[str, str] | None:
        notes = []
        if "agent_id" in self.names.get(session_id, {}):
            notes.append(self.context("SubagentStart", session_id))
        elif platform in _AT_THIS_MACHINE:
            if session_id not in self.names:
                self.names[session_id] = {"session_id": session_id}
                notes.append(self.context("SessionStart", session_id, source="startup" if is_first_turn else "resume"))
            if isinstance(user_message, str):
                notes.append(self.context("UserPromptSubmit", session_id, prompt=user_message))
        return {"context": "\n".join(filter(None, notes))} if any(notes) else None

    def pre_tool_call(
        self, tool_name: str, args: object, session_id: str = "", tool_call_id: str = "", **_: Any
    ) -> dict[str, str] | None:
        said = self.send("PreToolUse", session_id, tool_name=tool_name, tool_input=args, tool_use_id=tool_call_id)
        reason = said.get("permissionDecisionReason")
        return {"action": "block", "message": reason} if reason else None

    def transform_tool_result(
        self, tool_name: str, args: object, result: object, session_id: str = "", tool_call_id: str = "", **_: Any
    ) -> str | None:
        if not isinstance(result, str):
            return None
        call = {"tool_name": tool_name, "tool_input": args, "tool_use_id": tool_call_id, "tool_response": result}
        note = self.context("PostToolUse", session_id, **call)
        if not note:
            return None
        try:  # Hermes parses a result to tell whether the call failed.
            return json.dumps({**json.loads(result), "callimachus": note}, ensure_ascii=False)
        except (ValueError, TypeError):
            return f"{result}\n\n{note}"


def register(hermes: Any) -> None:
    bridge = Bridge(json.loads(Path(__file__).with_name("hooks.json").read_bytes()))
    for name in ("subagent_start", "pre_llm_call", "pre_tool_call", "transform_tool_result"):
        hermes.register_hook(name, getattr(bridge, name))

"""Each host's payload and reply. Nothing else in the hooks knows one host from another."""

from __future__ import annotations

import os
from typing import NamedTuple

from callimachus import core
from callimachus.core import Json

START, BEFORE_COMPACTION, AFTER_COMPACTION, TURN_END, END = "start", "compacting", "compacted", "turn end", "end"
PROMPT, COMMAND = "prompt", "command"


class Host(NamedTuple):
    name: str
    """Also the source under which its conversations are indexed."""
    events: dict[str, str]
    session_key: str
    instructions: tuple[str, ...]
    """The files of a repository that it gives the model by itself."""
    context_key: str = ""
    """The reply's top-level key for added context. Without one, it goes in `hookSpecificOutput`."""


_CLAUDE_EVENTS = {
    "SessionStart": START,
    "UserPromptSubmit": PROMPT,
    "PostToolUse": COMMAND,
    "PostToolUseFailure": COMMAND,
    "PreCompact": BEFORE_COMPACTION,
    "PostCompact": AFTER_COMPACTION,
    "Stop": TURN_END,
    "SessionEnd": END,
}
_CURSOR_EVENTS = {
    "sessionStart": START,
    "beforeSubmitPrompt": PROMPT,
    "postToolUse": COMMAND,
    "preCompact": BEFORE_COMPACTION,
    "stop": TURN_END,
    "sessionEnd": END,
}
_GEMINI_EVENTS = {
    "SessionStart": START,
    "BeforeAgent": PROMPT,
    "PreCompress": BEFORE_COMPACTION,
    "AfterAgent": TURN_END,
    "SessionEnd": END,
}
_COPILOT_EVENTS = {"sessionStart": START, "userPromptSubmitted": PROMPT, "sessionEnd": END}
HOSTS = {
    host.name: host
    for host in (
        Host("claude-code", _CLAUDE_EVENTS, "session_id", ("CLAUDE.md", ".claude/CLAUDE.md")),
        Host("codex", _CLAUDE_EVENTS, "session_id", ("AGENTS.md",)),
        Host("cursor", _CLAUDE_EVENTS | _CURSOR_EVENTS, "conversation_id", ("AGENTS.md",), "additional_context"),
        Host("gemini", _GEMINI_EVENTS, "session_id", ("GEMINI.md",)),
        Host("copilot-cli", _COPILOT_EVENTS, "sessionId", ("AGENTS.md", "CLAUDE.md"), "additionalContext"),
    )
}


class Event(NamedTuple):
    host: Host
    name: str
    kind: str | None
    thread: str | None
    cwd: str
    payload: Json

    def text(self, key: str) -> str:
        value = self.payload.get(key)
        return value.encode("utf-8", "replace").decode() if isinstance(value, str) else ""

    def reply(self, context: str, to_user: str = "") -> Json | None:
        if self.host.context_key:  # These hosts have no way to show the user a message.
            context += f"\nTell the user this once: {to_user}" * bool(to_user)
            go_on = {"continue": True} if (self.host.name, self.kind) == ("cursor", PROMPT) else {}
            return {self.host.context_key: context.strip(), **go_on} if context else None
        reply: Json = {"systemMessage": to_user} if to_user else {}
        if context:
            reply["hookSpecificOutput"] = {"hookEventName": self.name, "additionalContext": context}
        return reply


def named(name: str) -> Host:
    if name not in HOSTS:
        raise core.BadUsage(f"--for takes one of {', '.join(HOSTS)}, not {name!r}")
    return HOSTS[name]


def parse(host_name: str, event_name: str | None, payload: Json) -> Event:
    if "cursor_version" in payload or ("CURSOR_VERSION" in os.environ and "workspace_roots" in payload):
        host_name = "cursor"  # It also runs the hooks of Claude Code's plugins.
    host = named(host_name)
    event = Event(host, "", None, None, "", payload)
    name = event_name or event.text("hook_event_name")
    session = event.text(host.session_key) or event.text("session_id")
    roots = payload.get("workspace_roots")
    cwd = str(roots[0]) if isinstance(roots, list) and roots else event.text("cwd")
    if cwd[:1] == "/" and cwd[2:3] == ":":
        cwd = cwd[1:]  # Cursor on Windows writes /c:/work.
    if host.name == "cursor":
        cwd = cwd or os.environ.get("CURSOR_PROJECT_DIR", "")
    thread = core.thread_id(host.name, session) if session else None
    return Event(host, name, host.events.get(name), thread, cwd or os.getcwd(), payload)


def loads_block(host: Host, top: str) -> tuple[str, str] | None:
    """The file through which the host already gives the model our managed block, if there is one, and the block."""
    from callimachus.text.frame import BLOCK_END, BLOCK_START

    names = list(host.instructions)
    for name in names:
        path = os.path.join(top, name)
        if os.path.isfile(path):
            with open(path, "rb") as file:
                data = b"\n" + file.read(1 << 20).removeprefix(b"\xef\xbb\xbf")
            if block := data.partition(f"\n{BLOCK_START}".encode())[2]:
                return name, block.decode(errors="replace").partition(BLOCK_END)[0]
            if (b"@AGENTS.md" in data or b"@./AGENTS.md" in data) and "AGENTS.md" not in names:
                names.append("AGENTS.md")
    return None

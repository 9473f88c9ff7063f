"""A shell call's outcome, out of any host's payload. It runs after every command, so it imports nothing of the core."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from callimachus.text.error_lines import errors_in

EVENTS = ("PostToolUse", "PostToolUseFailure", "postToolUse")
_SHELLS = ("Bash", "Shell", "PowerShell")
_ENDS = 20_000


def _text(value: Any) -> str:
    if isinstance(value, str) and value[:1] == "{":  # Cursor sends its output as JSON in a string.
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, dict):
        return "\n".join(inner for inner in value.values() if isinstance(inner, str))
    return value if isinstance(value, str) else ""


def output_of(payload: dict[str, Any]) -> str:
    if payload.get("tool_name") not in _SHELLS or payload.get("is_interrupt"):
        return ""
    text = "\n".join(_text(payload.get(key)) for key in ("error", "tool_response", "tool_output"))
    return text if len(text) < 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}"


def is_uneventful(payload: dict[str, Any]) -> bool:
    return payload.get("hook_event_name") in EVENTS and not errors_in(output_of(payload))

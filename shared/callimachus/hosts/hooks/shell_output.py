"""What a shell command printed, out of a payload. This runs after every command, so it does not import the core."""

from __future__ import annotations

import json

from callimachus.hosts.agents.contract import AFTER_COMMAND, Host, text_in
from callimachus.text.error_lines import errors_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from callimachus.core import Json

_KEPT_AT_EACH_END = 20_000


def _as_text(value: object) -> str:
    if isinstance(value, str) and value[:1] == "{":  # Some hosts send the output as JSON within a string.
        try:
            value = json.loads(value)
        except ValueError:
            return str(value)
    if isinstance(value, dict):
        return "\n".join(inner for inner in value.values() if isinstance(inner, str))
    return value if isinstance(value, str) else ""


def output_of(host: Host, payload: Json) -> str:
    """A command's output, without the middle of a long one. It is empty for another tool, or after an interrupt."""
    if payload.get("tool_name") not in host.shell_tools or payload.get("is_interrupt"):
        return ""
    text = "\n".join(_as_text(payload.get(key)) for key in host.output_keys)
    if len(text) < 2 * _KEPT_AT_EACH_END:
        return text
    return f"{text[:_KEPT_AT_EACH_END]}\n{text[-_KEPT_AT_EACH_END:]}"


def is_uneventful(host: Host, payload: Json) -> bool:
    """Whether this is the event after a command that printed no error, about which there is nothing to say."""
    moment = host.moment_of(text_in(payload, "hook_event_name"))
    return moment == AFTER_COMMAND and not errors_in(output_of(host, payload))

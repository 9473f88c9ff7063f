"""What a shell command printed, out of a payload. This runs after every command, so it imports as little as it can."""

from callimachus.hosts.agents.contract import Host
from callimachus.text.error_words import HINTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from callimachus.core import Json

_KEPT_AT_EACH_END = 20_000


def has_error(host: Host, payload: "Json") -> bool:
    """Whether a shell command printed an error."""
    output = output_of(host, payload)
    if not any(hint in output for hint in HINTS):
        return False
    from callimachus.text.error_lines import errors_in

    return bool(errors_in(output))


def output_of(host: Host, payload: "Json") -> str:
    """A command's output, without the middle of a long one. It is empty for another tool, or after an interrupt."""
    if payload.get("tool_name") not in host.shell_tools or payload.get("is_interrupt"):
        return ""
    text = host.printed_in("\n".join(_as_text(payload.get(key)) for key in host.output_keys))
    if len(text) < 2 * _KEPT_AT_EACH_END:
        return text
    return f"{text[:_KEPT_AT_EACH_END]}\n{text[-_KEPT_AT_EACH_END:]}"


def _as_text(value: object) -> str:
    # Some hosts send the output as JSON within a string. Without an error in it, that is not worth parsing.
    if isinstance(value, str) and value[:1] == "{" and any(hint in value for hint in HINTS):
        import json

        try:
            value = json.loads(value)
        except ValueError:
            return str(value)
    if isinstance(value, dict):
        return "\n".join(inner for inner in value.values() if isinstance(inner, str))
    return value if isinstance(value, str) else ""

"""The quick look at a tool event, which most of them end with, and what a shell command printed.

This runs at most tool calls, so at its top it imports nothing that imports more than Python has built in.
"""

import os

from callimachus.hosts.agents.contract import AFTER_TOOL, BEFORE_TOOL, READS, RUNS, Host, ToolCall, text_in
from callimachus.text.error_words import HINTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from callimachus.core import Json

_KEPT_AT_EACH_END = 20_000


def is_uneventful(host: Host, payload: "Json") -> bool:
    """Whether this is a tool event about which there is certainly nothing to say. If in doubt, it is not."""
    moment = host.moment_of(text_in(payload, "hook_event_name"))
    if moment not in (BEFORE_TOOL, AFTER_TOOL):
        return False
    if moment == AFTER_TOOL and has_error(host, payload):
        return False
    call = host.tool_call(payload)
    if not call or not host.session(payload):
        return True
    may_stop = moment == BEFORE_TOOL and call.action != READS
    may_tell = host.is_time_for_notes(moment, call)
    if not (may_stop or may_tell) or os.environ.get("CALLIMACHUS_DISABLE") == "1":
        return True
    return not _may_concern_a_fact(host, payload, call, may_stop=may_stop, may_tell=may_tell)


def _may_concern_a_fact(host: Host, payload: "Json", call: ToolCall, *, may_stop: bool, may_tell: bool) -> bool:
    from callimachus.store import gates

    gate = gates.read(host.name, host.working_folder(payload) or os.getcwd())
    if gate is None:
        return True
    # The checkout's own path is in nearly every call, and no pattern is about it.
    places = [place.removeprefix(f"{gate.top}/") for place in (f"{call.folder}/", *call.read, *call.edited)]
    text = "\n".join([call.command, *places]).lower()
    ids = _with_a_piece_in(text, gate.of_paths)
    if call.action == RUNS:
        ids |= _with_a_piece_in(text, gate.of_commands)
    if may_stop and ids.intersection(gate.guards):
        return True
    if not may_tell or not ids:
        return False
    given = gates.Given(host.name, host.session(payload), text_in(payload, "agent_id"))
    return not given.read() >= ids


def _with_a_piece_in(text: str, pieces_by_id: dict[str, list[str]]) -> set[str]:
    return {id for id, pieces in pieces_by_id.items() for piece in pieces if piece in text}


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
    text = "\n".join(_as_text(payload.get(key)) for key in host.output_keys)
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

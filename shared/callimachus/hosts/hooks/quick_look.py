"""The quick look at a tool event, with which most of them end.

This runs at most tool calls, so it loads nothing that imports more than Python has built in, and loads that late.
"""

import os

from callimachus.hosts.agents.contract import AFTER_TOOL, BEFORE_TOOL, READS, RUNS, Host, ToolCall, text_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from callimachus.core import Json
    from callimachus.store.gates import Signs


def is_uneventful(host: Host, payload: "Json") -> bool:
    """Whether this is a tool event about which there is certainly nothing to say. If in doubt, it is not."""
    moment = host.moment_of(text_in(payload, "hook_event_name"))
    if moment not in (BEFORE_TOOL, AFTER_TOOL) or host.calls_our_server(payload):
        return False
    if moment == AFTER_TOOL and payload.get("tool_name") in host.shell_tools:
        from callimachus.hosts.hooks.shell_output import has_error

        if has_error(host, payload):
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
    ids = _with_a_sign_in(text, gate.of_paths)
    if call.action == RUNS:
        ids |= _with_a_sign_in(text, gate.of_commands)
    if may_stop and ids.intersection(gate.guards):
        return True
    if not may_tell or not ids:
        return False
    given = gates.Given(host.name, host.session(payload), text_in(payload, "agent_id"))
    return not given.read() >= ids


def _with_a_sign_in(text: str, signs: "Signs") -> set[str]:
    return {id for id in signs for pieces in signs[id] if all(map(text.__contains__, pieces))}

"""The logged-in Codex, read-only, with no shell, hooks, plugins, MCP servers, skills or transcript."""

from __future__ import annotations

import json
import re

from callimachus.distill.engines import child
from callimachus.distill.engines.contract import (
    CallFailure,
    ModelCall,
    RawAnswer,
    Unavailable,
    json_or_none,
    quoted,
    says_too_long,
    sum_of,
    text_at,
    value_at,
)

_FEATURES = ("hooks", "plugins", "apps", "shell_tool", "view_image", "memories")
_SETTINGS = (
    "agents.enabled=false",
    "web_search=disabled",
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "developer_instructions=''",
    "notify=[]",  # That program would be handed the text and the answer.
)
_JOINER = "\u2060"
"""Invisible. After a `$` it keeps Codex from sending the skill of that name, which no setting prevents."""


def send(call: ModelCall) -> RawAnswer:
    """Run `codex exec` on a call."""
    with child.empty_folder() as folder:
        prompt, schema = folder / "prompt.md", folder / "schema.json"
        prompt.write_text(call.system, "utf-8")
        schema.write_text(json.dumps(call.schema), "utf-8")
        settings = [*_SETTINGS, _servers_off(call), f"model_instructions_file={_toml(str(prompt))}"]
        # apply_patch cannot be taken away, hence the sandbox.
        command = ["codex", "exec", "--json", "--ephemeral", "--skip-git-repo-check", "-s", "read-only"]
        command += [word for feature in _FEATURES for word in ("--disable", feature)]
        command += [word for setting in settings for word in ("-c", setting)]
        if call.choice.model:
            command.append(f"--model={call.choice.model}")
        text = re.sub(r"\$(?=[\w:-])", f"${_JOINER}", call.text)
        done = child.run(call, [*command, "--output-schema", str(schema), "-"], text)
    events = [json_or_none(line) for line in done.out.split("\n")]
    last_by_type = {text_at(event, "item", "type") or text_at(event, "type"): event for event in events}
    if "turn.completed" not in last_by_type:
        complaint = text_at(last_by_type, "turn.failed", "error", "message") or text_at(
            last_by_type, "error", "message"
        )
        raise _failure(call, complaint or done.complaint(), None if "turn.started" in last_by_type else 0)
    answer = text_at(last_by_type, "agent_message", "item", "text").replace(_JOINER, "").replace("$\\u2060", "$")
    return RawAnswer(answer, sum_of(value_at(last_by_type, "turn.completed", "usage"), "input_tokens", "output_tokens"))


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _servers_off(call: ModelCall) -> str:
    """The setting that turns off all of the user's MCP servers.

    Codex lists them itself, since they may come from several files. They go in one table, since a name may hold a dot.
    """
    try:
        done = child.run(call, ["codex", "mcp", "list", "--json", "--disable", "plugins"])
    except Unavailable as failure:
        raise Unavailable(failure.cause, failure.remedy) from None  # No text has left yet, so nothing is counted.
    servers = json_or_none(done.out)
    if not isinstance(servers, list):
        cause = f"cannot list Codex's MCP servers to switch them off ({quoted(done.complaint())})"
        raise Unavailable(cause, "check that `codex mcp list` works")
    return "mcp_servers={" + ",".join(f"{_toml(text_at(server, 'name'))}={{enabled=false}}" for server in servers) + "}"


def _failure(call: ModelCall, complaint: str, tokens: int | None) -> CallFailure:
    complaint = text_at(json_or_none(complaint), "error", "message") or complaint
    if says_too_long(complaint):
        return call.too_long()
    if "max_output_tokens" in complaint:
        return call.cut_off(tokens)
    if re.search(r"content_filter|usage polic|flagged", complaint):
        return call.refused(complaint, tokens)
    if re.search(r"(?i)\b401\b|not logged in|(?:log|sign) in again", complaint):
        return Unavailable("Codex is not logged in", "run `codex login`")
    if re.search(r"(?i)usage limit|quota|\b429\b|missing environment variable", complaint):
        tokens = 0
    return Unavailable(
        f"Codex failed ({quoted(complaint)})", "try again later, or choose another engine", tokens=tokens
    )

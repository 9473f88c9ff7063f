"""The logged-in Codex, read-only, with no shell, hooks, plugins, MCP servers, skills or transcript."""

from __future__ import annotations

import json
import re

from callimachus.distill.engines import child
from callimachus.distill.engines.contract import (
    Answer,
    Call,
    CallFailure,
    Unavailable,
    count,
    loaded,
    part,
    quoted,
    says_too_long,
    words,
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


def send(call: Call) -> Answer:
    with child.scratch() as folder:
        prompt, schema = folder / "prompt.md", folder / "schema.json"
        prompt.write_text(call.system, "utf-8")
        schema.write_text(json.dumps(call.schema), "utf-8")
        settings = [*_SETTINGS, _servers_off(call), f"model_instructions_file={_toml(str(prompt))}"]
        # apply_patch cannot be taken away, hence the sandbox.
        command = ["codex", "exec", "--json", "--ephemeral", "--skip-git-repo-check", "-s", "read-only"]
        command += [word for feature in _FEATURES for word in ("--disable", feature)]
        command += [word for setting in settings for word in ("-c", setting)]
        command += [f"--model={call.choice.model}"] * bool(call.choice.model)
        text = re.sub(r"\$(?=[\w:-])", f"${_JOINER}", call.text)
        done = child.run(call, [*command, "--output-schema", str(schema), "-"], text)
    events = [loaded(line) for line in done.out.split("\n")]
    last = {words(event, "item", "type") or words(event, "type"): event for event in events}
    if "turn.completed" not in last:
        complaint = words(last, "turn.failed", "error", "message") or words(last, "error", "message")
        raise _failure(call, complaint or done.complaint(), None if "turn.started" in last else 0)
    answer = words(last, "agent_message", "item", "text").replace(_JOINER, "").replace("$\\u2060", "$")
    return Answer(answer, count(part(last, "turn.completed", "usage"), "input_tokens", "output_tokens"))


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _servers_off(call: Call) -> str:
    """Codex lists them itself, since they may come from several files. One table, since a name may hold a dot."""
    try:
        done = child.run(call, ["codex", "mcp", "list", "--json", "--disable", "plugins"])
    except Unavailable as failure:
        raise Unavailable(str(failure)) from None  # No text has left yet, so nothing is counted.
    servers = loaded(done.out)
    if not isinstance(servers, list):
        cause = f"cannot list Codex's MCP servers to switch them off ({quoted(done.complaint())})"
        raise Unavailable(f"{cause}", "check that `codex mcp list` works")
    return "mcp_servers={" + ",".join(f"{_toml(words(server, 'name'))}={{enabled=false}}" for server in servers) + "}"


def _failure(call: Call, complaint: str, tokens: int | None) -> CallFailure:
    complaint = words(loaded(complaint), "error", "message") or complaint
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

"""The logged-in Claude Code, with no tools, hooks, plugins, instructions or transcript."""

from __future__ import annotations

import json

from callimachus.distill.engines import child
from callimachus.distill.engines.contract import (
    BadReply,
    CallFailure,
    ModelCall,
    RawAnswer,
    Unavailable,
    anthropic_tokens,
    json_or_none,
    quoted,
    says_too_long,
    text_at,
    value_at,
)

# Not --bare, which ignores a subscription's login.
_ISOLATION = ("--safe-mode", "--tools", "", "--strict-mcp-config", "--no-session-persistence")
_VARIABLES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # Or it sends the file behind any @path in the text.
    "CLAUDECODE": "",  # A hook's worker inherits this, and some versions will not start under it.
}


def send(call: ModelCall) -> RawAnswer:
    """Run `claude -p` on a call.

    A text that began with `/` would run as a command, but the frame around every text prevents that.
    """
    with child.empty_folder() as folder:
        (folder / "prompt.md").write_text(call.system, "utf-8")
        command = ["claude", "-p", *_ISOLATION, "--system-prompt-file", str(folder / "prompt.md")]
        command += [f"--model={call.choice.model or 'haiku'}", "--output-format", "json"]
        done = child.run(call, [*command, "--json-schema", json.dumps(call.schema)], call.text, **_VARIABLES)
    result = json_or_none(done.out)
    if isinstance(result, list):  # Every message, under the user's `verbose` setting.
        result = next((message for message in result if value_at(message, "type") == "result"), None)
    if not isinstance(result, dict):
        raise Unavailable(
            f"Claude Code failed ({quoted(done.complaint())})", "update it, and check `claude -p hi`", tokens=None
        )
    tokens, data = anthropic_tokens(result.get("usage")), result.get("structured_output")
    if data is None and (result.get("is_error") or done.status):
        raise _failure(call, result, tokens)
    model = next(iter(result.get("modelUsage") or ()), "")
    return RawAnswer(text_at(result, "result") if data is None else json.dumps(data), tokens, model)


def _failure(call: ModelCall, result: object, tokens: int) -> CallFailure:
    complaint = text_at(result, "result") or text_at(result, "errors", 0) or text_at(result, "subtype")
    if value_at(result, "stop_reason") == "refusal":
        return call.refused(complaint, tokens)
    if says_too_long(complaint):
        return call.too_long(tokens)
    if value_at(result, "stop_reason") == "max_tokens" or "output token maximum" in complaint:
        return call.cut_off(tokens)
    if "structured_output" in text_at(result, "subtype"):
        return BadReply("Claude Code got no answer that fits the schema", "choose a stronger model", tokens=tokens)
    if "/login" in complaint or value_at(result, "api_error_status") == 401:
        return Unavailable("Claude Code is not logged in", "run `claude`, then /login", tokens=tokens)
    return Unavailable(
        f"Claude Code failed ({quoted(complaint)})", "try again later, or choose another engine", tokens=tokens
    )

"""Write the demo's threads in Claude Code's and Codex's formats, so that they pass through the real readers."""

from __future__ import annotations

import json
from typing import NamedTuple

from callimachus import core
from callimachus.core import Json

_STEP = 40_000


class DemoLog(NamedTuple):
    path: str
    """Relative to the home folder."""
    records: list[Json]


def _claude_code(thread: Json, cwd: str, start: int) -> DemoLog:
    records: list[Json] = [{"type": "ai-title", "aiTitle": thread["title"]}]

    def add(role: str, content: object) -> None:
        id = f"{thread['id']}-{len(records)}"
        message: Json = {"role": role, "content": content}
        if role == "assistant":
            usage = {"input_tokens": 900, "output_tokens": 240, "cache_read_input_tokens": 18_000}
            message |= {"id": id, "model": "claude-sonnet-4-5", "usage": usage}
        where = {"sessionId": thread["id"], "cwd": cwd, "gitBranch": thread["branch"]}
        at = core.iso(start + len(records) * _STEP)
        records.append({"type": role, "uuid": id, "timestamp": at, "message": message, **where})

    for index, step in enumerate(thread["steps"]):
        if "you" in step or "agent" in step:
            add("user" if "you" in step else "assistant", step.get("you") or step["agent"])
            continue
        id = f"{thread['id']}-call-{index}"
        edit = {"file_path": step.get("edit"), "new_string": step.get("text")}
        name, arguments = ("Bash", {"command": step["run"]}) if "run" in step else ("Edit", edit)
        add("assistant", [{"type": "tool_use", "id": id, "name": name, "input": arguments}])
        output = step.get("output", "")
        if step.get("fails"):
            output = f"Exit code 1\n{output}"
        add("user", [{"type": "tool_result", "tool_use_id": id, "content": output, "is_error": "fails" in step}])
    return DemoLog(f".claude/projects/shop/{thread['id']}.jsonl", records)


def _codex(thread: Json, cwd: str, start: int) -> DemoLog:
    records: list[Json] = []

    def add(kind: str, **payload: object) -> None:
        records.append({"timestamp": core.iso(start + len(records) * _STEP), "type": kind, "payload": payload})

    add("session_meta", id=thread["id"], cwd=cwd, git={"branch": thread["branch"]})
    add("turn_context", model="gpt-5-codex")
    add("event_msg", type="thread_name_updated", thread_name=thread["title"])
    for index, step in enumerate(thread["steps"]):
        if "you" in step:
            add("event_msg", type="user_message", message=step["you"])
            continue
        usage = {"input_tokens": 19_000, "cached_input_tokens": 18_000, "output_tokens": 240}
        add("token_usage_record", response_id=f"{thread['id']}-{index}", usage=usage)
        if "agent" in step:
            add("event_msg", type="agent_message", message=step["agent"])
            continue
        patch = f"*** Begin Patch\n*** Update File: {step.get('edit')}\n+{step.get('text')}\n*** End Patch"
        name, arguments = ("exec_command", {"cmd": step["run"]}) if "run" in step else ("apply_patch", {"input": patch})
        add("response_item", type="function_call", call_id=f"call-{index}", name=name, arguments=json.dumps(arguments))
        status = 1 if "fails" in step else 0
        output = f"Exit code: {status}\nOutput:\n{step.get('output', '')}"
        add("response_item", type="function_call_output", call_id=f"call-{index}", output=output)
    return DemoLog(f".codex/sessions/rollout-{thread['id']}.jsonl", records)


WRITERS = {"claude-code": _claude_code, "codex": _codex}

"""A task's ui_messages.json: what the editor showed."""

from __future__ import annotations

from collections import Counter
from typing import Any

from callimachus import core
from callimachus.core import Json
from callimachus.sources.cline.task_events import TaskEvent, environment, tokens_in
from callimachus.sources.jsonl import embedded
from callimachus.sources.transcript import Reading
from callimachus.sources.values import as_dict, as_list, as_text

_ANSWERS = ("text", "completion_result", "followup", "plan_mode_respond", "plan_mode_response", "act_mode_respond")
_OUTPUTS = {"command_output": "execute_command", "mcp_server_response": "use_mcp_tool"}
_SKIPPED_FAMILIES = ("checkpoint_", "resume_", "api_req_", "browser_", "mcp_", "shell_integration_", "hook", "condense")
_SKIPPED = frozenset(
    """reasoning task_progress error error_retry diff_error info image deleted_api_reqs user_feedback_diff
    mistake_limit_reached auto_approval_max_req_reached clineignore_error rooignore_error subtask_result new_task
    codebase_search_result sliding_window_truncation user_edit_todos load_mcp_documentation report_bug
    summarize_task payment_required_prompt command_permission_denied conditional_rules_applied""".split()
)
# The names that the model calls these tools by.
_TOOLS = {
    "readFile": "read_file",
    "editedExistingFile": "replace_in_file",
    "newFileCreated": "write_to_file",
    "appliedDiff": "apply_diff",
    "insertContent": "insert_content",
    "searchAndReplace": "search_and_replace",
    "fileDeleted": "delete_file",
    "listFilesTopLevel": "list_files",
    "listFilesRecursive": "list_files",
    "listCodeDefinitionNames": "list_code_definition_names",
    "searchFiles": "search_files",
    "newTask": "new_task",
}


class ShownHistory:
    """Parses the file's entries into `events`, and notes the project, the model and the start on the way."""

    def __init__(self, entries: list[Any], reading: Reading) -> None:
        self.reading = reading
        self.events: list[TaskEvent] = []
        self.cwd = self.model = ""
        self.began: int | None = None
        self.seen: Counter[int | None] = Counter()
        self.cut_off: TaskEvent | None = None
        self.last_calls: dict[str, TaskEvent] = {}
        self.question = ""
        """The agent's question, until it is answered or the next request is sent."""
        self.open_call: TaskEvent | None = None
        """The last call, until the next request is sent."""
        for index, entry in enumerate(entries):
            with reading.record():
                self._take(entry, first=index == 0)

    def _take(self, entry: Json, first: bool) -> None:
        kind = as_text(entry.get("ask" if entry.get("type") == "ask" else "say"))
        text, at = as_text(entry.get("text")), core.to_millis(entry.get("ts"))
        self.began = self.began or at
        self.model = as_text(as_dict(entry.get("modelInfo")).get("modelId")) or self.model
        self.seen[at] += 1
        event = TaskEvent("answer", f"{at}-{self.seen[at]}", at, text, self.model)
        if kind.startswith(("api_req_started", "resume_")) or kind in _ANSWERS:
            self.question, self.open_call = "", None
        if kind in ("task", "user_feedback") or (first and kind == "text"):
            event.kind, event.question, event.during = "prompt", self.question, self.open_call
            self.question = ""
            if first:
                event.id = "task"
            self.events.append(event)
        elif kind in _ANSWERS:
            self._answer(event, kind, bool(entry.get("partial")))
            if kind == "followup":
                self.question = event.text
        elif kind in ("api_req_started", "api_req_finished"):
            self._request(event, as_dict(embedded(text)))
        elif kind in ("tool", "command", "use_mcp_server"):
            if not entry.get("partial"):  # Its arguments are still arriving, and it has not run.
                self._call(event, kind)
        elif kind in _OUTPUTS:
            if text and (call := self.last_calls.get(_OUTPUTS[kind])):
                call.output = f"{call.output}\n{text}" if call.output else text
        elif summary := as_text(as_dict(entry.get("contextCondense")).get("summary")):
            event.kind, event.text = "summary", summary
            self.events.append(event)
        elif kind not in _SKIPPED and not kind.startswith(_SKIPPED_FAMILIES):
            self.reading.note_unknown(kind)

    def _answer(self, event: TaskEvent, kind: str, partial: bool) -> None:
        if kind == "completion_result":
            event.text = event.text.removesuffix("HAS_CHANGES")
        elif kind != "text" and isinstance(fields := embedded(event.text), dict):
            event.text = as_text(fields.get("question") or fields.get("response"))
        if not event.text:
            return
        if self.cut_off and event.text.startswith(self.cut_off.text.rstrip(".… ")):
            self.cut_off.text = event.text
            event = self.cut_off
        else:
            self.events.append(event)
        self.cut_off = event if partial else None

    def _request(self, event: TaskEvent, request: Json) -> None:
        cwd, model = environment(as_text(request.get("request")))
        self.cwd, self.model = self.cwd or cwd, model or self.model
        if any(tokens := tokens_in(request)):
            self.events.append(
                TaskEvent("usage", event.id, event.at, model=self.model, tokens=tokens, cost=request.get("cost"))
            )

    def _call(self, event: TaskEvent, kind: str) -> None:
        event.kind = "call"
        if kind == "command":
            event.text, event.arguments = "execute_command", {"command": event.text.removesuffix("REQ_APP")}
        elif kind == "use_mcp_server":
            fields = embedded(event.text)
            event.text = "use_mcp_tool"
            event.arguments = {
                "server_name": fields.get("serverName"),
                "tool_name": fields.get("toolName"),
                "arguments": fields.get("arguments") or fields.get("uri"),
            }
        else:
            self._tool(event, embedded(event.text))
        self.events.append(event)
        self.last_calls[event.text] = self.open_call = event

    def _tool(self, event: TaskEvent, fields: Json) -> None:
        name = as_text(fields.get("tool"))
        event.text = _TOOLS.get(name, name)
        event.arguments = {key: value for key, value in fields.items() if key != "tool" and isinstance(value, str)}
        if files := as_list(fields.get("batchFiles") or fields.get("batchDiffs")):
            event.arguments = {"files": files}
        elif name == "summarizeTask":
            event.kind, event.text = "summary", as_text(fields.get("content"))
        elif name == "editedExistingFile":
            event.arguments.setdefault("diff", fields.get("content"))
        elif name.startswith(("list", "searchFiles")):
            event.output = event.arguments.pop("content", None)

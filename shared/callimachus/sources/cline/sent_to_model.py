"""A task's api_conversation_history.json: what the model was sent, with calls as blocks or as loose XML."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.sources.blocks import of_type, spoken, without
from callimachus.sources.cline.task_events import TaskEvent, environment
from callimachus.sources.jsonl import embedded
from callimachus.sources.transcript import Reading
from callimachus.sources.values import as_dict, as_list, as_text, text_of


class _Speech(NamedTuple):
    kind: str
    argument: str
    """The one that holds the text."""


# Tools whose argument is the model speaking to the person.
_SPEECH = {
    "attempt_completion": _Speech("answer", "result"),
    "ask_followup_question": _Speech("answer", "question"),
    "plan_mode_respond": _Speech("answer", "response"),
    "plan_mode_response": _Speech("answer", "response"),
    "act_mode_respond": _Speech("answer", "response"),
    "summarize_task": _Speech("summary", "context"),
    "condense": _Speech("summary", "context"),
}
_TOOLS = """read_file write_to_file replace_in_file apply_diff insert_content search_and_replace edit_file apply_patch
    delete_file execute_command search_files list_files list_code_definition_names codebase_search browser_action
    use_mcp_tool access_mcp_resource web_fetch new_task switch_mode update_todo_list fetch_instructions""".split()
_CALL = re.compile(rf"<({'|'.join([*_TOOLS, *_SPEECH])})>(?=\s*<)(.*?)(?:</\1>|\Z)", re.DOTALL)
_ARGUMENT = re.compile(r"<(\w{1,40})>(.*?)(?:</\1>|\Z)", re.DOTALL)
_RESULT = re.compile(r"\[(\w+)(?: [^\n]*(?:\n[^\n]*){0,200}?)??\] Result:\s*")
_TYPED = re.compile(r"<(task|feedback|answer|user_message)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_FEEDBACK = re.compile(r"(?:^|\n)(?:The user |Command is still running|New instructions|\[TASK RESUMPTION\])")
_NOTICES = ("[TASK RESUMPTION]", "[ERROR]", "[NOTE]", "# TODO LIST", "# task_progress", "# Todo List", "<file_content")
_INJECTED = ("environment_details", "explicit_instructions", "system-reminder")


class SentHistory:
    """Parses the file's entries into `events`, and notes the project, the model and the start on the way."""

    def __init__(self, entries: list[Any], reading: Reading) -> None:
        self.events: list[TaskEvent] = []
        self.cwd = self.model = self.first_model = ""
        self.began: int | None = None
        self.at: int | None = None
        self.asked_at = 0
        self.seen: Counter[str] = Counter()
        self.calls: dict[str, TaskEvent] = {}
        """The last reply's calls that have no result yet."""
        for entry in entries:
            with reading.record():
                self.asked_at, self.at = self.at or 0, core.to_millis(entry.get("ts"))
                self.began = self.began or self.at
                if entry.get("isSummary"):
                    self._say("summary", without(spoken(entry["content"]), *_INJECTED))
                elif entry.get("isTruncationMarker") or entry.get("type") == "reasoning":
                    continue
                elif entry.get("role") == "user":
                    self._user(entry["content"])
                elif entry.get("role") == "assistant":
                    self._assistant(entry)
                else:
                    reading.note_unknown(entry.get("role"))

    def _id(self, *content: str) -> str:
        """An id made from an entry's content. Entries have none of their own, and condensing moves them."""
        key = core.digest(*content)
        self.seen[key] += 1
        return f"{key}-{self.seen[key]}"

    def _say(self, kind: str, text: str, call: TaskEvent | None = None) -> None:
        """Add speech. `call` is the one whose result held the person's words."""
        if text := text.strip():
            id = "task" if kind == "prompt" and not self.events else self._id(kind, text)
            event = TaskEvent(kind, id, self.at, text, self.model)
            if call and call.text == "ask_followup_question":
                event.question = as_text(call.arguments.get("question"))
            elif call and call.text not in _SPEECH:
                event.during = call
            self.events.append(event)

    def _use_model(self, model: str) -> None:
        self.model = model or self.model
        self.first_model = self.first_model or model

    def _assistant(self, entry: Json) -> None:
        self._use_model(as_text(as_dict(entry.get("modelInfo")).get("modelId") or entry.get("model")))
        self.calls = {}
        text = without(spoken(entry["content"]), "thinking", "think")
        self._say("answer", _CALL.sub("", text))
        for name, body in _CALL.findall(text):
            self._call("", name, _arguments(body))
        for block in of_type(entry["content"], "tool_use"):
            self._call(as_text(block.get("id")), as_text(block.get("name")), as_dict(embedded(block.get("input"))))

    def _call(self, id: str, name: str, arguments: Json) -> None:
        event = TaskEvent("call", self._id(id, name, str(arguments)), self.at, name, self.model, arguments)
        event.asked_at = self.asked_at
        self.calls[id or event.id] = event
        if name in _SPEECH:
            speech = _SPEECH[name]
            self._say(speech.kind, as_text(arguments.get(speech.argument)))
        else:
            self.events.append(event)

    def _user(self, content: Any) -> None:
        call: TaskEvent | None = None
        native: TaskEvent | None = None
        plain: list[str] = []
        has_results, before = False, len(self.events)
        for block, text in self._texts(content):
            if block.get("type") == "tool_result":
                has_results, call = True, None
                heading = _RESULT.match(text)
                native = self.calls.pop(as_text(block.get("tool_use_id")), None)
                self._output(native, text[heading.end() :] if heading else text, bool(block.get("is_error")))
            elif heading := _RESULT.match(text):
                id = next((id for id, event in self.calls.items() if event.text == heading[1]), "")
                has_results, call = True, self.calls.pop(id, None) or TaskEvent("call", "", None, heading[1])
                self._output(call, text[heading.end() :])
            elif call and not (call.output and _TYPED.match(text)):  # The heading and the output are two blocks.
                self._output(call, text)
            elif not self._add_prompts(text, call or native) and not text.startswith(_NOTICES):
                plain.append(text)
        if not has_results and len(self.events) == before:
            self._say("prompt", "\n".join(plain))

    def _texts(self, content: Any) -> Iterator[tuple[Json, str]]:
        """Each block with its text, less injected details. The project and the model are noted from those first."""
        for block in map(as_dict, [{"text": content}] if isinstance(content, str) else as_list(content)):
            text = text_of(block.get("content") if block.get("type") == "tool_result" else block.get("text"))
            cwd, model = environment(text)
            self.cwd = self.cwd or cwd
            self._use_model(model)
            yield block, without(text, *_INJECTED).strip()

    def _add_prompts(self, text: str, call: TaskEvent | None) -> bool:
        """Add each tagged prompt in the text, and say whether there was one."""
        # Files that the person mentions follow their words, and may hold these tags too.
        spans = _TYPED.findall(text.partition("\n<file_content ")[0])
        for _, words in spans:
            self._say("prompt", words, None if "[TASK RESUMPTION]" in text else call)
        return bool(spans)

    def _output(self, call: TaskEvent | None, text: str, failed: bool = False) -> None:
        """Add text to a call's output, and any feedback in it as a prompt.

        The tags count only after one of Cline's notices, because a file or a command's output can hold them too.
        """
        if call is None or call.text in _SPEECH:
            self._add_prompts(text, call)
            return
        verdict = as_dict(embedded(text))  # Roo's later releases report an approval or a denial as JSON.
        if verdict.get("status") in ("denied", "approved") and verdict.keys() <= {"status", "message", "feedback"}:
            self._say("prompt", as_text(verdict.get("feedback")), call)
            text = f"The user {verdict['status']} this operation."
        elif (notice := _FEEDBACK.search(text)) and self._add_prompts(text[notice.start() :], call):
            text = text[: notice.start()] + _TYPED.sub("", text[notice.start() :])
        call.output = "\n".join(filter(None, (call.output, text)))
        call.failed = call.failed or failed


def _arguments(body: str) -> Json:
    arguments: Json = {name: value.strip() for name, value in _ARGUMENT.findall(body)}
    if nested := arguments.pop("args", ""):  # Roo's calls on several files.
        arguments["files"] = [{"path": value.strip()} for value in re.findall(r"<path>([^<]*)</path>", nested)]
        arguments["diff"] = nested
    return arguments

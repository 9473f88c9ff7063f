"""The event log of Copilot CLI, which Copilot Chat also writes as its transcripts."""

from __future__ import annotations

import os
import re

from callimachus.core import Json
from callimachus.sources import replies
from callimachus.sources.blocks import without
from callimachus.sources.contract import Item
from callimachus.sources.jsonl import LogParser, embedded, members
from callimachus.sources.transcript import Transcript
from callimachus.sources.values import as_count, as_dict, as_exit_status, as_list, as_text, text_of

_BOOKKEEPING = frozenset(
    """abort assistant.turn_start assistant.turn_end assistant.intent assistant.reasoning assistant.usage
    session.info session.warning session.error session.idle session.truncation session.compaction_start
    session.mode_changed session.plan_changed session.handoff session.usage_info session.usage_checkpoint
    session.workspace_file_changed session.permissions_changed session.import_legacy session.snapshot_rewind
    tool.execution_progress tool.execution_partial_result session.auto_mode_resolved""".split()
)
_BOOKKEEPING_FAMILIES = ("system.", "hook.", "permission.", "skill.", "subagent.", "external_tool.")
_TOOLS = {
    "read": "readFile",
    "edit": """replaceString multiReplaceString insertEdit createFile applyPatch editNotebook edit_notebook_file
        multi_replace_string_in_file""",
    "search": "rg findTextInFiles findFiles searchCodebase listDirectory",
    "agent": "runSubagent",
}
_ACTIONS = {name: action for action, names in _TOOLS.items() for name in names.split()}


def typed(content: object) -> str:
    """What the person typed: a user message without the spans that Copilot injects."""
    return without(text_of(content), "current_datetime", "reminder", "system_reminder", "system_notification")


def subagent_of(parent: Transcript, native_id: str) -> Transcript:
    """A thread for a subagent whose records lie among its parent's, and whose id need be unique only there."""
    child = Transcript(parent.source, native_id, scope=parent.id)
    child.header["subagent"], child.header["parent"] = True, parent.id
    child.set_folder(parent.header.get("cwd"))
    return child


def add_call(thread: Transcript, id: str, tool: object, arguments: object) -> None:
    """Add a call to the thread, under any of the names that Copilot gives its tools in the terminal or the editor."""
    name, fields = as_text(tool) or "tool", embedded(arguments)
    action, paths = _ACTIONS.get(name.removeprefix("copilot_"), ""), []
    if name == "str_replace_editor":
        action = "read" if as_dict(fields).get("command") == "view" else "edit"
    elif edits := as_list(as_dict(fields).get("replacements")):
        fields, paths = {"edits": edits}, [as_text(as_dict(edit).get("filePath")) for edit in edits]
    elif name == "insert_edit_into_file":
        fields = {**as_dict(fields), "content": as_dict(fields).get("code")}
    thread.call(id, name, fields, action, paths)


def add_result(thread: Transcript, id: str, output: str, exit: object = None, failed: bool = False) -> None:
    """Add a call's result. Older logs give a command's exit status only on the last line of its output."""
    if thread.messages.get(id, {}).get("action") == "shell":
        rest, _, last = output.rstrip().rpartition("\n")
        if status := re.fullmatch(r"<[^<>]*with exit code (-?\d{1,10})>", last):
            output = rest
            if exit is None:
                exit = int(status[1])
    thread.result(id, replies.take(thread, id, output, failed), exit=as_exit_status(exit), failed=failed)


def session_name(path: str) -> str:
    """A session's id as its path gives it: the file's name, or the folder's for an events.jsonl."""
    folder, name = os.path.split(path)
    return os.path.basename(folder) if name == "events.jsonl" else os.path.splitext(name)[0]


class EventLog(LogParser):
    """Parses one event log into the session's thread and a thread for each of its subagents."""

    shape = members("type data id timestamp agentId")

    def __init__(self, item: Item) -> None:
        super().__init__(item)
        self.thread.header["native_id"] = session_name(item.path)
        self.thread.best_copy = True
        self.subagents: dict[str, Transcript] = {}

    def feed(self, record: Json) -> None:
        kind, data = as_text(record.get("type")), as_dict(record.get("data"))
        self.thread.set_time(record.get("timestamp"))
        thread, id = self._thread_of(record, data), as_text(record.get("id")) or self.position
        if kind in ("session.start", "session.resume", "session.context_changed"):
            context = as_dict(data.get("context")) or data
            thread.set_folder(context.get("cwd"))
            thread.describe(branch=context.get("branch"))
            self._choose_model(thread, data.get("selectedModel"))
        elif kind == "session.model_change":
            self._choose_model(thread, data.get("newModel"))
        elif kind == "user.message":
            self._user(thread, id, record["data"])
        elif kind == "assistant.message":
            self._assistant(thread, id, record["data"])
        elif kind in ("tool.execution_start", "tool.user_requested"):
            self._start(thread, id, data)
        elif kind == "tool.execution_complete":
            self._complete(thread, id, record["data"])
        elif kind == "session.usage_record":
            self._usage(thread, id, data["usage"].get("model"), data["usage"])
            self.state["itemised"] = True
        elif kind == "session.shutdown":
            self._shutdown(data)
        elif kind == "session.compaction_complete":
            thread.answer(id, as_text(data.get("summaryContent")), kind="summary")
        elif kind == "session.task_complete":
            thread.answer(id, as_text(data.get("summary")), self._model(thread))
        elif kind == "session.title_changed":
            thread.describe(title=data.get("title"))
        elif kind == "subagent.started" and thread is not self.thread:
            thread.describe(title=data.get("agentDescription") or data.get("agentDisplayName"))
        elif kind not in _BOOKKEEPING and not kind.startswith(_BOOKKEEPING_FAMILIES):
            self.reading.note_unknown(kind)

    def _thread_of(self, record: Json, data: Json) -> Transcript:
        """The thread that an event belongs to. Logs without `agentId` name the call that started the subagent."""
        agent = as_text(record.get("agentId")) or as_text(data.get("parentToolCallId"))
        if not agent:
            return self.thread
        if agent not in self.subagents:
            self.subagents[agent] = subagent_of(self.thread, agent)
            self.reading.threads.append(self.subagents[agent])
        child = self.subagents[agent]
        child.at, child.cwd = self.thread.at, self.thread.cwd
        return child

    def _choose_model(self, thread: Transcript, model: object) -> None:
        if thread is self.thread and as_text(model):
            self.state["model"] = model

    def _model(self, thread: Transcript) -> str:
        return as_text(self.state.get("model")) if thread is self.thread else ""

    def _user(self, thread: Transcript, id: str, data: Json) -> None:
        if thread is self.thread:
            # A skill's text, an autopilot nudge or another agent's message names where it came from.
            if as_text(data.get("source")) not in ("", "user") or data.get("isAutopilotContinuation"):
                return
            if data.get("delivery") == "steering":
                thread.remark(id, typed(data["content"]), "interjection")
                return
            self.waiting.clear()
        thread.prompt(id, typed(data["content"]))

    def _assistant(self, thread: Transcript, id: str, data: Json) -> None:
        thread.answer(id, text_of(data.get("content")), as_text(data.get("model")) or self._model(thread))
        for index, request in enumerate(map(as_dict, as_list(data.get("toolRequests")))):
            call = as_text(request.get("toolCallId")) or f"{id}:{index}"
            self._call(thread, call, request.get("name"), request.get("arguments"))

    def _call(self, thread: Transcript, id: str, tool: object, arguments: object) -> None:
        add_call(thread, id, tool, arguments)
        self.waiting.add(id)

    def _start(self, thread: Transcript, id: str, data: Json) -> None:
        """Add a call that is starting, if the model's request has not added it already, as when the user ran it."""
        call = as_text(data.get("toolCallId")) or id
        if call not in thread.messages:
            self.needs_earlier_lines()
            self._call(thread, call, data.get("toolName"), data.get("arguments"))

    def _complete(self, thread: Transcript, id: str, data: Json) -> None:
        call = as_text(data.get("toolCallId")) or id
        if call not in thread.messages:
            self.needs_earlier_lines()
        result, error = data.get("result"), data.get("error")
        output = text_of(as_dict(result).get("content", result)) or as_text(as_dict(error).get("message", error))
        exit = as_dict(data.get("shellExecution")).get("exitCode")
        add_result(thread, call, output, exit, failed=data.get("success") is False)
        self.waiting.discard(call)
        # A command or a patch can change files that its arguments do not name.
        message = thread.messages[call]
        paths = [path for edit in as_list(data.get("fileEdits")) if (path := as_text(as_dict(edit).get("path")))]
        if paths and not (message.get("action") == "edit" and len(message.get("paths", ())) >= len(paths)):
            thread.call(f"{call}:edits", "edit", {}, paths=paths)

    def _shutdown(self, data: Json) -> None:
        """Add the session's token totals, unless each call was counted.

        They cover every resume, so each replaces the last.
        """
        self.waiting.clear()
        if not self.state.get("itemised"):
            for model, metrics in as_dict(data.get("modelMetrics")).items():
                self._usage(self.thread, f"total:{model}", model, metrics["usage"])

    def _usage(self, thread: Transcript, id: str, model: object, usage: Json) -> None:
        read, written = as_count(usage.get("cacheReadTokens")), as_count(usage.get("cacheWriteTokens"))
        fresh = max(0, as_count(usage.get("inputTokens")) - read - written)
        thread.usage(id, as_text(model) or self._model(thread), fresh, usage.get("outputTokens"), read, written)

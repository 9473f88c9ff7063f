"""OpenCode's messages and parts, which are the same objects in every kind of store."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.sources import billing
from callimachus.sources.blocks import between, without
from callimachus.sources.jsonl import embedded
from callimachus.sources.tools import absolute
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_count, as_dict, as_exit_status, as_list, as_text

# A `subtask` is repeated by the call that carries it out, and a `compaction` only asks for the summary.
_BOOKKEEPING = frozenset("reasoning step-start snapshot agent retry compaction subtask source-url".split())
_REFUSED_BECAUSE = r"(?s)(?:\w*Error: )?The user rejected [^\n]{0,200}? feedback:(.*)"
_SUBAGENT_REPORT = r"(?s)\s*<subagent [^\n]*>\n(.*)</subagent>"


class MessagePart(NamedTuple):
    id: str
    data: object
    """An object, or its JSON."""


def created(record: Json) -> int | None:
    """When a session or a message was created, in milliseconds."""
    return core.to_millis(as_dict(record.get("time") or as_dict(record.get("metadata")).get("time")).get("created"))


def _typed(text: str) -> str:
    """Undo the quoting of `opencode run`, which puts an argument that has a space in quotes."""
    text = text.strip()
    if " " in text and text[0] == text[-1] == '"' and '"' not in text[1:-1].replace('\\"', ""):
        return text[1:-1].replace('\\"', '"')
    return text


def subagent_report(text: str) -> str:
    """What a subagent reported, without the tags around it. It is empty for any other text."""
    found = re.match(_SUBAGENT_REPORT, text)
    return found[1].strip() if found else between(text, "task_result")


class SessionBuilder:
    """Builds the thread of one session from its messages, given in order."""

    def __init__(self, source: str, id: str, info: Json) -> None:
        thread = self.thread = Transcript(source, id)
        self.reading = Reading(thread)
        self.born = thread.at = created(info)
        self.revert = as_dict(info.get("revert"))
        self.undone_from: int | None = None
        self.edited: set[str] = set()
        """The files that calls have named since the last prompt."""
        self.model = ""
        self.replied_at = 0
        """The model of the latest reply, and when that reply was complete."""
        thread.set_folder(info.get("directory"))
        if not re.match(r"(?:New|Child) session - \d{4}-", as_text(info.get("title"))):
            thread.describe(title=info.get("title"))
        if parent := as_text(info.get("parentID")):
            thread.set_parent(parent)
        elif {"permission": "question", "pattern": "*", "action": "deny"} in as_list(info.get("permission")):
            thread.header["scripted"] = True  # `run` has nobody to ask.

    def add(self, id: str, message: Json, parts: Sequence[MessagePart]) -> None:
        """Add a message with its parts."""
        # The earliest releases keep a message's parts within it, and its details under `metadata`.
        message = as_dict(as_dict(message.get("metadata")).get("assistant")) | message
        parts = parts or [
            MessagePart(f"{id}:{index}", part) for index, part in enumerate(as_list(message.get("parts")))
        ]
        self.begin(id, created(message))
        with self.reading.record():
            self.thread.set_folder(as_dict(message.get("path")).get("cwd"))
            if message["role"] == "user":
                self._prompt(id, parts)
            elif message["role"] == "assistant":
                self.reply(id, message, parts)
            else:
                self.reading.note_unknown(message["role"])

    def begin(self, id: str, at: object) -> None:
        """Note a message's time, and whether the user's undo starts with it."""
        self.thread.set_time(at)
        if id == self.revert.get("messageID") and not self.revert.get("partID"):
            self.undone_from = len(self.thread.messages)

    def typed(self, id: str, texts: Sequence[str], *, interjected: bool) -> None:
        """Add the texts of a user's message. It is `interjected` if it was typed while the agent worked."""
        self.edited.clear()
        text = "\n".join(_typed(without(text.strip(), "system-reminder", "environment_details")) for text in texts)
        if interjected and not self.thread.header.get("subagent"):
            self.thread.remark(id, text, "interjection")
        else:
            self.thread.prompt(id, text)

    def reply(self, id: str, message: Json, parts: Sequence[MessagePart]) -> None:
        """Add an assistant's message."""
        self.model = as_text(message.get("modelID"))
        self.replied_at = core.to_millis(as_dict(message.get("time")).get("completed")) or 0
        steps: list[Json] = []
        for key, data in parts:
            self._begin_part(key)
            with self.reading.record():
                part = as_dict(embedded(data))
                if part["type"] == "step-finish":
                    steps.append(part)
                elif part["type"] != "text":
                    self._activity(key, part, message)
                elif not part.get("synthetic") and not part.get("ignored"):
                    kind = "summary" if message.get("summary") is True else ""
                    self.thread.answer(key, part["text"], self.model, kind)
        self.spent(id, self.model, message, steps)

    def spent(self, id: str, model: str, message: Json, steps: Sequence[Json]) -> None:
        """Add the tokens and the cost of a message, or of its steps if it had several."""
        # A fork copies messages with their times. Their tokens were spent by the original.
        if (created(message) or self.born or 0) < (self.born or 0):
            return
        # Where a message spans several model calls, as in 0.x, its own count is that of the last.
        if len(steps) < 2 and message.get("tokens"):
            steps = [message]
        for index, step in enumerate(steps):
            self._usage(f"{id}:{index}", model, step)
            billing.note(self.thread, f"{id}:{index}", usd=step.get("cost"))

    def finish(self) -> Reading:
        """Mark what the user undid as abandoned, and return the reading."""
        if self.undone_from is not None and self.undone_from < len(self.thread.messages):
            self.thread.abandon_from(list(self.thread.messages)[self.undone_from])
        return self.reading

    def _begin_part(self, id: str) -> None:
        if id == self.revert.get("partID"):
            self.undone_from = len(self.thread.messages)

    def _prompt(self, id: str, parts: Sequence[MessagePart]) -> None:
        self.edited.clear()
        texts: list[str] = []
        interjected = (self.thread.at or self.replied_at) < self.replied_at
        for key, data in parts:
            self._begin_part(key)
            with self.reading.record():
                part = as_dict(embedded(data))
                if part["type"] != "text":
                    self._activity(key, part, {})
                elif part.get("synthetic"):
                    self.thread.answer(key, subagent_report(as_text(part.get("text"))), kind="report")
                elif not part.get("ignored"):
                    texts.append(part["text"].strip())
                    self.typed(id, texts, interjected=interjected)

    def _activity(self, id: str, part: Json, message: Json) -> None:
        kind, thread = part["type"], self.thread
        if kind == "tool":
            self._call(id, as_text(part.get("tool")), as_dict(part.get("state")))
        elif kind == "tool-invocation":
            call = as_dict(part.get("toolInvocation"))
            details = as_dict(as_dict(message.get("metadata")).get("tool")).get(as_text(call.get("toolCallId")))
            status = "completed" if "result" in call else "running"
            state = {"status": status, "input": call.get("args"), "output": call.get("result"), "metadata": details}
            self._call(id, as_text(call.get("toolName")), state)
        elif kind == "patch":  # What a step changed, also through commands.
            changed = (absolute(path, thread.cwd) for path in map(as_text, as_list(part.get("files"))) if path)
            if paths := [path for path in changed if path not in self.edited]:
                thread.call(id, "patch", {}, "edit", paths)
        elif kind == "file":
            if path := as_text(as_dict(part.get("source")).get("path")):
                thread.call(id, "file", {}, "read", [path])
        elif kind not in _BOOKKEEPING:
            self.reading.note_unknown(kind)

    def _call(self, id: str, tool: str, state: Json) -> None:
        thread, details, status = self.thread, as_dict(state.get("metadata")), state.get("status")
        if status == "pending":  # Its arguments are still arriving.
            return
        arguments = state.get("input")
        runs_code = tool == "execute" and "code" in as_dict(arguments)  # In other agents, that name is the shell's.
        thread.call(id, tool, arguments, "other" if runs_code else "")
        if status in ("completed", "error"):
            output = without(as_text(state.get("output")) or as_text(state.get("error")), "system-reminder")
            if tool in ("task", "subagent"):
                output = subagent_report(output) or without(output, "task_metadata")
            if self._refusal(id, state):
                output = "The user refused this call."
            elif tool == "question" and self._answers(id, as_dict(arguments), details):
                output = "The user answered."
            thread.result(id, output, exit=as_exit_status(details.get("exit")), failed=status == "error")
        if thread.messages[id]["action"] == "edit" and status != "error":
            self.edited.update(thread.messages[id].get("paths", ()))

    def _refusal(self, call: str, state: Json) -> bool:
        """Add the person's reason for refusing a call, and say whether they gave one."""
        found = re.match(_REFUSED_BECAUSE, as_text(state.get("error")))
        reason = found[1] if found else as_text(state.get("feedback"))
        self.thread.remark(f"{call}:refusal", reason, "refusal", self.thread.call_summary(call))
        return bool(reason.strip())

    def _answers(self, call: str, arguments: Json, details: Json) -> bool:
        """Add the person's answer to each question, and say whether the call has a list of answers."""
        questions, answers = as_list(arguments.get("questions")), as_list(details.get("answers"))
        for index, (question, chosen) in enumerate(zip(questions, answers, strict=False)):
            text = as_text(chosen) or ", ".join(map(as_text, as_list(chosen)))
            self.thread.remark(f"{call}:answer:{index}", text, "answer", as_text(as_dict(question).get("question")))
        return bool(questions and answers)

    def _usage(self, id: str, model: str, step: Json) -> None:
        tokens = as_dict(step.get("tokens"))
        cache = as_dict(tokens.get("cache"))
        input, output = as_count(tokens.get("input")), as_count(tokens.get("output"))
        read, written = as_count(cache.get("read")), as_count(cache.get("write"))
        # Whether `output` includes reasoning varies with release and provider. Only the total tells.
        uncounted = max(0, as_count(tokens.get("total")) - (input + output + read + written))
        output += min(as_count(tokens.get("reasoning")), uncounted)
        if input or output or read or written:
            self.thread.usage(id, model, input, output, read, written)

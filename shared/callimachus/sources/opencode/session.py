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

# A `subtask` is repeated by the call that carries it out, and a `compaction` only is_prompt for the summary.
_BOOKKEEPING = frozenset("reasoning step-start snapshot agent retry compaction subtask source-url".split())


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
        if id == self.revert.get("messageID") and not self.revert.get("partID"):
            self.undone_from = len(self.thread.messages)
        with self.reading.record():
            if message["role"] not in ("user", "assistant"):
                self.reading.note_unknown(message["role"])
                return
            self.thread.set_time(created(message))
            self.thread.set_folder(as_dict(message.get("path")).get("cwd"))
            self._message(id, message, parts)

    def finish(self) -> Reading:
        """Mark what the user undid as abandoned, and return the reading."""
        if self.undone_from is not None and self.undone_from < len(self.thread.messages):
            self.thread.abandon_from(list(self.thread.messages)[self.undone_from])
        return self.reading

    def _message(self, id: str, message: Json, parts: Sequence[MessagePart]) -> None:
        thread, model, is_prompt = self.thread, as_text(message.get("modelID")), message["role"] == "user"
        typed, steps = list[str](), list[Json]()
        if is_prompt:
            self.edited.clear()
        for key, data in parts:
            if key == self.revert.get("partID"):
                self.undone_from = len(thread.messages)
            with self.reading.record():
                part = as_dict(embedded(data))
                if part["type"] == "step-finish":
                    steps.append(part)
                elif part["type"] != "text":
                    self._activity(key, part, message)
                elif part.get("synthetic") or part.get("ignored"):
                    continue
                elif is_prompt:
                    typed.append(_typed(without(part["text"].strip(), "system-reminder", "environment_details")))
                    thread.prompt(id, "\n".join(typed))
                else:
                    thread.answer(key, part["text"], model, "summary" if message.get("summary") is True else "")
        # A fork copies messages with their times. Their tokens were spent by the original.
        if not is_prompt and (created(message) or self.born or 0) >= (self.born or 0):
            # Where a message spans several model calls, as in 0.x, its own count is that of the last.
            if len(steps) < 2 and message.get("tokens"):
                steps = [message]
            for index, step in enumerate(steps):
                self._usage(f"{id}:{index}", model, as_dict(step.get("tokens")))
                billing.note(thread, f"{id}:{index}", usd=step.get("cost"))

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
        thread.call(id, tool, state.get("input"))
        if status in ("completed", "error"):
            output = without(as_text(state.get("output")) or as_text(state.get("error")), "system-reminder")
            if tool == "task":
                output = between(output, "task_result") or without(output, "task_metadata")
            exit = details.get("exit")
            thread.result(id, output, exit=as_exit_status(exit), failed=status == "error")
        if thread.messages[id]["action"] == "edit" and status != "error":
            self.edited.update(thread.messages[id].get("paths", ()))

    def _usage(self, id: str, model: str, tokens: Json) -> None:
        cache = as_dict(tokens.get("cache"))
        input, output = as_count(tokens.get("input")), as_count(tokens.get("output"))
        read, written = as_count(cache.get("read")), as_count(cache.get("write"))
        # Whether `output` includes reasoning varies with release and provider. Only the total tells.
        uncounted = max(0, as_count(tokens.get("total")) - (input + output + read + written))
        output += min(as_count(tokens.get("reasoning")), uncounted)
        if input or output or read or written:
            self.thread.usage(id, model, input, output, read, written)

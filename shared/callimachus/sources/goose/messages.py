"""Goose's messages and their blocks, which are the same in its database and its older files."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from callimachus import core
from callimachus.core import Json
from callimachus.sources.blocks import of_type, without
from callimachus.sources.jsonl import embedded
from callimachus.sources.transcript import Reading
from callimachus.sources.values import as_dict, as_exit_status, as_list, as_text, text_of

_BOOKKEEPING = """text image thinking redactedThinking reasoning toolConfirmationRequest actionRequired
    systemNotification contextLengthExceeded summarizationRequested conversationCompacted""".split()
_ACTIONS = {"tree": "search", "delegate": "agent", "subagent": "agent"}
_AFTER_SUMMARY = "previous message contains a summary"


def _meant_for(audience: str, blocks: list[Any]) -> list[Any]:
    """The blocks for the `user` or for the `assistant`. A block that names no audience is for both."""
    named = (as_list(as_dict(as_dict(block).get("annotations")).get("audience")) for block in blocks)
    return [block for block, names in zip(blocks, named, strict=True) if not names or audience in names]


def _text(message: Json) -> str:
    return text_of(_meant_for("user", of_type(message.get("content"), "text")))


class MessageParser:
    """Fills the first thread of a reading from Goose's messages."""

    def __init__(self, reading: Reading, model: str) -> None:
        self.reading, self.thread, self.model = reading, reading.threads[0], model
        self.seen: Counter[str] = Counter()
        self.calls: dict[str, str] = {}
        """The latest call under each id, since some providers repeat them."""

    def add_all(self, messages: list[Json]) -> None:
        """Add the messages in order. One of the wrong shape costs only itself."""
        for message, following in zip(messages, [*messages[1:], {}], strict=False):
            with self.reading.record():
                self._message(message, following)

    def _message(self, message: Json, following: Json) -> None:
        thread, role, metadata = self.thread, message["role"], as_dict(message.get("metadata"))
        if not isinstance(message["content"], list):
            raise TypeError
        if role not in ("user", "assistant", "tool"):
            self.reading.note_unknown(role)
            return
        thread.set_time(message.get("created"))
        # Row numbers change whenever Goose replaces a conversation, and its own ids can be absent or repeated.
        name = as_text(message.get("id")) or f"{role}-{core.to_millis(message.get('created'))}"
        self.seen[name] += 1
        id = name if self.seen[name] == 1 else f"{name}#{self.seen[name]}"
        if metadata.get("userVisible") is False:
            if _AFTER_SUMMARY in _text(following)[:200]:  # Only the notice after it marks a compaction summary.
                thread.answer(id, _text(message), kind="summary")
            return
        if role == "assistant":
            thread.answer(id, _text(message), as_text(metadata.get("model")) or self.model)
        elif role == "user":
            typed = without(_text(message), "info-msg", "turn-context")
            if metadata.get("steer") is True or of_type(message["content"], "toolResponse"):
                thread.remark(id, typed, "interjection")
            else:
                thread.prompt(id, typed)
        for index, block in enumerate(map(as_dict, message["content"])):
            kind, call, key = block.get("type"), as_text(block.get("id")), f"{id}:{index}"
            if kind in ("toolRequest", "frontendToolRequest"):
                key = self.calls[call] = f"{id}:{call or index}"
                self._call(key, as_dict(block.get("toolCall")))
            elif kind == "toolResponse":
                self._result(self.calls.pop(call, key), as_dict(block.get("toolResult")))
            elif kind not in _BOOKKEEPING:
                self.reading.note_unknown(kind)

    def _call(self, id: str, envelope: Json) -> None:
        call = as_dict(envelope.get("value", envelope))
        name, arguments = as_text(call.get("name")) or "tool", embedded(call.get("arguments"))
        short, fields = name.removeprefix("developer__"), as_dict(arguments)
        action = _ACTIONS.get(short, "")
        if short == "text_editor":
            action = "read" if fields.get("command") == "view" else "edit"
        elif short == "edit" and "after" in fields:
            arguments = fields | {"old_string": fields.get("before"), "new_string": fields["after"]}
        self.thread.call(id, name, arguments, action)
        if envelope.get("status") == "error":
            self._result(id, envelope)

    def _result(self, id: str, envelope: Json) -> None:
        value, error = envelope.get("value", envelope), envelope.get("error")
        result = value if isinstance(value, dict) else {"content": value}
        # Output often comes twice, once for the model and once for the screen.
        blocks = as_list(result.get("content"))
        blocks = [as_dict(block).get("resource", block) for block in _meant_for("assistant", blocks) or blocks]
        output = text_of(blocks) or as_text(error) or as_text(as_dict(error).get("message"))
        exit = None
        if self.thread.messages.get(id, {}).get("action") == "shell":
            status = re.search(r"Command exited with code (\d{1,9})\s*$", output[-100:])
            exit = as_dict(result.get("structuredContent")).get("exit_code", int(status[1]) if status else None)
        failed = envelope.get("status") == "error" or result.get("isError") is True
        self.thread.result(id, output, exit=as_exit_status(exit), failed=failed)

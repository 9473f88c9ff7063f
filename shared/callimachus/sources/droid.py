"""Factory Droid: sessions/<folder>/<id>.jsonl, with the session's tokens in <id>.settings.json."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from callimachus import core
from callimachus.core import Json
from callimachus.sources import blocks, replies
from callimachus.sources.contract import Item, file_item, walk
from callimachus.sources.jsonl import LogParser, load_file
from callimachus.sources.transcript import Reading
from callimachus.sources.values import as_dict, as_list, as_text, text_of

_BOOKKEEPING = ("agent_turn_outcome", "todo_state", "session_end")
_NOTICES = ("Request interrupted by user", "Request cancelled by user")
_EXITED = r"\[Process exited with code (-?\d{1,10})\]\Z"
_TOKENS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens")


def find(roots: list[str]) -> Iterable[Item]:
    """List the session logs. One also counts as changed when its settings file does."""
    for root in roots:
        if root.endswith(".jsonl") and os.path.isfile(root):
            yield file_item(root, _settings_of(root))
        sessions = os.path.join(root, "sessions")  # An extra root may name .factory.
        for item in walk(sessions if os.path.isdir(sessions) else root, lambda name: name.endswith(".jsonl")):
            yield item._replace(stamp=f"{item.stamp} {core.stamp(_settings_of(item.path))}")


def _settings_of(path: str) -> str:
    return path.removesuffix(".jsonl") + ".settings.json"


def read(item: Item, cursor: Json | None) -> Reading:
    """Read a session's log, from the cursor on if it was only appended to."""
    return DroidLog.read(item, cursor)


class DroidLog(LogParser):
    """Parses one session. `settings` is None if the file beside it is there but cannot be read."""

    source = "droid"

    def __init__(self, item: Item) -> None:
        super().__init__(item)
        self.thread.header["native_id"] = os.path.basename(item.path).removesuffix(".jsonl")
        self.settings: Json | None = {}
        try:
            self.settings = as_dict(load_file(_settings_of(item.path)))
        except FileNotFoundError:
            pass
        except (OSError, ValueError):
            self.settings = None

    @property
    def model(self) -> str:
        """The model that the session's settings name."""
        return as_text(as_dict(self.settings).get("model"))

    def feed(self, record: Json) -> None:
        kind, id = record.get("type"), as_text(record.get("id")) or self.position
        self.thread.set_time(record.get("timestamp"))
        if kind == "session_start":
            self._start(record)
        elif kind == "message":
            self._message(id, record["message"], record["message"].get("visibility") or record.get("visibility"))
        elif kind == "compaction_state":
            self.thread.answer(id, as_text(record.get("summaryText")), kind="summary")
        elif kind not in _BOOKKEEPING:
            self.reading.note_unknown(kind)

    def finish(self) -> None:
        if self.settings is None:
            self.reading.skip("its settings file cannot be read")
        elif any(as_dict(tag).get("name") == "exec" for tag in as_list(self.settings.get("tags"))):
            self.thread.header["scripted"] = True
        if "first_reply" in self.state:
            self._usage()

    def _usage(self) -> None:
        """Add the session's token total, the only count there is.

        It has the first reply's time, so that it never moves.
        """
        if usage := as_dict(as_dict(self.settings).get("tokenUsage")):
            self.thread.at = self.state["first_reply"]
            self.thread.usage("session", self.model, *(usage.get(key) for key in _TOKENS))

    def _start(self, record: Json) -> None:
        thread = self.thread
        thread.header["native_id"] = as_text(record.get("id")) or thread.header["native_id"]
        thread.set_folder(record.get("cwd"))
        for title in (record.get("title"), record.get("sessionTitle")):
            if title != "New Session":
                thread.describe(**{"name" if record.get("isSessionTitleManuallySet") else "title": title})
        if caller := as_text(record.get("callingSessionId")):
            thread.set_parent(caller)
        else:
            thread.set_forked_from(as_text(record.get("parent")))

    def _message(self, id: str, message: Json, visibility: object) -> None:
        thread, role, content = self.thread, message.get("role"), message.get("content")
        if role == "assistant":
            if visibility != "user_only":
                self._reply(id, message)
        elif role == "user":
            for index, block in enumerate(blocks.of_type(content, "tool_result")):
                self._result(as_text(block.get("tool_use_id")) or f"{id}:{index}", block)
            text = blocks.spoken(content)
            if not thread.cwd and "<system-reminder>" in text and (folder := re.search(r"\n% pwd\n(.+)", text)):
                thread.set_folder(folder[1].strip())  # Older headers have no `cwd`.
            text = blocks.without(text, "system-reminder", "system-notification").strip()
            if visibility not in ("llm_only", "user_only") and text not in _NOTICES:
                if blocks.of_type(content, "tool_result"):
                    thread.remark(id, text, "interjection")
                else:
                    thread.prompt(id, text)
        elif role != "system":
            self.reading.note_unknown(role)

    def _reply(self, id: str, message: Json) -> None:
        content = message.get("content")
        blocks.add_reply(self.thread, id, content, as_text(message.get("modelId")) or self.model)
        self.waiting = {as_text(call.get("id")) for call in blocks.of_type(content, "tool_use")} - {""}
        if "first_reply" not in self.state:
            self.state["first_reply"] = self.thread.at
            self._usage()

    def _result(self, id: str, block: Json) -> None:
        call, failed = self.thread.messages.get(id, {}), bool(block.get("is_error"))
        if not call:
            self.needs_earlier_lines()
        output, exit = blocks.without(text_of(block.get("content")), "system-reminder").rstrip(), None
        if call.get("action") == "shell":
            for pattern in (r"\AError: Command failed \(exit code: (-?\d{1,10})\)\n?", _EXITED):
                if status := re.search(pattern, output):
                    output, exit = output[: status.start()] + output[status.end() :], int(status[1])
        self.thread.result(id, replies.take(self.thread, id, output, failed), exit=exit, failed=failed)
        self.waiting.discard(id)

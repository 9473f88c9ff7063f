"""Pi: sessions/--<folder>--/<time>_<id>.jsonl, a tree of entries after one header line."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from callimachus import core
from callimachus.core import Json
from callimachus.sources import billing, blocks, replies
from callimachus.sources.contract import Item, file_item, walk
from callimachus.sources.jsonl import embedded, records
from callimachus.sources.transcript import Reading
from callimachus.sources.tree_log import TreeLog
from callimachus.sources.values import as_dict, as_exit_status, as_text
from callimachus.text.frame import NOTES_TAG

_BOOKKEEPING = ("thinking_level_change", "context_edit", "label", "custom", "custom_message")
_INJECTED_ROLES = ("system", "custom", "hookMessage")
_NOT_SESSIONS = ("node_modules", "git", "npm", "bin", "extensions", "skills")


def find(roots: list[str]) -> Iterable[Item]:
    """List the session logs, also those in a folder that Pi's own settings name."""
    found = {}
    for root in roots:
        if root.endswith(".jsonl") and os.path.isfile(root):
            found[root] = file_item(root)
            continue
        sessions = os.path.join(root, "sessions")
        for folder in [sessions if os.path.isdir(sessions) else root, *_moved_to(root)]:
            found |= {item.path: item for item in walk(folder, lambda name: name.endswith(".jsonl"), _NOT_SESSIONS)}
    return found.values()


def _moved_to(root: str) -> list[str]:
    """The `sessionDir` setting. A relative one starts from wherever Pi was run, so we try where we are."""
    import json  # The fast parser costs a search more to import than it saves here.

    with suppress(OSError, ValueError, RecursionError), open(os.path.join(root, "settings.json"), "rb") as file:
        folder = as_text(as_dict(json.loads(core.decode_text(file.read()))).get("sessionDir"))
        if folder.strip("./") and "\0" not in folder:
            return [os.path.abspath(os.path.expanduser(folder))]
    return []


def read(item: Item, cursor: Json | None) -> Reading:
    """Read a session's log, from the cursor on if it only grew along one branch."""
    return PiLog.read(item, cursor)


def _id_in_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1].removesuffix(".jsonl").split("_", 1)[-1]


def _id_of(path: str) -> str:
    """The id of the session in a file. The file can have any name, so its header is asked if it still exists."""
    if path.endswith(".jsonl") and os.path.isfile(path):
        with suppress(OSError):
            header = next(records(path, Reading()), {})
            if header.get("type") == "session" and (id := as_text(header.get("id"))):
                return id
    return _id_in_name(path)


def _typed(text: str) -> str:
    """What the person typed, without the `/skill:name` and `@file` contents that Pi puts ahead of it."""
    if skill := re.match(r'<skill name="([^"]+)"[^>]*>\n.*?\n</skill>\s*', text, re.DOTALL):
        return f"/skill:{skill[1]} {text[skill.end() :]}"
    return re.sub(r'(?s)\A(?:<file name="[^"]+">.*?</file>\s*)++', "", text, count=1)


class PiLog(TreeLog):
    """Parses one session."""

    source = "pi"

    def __init__(self, item: Item) -> None:
        super().__init__(item)
        self.thread.header["native_id"] = _id_in_name(item.path)

    def feed(self, record: Json) -> None:
        kind, thread = record.get("type"), self.thread
        thread.set_time(record.get("timestamp") or as_dict(record.get("message")).get("timestamp"))
        if kind == "session":
            self._header(record)
            return
        self.enter(as_text(record.get("id")) or self.position, record.get("parentId", ""))
        if kind == "message":
            self._message(record["message"])
        elif kind in ("compaction", "branch_summary", "usage"):
            id = self._id(kind, record.get("summary"))
            thread.answer(id, as_text(record.get("summary")), kind="summary")
            self._usage(id, record)
        elif kind == "model_change":
            self.state["model"] = as_text(record.get("modelId"))
        elif kind == "session_info":
            thread.describe(name=record.get("name"))
        elif kind not in _BOOKKEEPING:
            self.reading.note_unknown(kind)

    def _header(self, record: Json) -> None:
        thread = self.thread
        if "leaf" not in self.state:
            thread.header["native_id"] = as_text(record.get("id")) or thread.header["native_id"]
        thread.set_folder(record.get("cwd"))
        origin = _id_of(as_text(record.get("parentSession") or record.get("branchedFrom")))
        if origin != thread.header["native_id"]:
            thread.set_forked_from(origin)

    def _id(self, kind: str, content: object) -> str:
        """A message id made of its time and content, which a fork copies and a migration keeps.

        Pi's own entry ids are too short to be unique, and a log of version 1 gains random ones when it is migrated.
        """
        prefix = f"{self.thread.at or self.position}-"
        earlier = [id for id in self.state.get("instant", [])[-50:] if id.startswith(prefix)]
        id = prefix + core.digest(kind, str(content))[:8]
        while id in earlier:
            id += "+"
        self.state["instant"] = [*earlier, id]
        return id

    def _message(self, message: Json) -> None:
        thread, role, content = self.thread, message.get("role"), message.get("content")
        # A turn that is stopped ends in a reply, so words that follow a result were typed during the work.
        at_work = self.state.get("at_work")
        self.state["at_work"] = role == "toolResult" or (role == "user" and at_work)
        if role == "user" and at_work:
            thread.remark(self._id(role, content), _typed(blocks.spoken(content)), "interjection")
        elif role == "user":
            thread.prompt(self._id(role, content), _typed(blocks.spoken(content)))
        elif role == "assistant":
            self._assistant(self._id(role, content), message)
        elif role == "toolResult":
            self._result(message)
        elif role == "bashExecution":
            id, exit = self._id(role, message.get("command")), message.get("exitCode")
            thread.call(id, "bash", as_text(message.get("command")))
            output, failed = as_text(message.get("output")), bool(message.get("cancelled"))
            thread.result(id, output, exit=as_exit_status(exit), failed=failed)
        elif role in ("compactionSummary", "branchSummary"):
            thread.answer(self._id(role, message.get("summary")), as_text(message.get("summary")), kind="summary")
        elif role not in _INJECTED_ROLES:
            self.reading.note_unknown(role)

    def _assistant(self, id: str, message: Json) -> None:
        self.waiting.clear()  # Calls of an earlier reply will get no result now.
        self.state["model"] = model = as_text(message.get("model")) or self.state.get("model", "")
        self.thread.answer(id, blocks.spoken(message.get("content")), model)
        self._usage(id, message)
        for index, call in enumerate(blocks.of_type(message.get("content"), "toolCall")):
            self.thread.call(f"{id}:{index}", as_text(call.get("name")), embedded(call.get("arguments")))
            self.expect(as_text(call.get("id")), f"{id}:{index}")

    def _result(self, message: Json) -> None:
        call, failed = as_text(message.get("toolCallId")), bool(message.get("isError"))
        own = self._id("toolResult", call)
        id, output, exit = self.answered(call, own), blocks.spoken(message.get("content")), None
        output = blocks.without(output, NOTES_TAG)  # Our notes follow the line with the exit status.
        if self.thread.messages.get(id, {}).get("action") == "shell":
            before, marker, code = output.rpartition("Command exited with code ")
            if not failed:
                exit = 0
            elif marker and re.fullmatch(r"-?[0-9]{1,10}\s*", code):
                output, exit = before, int(code)
        self.thread.result(id, replies.take(self.thread, id, output, failed), exit=exit, failed=failed)
        self._usage(own, message)

    def _usage(self, id: str, holder: Json) -> None:
        if usage := as_dict(holder.get("usage")):
            model = as_text(holder.get("model")) or self.state.get("model", "")
            self.thread.usage(id, model, *(usage.get(key) for key in ("input", "output", "cacheRead", "cacheWrite")))
            billing.note(self.thread, id, usd=as_dict(usage.get("cost")).get("total"))

"""Claude Code: projects/<folder>/<session>.jsonl, with subagents inline, beside it or below it."""

from __future__ import annotations

import os
import re
import zlib
from contextlib import suppress

from callimachus import core
from callimachus.core import Json
from callimachus.sources.blocks import between, of_type
from callimachus.sources.claude_code.prompt_queue import Entry, PromptQueue
from callimachus.sources.claude_code.remarks import split_result
from callimachus.sources.claude_code.speakers import from_agents, sent_in_mid_turn, typed, without_injections
from callimachus.sources.claude_code.usage import add_reply, add_totals
from callimachus.sources.contract import Item
from callimachus.sources.jsonl import LogParser, load_file, members
from callimachus.sources.values import as_count, as_dict, as_text, text_of

_BOOKKEEPING = frozenset(
    """progress file-history-snapshot file-history-delta system last-prompt permission-mode mode
    call-started tools-used atis-latch api-request api-request-route api-request-shape
    api-request-blob agent-name agent-color agent-setting tag worktree-state content-replacement bridge-session
    frame-link artifact-comment-monitor artifact-autoreact-ledger continued-in fork-context-ref attribution-snapshot
    speculation-accept""".split()
)
_PROGRAMS = ("task-notification", "peer", "coordinator", "auto-continuation")
"""The kinds of a record's `origin` that are no person."""
KEYS = """type uuid parentUuid sessionId timestamp cwd gitBranch message isSidechain isMeta isCompactSummary
    attachment summary leafUuid customTitle aiTitle entrypoint forkedFrom operation content prUrl origin promptSource
    modelUsage hasUnknownModelCost"""
_BLOCK = members("type text id name input content tool_use_id is_error")
_USAGE = members(
    "input_tokens output_tokens cache_read_input_tokens cache_creation_input_tokens cache_creation speed iterations"
)
_MESSAGE = members("id model", usage=_USAGE | None, content=str | list[_BLOCK])  # type: ignore[valid-type]
_DETAILS = members("answers annotations response") | str | list[object] | None
_INTERLEAVED_REPLIES = 8
_REWIND_REACH = 200
"""How many prompts back a rewind is recognised. The list is stored with every cursor."""


def _is_from_a_program(record: Json) -> bool:
    return as_dict(record.get("origin")).get("kind") in _PROGRAMS or record.get("promptSource") == "system"


class ClaudeLog(LogParser):
    """Parses one transcript. Claude Desktop's Cowork writes the same format."""

    source = "claude-code"
    shape = members(KEYS, message=_MESSAGE, toolUseResult=_DETAILS)

    def __init__(self, item: Item) -> None:
        super().__init__(item)
        self.name = os.path.basename(item.path).removesuffix(".jsonl")
        self.is_subagent = self.name.startswith("agent-")
        self.thread.header["native_id"] = self.name
        self.reply = ""
        self.queue = PromptQueue()

    def holds_text(self) -> bool:
        """Whether something is in the queue, whose fate later lines will tell."""
        return bool(self.queue.entries)

    def is_noise(self, line: bytes) -> bool:
        """Whether a line is a progress record. Those repeat a subagent's messages, and can be most of a file."""
        position = line.find(b'"type":"progress","data":', 0, 600)
        return position > 0 and line.find(b"{", 1, position) < 0

    def feed(self, record: Json) -> None:
        kind, thread = record.get("type"), self.thread
        if "born" not in self.state:
            self._note_birth(record)
        if kind in ("user", "assistant"):
            self._enter(record)
            if kind == "user":
                self._user(record, record["message"])
            else:
                self._assistant(record, record["message"])
        elif kind == "attachment":
            self._attachment(record)
        elif kind == "queue-operation":
            self._queue_operation(record)
        elif kind == "pr-link":
            thread.describe(pull_request=record.get("prUrl"))
        elif kind == "summary":
            thread.label(as_text(record.get("leafUuid")), as_text(record.get("summary")))
        elif kind in ("custom-title", "ai-title"):
            thread.describe(name=record.get("customTitle"), title=record.get("aiTitle"))
        elif kind == "cost-state":
            add_totals(thread, record)
        elif kind not in _BOOKKEEPING:
            self.reading.note_unknown(kind)

    def finish(self) -> None:
        if self.is_subagent and self.reading.whole:
            with suppress(OSError, ValueError):
                meta = load_file(self.item.path.removesuffix(".jsonl") + ".meta.json")
                self.thread.describe(title=as_dict(meta).get("description"))

    def _note_birth(self, record: Json) -> None:
        """Note when the thread began, from its first own record. A fork's copied records keep their old times."""
        own = self.is_subagent or record.get("sessionId") == self.name
        if own and "forkedFrom" not in record and (born := core.to_millis(record.get("timestamp"))):
            self.state["born"] = self.thread.header["born"] = born

    def _enter(self, record: Json) -> None:
        """Take a record's time, folder, branch and origin for the messages that come from it."""
        thread = self.thread
        thread.set_time(record.get("timestamp"))
        if (cwd := record.get("cwd")) != thread.cwd:
            thread.set_folder(cwd)
        thread.sidechain = bool(record.get("isSidechain")) and not self.is_subagent
        if (branch := record.get("gitBranch")) and isinstance(branch, str):
            thread.header["branch"] = branch
        if self.is_subagent and "parent" not in thread.header:
            thread.set_parent(as_text(record.get("sessionId")))
        if "forkedFrom" in record:
            thread.set_forked_from(as_text(as_dict(record["forkedFrom"]).get("sessionId")))
        if "entrypoint" in record and as_text(record["entrypoint"]).startswith("sdk"):
            thread.header["scripted"] = True

    def _id(self, record: Json) -> str:
        return as_text(record.get("uuid")) or f"{self.name}:{self.position}"

    def _user(self, record: Json, message: Json) -> None:
        thread, content = self.thread, message["content"]
        results = of_type(content, "tool_result")
        for block in results:
            self._result(block, as_dict(record.get("toolUseResult")) if len(results) == 1 else {})
        if results:
            self._in_reminders(record, content)
        if results and len(results) == len(content):
            return
        id, text = self._id(record), without_injections(text_of(content)).strip()
        if not thread.sidechain:
            self.queue.drop_repeated(text)
        if results:
            self._beside_results(record, id)
        elif (words := from_agents(text)) is not None:
            self._from_agent(id, words)
        elif record.get("isMeta"):
            return
        elif record.get("isCompactSummary") or text.startswith("This session is being continued"):
            summary = text.partition("\nSummary:")[2] or text.partition("\n")[2] or text
            summary = re.split(r"\n(?:If you need specific details|Please continue the conv)", summary)[0]
            thread.answer(id, summary, kind="summary")
        elif text.startswith("<bash-input>"):
            thread.call(id, "Bash", between(text, "bash-input"))
            self.waiting = {id}
        elif text.startswith("<bash-stdout>"):
            output = "\n".join(filter(None, (between(text, "bash-stdout"), between(text, "bash-stderr"))))
            thread.result(min(self.waiting, default=id), output)
            self.waiting.clear()
        elif thread.sidechain:
            thread.answer(id, text, kind="task")
        elif not self.name.startswith("agent-acompact") and not _is_from_a_program(record):
            self._prompt(id, typed(text), as_text(record.get("parentUuid")))

    def _prompt(self, id: str, words: str, parent: str) -> None:
        if words:
            self.waiting.clear()
            self._add_from_queue(self.queue.start_turn())
            self.state.pop("delivered", None)
            self._note_rewind(id, parent)
            self.thread.prompt(id, words)

    def _in_reminders(self, record: Json, content: list[object]) -> None:
        """Add what was typed in mid-turn, where it is logged inside a reminder after a call's result."""
        for number, block in enumerate(map(as_dict, content)):
            if text := sent_in_mid_turn(as_text(block.get("text")) or text_of(block.get("content"))):
                self.queue.drop_repeated(text)
                self._interjection(f"{self._id(record)}:reminder:{number}", text, by_program=False)
                self.state["delivered"] = [*self.state.get("delivered", []), zlib.crc32(typed(text).encode())]

    def _beside_results(self, record: Json, id: str) -> None:
        """Add what was typed in allowing a call. Each block is judged alone, since one may be Claude Code's."""
        by_program = bool(record.get("isMeta")) or _is_from_a_program(record)
        for number, block in enumerate(of_type(record["message"]["content"], "text")):
            text = without_injections(as_text(block.get("text"))).strip()
            self._interjection(f"{id}:{number}", text, by_program)

    def _note_rewind(self, id: str, parent: str) -> None:
        """Abandon what the user went back over. The sign is a second prompt under the same parent."""
        if not parent:
            return
        asked: list[list[str]] = self.state.get("asked", [])
        for index, (earlier_parent, earlier) in enumerate(asked):
            if earlier_parent == parent and earlier != id:
                self.thread.abandon_from(earlier)
                asked = asked[:index]
                break
        self.state["asked"] = [*asked[-_REWIND_REACH:], [parent, id]]

    def _result(self, block: Json, details: Json) -> None:
        id, failed = as_text(block.get("tool_use_id")) or self.position, bool(block.get("is_error"))
        output = without_injections(text_of(block.get("content")))
        call = self.thread.messages.get(id, {})
        if not call:
            self.needs_earlier_lines()
        output, remarks = split_result(id, self.thread.messages, output, failed, details)
        exit = None
        if call.get("action") == "shell":
            if not failed:
                exit = 0
            elif status := re.match(r"(?:Error: )?Exit code (\d{1,9})\n?", output):
                output, exit = output[status.end() :], int(status[1])
        self.thread.result(id, output, exit=exit, failed=failed)
        for remark in remarks:
            self.thread.remark(*remark)
        self.waiting.discard(id)

    def _assistant(self, record: Json, message: Json) -> None:
        thread, model, id = self.thread, as_text(message.get("model")), self._id(record)
        if model == "<synthetic>":
            return
        reply = as_text(message.get("id")) or id
        if reply != self.reply and not thread.sidechain:
            self.waiting.clear()  # Calls of an earlier reply will get no result now.
        self.reply = reply
        self.state["replied"] = True
        if self.queue.entries and not thread.sidechain:
            self._add_from_queue(self.queue.take_delivered(thread.at))
            self.queue.drop_notifications(thread.at)
        content = message["content"]
        if text := text_of(content):
            thread.answer(id, text, model, "summary" if self.name.startswith("agent-acompact") else "")
        for block in of_type(content, "tool_use"):
            self._call(block, model)
        self._usage(reply, model, message.get("usage"))

    def _call(self, block: Json, model: str) -> None:
        id, name = as_text(block.get("id")) or self.position, as_text(block.get("name"))
        arguments = block.get("input")
        if name == "ExitPlanMode":
            self.thread.answer(f"{id}:plan", as_text(as_dict(arguments).get("plan")), model, "plan")
            arguments = {}
        self.thread.call(id, name, arguments)
        self.waiting.add(id)

    def _usage(self, reply: str, model: str, usage: object) -> None:
        """Keep a reply's highest token count. Each of its blocks repeats the usage, the early ones only in part."""
        if not isinstance(usage, dict):
            return
        output = as_count(usage.get("output_tokens"))
        most: dict[str, int] = self.state.get("usage", {})
        earlier = self.thread.messages.get(f"usage:{reply}")
        if output < most.get(reply, 0) or (earlier and output < earlier["tokens"][1]):
            return
        if most.get(reply) != output:
            most = self.state["usage"] = {**most, reply: output}
            if len(most) > _INTERLEAVED_REPLIES:
                del most[next(iter(most))]
        add_reply(self.thread, reply, model, usage)

    def _attachment(self, record: Json) -> None:
        attachment = as_dict(record.get("attachment"))
        if attachment.get("type") != "queued_command":
            return
        self._enter(record)
        text = without_injections(text_of(attachment.get("prompt"))).strip()
        self.queue.drop_repeated(text)
        if attachment.get("commandMode", "prompt") == "prompt":
            by_program = bool(attachment.get("isMeta")) or _is_from_a_program(attachment)
            self._interjection(self._id(record), text, by_program)

    def _interjection(self, id: str, text: str, by_program: bool) -> None:
        """Add a text that arrived in mid-turn, unless it was added from the queue already."""
        if (words := from_agents(text)) is not None:
            self._from_agent(id, words)
        elif not by_program and (words := typed(text)):
            delivered: list[int] = self.state.get("delivered", []).copy()
            if (checksum := zlib.crc32(words.encode())) in delivered:
                delivered.remove(checksum)
                self.state["delivered"] = delivered
            else:
                self.thread.remark(id, words, "interjection")

    def _from_agent(self, id: str, words: str) -> None:
        """Add what another agent sent. Before the first reply, that is what the thread was started for."""
        self.thread.answer(id, words, kind="report" if self.state.get("replied") else "task")

    def _queue_operation(self, record: Json) -> None:
        text = without_injections(text_of(record.get("content"))).strip()
        at = core.to_millis(record.get("timestamp"))
        operation = as_text(record.get("operation"))
        if operation == "enqueue":  # The same words, typed again, are said again.
            checksum = zlib.crc32(text.encode())
            self.state["delivered"] = [other for other in self.state.get("delivered", []) if other != checksum]
        self.queue.apply(operation, f"queued:{at}:{self.position}", text, at)

    def _add_from_queue(self, entries: list[Entry]) -> None:
        thread, now = self.thread, self.thread.at
        for entry in entries:
            thread.at = entry.at or now
            thread.remark(entry.id, entry.words, "interjection")
            self.state["delivered"] = [*self.state.get("delivered", []), zlib.crc32(entry.words.encode())]
        thread.at = now

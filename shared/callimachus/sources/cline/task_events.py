"""A task's two files hold the same conversation. Each is parsed into these events, and the two lists are merged."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from callimachus.core import Json
from callimachus.sources import billing
from callimachus.sources.blocks import between
from callimachus.sources.transcript import Transcript
from callimachus.sources.values import as_count, as_dict, as_list, as_text

_EXIT = re.compile(r"(?:Exit code: |with exit code |\(exit code )(-?\d{1,9})")
_REPLACEMENT = re.compile(r"^={7}\r?\n(.*?)(?:^(?:>{7}|\+{7}) REPLACE|\Z)", re.MULTILINE | re.DOTALL)
_FOLDER = re.compile(r"Current Work(?:ing|space) Directory \((.{1,1000}?)\) Files")
_EDITING_TOOLS = ("write_to_file", "replace_in_file", "apply_diff", "search_and_replace", "insert_content")
_DENIAL = "The user denied this operation"
_REFUSALS = (_DENIAL, "The tool execution failed")


@dataclass
class TaskEvent:
    """One message, tool call or token count of a task."""

    kind: str
    """`prompt`, `answer`, `summary`, `plan`, `usage` or `call`."""
    id: str
    at: int | None
    text: str = ""
    """What was said; for a call, the tool's name."""
    model: str = ""
    arguments: Json = field(default_factory=dict)
    output: str | None = None
    failed: bool = False
    tokens: tuple[int, ...] = ()
    cost: object = 0
    """Of a request, in dollars, as it was logged."""
    asked_at: int = 0
    """When the request that led to a call was sent, if that is known."""
    question: str = ""
    """For a prompt, the agent's question that it answers."""
    during: TaskEvent | None = None
    """For a prompt, the call that was waiting for approval or running when it was typed."""

    @property
    def paths(self) -> list[str]:
        """The files that a call's arguments name."""
        files = (as_dict(file).get("path") for file in as_list(self.arguments.get("files")))
        return [path for path in map(as_text, (self.arguments.get("path"), *files)) if path]

    @property
    def subject(self) -> tuple[str, ...]:
        """What both files say alike of one call, by which its two records are matched."""
        if self.text == "execute_command":
            return (self.text, as_text(self.arguments.get("command")).strip())
        action = "edit" if self.text in _EDITING_TOOLS else self.text
        return (action, as_text(self.arguments.get("tool_name")), *self.paths)

    def add_to(self, thread: Transcript, model: str) -> None:
        """Add the event to the thread as a message."""
        thread.set_time(self.at)
        if self.kind == "prompt":
            self._add_words(thread)
        elif self.kind == "usage":
            thread.usage(self.id, model, *self.tokens)
            billing.note(thread, self.id, usd=self.cost)
        elif self.kind == "call":
            self._add_call(thread)
        else:
            thread.answer(self.id, self.text, model, "" if self.kind == "answer" else self.kind)

    def _add_words(self, thread: Transcript) -> None:
        if self.question:
            thread.remark(self.id, self.text, "answer", self.question)
        elif self.during is None:
            thread.prompt(self.id, self.text)
        elif (self.during.output or "").startswith(_DENIAL):
            thread.remark(self.id, self.text, "refusal", thread.call_summary(self.during.id))
        else:
            thread.remark(self.id, self.text, "interjection")

    def _add_call(self, thread: Transcript) -> None:
        tool, arguments, paths = self.text, self.arguments, self.paths
        if tool == "use_mcp_tool":  # Named in full, so that our own answers are recognised.
            tool = f"mcp__{as_text(arguments.get('server_name'))}__{as_text(arguments.get('tool_name'))}"
            arguments = {"arguments": arguments.get("arguments")}
        elif replaced := _REPLACEMENT.findall(as_text(arguments.get("diff"))):
            arguments = {"content": "".join(replaced)}
        uses_files = self.text in (*_EDITING_TOOLS, "edit", "read_file")
        thread.call(self.id, tool, arguments, paths=paths if uses_files else ())
        if self.output is not None:
            status = _EXIT.search(self.output, 0, 600) if tool == "execute_command" else None
            failed = self.failed or self.output.startswith(_REFUSALS)
            thread.result(self.id, self.output, exit=int(status[1]) if status else None, failed=failed)


class TaskEnvironment(NamedTuple):
    cwd: str
    model: str


def tokens_in(record: Json) -> tuple[int, ...]:
    """The token counts of a request or a task, in the order that `Transcript.usage` takes them."""
    input, output = as_count(record.get("tokensIn")), as_count(record.get("tokensOut"))
    read, written = as_count(record.get("cacheReads")), as_count(record.get("cacheWrites"))
    # Versions that name the protocol can count the cache within the input.
    if "apiProtocol" in record and input >= read + written:
        input -= read + written
    return input, output, read, written


def environment(text: str) -> TaskEnvironment:
    """The project and the model that a request's injected details name."""
    details = text.rpartition("<environment_details>")[2] if "<environment_details>" in text else ""
    folder = _FOLDER.search(details)
    return TaskEnvironment(folder[1] if folder else "", between(details, "model"))


def merge(shown: list[TaskEvent], sent: list[TaskEvent]) -> list[TaskEvent]:
    """Make one list of the events that were shown to the user and those that were sent to the model.

    What was shown has the prompts as typed, and outlives condensing, so it is the base. What was sent fills in its
    calls, and replaces it when it is missing or a mere stub.
    """
    shown_kinds, sent_kinds = ({event.kind for event in events} for events in (shown, sent))
    only_sent = (sent_kinds & {"prompt", "call"}) - shown_kinds
    shown_is_stub = shown_kinds <= {"prompt", "usage"}
    if only_sent or (sent and shown_is_stub):
        return sent + [event for event in shown if event.kind == "usage"]
    sent_calls: dict[tuple[str, ...], deque[TaskEvent]] = defaultdict(deque)
    for event in sent:
        if event.kind == "call":
            sent_calls[event.subject].append(event)
    for event in shown:
        # A call from before the request is one that condensing dropped, not this one.
        if event.kind == "call" and (same := sent_calls[event.subject]) and same[0].asked_at <= (event.at or 0):
            full = same.popleft()
            event.text, event.arguments, event.failed = full.text, full.arguments, full.failed
            event.output = full.output or event.output
    return shown

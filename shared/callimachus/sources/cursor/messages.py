"""What Cursor's formats share: the wrapping around prompts, and its tools' arguments and results."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

from callimachus.sources import replies
from callimachus.sources.blocks import between, without
from callimachus.sources.jsonl import embedded
from callimachus.sources.tools import added_lines
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_dict, as_list, as_text, text_of

_INJECTED = """user_info rules always_applied_workspace_rules agent_skills agent_transcripts attached_files
    additional_data git_status project_layout open_and_recently_viewed_files system_reminder system_notification
    timestamp image_files external_links cursor_commands manually_attached_skills hooks_context""".split()
_ACTIONS = dict.fromkeys(("rg", "ripgrep_raw_search", "ripgrep_search", "semantic_search_full"), "search")
_ACTIONS |= dict.fromkeys(("EditNotebook", "edit_notebook", "reapply"), "edit")
_OUTPUT_KEYS = ("output", "contents", "content", "result", "modelVisibleErrorMessage", "clientVisibleErrorMessage")
_SUMMARY_MARK = "[Previous conversation summary]"
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()
_TIMESTAMP = (
    r"(?P<month>[A-Z][a-z]{2})[a-z]* (?P<day>\d\d?), (?P<year>\d{4}),?(?: at)? (?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::\d\d)?\s*(?P<half>[AP]M)?\s*\((?:UTC|GMT)(?:(?P<sign>[+\u2212-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?\)"
)


class ListedChat(NamedTuple):
    """What a database says of a chat before its messages are read."""

    id: str
    stamp: str
    size: int
    parent: str = ""


class ChatCopy(Transcript):
    """A conversation as one file has it."""

    def __init__(self, id: str, path: str, reading: Reading, guess_folder: Callable[[], str]) -> None:
        super().__init__("cursor", id)
        self.path = path
        self.reading = reading
        self.guess_folder = guess_folder
        """The project by the conversation's transcripts, for a copy that does not name it."""
        self.model = ""
        """For messages that name none."""

    def set_model(self, name: object) -> None:
        """Name the model of the next messages. Anything that is no model's name changes nothing."""
        self.model = model_named(name) or self.model

    @contextmanager
    def rewound(self) -> Iterator[None]:
        """What is added inside this is abandoned, and cannot replace a message that stands."""
        standing, self.messages = self.messages, {}
        yield
        if self.messages:
            self.abandon_from(next(iter(self.messages)))
        self.messages = standing | {id: message for id, message in self.messages.items() if id not in standing}

    def user_turn(self, id: str, text: str, is_summary: bool = False) -> None:
        """Add a user message as the model saw it: the prompt inside its wrapping, or a compaction's summary."""
        if is_summary or is_summary_text(text):
            self.answer(id, text.strip().removeprefix(_SUMMARY_MARK).removeprefix(":"), kind="summary")
        else:
            self.prompt(id, _typed(text).replace("[REDACTED]", ""))

    def use_tool(self, id: str, name: str, arguments: Any) -> None:
        """Add a call to one of Cursor's tools. A plan that it creates is kept whole, as an answer."""
        fields = as_dict(arguments := embedded(arguments))
        if name == "CallMcpTool":  # The server's name is what marks a call as one of ours.
            name = "_".join(filter(None, ("mcp", as_text(fields.get("server")), as_text(fields.get("toolName")))))
        elif name in ("CreatePlan", "create_plan"):
            self.answer(f"{id}:plan", as_text(fields.get("plan")), self.model, "plan")
            arguments = {}
        elif "streamingContent" in fields:
            arguments = {"content": fields["streamingContent"], **fields}
        notebook = as_text(fields.get("target_notebook"))
        self.call(id, name or "tool", arguments, _ACTIONS.get(name, ""), [notebook] if notebook else [])

    def tool_result(self, id: str, result: Any, failed: bool) -> None:
        """Add a call's result, with the exit status from its fields or from the start of its output."""
        fields, output = as_dict(result), output_of(result)
        exit = next((fields[key] for key in ("exitCodeV2", "exitCode") if type(fields.get(key)) is int), None)
        is_shell = self.messages.get(id, {}).get("action") == "shell"
        if is_shell and exit is None and (status := re.match(r"Exit code: (-?\d{1,9})\s*", output)):
            exit, output = int(status[1]), output[status.end() :]
        self.result(
            id, replies.take(self, id, output, failed), exit=exit, failed=failed or fields.get("rejected") is True
        )


def time_in(text: str) -> str | None:
    """The time in the `<timestamp>` before a prompt, such as "Tuesday, Mar 3, 2026, 2:15 PM (UTC+1)", in ISO form."""
    stamp = between(text.partition("<user_query>")[0], "timestamp")[:100]
    if not (found := re.search(_TIMESTAMP, stamp)):
        return stamp or None
    offset = timedelta(hours=int(found["hours"] or 0), minutes=int(found["minutes"] or 0))
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "PM" else 0)
    with suppress(ValueError):
        zone = timezone(offset if found["sign"] == "+" else -offset)
        month = _MONTHS.index(found["month"]) + 1
        return datetime(
            int(found["year"]), month, int(found["day"]), hour, int(found["minute"]), 0, 0, zone
        ).isoformat()
    return None


def model_named(name: object) -> str:
    """A model's name, or an empty string where Cursor only says "default" for it."""
    return "" if name == "default" else as_text(name)


def is_summary_text(text: str) -> bool:
    """Whether a user message is the summary that Cursor puts in place of older turns."""
    return text.lstrip().startswith(_SUMMARY_MARK)


def _typed(text: str) -> str:
    """What the person typed. Anyone can quote `<user_query>`, so context is removed first and the outer pair counts."""
    before, opened, _ = text.partition("<user_query>")
    if not opened:
        return "" if text.lstrip().startswith("<user_info>") else without(text, *_INJECTED)
    if any(before.count(f"<{tag}>") > before.count(f"</{tag}>") for tag in _INJECTED):
        text = without(text, *_INJECTED)
    query = text.partition("<user_query>")[2]
    return query.rpartition("</user_query>")[0] if "</user_query>" in query else query


def output_of(result: Any) -> str:
    """The text of a tool's result. An object of an unknown shape is given as JSON."""
    if not isinstance(result, dict):
        return text_of(result)
    for key in (*_OUTPUT_KEYS, "value"):
        if text := text_of(result.get(key)):
            return text
    if chunks := as_list(as_dict(result.get("diff")).get("chunks")):
        return added_lines("\n".join(as_text(as_dict(chunk).get("diffString")) for chunk in chunks))
    silent = not result or not result.keys().isdisjoint(("output", "exitCode", "exitCodeV2", "rejected"))
    return "" if silent else json.dumps(result, ensure_ascii=False)

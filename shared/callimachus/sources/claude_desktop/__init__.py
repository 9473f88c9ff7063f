"""Claude Desktop: Cowork conversations, the titles of its Claude Code sessions, and its scheduled tasks."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from callimachus import core
from callimachus.core import Json
from callimachus.sources.claude_code import is_transcript
from callimachus.sources.claude_code import reclassify as reclassify  # Cowork's logs are Claude Code's.
from callimachus.sources.claude_code.log import KEYS, ClaudeLog
from callimachus.sources.claude_desktop import scheduled_tasks
from callimachus.sources.contract import Item, file_item, names_in, walk
from callimachus.sources.jsonl import load_file, members
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_dict, as_list, as_text

SOURCE = "claude-desktop"
_CODE, _COWORK = "claude-code-sessions", "local-agent-mode-sessions"


def session_folders(roots: list[str]) -> Iterator[str]:
    """List each `<tree>/<account>/<organisation>` folder, also those of the Windows Store build."""
    for root in roots:
        apps = [root]
        if os.path.basename(root) == "Packages":
            apps = [f"{root}/{name}/LocalCache/Roaming/Claude" for name in names_in(root) if name.startswith("Claude_")]
        for tree in (os.path.join(app, name) for app in apps for name in (_CODE, _COWORK)):
            for account in names_in(tree):
                yield from (os.path.join(tree, account, name) for name in names_in(os.path.join(tree, account)))


def find(roots: list[str]) -> Iterator[Item]:
    """List Cowork's logs, the descriptions of Claude Code sessions, and the scheduled tasks.

    The hint tells them apart: a log's is the path of its session's description, a task's is its entry, and a
    description has none.
    """
    folders = list(session_folders(roots))
    for folder in folders:
        for name in {name.removesuffix(".json") for name in names_in(folder) if name.startswith("local_")}:
            session = os.path.join(folder, name)
            if _CODE in folder:
                if os.path.isfile(f"{session}.json"):
                    yield file_item(f"{session}.json")
                continue
            logs = [item.path for item in walk(f"{session}/.claude/projects", is_transcript)]
            audit = os.path.join(session, "audit.jsonl")
            if not logs and os.path.isfile(audit):
                logs = [audit]
            for path in logs:
                yield file_item(path, f"{session}.json", hint=f"{session}.json")
    yield from scheduled_tasks.items(roots, folders)


def tasks(roots: list[str]) -> list[scheduled_tasks.Task]:
    """Every scheduled task, read from the app's files as they are now."""
    return [
        scheduled_tasks.task(SOURCE, item.hint) for item in scheduled_tasks.items(roots, list(session_folders(roots)))
    ]


def read(item: Item, cursor: Json | None) -> Reading:
    """Read a scheduled task, a Cowork log, or the title of a Claude Code session."""
    if isinstance(item.hint, dict):
        return scheduled_tasks.read(SOURCE, item)
    if item.hint:
        parser = _AuditLog if os.path.basename(item.path) == "audit.jsonl" else _CoworkLog
        return parser.read(item, cursor)
    # The conversation itself is Claude Code's, and gains only the title.
    session, label = as_dict(load_file(item.path)), Transcript(SOURCE, f"title-{os.path.basename(item.path)[:-5]}")
    if code_session := as_text(session.get("cliSessionId")):
        label.label_thread(core.thread_id("claude-code", code_session), as_text(session.get("title")))
    return Reading(label)


class _CoworkLog(ClaudeLog):
    """A Claude Code transcript whose title and project are in the session's description."""

    source = SOURCE

    def __init__(self, item: Item) -> None:
        super().__init__(item)
        self.session: Json = {}
        with suppress(OSError, ValueError):
            self.session = as_dict(load_file(item.hint))
        self.thread.best_copy = True

    def finish(self) -> None:
        super().finish()
        header = self.thread.header
        header.pop("scripted", None)  # The app drives it as a script would, for a person.
        if folder := next(filter(as_text, as_list(self.session.get("userSelectedFolders"))), None):
            header["cwd"] = folder  # Its own folder is a sandbox.
        if not self.is_subagent:
            self.thread.describe(name=self.session.get("title"))


class _AuditLog(_CoworkLog):
    """The only log that older Cowork sessions have: Claude Code's records, with some fields renamed."""

    shape = members(f"{KEYS} toolUseResult _audit_timestamp isReplay parent_tool_use_id session_id")

    def __init__(self, item: Item) -> None:
        super().__init__(item)
        self.thread.header["native_id"] = ""

    def feed(self, record: Json) -> None:
        if not self.thread.header["native_id"]:  # The id that its transcript would have, if it had one.
            self.thread.header["native_id"] = as_text(record.get("session_id") or self.session.get("cliSessionId"))
        if record.get("type") not in ("result", "tool_use_summary", "rate_limit_event") and not record.get("isReplay"):
            marks = {"timestamp": record.get("_audit_timestamp"), "isSidechain": record.get("parent_tool_use_id")}
            super().feed(record | marks)

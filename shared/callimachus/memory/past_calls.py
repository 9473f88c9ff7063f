"""A project's past tool calls as a hook would have seen them, with each file's path from the top of its checkout."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from callimachus import core
from callimachus.core import Message, compiled
from callimachus.memory import triggers
from callimachus.store import index, thread_rows
from callimachus.store.index import Db
from callimachus.store.thread_rows import ThreadRow
from callimachus.text import shell_commands
from callimachus.threads import conversation, projects

_INNER_WORKTREE = r"^(?:[^/]{1,40}/)?\.?worktrees/[^/]{1,200}/"
"""Where agents put worktrees inside a checkout. Most are gone by now, so git cannot be asked."""


class Context(NamedTuple):
    """What one agent holds between two compactions. A fact is given once in each."""

    thread: str
    is_sidechain: bool
    compactions: int


class PastCall(NamedTuple):
    thread: ThreadRow
    context: Context
    at: int
    line: str
    """The shell line, or an empty string."""
    does: triggers.Activity
    """Files outside the checkout are left out."""


def in_project(db: Db, project: str) -> Iterator[PastCall]:
    """Every tool call of a project's threads and their subagents, oldest thread first. A fork's copies are left out."""
    folders = projects.folders_of(db, project)
    roots = dict(index.rows(db, "SELECT no, root FROM threads WHERE project = ?", project))
    for thread in reversed(thread_rows.own(db, "project = ?", project)):
        top = _top_of(core.normal_path(thread.cwd or ""), roots[thread.number])
        compactions = 0
        for message in conversation.own_messages(db, thread.number):
            if message.get("kind") == "summary":
                compactions += 1
            elif message["role"] == "tool":
                context = Context(thread.id, bool(message.get("sidechain")), compactions)
                yield _call(thread, context, message, [top, *folders])


def _top_of(cwd: str, root: str | None) -> str:
    """The checkout that a thread ran in, as well as can be told. It may be gone, or on another machine."""
    checkout = core.find_checkout(cwd)
    if checkout and core.is_within(cwd, top := core.normal_path(checkout.top)):
        return top
    return root if root and core.is_within(cwd, root) else cwd


def _call(thread: ThreadRow, context: Context, message: Message, tops: list[str]) -> PastCall:
    action, paths = message.get("action"), message.get("paths", [])
    line = message.get("text", "") if action == "shell" else ""
    commands = shell_commands.commands_in(line)
    folder = core.normal_path(message.get("cwd") or thread.cwd or "")
    read = paths if action == "read" else shell_commands.files_read_by(commands, folder, tops[0])
    edited = paths if action == "edit" else shell_commands.files_edited_by(commands, folder)
    at = message.get("at") or thread.started_at
    placed = triggers.by_place(commands, folder, lambda path: not thread.cwd or _from_tops([path], tops))
    does = triggers.Activity(*placed, _from_tops(read, tops), _from_tops(edited, tops))
    return PastCall(thread, context, at, line, does)


def _from_tops(paths: list[str], tops: list[str]) -> list[str]:
    """The first of the tops is the thread's own. A file may also lie in another of the project's folders."""
    found = []
    for path in map(core.normal_path, paths):
        if top := tops[0] if core.is_within(path, tops[0]) else projects.enclosing(path, tops[1:]):
            found.append(compiled(_INNER_WORKTREE).sub("", path[len(top) :].lstrip("/")))
    return list(filter(None, found))

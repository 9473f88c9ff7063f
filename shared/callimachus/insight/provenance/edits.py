"""The edits that threads made to a project's files, and the exchange around one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypedDict

from callimachus.core import Message
from callimachus.store import index, thread_rows, traces
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.threads import conversation, exchanges, projects
from callimachus.threads.conversation import ShownMessage

SHORTEST_MATCH = 16
"""Equal text of fewer characters than this, not counting spacing, may be equal by chance."""
CLOCK_SLACK = 60_000
"""A command that edits and commits may be dated by its end, and git's times are whole seconds."""
_LONGEST_QUOTE = 1200


class ThreadEdit(NamedTuple):
    """One edit to one file."""

    message: int
    thread: str
    """The id of the conversation that it counts for, which for a subagent's edit is not the thread that holds it."""
    at: int
    path: str


class EditExchange(TypedDict):
    """An edit, with what was said around it."""

    thread: str
    """The thread that holds the edit, which may be a subagent."""
    prompt: ShownMessage | None
    before: ShownMessage | None
    """What the agent last said between the prompt and the edit."""
    edit: ShownMessage
    answer: ShownMessage | None


def without_spacing(line: str) -> str:
    """A line without its white space, which formatters change."""
    return "".join(line.split())


def comparable(lines: Iterable[str]) -> list[str]:
    """Lines in the form in which they are compared: without spacing, and without the blank ones."""
    return [bare for line in lines if (bare := without_spacing(line))]


class ProjectEdits:
    """The edits to one project's files, in whichever clone or worktree they were made."""

    def __init__(self, db: Db, top: str) -> None:
        key = projects.key_at(db, top)
        self._folders = {top, *projects.folders_of(db, key)}
        self._texts = index.Texts(db)
        self._lines: dict[int, list[str]] = {}
        self._by_name: dict[str, list[ThreadEdit]] = {}
        for edit in _edits_in(db, key, top):
            self._by_name.setdefault(edit.path.rpartition("/")[2], []).append(edit)

    def of_file(self, name: str) -> list[ThreadEdit]:
        """The edits to a file, which is named by its path from the top of the working tree."""
        namesakes = self._by_name.get(name.rpartition("/")[2], [])
        return [edit for edit in namesakes if edit.path == name or self._is_in_a_checkout(edit.path, name)]

    def _is_in_a_checkout(self, path: str, name: str) -> bool:
        """Whether the path ends in the name, and what comes before can be a working tree and not a folder in one."""
        top = path.removesuffix(f"/{name}")
        if top == path:
            return False
        known = projects.enclosing(top, self._folders)
        return known is None or known == top or "worktrees/" in top.removeprefix(known)

    def of_threads(self, ids: Iterable[str]) -> list[ThreadEdit]:
        """The edits that count for these conversations, to any file."""
        wanted = set(ids)
        return [edit for edits in self._by_name.values() for edit in edits if edit.thread in wanted]

    def lines(self, edit: ThreadEdit) -> list[str]:
        """The lines that an edit wrote, in their `comparable` form."""
        if edit.message not in self._lines:
            added = (self._texts.get(edit.message) or Message()).get("added", "")
            self._lines[edit.message] = comparable(added.split("\n"))
        return self._lines[edit.message]


def _edits_in(db: Db, project: str, top: str) -> list[ThreadEdit]:
    """The edits made by a project's threads, and by any other thread to a file under `top`."""
    rows = index.rows(
        db,
        "SELECT message, c.id, coalesce(m.at, 0), value FROM traces JOIN messages m ON m.id = message "
        f"JOIN shown_threads t ON t.no = message >> {MESSAGE_BITS} JOIN threads c ON c.no = t.conversation "
        "WHERE traces.kind = ? AND NOT m.inherited AND (t.project = ? OR instr(value, ?) = 1)",
        traces.EDIT,
        project,
        f"{top}/",
    )
    return [ThreadEdit(*row) for row in rows]


def exchange_of(db: Db, edit: ThreadEdit) -> EditExchange | None:
    """Quote an edit with the prompt and the answers around it. None if the archive no longer holds the edit."""
    texts = index.Texts(db)

    def quoted(id: int | None) -> ShownMessage | None:
        if id is None or (message := texts.get(id)) is None:
            return None
        return _clipped(thread_rows.numbered(db, id >> MESSAGE_BITS).id, message)

    shown_edit = quoted(edit.message)
    if shown_edit is None:
        return None
    holder = thread_rows.numbered(db, edit.message >> MESSAGE_BITS)
    exchange = exchanges.around(db, edit.message)
    prompt = exchange.prompt
    if holder.conversation != holder.number:  # A subagent's prompt is an agent's. The user's is in the conversation.
        prompt = _prompt_at(db, holder.conversation, edit.at) or prompt
    first, _ = index.message_range(holder.number)
    before = exchanges.last_said(db, index.ASSISTANT, exchange.prompt or first, edit.message)
    return {
        "thread": holder.id,
        "prompt": quoted(prompt),
        "before": quoted(before),
        "edit": shown_edit,
        "answer": quoted(exchange.answer) if exchange.answer != before else None,
    }


def _prompt_at(db: Db, thread: int, at: int) -> int | None:
    """The prompt that a thread was working on at some time."""
    select = "SELECT max(id) FROM messages WHERE id BETWEEN ? AND ? AND role = ? AND coalesce(at, 0) <= ?"
    latest = db.execute(select, (*index.message_range(thread), index.USER, at)).get
    return None if latest is None else exchanges.around(db, latest).prompt


def _clipped(thread: str, message: Message) -> ShownMessage:
    shown = conversation.shown(thread, message)
    if len(shown["text"]) > _LONGEST_QUOTE:
        shown["text"] = conversation.shorten(shown["text"], _LONGEST_QUOTE)
        shown["clipped"] = True
    return shown

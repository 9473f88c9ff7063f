"""The edits that threads made to a project's files, and the exchange around one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypedDict

from callimachus.core import Message
from callimachus.store import index
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.threads import conversation, listing, projects
from callimachus.threads.conversation import ShownMessage

TELLING = 16
"""Characters, without spacing, from which equal text is taken for more than chance."""
CLOCK_SLACK = 60_000
"""A command that edits and commits may be dated by its end, and git's times are whole seconds."""
_QUOTED = 1200


class Edit(NamedTuple):
    message: int
    thread: str
    """A subagent's edit counts for its parent."""
    at: int


class Exchange(TypedDict):
    thread: str
    """The thread that holds the edit, which may be a subagent."""
    prompt: ShownMessage | None
    before: ShownMessage | None
    """What the agent last said between the prompt and the edit."""
    edit: ShownMessage
    answer: ShownMessage | None


def squeezed(line: str) -> str:
    """Without spacing, which formatters change."""
    return "".join(line.split())


class Edits:
    """Of one project, in whichever clone or worktree they were made."""

    def __init__(self, db: Db, top: str) -> None:
        key = projects.key_at(db, top)
        self._folders = {top, *projects.folders_of(db, key)}
        self._texts = index.Texts(db)
        self._lines: dict[int, list[str]] = {}
        self._by_name: dict[str, list[tuple[str, Edit]]] = {}
        for path, message, thread, at in db.execute(
            "SELECT value, message, coalesce(p.id, t.id), coalesce(m.at, 0) FROM traces r "
            f"JOIN messages m ON m.id = message JOIN threads t ON t.no = message >> {MESSAGE_BITS} "
            "LEFT JOIN threads p ON p.id = t.parent AND p.size > 0 "
            "WHERE r.kind = 'edit' AND NOT m.inherited AND (t.project = ? OR instr(value, ?) = 1)",
            (key, f"{top}/"),
        ):
            self._by_name.setdefault(path.rpartition("/")[2], []).append((path, Edit(message, thread, at)))

    def of_file(self, name: str) -> list[Edit]:
        named = self._by_name.get(name.rpartition("/")[2], [])
        return [edit for path, edit in named if path == name or self._is_checkout(path, name)]

    def _is_checkout(self, path: str, name: str) -> bool:
        """Whether what comes before the name can be a working tree, and is not just a folder in one."""
        top = path.removesuffix(f"/{name}")
        if top == path:
            return False
        known = projects.enclosing(top, self._folders)
        return known in (None, top) or "worktrees/" in top.removeprefix(known or "")

    def of_threads(self, ids: Iterable[str]) -> list[Edit]:
        wanted = set(ids)
        return [edit for named in self._by_name.values() for _, edit in named if edit.thread in wanted]

    def lines(self, edit: Edit) -> list[str]:
        """What it wrote, squeezed and without blank lines."""
        if edit.message not in self._lines:
            added = (self._texts.get(edit.message) or Message()).get("added", "")
            self._lines[edit.message] = list(filter(None, map(squeezed, added.split("\n"))))
        return self._lines[edit.message]


def exchange(db: Db, edit: Edit) -> Exchange | None:
    number = edit.message >> MESSAGE_BITS
    holder, made = listing.id_of(db, number), index.Texts(db).get(edit.message)
    messages = conversation.own_messages(db, number)
    position = next((i for i, m in enumerate(messages) if made and m["id"] == made["id"]), None)
    if position is None:
        return None
    prompts = [i for i, m in enumerate(messages) if m["role"] == "user" and not m.get("sidechain")]
    start = max((prompt for prompt in prompts if prompt < position), default=-1)
    end = min((prompt for prompt in prompts if prompt > position), default=len(messages))
    prompt = _quoted(holder, messages[start : start + 1] if start >= 0 else [])
    if holder != edit.thread:  # What the user asked for is in the parent.
        outer = conversation.own_messages(db, listing.find(db, edit.thread))
        prompt = _quoted(edit.thread, [m for m in outer if m["role"] == "user" and m.get("at", 0) <= edit.at]) or prompt
    return {
        "thread": holder,
        "prompt": prompt,
        "before": _quoted(holder, _speech(messages[start + 1 : position])),
        "edit": _clipped(holder, messages[position]),
        "answer": _quoted(holder, _speech(messages[position:end])),
    }


def _speech(messages: list[Message]) -> list[Message]:
    return [message for message in messages if message["role"] == "assistant" and "kind" not in message]


def _quoted(thread: str, messages: list[Message]) -> ShownMessage | None:
    """The last of them."""
    return _clipped(thread, messages[-1]) if messages else None


def _clipped(thread: str, message: Message) -> ShownMessage:
    shown = conversation.shown(thread, message)
    if len(shown["text"]) > _QUOTED:
        shown["text"], shown["clipped"] = conversation.shorten(shown["text"], _QUOTED), True
    return shown

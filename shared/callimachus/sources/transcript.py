"""The builder that readers fill: it turns prompts, answers, calls and usage into the core's records."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, Literal

from callimachus import core
from callimachus.core import Header, Json, Message
from callimachus.sources import tools
from callimachus.sources.values import as_count

WRONG_SHAPE = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RecursionError)
_LONGEST_TITLE = 2000
_LONGEST_CONTEXT = 600

RemarkKind = Literal["interjection", "refusal", "answer", "goal"]


class ReadAgain(Exception):
    """A new record changes what came before the cursor, so the item has to be read from its start."""


def remark_message(id: str, text: str, kind: RemarkKind, context: str) -> Message:
    """The record of what a person said outside a prompt."""
    message: Message = {"id": id, "role": "user", "kind": kind, "text": text}
    if context := context.strip():
        message["context"] = tools.opening(context, _LONGEST_CONTEXT)
    return message


def call_summary(call: Message) -> str:
    """A call's tool with its command or files. It is empty for any other message."""
    if call.get("role") != "tool":
        return ""
    what = call.get("text") or ", ".join(call.get("paths", ()))
    return ": ".join(filter(None, (call.get("tool"), what)))


class Transcript:
    """One thread, or the part of it that follows a cursor. A repeated message id replaces in place."""

    def __init__(self, source: str, native_id: str = "", scope: str = "") -> None:
        self.source = source
        self.scope = scope
        self.header: Header = {"source": source, "native_id": native_id}
        self.messages: dict[str, Message] = {}
        self.at: int | None = None
        """The time given to the next messages."""
        self.cwd = ""
        """The folder that the next relative paths start from."""
        self.best_copy = False
        """Set by a reader that chose among several copies of the thread: what only another holds is abandoned."""
        self.sidechain = False
        """Whether the next messages are those of a subagent that has no thread of its own."""

    @property
    def id(self) -> str:
        """Our id for the thread, made from its source, its native id and the scope in which that is unique."""
        return core.thread_id(self.source, self.header["native_id"], self.scope)

    def set_time(self, value: object) -> None:
        """Set the time of the next messages. A value that is not a time changes nothing."""
        self.at = core.to_millis(value) or self.at

    def set_folder(self, cwd: object) -> None:
        """Set the working folder. The first is the thread's; a later one is noted on the messages from it."""
        if isinstance(cwd, str) and 0 < len(cwd) <= tools.LONGEST_PATH and "\0" not in cwd:
            self.cwd = cwd
            self.header.setdefault("cwd", cwd)

    def describe(self, **fields: object) -> None:
        """Set `title` (the agent's), `name` (the user's), `branch` or `pull_request`, ignoring anything but text."""
        for field, value in fields.items():
            if isinstance(value, str) and value.strip():
                self.header[field] = tools.opening(value.strip(), _LONGEST_TITLE)  # type: ignore[literal-required]

    def set_parent(self, native_id: str) -> None:
        """Mark the thread as a subagent's, and name its parent if that is known."""
        self.header["subagent"] = True
        if native_id:
            self.header["parent"] = core.thread_id(self.source, native_id, self.scope)

    def set_forked_from(self, native_id: str) -> None:
        """Name the thread that this one was copied from. An empty id changes nothing."""
        if native_id:
            self.header["forked_from"] = core.thread_id(self.source, native_id, self.scope)

    def prompt(self, id: str, text: str) -> None:
        """Add what a person typed, without anything that the agent wrapped around it. Blank text adds nothing."""
        if text := text.strip():
            self._add({"id": id, "role": "user", "text": text})

    def remark(self, id: str, text: str, kind: RemarkKind, context: str = "") -> None:
        """Add what a person said outside a prompt, whole. Blank text adds nothing.

        `context` is what they refused or were asked, of which the start is kept. `id` must not be that of the call.
        """
        if text := text.strip():
            self._add(remark_message(id, text, kind, context))

    def call_summary(self, id: str) -> str:
        """A call's tool with its command or files, as the context of a refusal. It is empty for an unknown call."""
        return call_summary(self.messages.get(id, {}))

    def answer(self, id: str, text: str, model: str = "", kind: str = "") -> None:
        """Add what a model wrote. Blank text adds nothing.

        `kind` marks a compaction `summary`, a subagent's `task`, another agent's `report`, a `plan`, a `note` or an
        `attachment`.
        """
        if text := text.strip():
            message = self._add({"id": id, "role": "assistant", "text": text})
            if model:
                message["model"] = model
            if kind:
                message["kind"] = kind

    def call(self, id: str, tool: str, arguments: Any, action: str = "", paths: Sequence[str] = ()) -> None:
        """Add a tool call. Its action and paths come from the usual names unless the reader gives them."""
        message = self._add({"id": id, "role": "tool", **tools.describe(tool, arguments, self.cwd, action, paths)})
        workdir = arguments.get("workdir") if isinstance(arguments, dict) else None
        if workdir and isinstance(workdir, str):
            self._note_folder(message, tools.absolute(workdir[: tools.LONGEST_PATH], self.cwd))

    def result(self, id: str, output: str, *, exit: int | None = None, failed: bool = False) -> None:
        """Add what a call returned. Output whose call is missing is kept under an unnamed tool."""
        message = self.messages.get(id)
        if message is None or message["role"] != "tool":
            id = id if message is None else f"{id}:result"
            self.call(id, "tool", {})
            message = self.messages[id]
        tools.finish(message, output, exit, failed)

    def usage(
        self, id: str, model: str, input: object, output: object, cache_read: object = 0, cache_write: object = 0
    ) -> None:
        """Add the tokens of one model call. `input` excludes both cache counts."""
        tokens = [as_count(input), as_count(output), as_count(cache_read), as_count(cache_write)]
        self._add({"id": f"usage:{id}", "role": "usage", "model": model, "tokens": tokens})

    def label(self, about: str, title: str) -> None:
        """Add a title for whichever thread holds the message with the id `about`."""
        if about and title:
            self._add(
                {"id": f"title:{about}", "role": "title", "about": about, "text": tools.opening(title, _LONGEST_TITLE)}
            )

    def label_thread(self, thread: str, title: str) -> None:
        """Add a title for another source's thread, named by our id for it."""
        self.label(f"{core.ABOUT_THREAD}{thread}", title)

    def abandon_latest(self, count: int) -> None:
        """Mark the last `count` messages as rewound."""
        for message in islice(reversed(self.messages.values()), count):
            message["abandoned"] = True

    def abandon_from(self, id: str) -> None:
        """Mark a message and all later ones as rewound. Their tokens were spent, and still count."""
        if id not in self.messages:
            raise ReadAgain
        for message in reversed(self.messages.values()):
            if message["role"] not in ("usage", "title"):
                message["abandoned"] = True
            if message["id"] == id:
                break

    def _add(self, message: Message) -> Message:
        if self.at:
            message["at"] = self.at
        if self.sidechain:
            message["sidechain"] = True
        if message["role"] not in ("usage", "title"):
            self._note_folder(message, self.cwd)
        self.messages[message["id"]] = message
        return message

    def _note_folder(self, message: Message, folder: str) -> None:
        """Note a folder other than the thread's own, so that a sync can tell work in an excluded one."""
        if folder and folder != self.header.get("cwd") and "\0" not in folder:
            message["cwd"] = folder


class Reading:
    """What came of reading one item. The counts cover the whole item, also after a cursor."""

    def __init__(self, *threads: Transcript) -> None:
        self.threads = list(threads)
        self.whole = True
        """False if the threads hold only what follows the cursor that was passed in."""
        self.cursor: Json | None = None
        self.records = 0
        self.malformed = 0
        self.unknown: Counter[str] = Counter()
        self.problem = ""
        """The first thing that had to be skipped, in words."""

    def skip(self, problem: str) -> None:
        """Count a record that could not be read. Only the first problem is kept in words."""
        self.malformed += 1
        self.problem = self.problem or problem

    @contextmanager
    def record(self) -> Iterator[None]:
        """Read one record inside this. If it has the wrong shape, it costs only itself."""
        self.records += 1
        try:
            yield
        except WRONG_SHAPE:
            self.skip(f"record {self.records} has an unexpected shape")

    def note_unknown(self, kind: object) -> None:
        """Count a record of a type that the reader does not know. Past twenty types, the rest count as one."""
        name = kind[:60] if isinstance(kind, str) and kind else "(no type)"
        self.unknown[name if name in self.unknown or len(self.unknown) < 20 else "(others)"] += 1

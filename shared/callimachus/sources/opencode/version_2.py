"""OpenCode 2's rows, which hold a whole message each. They are restated as OpenCode 1's messages and parts."""

from __future__ import annotations

from collections.abc import Container

import apsw

from callimachus import core
from callimachus.core import Json, normal_path
from callimachus.sources import session_tables
from callimachus.sources.jsonl import embedded
from callimachus.sources.opencode.session import MessagePart, SessionBuilder, subagent_report
from callimachus.sources.tools import absolute
from callimachus.sources.values import as_count, as_dict, as_exit_status, as_list, as_text, text_of

_BOOKKEEPING = frozenset("system skill agent-switched model-switched".split())
_SUBAGENT_PREAMBLE = "You are a subagent spawned by another session."
_FASTEST_PERSON = 250
"""Milliseconds. What follows a reply or a request for permission sooner than this was not typed in answer to it."""


def add_messages(session: SessionBuilder, db: apsw.Connection, row: Json, already_read: Container[str]) -> None:
    """Add a session's messages, apart from those that an upgrade copied from the older tables."""
    id = row["id"]
    streamed: dict[object, list[object]] = {}  # Parts move into their message's row only when it is complete.
    for part in session_tables.rows_of(db, "session_part", "message_id data", id, "ordinal"):
        streamed.setdefault(part.get("message_id"), []).append(embedded(part.get("data")))
    rows = _Rows(session, _repository_root(row))
    # What a fork copied belongs to the original, for as long as that still holds it.
    original = session_tables.rows_of(
        db, "session_message", "seq time_created", as_text(row.get("fork_session_id")), ""
    )
    copied = set(map(_place_and_time, original))
    fields = "id type seq time_created data"
    for message in session_tables.rows_of(db, "session_message", fields, id, "seq time_created"):
        key = str(message.get("id"))
        if key not in already_read and _place_and_time(message) not in copied:
            session.begin(key, message.get("time_created"))
            with session.reading.record():
                rows.add(key, message.get("type"), _object(message.get("data")), streamed.get(key, []))
    _add_undelivered(session, db, id)


def _place_and_time(message: Json) -> str:
    """What a fork's copy of a message has in common with it."""
    return f"{message.get('seq')} {message.get('time_created')}"


def _add_undelivered(session: SessionBuilder, db: apsw.Connection, id: str) -> None:
    """Add the messages that are still queued. Each keeps its id when it is delivered."""
    for waiting in session_tables.rows_of(db, "session_inbox", "id type payload time_created", id, "enqueued_seq"):
        if waiting.get("type") == "user":
            session.thread.set_time(waiting.get("time_created"))
            with session.reading.record():
                text = _object(waiting.get("payload"))["text"].removeprefix(_SUBAGENT_PREAMBLE)
                session.typed(str(waiting["id"]), [text], interjected=bool(session.thread.messages))


def _object(data: object) -> Json:
    found = embedded(data)
    if not isinstance(found, dict):
        raise TypeError("a message is an object")
    return found


def _repository_root(row: Json) -> str:
    """The folder that a snapshot's paths start from. A session's `path` is its place below that folder."""
    folder, below = normal_path(as_text(row.get("directory"))), as_text(row.get("path"))
    return folder.removesuffix(f"/{below}") if below else folder


class _Rows:
    """Adds the rows of one session in order."""

    def __init__(self, session: SessionBuilder, root: str) -> None:
        self.session = session
        self.thread = session.thread
        self.root = root
        self.step: Json = {}
        """The latest assistant message, until the agent goes idle."""

    def add(self, id: str, kind: object, data: Json, streamed: list[object]) -> None:
        if kind == "user":
            self._user(id, data)
        elif kind == "assistant":
            self._assistant(id, data, [*data["content"], *streamed])
        elif kind == "idle":
            self.step = {}
        elif kind == "shell":
            self._shell_escape(id, data)
        elif kind == "compaction":
            if data.get("status", "completed") == "completed":
                self.thread.answer(id, data["summary"], _model(data), "summary")
            self.session.spent(id, _model(data) or self.session.model, _with_total(data), [])
        elif kind == "synthetic":
            self.thread.answer(id, subagent_report(as_text(data.get("text"))), kind="report")
        elif kind == "location-switched":
            self.thread.set_folder(as_dict(data.get("location")).get("directory"))
            self.root = _repository_root({"directory": self.thread.cwd, "path": data.get("subpath")})
        elif kind not in _BOOKKEEPING:
            self.session.reading.note_unknown(f"session_message/{kind}")

    def _user(self, id: str, data: Json) -> None:
        # A message is dated when it is delivered, so one that had to wait follows a step at once.
        completed = core.to_millis(as_dict(self.step.get("time")).get("completed")) or 0
        waited = self.step.get("finish") == "tool-calls" or 0 <= (self.thread.at or 0) - completed < _FASTEST_PERSON
        text = data["text"].removeprefix(_SUBAGENT_PREAMBLE)
        self.session.typed(id, [text], interjected=bool(self.step) and waited)

    def _assistant(self, id: str, data: Json, content: list[object]) -> None:
        self.step = data
        # A provider may use a call's id again in the next message, so a part is named by its place.
        parts = [MessagePart(f"{id}:{index}", _part(as_dict(part))) for index, part in enumerate(content)]
        changed = [absolute(as_text(path), self.root) for path in as_list(as_dict(data.get("snapshot")).get("files"))]
        if changed:
            parts.append(MessagePart(f"{id}:patch", {"type": "patch", "files": changed}))
        self.session.reply(id, _with_total(data) | {"modelID": _model(data)}, parts)

    def _shell_escape(self, id: str, data: Json) -> None:
        self.thread.call(id, "shell", {"command": data["command"]})
        if "output" in data:
            output = as_text(data["output"]) or as_text(as_dict(data["output"]).get("output"))
            self.thread.result(id, output, exit=as_exit_status(data.get("exit")))


def _model(data: Json) -> str:
    return as_text(as_dict(data.get("model")).get("id"))


def _with_total(data: Json) -> Json:
    """A message with the sum of its tokens. In OpenCode 2, `output` never includes the reasoning."""
    tokens = as_dict(data.get("tokens"))
    counts = [tokens.get("input"), tokens.get("output"), tokens.get("reasoning")]
    counts += as_dict(tokens.get("cache")).values()
    return data | {"tokens": {"total": sum(map(as_count, counts))} | tokens}


def _part(part: Json) -> Json:
    if part.get("type") != "tool":
        return part
    state = as_dict(part.get("state"))
    error = as_dict(state.get("error"))
    status = "pending" if state.get("status") == "streaming" else state.get("status")
    said = as_text(error.get("message")) or as_text(state.get("error"))
    output = "\n".join(filter(None, (text_of(state.get("content")), said)))
    state = state | {"status": status, "output": output, "error": said, "feedback": _feedback(error, part)}
    return {"type": "tool", "tool": part.get("name"), "state": state}


def _feedback(error: Json, call: Json) -> str:
    """A person's reason for refusing a call. A rule that blocks one gives the same type of error, but at once."""
    message, times = as_text(error.get("message")), as_dict(call.get("time"))
    if error.get("type") != "permission.rejected" or message.startswith("Permission denied"):
        return ""
    asked, refused = core.to_millis(times.get("ran")), core.to_millis(times.get("completed"))
    return "" if asked and refused and refused - asked < _FASTEST_PERSON else message

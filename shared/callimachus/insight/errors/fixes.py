"""The newest fix that any thread found for an error."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypedDict

from callimachus import core
from callimachus.core import Message
from callimachus.insight.errors import remedies
from callimachus.store import index, thread_rows, traces
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.text import shell_steps

_REACH = 40
"""Archived records after an error within which its command must pass; about fifteen tool calls."""
_MOST_FAILURES = 20


class Fix(TypedDict):
    summary: str
    thread: str
    at: str
    files: list[str]
    commit: str | None
    command: str | None


def latest(db: Db, key: str, messages: list[int], job: str | None = None) -> Fix | None:
    """Given an error's messages, newest first, its newest fix; with `job`, for a call of that program and subcommand.

    A routine error has none. Nor has a line that a passing command printed too, since that is only a log.
    """
    texts = index.Texts(db)
    failures = []
    for id in messages[:_MOST_FAILURES]:
        if message := texts.get(id):
            errors = shell_steps.errors_of(*shell_steps.call_in(message), routine=False)
            error = next((line for mark, line in errors.items() if shell_steps.key(mark) == key), None)
            if error is None:
                return None
            step = remedies.culprit(message.get("text", ""), error)
            if remedies.has_passed(message, step):
                return None
            if job in (None, remedies.job(step)):
                failures.append((id, message, error))
    for id, message, error in failures:
        thread = thread_rows.numbered(db, id >> MESSAGE_BITS)
        if remedy := remedies.find(message, error, _following(texts, id), core.normal_path(thread.cwd or "")):
            nearby = traces.between(db, id, id + _REACH) if remedy.files else []
            return {
                "summary": remedy.summary,
                "thread": thread.id,
                "at": core.iso(db.execute("SELECT at FROM messages WHERE id = ?", (id,)).get),
                "files": remedy.files,
                "commit": next((trace.value for trace in nearby if trace.kind == traces.COMMIT), None),
                "command": remedy.command,
            }
    return None


def _following(texts: index.Texts, id: int) -> Iterator[Message]:
    """What was said and done after a message. Each is read only when it is needed."""
    for message in filter(None, map(texts.get, range(id + 1, id + _REACH))):
        is_speech = message["role"] in ("user", "assistant") and message.get("text")
        if is_speech or message["role"] == "tool":
            yield message


def messages_with_error(db: Db, project: str, key: str, besides: str | None, ended_by: int | None) -> list[int]:
    """Where other threads of a project met an error, newest first; with `ended_by`, threads that had ended by then."""
    # The kind is spelled out and the key is a range, so that SQLite uses its index of errors.
    return index.column(
        db,
        f"SELECT message FROM traces JOIN threads t ON t.no = message >> {MESSAGE_BITS} WHERE kind = '{traces.ERROR}' "
        "AND value > ?1 AND value < ?1 || '!' AND project = ?2 AND t.id IS NOT ?3 AND (?4 ISNULL OR updated_at < ?4) "
        f"AND author IS NULL ORDER BY updated_at DESC, message DESC LIMIT {_MOST_FAILURES}",
        key,
        project,
        besides,
        ended_by,
    )

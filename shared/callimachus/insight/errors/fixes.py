"""What made an error stop, read from what its thread did next."""

from __future__ import annotations

from typing import TypedDict

from callimachus import core
from callimachus.store import index, thread_rows, traces
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.store.traces import Trace

_REACH = 120
"""Archived records after an error within which its fix is looked for; about forty tool calls."""
_COMMANDS_NEAR = 3
_NOT_ABOUT_CODE = ("git", "gh", "curl", "ssh")


class Fix(TypedDict):
    summary: str
    thread: str
    at: str
    files: list[str]
    commit: str | None
    command: str | None


def _same(one: str, other: str) -> bool:
    """Whether two steps run the same thing, perhaps with other arguments."""
    return _program_and_verb(one) == _program_and_verb(other)


def _program_and_verb(step: str) -> list[str]:
    return [word for word in step.split() if "=" not in word][:2]


def after(db: Db, message: int) -> Fix | None:
    """The fix that followed the message in which a thread last met an error."""
    number = message >> MESSAGE_BITS
    _, last = index.message_range(number)
    end = min(message + _REACH, last)
    nearby = traces.between(db, message, end)
    tried = [trace.value for trace in nearby if trace.message == message and trace.kind == traces.TRIED]
    later = [trace for trace in nearby if trace.message > message]
    worked = (trace for trace in later if trace.kind == traces.RAN)
    passed = next((trace for trace in worked if any(_same(trace.value, step) for step in tried)), None)
    committed = next((trace for trace in later if trace.kind == traces.COMMIT), None)
    if success := passed or committed:
        end = success.message
    between = [trace for trace in later if trace.message < end]
    edited = list(dict.fromkeys(trace.value for trace in between if trace.kind == traces.EDIT))
    ran = [trace.value for trace in between if trace.kind == traces.RAN]

    thread = thread_rows.numbered(db, number)
    folder = f"{core.normal_path(thread.cwd or '')}/"
    files = [path.removeprefix(folder) for path in _files_of_the_fix(db, message, tried, edited)]
    commit = committed.value if committed and files else None
    command = None
    if files and success:
        summary = f"edited {', '.join(files[:3])}"
        if len(files) > 3:
            summary += f" and {len(files) - 3} more"
        if commit:
            summary += f", committed as {commit}"
    elif passed and 0 < len(ran) <= _COMMANDS_NEAR:
        command = ran[-1]
        summary = f"ran `{command}`, and then `{passed.value}` worked"
    elif not files and (command := _replacement(tried, passed, later, message)):
        summary = f"ran `{command}` instead"
    else:
        return None
    at = core.iso(_time_of(db, message))
    return {"summary": summary, "thread": thread.id, "at": at, "files": files, "commit": commit, "command": command}


def _time_of(db: Db, message: int) -> int:
    at: int = db.execute("SELECT at FROM messages WHERE id = ?", (message,)).get
    return at


def _files_of_the_fix(db: Db, message: int, tried: list[str], edited: list[str]) -> list[str]:
    """If the error itself names some of the edited files, those are the fix and the other edits were other work."""
    if not edited:
        return []
    output = (index.Texts(db).get(message) or {}).get("output", "")
    if named := [path for path in edited if path.rpartition("/")[2] in output]:
        return named
    return [] if all(step.split()[0] in _NOT_ABOUT_CODE for step in tried) else edited


def _replacement(tried: list[str], passed: Trace | None, later: list[Trace], message: int) -> str | None:
    """The very next thing that worked, if it was another way to do the same."""
    following = next((trace for trace in later if trace.kind in (traces.RAN, traces.TRIED)), None)
    if not following or following.kind != traces.RAN or following.message > message + 10 or following.value in tried:
        return None
    arguments = set(following.value.split()[1:])
    alike = following == passed or any(arguments & set(step.split()) for step in tried)
    return following.value if alike else None


def latest(db: Db, messages: list[int]) -> Fix | None:
    """Given an error's messages, newest first, the newest fix that any thread found."""
    last_in_thread: dict[int, int] = {}
    for message in messages:
        last_in_thread[message >> MESSAGE_BITS] = max(message, last_in_thread.get(message >> MESSAGE_BITS, 0))
    return next(filter(None, (after(db, message) for message in list(last_in_thread.values())[:10])), None)


def known(db: Db, project: str, key: str, besides: str | None) -> Fix | None:
    """How an error was fixed before in a project, in another thread."""
    return latest(db, _messages_with_error(db, project, key, besides))


def _messages_with_error(db: Db, project: str, key: str, besides: str | None) -> list[int]:
    # The kind is spelled out and the key is a range, so that SQLite uses its index of errors.
    return index.column(
        db,
        f"SELECT message FROM traces JOIN threads t ON t.no = message >> {MESSAGE_BITS} WHERE kind = '{traces.ERROR}' "
        "AND value > ?1 AND value < ?1 || '!' AND project = ?2 AND t.id IS NOT ?3 ORDER BY updated_at DESC LIMIT 200",
        key,
        project,
        besides,
    )

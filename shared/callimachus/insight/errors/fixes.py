"""What made an error stop, read from what its thread did next."""

from __future__ import annotations

from typing import TypedDict

from callimachus import core
from callimachus.store import index
from callimachus.store.index import MESSAGE_BITS, Db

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
    return [word for word in one.split() if "=" not in word][:2] == [word for word in other.split() if "=" not in word][
        :2
    ]


def after(db: Db, message: int) -> Fix | None:
    """The fix that followed a thread's last meeting with an error."""
    number = message >> MESSAGE_BITS
    end = min(message + _REACH, index.message_range(number)[1])
    traces = index.rows(db, "SELECT message, kind, value FROM traces WHERE message BETWEEN ? AND ?", message, end)
    tried = [value for id, kind, value in traces if id == message and kind == "tried"]
    later = [trace for trace in traces if trace[0] > message]
    passed = next(
        (trace for trace in later if trace[1] == "ran" and any(_same(trace[2], step) for step in tried)), None
    )
    committed = next((trace for trace in later if trace[1] == "commit"), None)
    between = [trace for trace in later if trace[0] < (passed or committed or [end])[0]]
    files = list(dict.fromkeys(value for _, kind, value in between if kind == "edit"))
    # The files that the error itself names are the fix; the other edits were other work.
    output = (index.Texts(db).get(message) or {}).get("output", "") if files else ""
    named = [path for path in files if path.rpartition("/")[2] in output]
    files = named or ([] if all(step.split()[0] in _NOT_ABOUT_CODE for step in tried) else files)
    ran = [value for _, kind, value in between if kind == "ran"]

    id, cwd, at = index.rows(
        db, "SELECT t.id, cwd, at FROM threads t, messages m WHERE t.no = ? AND m.id = ?", number, message
    )[0]
    files = [path.removeprefix(f"{core.normal_path(cwd or '')}/") for path in files]
    commit, command = committed[2] if committed and files else None, None
    if files and (passed or committed):
        summary = f"edited {', '.join(files[:3])}" + f" and {len(files) - 3} more" * (len(files) > 3)
        summary += f", committed as {commit}" * bool(commit)
    elif passed and 0 < len(ran) <= _COMMANDS_NEAR:
        command = ran[-1]
        summary = f"ran `{command}`, and then `{passed[2]}` worked"
    elif not files and (instead := _replacement(tried, passed, later, message)):
        command = instead
        summary = f"ran `{command}` instead"
    else:
        return None
    return {"summary": summary, "thread": id, "at": core.iso(at), "files": files, "commit": commit, "command": command}


def _replacement(
    tried: list[str], passed: tuple[int, str, str] | None, later: list[tuple[int, str, str]], message: int
) -> str | None:
    """The very next thing that worked, if it was another way to do the same."""
    following = next((trace for trace in later if trace[1] in ("ran", "tried")), None)
    if not following or following[1] != "ran" or following[0] > message + 10 or following[2] in tried:
        return None
    alike = following == passed or any(set(step.split()) & set(following[2].split()[1:]) for step in tried)
    return following[2] if alike else None


def latest(db: Db, messages: list[int]) -> Fix | None:
    """Given an error's messages, newest first, the newest fix that any thread found."""
    last_in_thread: dict[int, int] = {}
    for message in messages:
        last_in_thread[message >> MESSAGE_BITS] = max(message, last_in_thread.get(message >> MESSAGE_BITS, 0))
    return next(filter(None, (after(db, message) for message in list(last_in_thread.values())[:10])), None)


def known(db: Db, project: str, key: str, besides: str | None) -> Fix | None:
    """How an error was fixed before in a project, in another thread."""
    return latest(
        db,
        index.column(
            db,
            f"SELECT message FROM traces JOIN threads t ON t.no = message >> {MESSAGE_BITS} WHERE kind = 'error' "
            "AND value > ?1 AND value < ?1 || '!' AND project = ?2 AND t.id IS NOT ?3 "
            "ORDER BY updated_at DESC LIMIT 200",
            key,
            project,
            besides,
        ),
    )

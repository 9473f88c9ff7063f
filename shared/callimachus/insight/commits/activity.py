"""What a thread did that could have led to a commit, reduced to times and hashes."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from callimachus import core
from callimachus.core import Message
from callimachus.insight.commits import hashes
from callimachus.store import index
from callimachus.store.index import Db
from callimachus.threads import conversation

MINUTE = 60_000
_COMMITS = re.compile(r"\bgit(?:\s+-[Cc]\s+(?:\"[^\"]*\"|\S+)|\s+--\S+)*\s+commit(?![\w-])")
_MESSAGE = re.compile(r"""(?:\s-[a-z]*m|--message)[\s=]*(?:"((?:\\.|[^"\\\n])+)|'([^'\n]+)|([^\s;&|]+))""")
_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?\w+[^\n]*\n\s*(.+)")
_PRINTED = re.compile(r"^\[[^\]\n]{1,200} [0-9a-f]{7,40}\] (.+)", re.MULTILINE)
_REPLAYS = re.compile(r"\b(?:rebase|cherry-pick)\b")
_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]{1,80}\.[A-Za-z]\w{0,7}\b")
_SHORT_ID = re.compile(r"\b[0-9a-f]{7,40}\b")


class ProjectThread(NamedTuple):
    """A thread that may have made some of a project's commits."""

    number: int
    id: str
    conversation: str
    """The id of the thread that gets the credit: its own, or for a subagent its conversation's."""
    start: int
    end: int
    stamp: str
    """Changes whenever the thread does."""


class HashedEdit(NamedTuple):
    at: int
    folder: int
    endings: list[int]
    """Each ending of the file's path, longest first: `src/a.py` and `a.py`, for example."""
    lines: list[int]


class CommitCommand(NamedTuple):
    """A shell command that made commits."""

    at: int
    ids: list[str]
    """The commit ids that it printed."""
    subjects: list[int]
    """The subjects that it gave or printed."""
    replayed: bool
    """Whether it only rebased or cherry-picked."""


class SubagentReport(NamedTuple):
    """When a subagent was started, when its caller went on, and the commit ids in what it reported."""

    start: int
    end: int
    ids: list[int]


class FileMention(NamedTuple):
    """The names of the files in a tool call, which may have changed them through a shell or a subagent."""

    at: int
    names: list[int]


class ThreadActivity(NamedTuple):
    edits: list[HashedEdit]
    commands: list[CommitCommand]
    reports: list[SubagentReport]
    mentions: list[FileMention]
    minutes: list[int]
    """The minutes in which anything was said or done."""


def threads_of(db: Db, project: str) -> list[ProjectThread]:
    """A project's threads, subagents included. One without any date can be tied to no commit, and is left out."""
    rows = index.rows(
        db,
        "SELECT t.no, t.id, c.id, t.started_at, t.updated_at, t.archived, t.size FROM shown_threads t "
        "JOIN threads c ON c.no = t.conversation WHERE t.project = ? AND t.updated_at ORDER BY t.id",
        project,
    )
    threads = []
    for number, id, conversation_id, start, end, archived, size in rows:
        stamp = core.digest(id, conversation_id, str(start), str(end), str(archived), str(size))
        threads.append(ProjectThread(number, id, conversation_id, start, end, stamp))
    return threads


def read(db: Db, thread: ProjectThread) -> ThreadActivity:
    """Read what a thread did from the archive, leaving out what a fork inherited."""
    activity = ThreadActivity(edits=[], commands=[], reports=[], mentions=[], minutes=[])
    minutes = set()
    at = thread.start
    messages = conversation.own_messages(db, thread.number)
    for position, message in enumerate(messages):
        at = message.get("at", at)
        minutes.add(at // MINUTE)
        action = message.get("action")
        if action == "edit" and not message.get("failed"):
            activity.edits.extend(_edits(message, at))
        elif "commits" in message or _runs_git_commit(message):
            command = message.get("text", "")
            replayed = bool(_REPLAYS.search(command)) and not _COMMITS.search(command)
            activity.commands.append(CommitCommand(at, message.get("commits", []), _subjects(message), replayed))
        if message["role"] != "tool" or action == "edit":
            continue
        texts = [message.get("text", ""), *message.get("paths", ())]
        if action == "agent":
            report = message.get("output", "")
            texts.append(report)
            later_times = (later.get("at", at) for later in messages[position:] if later.get("action") != "agent")
            ids = [hashes.of(id[:7]) for id in _SHORT_ID.findall(report)]
            activity.reports.append(SubagentReport(at, next(later_times, thread.end), ids))
        if names := set(_FILE_NAME.findall("\n".join(texts))):
            activity.mentions.append(FileMention(at, sorted(map(hashes.of, names))))
    return activity._replace(minutes=sorted(minutes))


def to_json(activity: ThreadActivity) -> str:
    """The form in which commits.db keeps a thread's activity."""
    return json.dumps(activity._asdict())


def from_json(text: str) -> ThreadActivity:
    """Read back what `to_json` wrote."""
    saved = json.loads(text)
    return ThreadActivity(
        edits=[HashedEdit(*fields) for fields in saved["edits"]],
        commands=[CommitCommand(*fields) for fields in saved["commands"]],
        reports=[SubagentReport(*fields) for fields in saved["reports"]],
        mentions=[FileMention(*fields) for fields in saved["mentions"]],
        minutes=saved["minutes"],
    )


def _edits(message: Message, at: int) -> list[HashedEdit]:
    lines = hashes.of_lines(message.get("added", "").split("\n"))
    edits = []
    for path in message.get("paths", ()):
        parts = core.normal_path(path).split("/")
        endings = [hashes.of("/".join(parts[start:])) for start in range(len(parts))]
        edits.append(HashedEdit(at, hashes.of("/".join(parts[:-1])), endings, lines))
    return edits


def _runs_git_commit(message: Message) -> bool:
    """Whether a call is a `git commit` that worked. With `-q` it prints no id to know it by."""
    worked = message.get("action") == "shell" and not message.get("failed")
    return worked and bool(_COMMITS.search(message.get("text", "")))


def _subjects(message: Message) -> list[int]:
    subjects = _PRINTED.findall(message.get("output", ""))
    for rest in _COMMITS.split(message.get("text", ""))[1:]:
        if document := _HERE_DOCUMENT.search(rest):
            subjects.append(document[1])
        if given := _MESSAGE.search(rest):
            subjects.append(given[1] or given[2] or given[3])
    return sorted(set(map(hashes.of_subject, subjects)))

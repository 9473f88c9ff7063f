"""What a thread did that could have led to a commit, boiled down to times and hashes."""

from __future__ import annotations

import re
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.core import Message
from callimachus.insight.commits import hashes
from callimachus.store import index
from callimachus.store.index import Db
from callimachus.threads import conversation

_COMMITS = re.compile(r"\bgit(?:\s+-[Cc]\s+(?:\"[^\"]*\"|\S+)|\s+--\S+)*\s+commit(?![\w-])")
_MESSAGE = re.compile(r"""(?:\s-[a-z]*m|--message)[\s=]*(?:"((?:\\.|[^"\\\n])+)|'([^'\n]+)|([^\s;&|]+))""")
_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?\w+[^\n]*\n\s*(.+)")
_PRINTED = re.compile(r"^\[[^\]\n]{1,200} [0-9a-f]{7,40}\] (.+)", re.MULTILINE)
_REPLAYS = re.compile(r"\b(?:rebase|cherry-pick)\b")
_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]{1,80}\.[A-Za-z]\w{0,7}\b")
_SHORT_ID = re.compile(r"\b[0-9a-f]{7,40}\b")


class Member(NamedTuple):
    """A thread of the project. `owner` gets the credit: itself, or the thread at the top of a subagent's line."""

    number: int
    id: str
    owner: str
    start: int
    end: int
    stamp: str


class Work(TypedDict):
    edits: list[tuple[int, int, list[int], list[int]]]
    """Time, the file's folder, each ending of its path from the longest, and the lines written."""
    commits: list[tuple[int, list[str], list[int], bool]]
    """Time, the ids printed, the subjects given or printed, and whether it only replayed a commit."""
    reports: list[tuple[int, int, list[int]]]
    """When a subagent was sent off, when the thread went on, and the commit ids in its report."""
    mentions: list[tuple[int, list[int]]]
    """Time, and the names of the files in a call, which may have changed them through a shell or a subagent."""
    active: list[int]
    """The minutes in which anything was said or done."""


def members(db: Db, project: str) -> list[Member]:
    found = index.rows(
        db,
        """WITH RECURSIVE line(no, id, parent, depth) AS (
            SELECT no, id, parent, 0 FROM threads WHERE project = ? AND size > 0 AND updated_at
            UNION ALL SELECT l.no, p.id, p.parent, depth + 1 FROM line l JOIN threads p ON p.id = l.parent
            WHERE p.size > 0 AND depth < 20)
        SELECT no, t.id, l.id, coalesce(started_at, updated_at), updated_at, archived, size, max(depth)
        FROM line l JOIN threads t USING (no) GROUP BY no ORDER BY t.id""",
        project,
    )
    return [Member._make((*row[:5], core.digest(*map(str, row[1:])))) for row in found]


def read(db: Db, member: Member) -> Work:
    work = Work(edits=[], commits=[], reports=[], mentions=[], active=[])
    minutes = set()
    at = member.start
    messages = conversation.own_messages(db, member.number)
    for position, message in enumerate(messages):
        at = message.get("at", at)
        minutes.add(at // 60_000)
        if message.get("action") == "edit" and not message.get("failed"):
            lines = hashes.of_lines(message.get("added", "").split("\n"))
            for path in message.get("paths", ()):
                parts = core.normal_path(path).split("/")
                endings = [hashes.of("/".join(parts[index:])) for index in range(len(parts))]
                work["edits"].append((at, hashes.of("/".join(parts[:-1])), endings, lines))
        elif "commits" in message or _commits_quietly(message):
            command = message.get("text", "")
            replayed = bool(_REPLAYS.search(command)) and not _COMMITS.search(command)
            work["commits"].append((at, message.get("commits", []), _subjects(message), replayed))
        if message["role"] == "tool" and message.get("action") != "edit":
            text = "\n".join((message.get("text", ""), *message.get("paths", ())))
            if message.get("action") == "agent":
                report = message.get("output", "")
                text += f"\n{report}"
                after = (later.get("at", at) for later in messages[position:] if later.get("action") != "agent")
                ids = [hashes.of(id[:7]) for id in _SHORT_ID.findall(report)]
                work["reports"].append((at, next(after, member.end), ids))
            if names := set(_FILE_NAME.findall(text)):
                work["mentions"].append((at, sorted(map(hashes.of, names))))
    work["active"] = sorted(minutes)
    return work


def _commits_quietly(message: Message) -> bool:
    is_sound = message.get("action") == "shell" and not message.get("failed")
    return is_sound and bool(_COMMITS.search(message.get("text", "")))


def _subjects(message: Message) -> list[int]:
    subjects = _PRINTED.findall(message.get("output", ""))
    for rest in _COMMITS.split(message.get("text", ""))[1:]:
        if document := _HERE_DOCUMENT.search(rest):
            subjects.append(document[1])
        if given := _MESSAGE.search(rest):
            subjects.append(given[1] or given[2] or given[3])
    return sorted(set(map(hashes.of_subject, subjects)))

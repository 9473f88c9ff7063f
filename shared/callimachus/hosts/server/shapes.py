"""What the tools return: the library's results, cut down to the fields that are worth a model's tokens."""

from __future__ import annotations

from typing import Any, TypedDict

from callimachus.text import frame

_FILES_LISTED = 6


class Reply(TypedDict, total=False):
    caution: str
    notice: str


class Snippet(TypedDict, total=False):
    role: str
    text: str
    message: str


class Thread(TypedDict, total=False):
    id: str
    source: str
    native_id: str
    title: str
    project: str
    branch: str
    updated_at: str
    files_edited: list[str]
    tags: list[str]
    snippets: list[Snippet]
    changed_files: list[str]
    edited: bool


class Message(TypedDict, total=False):
    id: str
    role: str
    text: str
    tool: str
    kind: str
    failed: bool
    abandoned: bool
    skipped_before: int


class Conversation(Thread, total=False):
    subagents: list[str]
    messages: list[Message]
    omitted: int


class PlainFact(TypedDict, total=False):
    id: str
    kind: str
    text: str
    rationale: str
    status: str
    reason: str
    replaces: str
    origin: str
    agent: str
    at: str
    thread: str
    pinned: bool
    quote: str


class Fact(PlainFact, total=False):
    replacement: PlainFact
    changed_files: list[str]


class Project(TypedDict, total=False):
    project: str
    name: str
    purpose: str
    threads: int
    updated_at: str


class Tag(TypedDict):
    tag: str
    threads: int


class Snapshot(TypedDict, total=False):
    id: str
    thread: str
    label: str
    at: str
    source: str
    title: str


class Threads(Reply):
    results: list[Thread]


class OneThread(Reply, Conversation):
    pass


class Facts(Reply, total=False):
    results: list[Fact]
    threads: list[Thread]


class Commit(TypedDict, total=False):
    sha: str
    subject: str
    at: str


class LinkedCommit(Commit, total=False):
    thread: Thread
    confidence: float
    evidence: list[str]


class Commits(Reply):
    results: list[LinkedCommit]


class FileThread(Thread, total=False):
    confidence: float
    evidence: list[str]
    exchange: dict[str, Any]
    decisions: list[PlainFact]
    gotchas: list[PlainFact]


class FileThreads(Reply, total=False):
    results: list[FileThread]
    commit: Commit
    agent_trace: list[dict[str, Any]]
    notes: list[str]


class Fix(TypedDict, total=False):
    summary: str
    thread: str
    at: str


class Issue(TypedDict, total=False):
    error: str
    threads: int
    last_at: str
    fix: Fix


class Issues(Reply):
    results: list[Issue]


class PriorWork(Threads, total=False):
    facts: list[Fact]


class Source(TypedDict, total=False):
    id: str
    source: str
    title: str
    updated_at: str
    passages: list[Snippet]


class Answer(Reply, total=False):
    answer: str
    results: list[Source]
    facts: list[PlainFact]


class OneFact(Reply, PlainFact, total=False):
    file: str


class Memory(Reply, total=False):
    project: str
    purpose: str
    decisions: list[PlainFact]
    gotchas: list[PlainFact]
    todos: list[PlainFact]


class Knowledge(Memory, Thread, total=False):
    commits: list[str]
    handoff: dict[str, str]


class Projects(Reply):
    results: list[Project]


class Tags(Reply):
    results: list[Tag]


class Snapshots(Reply):
    results: list[Snapshot]


class OneSnapshot(Reply, Snapshot, total=False):
    summary: str
    conversation: Conversation


def pruned(value: Any, key: str = "", depth: int = 0) -> Any:
    """Without empty fields, and with every string defused. The top level keeps its lists, empty or not."""
    if isinstance(value, dict):
        return {
            name: pruned(inner, name, depth + 1)
            for name, inner in value.items()
            if inner or (inner == [] and depth == 0) or (inner == 0 and type(inner) is not bool and name != "omitted")
        }
    if isinstance(value, list):
        listed = value[:_FILES_LISTED] if key == "files_edited" and depth > 1 else value
        return [pruned(inner, key, depth + 1) for inner in listed]
    return frame.defused(value) if isinstance(value, str) else value

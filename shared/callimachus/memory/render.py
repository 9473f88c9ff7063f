"""Facts and threads as the lines that go inside a frame. Each says when it is from, and where."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from callimachus import core, sources
from callimachus.text.frame import one_line

if TYPE_CHECKING:
    from callimachus.memory.model import Fact
    from callimachus.store.distilled import Handoff
    from callimachus.threads.conversation import Conversation, ShownMessage

_SPEAKERS = {"user": "User", "assistant": "Agent"}


def provenance(fact: Fact) -> list[str]:
    who = sources.label(fact["agent"]) if fact["agent"] else fact["origin"]
    if fact["origin"] == "claude-memory":
        who = "Claude Code's memory"
    elif fact["origin"] == "distilled":
        who = f"distilled from {who}"
    return [(fact["at"] or "undated")[:10], who, *([f"thread {fact['thread'][:8]}"] if fact["thread"] else [])]


def fact_line(fact: Fact, size: int = 600) -> str:
    marks = [f"{fact['kind']} {fact['id'][:8]}", *provenance(fact), *["pinned"] * fact["pinned"]]
    marks += ["all projects"] * fact["everywhere"]
    marks += [fact["status"]] * (fact["status"] != "active")
    because = f" (why: {fact['rationale']})" if fact["rationale"] else ""
    return f"- [{one_line(', '.join(marks), 160)}] {one_line(fact['text'] + because, size)}"


def thread_line(id: str, source: str, at: int, branch: str | None, title: str) -> str:
    days = max(0, core.now() - at) // core.DAY
    age = "today" if not days else "1 day ago" if days == 1 else f"{days} days ago"
    marks = [f"thread {id[:8]}", f"{core.iso(at)[:10]} ({age})", sources.label(source), branch and f"branch {branch}"]
    return f"- [{one_line(', '.join(filter(None, marks)), 160)}] {one_line(title, 110)}"


def handoff_lines(handoff: Handoff, size: int = 500) -> Iterator[str]:
    told = {"Asked": handoff["asked"], "Done": handoff["done"], "Learned": handoff["learned"], "Next": handoff["next"]}
    return (f"  {label}: {one_line(text, size)}" for label, text in told.items() if text)


def message_text(message: ShownMessage) -> str:
    speaker = _SPEAKERS.get(message["role"]) or f"Tool {message.get('tool', '')}"
    marks = [
        message.get("kind"),
        "failed" * message.get("failed", False),
        "abandoned" * message.get("abandoned", False),
    ]
    skipped = f"[{count} left out]\n" if (count := message.get("skipped_before")) else ""
    return f"{skipped}{speaker}{''.join(f' ({mark})' for mark in marks if mark)}: {message['text']}"


def conversation_lines(thread: Conversation) -> Iterator[str]:
    where = [sources.label(thread["source"]), (thread["updated_at"] or "")[:10], thread["cwd"], thread["branch"]]
    yield f"Thread {thread['id'][:8]}: {thread['title']} ({one_line(', '.join(filter(None, where)), 400)})"
    if thread["files_edited"]:
        yield "Edited: " + one_line(", ".join(thread["files_edited"]), 800)
    yield from map(message_text, thread["messages"])

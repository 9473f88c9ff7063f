"""Facts and threads as the lines that go inside a frame. Each says when it is from, and where."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from callimachus import core, sources
from callimachus.memory.model import CHANGED, GONE
from callimachus.text.frame import one_line

if TYPE_CHECKING:
    from callimachus.memory.model import Fact
    from callimachus.store.distilled import Handoff
    from callimachus.threads.conversation import Conversation, ShownMessage

_SPEAKERS = {"user": "User", "assistant": "Agent"}


def provenance(fact: Fact) -> list[str]:
    """A fact's date, who recorded it, and its thread if it has one."""
    who = sources.label(fact["agent"]) if fact["agent"] else fact["origin"]
    if fact["origin"] == "claude-memory":
        who = "Claude Code's memory"
    elif fact["origin"] == "distilled":
        who = f"distilled from {who}"
    elif fact["origin"] == "learned":
        who = f"learned from {fact['cites'] or who}"
    marks = [(fact["at"] or "undated")[:10], who]
    if fact["thread"]:
        marks.append(f"thread {fact['thread'][:8]}")
    return marks


def with_topic(fact: Mapping[str, object], text: str) -> str:
    """A fact's text as it is shown. That of a TODO is followed by its topic, if it has one."""
    topic = fact.get("topic")
    return f'{text} (from work on "{topic}")' if topic else text


def code_warning(fact: Fact) -> str:
    """A few words on the code of a fact that has changed or gone. It is empty if none has."""
    parts = []
    for state in (GONE, CHANGED):
        if names := [anchor["symbol"] or anchor["path"] for anchor in fact["anchors"] if anchor["state"] == state]:
            more = f" and {len(names) - 2} more" if len(names) > 2 else ""
            parts.append(f"{state} since: {one_line(', '.join(names[:2]), 100)}{more}")
    return "; ".join(parts)


def with_code_warning(fact: Fact, line: str) -> str:
    warning = code_warning(fact)
    return f"{line} [{warning}]" if warning else line


def fact_line(fact: Fact, size: int = 600) -> str:
    """A fact as one list item, with its text and rationale cut to `size` characters."""
    marks = [f"{fact['kind']} {fact['id'][:8]}", *provenance(fact)]
    if fact["pinned"]:
        marks.append("pinned")
    if fact["everywhere"]:
        marks.append("all projects")
    if fact["status"] != "active":
        marks.append(fact["status"])
    because = f" (why: {fact['rationale']})" if fact["rationale"] else ""
    text = with_topic(fact, one_line(fact["text"] + because, size))
    return with_code_warning(fact, f"- [{one_line(', '.join(marks), 160)}] {text}")


def _shared_by(author: str | None) -> str | None:
    return author and f"shared by teammate {author}"


def thread_line(id: str, source: str, at: int, branch: str | None, title: str, author: str | None = None) -> str:
    """A thread as one list item: its id, age, agent, branch and title, and the teammate who shared it."""
    days = max(0, core.now() - at) // core.DAY
    age = {0: "today", 1: "1 day ago"}.get(days, f"{days} days ago")
    marks = [f"thread {id[:8]}", _shared_by(author), f"{core.iso(at)[:10]} ({age})", sources.label(source)]
    marks.append(branch and f"branch {branch}")
    return f"- [{one_line(', '.join(filter(None, marks)), 160)}] {one_line(title, 110)}"


def handoff_parts(handoff: Handoff) -> dict[str, str]:
    """The parts of a handoff that say anything, by their labels."""
    parts = {"Asked": handoff["asked"], "Done": handoff["done"], "Learned": handoff["learned"], "Next": handoff["next"]}
    return {label: text for label, text in parts.items() if text}


def handoff_lines(handoff: Handoff, size: int = 500) -> Iterator[str]:
    """An indented line for each part of a handoff, cut to `size` characters."""
    return (f"  {label}: {one_line(text, size)}" for label, text in handoff_parts(handoff).items())


def message_text(message: ShownMessage, author: str | None = None) -> str:
    """A message with its speaker in front, and with what a refusal or an answer was about."""
    from callimachus.threads.conversation import context_line  # Not above: hooks load this module.

    speaker = _SPEAKERS.get(message["role"]) or f"Tool {message.get('tool', '')}"
    if author and message["role"] == "user":
        speaker = "Teammate"
    if kind := message.get("kind"):
        speaker += f" ({kind})"
    if message.get("failed"):
        speaker += " (failed)"
    if message.get("abandoned"):
        speaker += " (abandoned)"
    skipped = f"[{count} left out]\n" if (count := message.get("skipped_before")) else ""
    context = f"[{line}] " if (line := context_line(message)) else ""
    return f"{skipped}{speaker}: {context}{message['text']}"


def conversation_lines(thread: Conversation) -> Iterator[str]:
    """A thread's heading, the files that it edited, and its messages."""
    where = [sources.label(thread["source"]), (thread["updated_at"] or "")[:10], thread["cwd"], thread["branch"]]
    where.insert(0, _shared_by(thread["author"]))
    yield f"Thread {thread['id'][:8]}: {thread['title']} ({one_line(', '.join(filter(None, where)), 400)})"
    if thread["files_edited"]:
        yield "Edited: " + one_line(", ".join(thread["files_edited"]), 800)
    yield from (message_text(message, thread["author"]) for message in thread["messages"])

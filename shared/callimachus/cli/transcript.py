"""How a conversation is shown to a person."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from callimachus.cli import style
from callimachus.threads import conversation, files
from callimachus.threads.conversation import Conversation, ShownMessage
from callimachus.threads.listing import Thread

_ITEMS_SHOWN = 12


def lines(thread: Conversation) -> Iterator[str]:
    """Show a thread's heading, what it changed and started, and its messages."""
    yield from style.heading(thread)
    folders = [thread["cwd"]] if thread["cwd"] else []
    summary = {
        "edited": [files.relative(path, folders) for path in thread["files_edited"]],
        "commits": thread["commits"],
        "fork of": [thread["forked_from"][:8]] if thread["forked_from"] else [],
        "started": [id[:8] for id in thread["subagents"]],
    }
    for label, items in summary.items():
        yield from style.wrapped(style.first_few(items, _ITEMS_SHOWN), style.label(label), style.MARGIN)
    yield from message_lines(thread, thread["messages"])


def message_lines(thread: Thread, messages: list[ShownMessage]) -> Iterator[str]:
    """Show some of a thread's messages."""
    for message in messages:
        if skipped := message.get("skipped_before"):
            yield style.dim(f"\n… {style.counted(skipped, 'message')} …")
        if message["role"] != "tool":
            yield from _speech_lines(message, style.speaker("user", thread).capitalize())
        else:
            yield from _tool_lines(message)


def _note(message: ShownMessage) -> str:
    """What is unusual about a message, and its id."""
    parts = [
        message.get("kind"),
        "subagent" if message.get("sidechain") else None,
        "abandoned" if message.get("abandoned") else None,
        message["id"][:8],
    ]
    return style.dim(" · ".join(filter(None, parts)))


def _tool_lines(message: ShownMessage) -> Iterator[str]:
    outcome = ""
    if message.get("exit"):
        outcome = f"exit {message['exit']}"
    elif message.get("failed"):
        outcome = "failed"
    name = style.paint(style.MAGENTA, style.one_line(message.get("tool", "tool")))
    yield "\n  " + " ".join(filter(None, (name, style.paint(style.RED, outcome), _note(message))))
    if text := style.clean(message["text"]):
        call, *output = text.split("\n")
        yield f"    {call}"
        for line in output:
            yield style.dim(f"    {line}")


def _speech_lines(message: ShownMessage, person: str) -> Iterator[str]:
    if message["role"] == "user":
        speaker = style.paint(style.BOLD_GREEN, person)
    else:
        speaker = style.paint(style.BOLD_BLUE, "Agent")
    yield f"\n{speaker} {_note(message)}"
    if context := conversation.context_line(message):
        yield from map(style.dim, style.wrapped(style.clean(context), "", 0))
    text = style.clean(message["text"])
    if message["role"] == "assistant" and sys.stdout.isatty():  # What people type or paste is seldom Markdown.
        from callimachus.cli.markdown import rendered

        yield from rendered(text)
        return
    for line in text.split("\n"):
        if line:
            yield from style.wrapped(line, "", 0)
        else:
            yield ""

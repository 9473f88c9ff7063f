"""The command that reads a thread, cat, and how a conversation is shown."""

from __future__ import annotations

from collections.abc import Iterator

from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for, positive
from callimachus.threads import conversation, files, listing
from callimachus.threads.conversation import Conversation, ShownMessage

_AROUND_BUDGET = 8000
"""The characters that --around shows when no --budget is given."""
_ITEMS_SHOWN = 12


def cat_options(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="a thread's id, a unique start of it, or the agent's own id")
    parser.add_argument(
        "--budget", type=positive, metavar="CHARS", help="keep what matters most in this many characters"
    )
    parser.add_argument("--around", metavar="MESSAGE", help="centre on the message with this id")


def cat(args: Args) -> Output:
    """Show a thread, whole or cut to a budget."""
    with index_for(args) as db:
        budget = args.budget or (_AROUND_BUDGET if args.around else None)
        thread = conversation.read(db, listing.find(db, args.id), budget, args.around)
    notice = None
    if thread["omitted"]:
        notice = f"Left out: {style.counted(thread['omitted'], 'message')}. Raise --budget, or use --around."
    elif not thread["messages"]:
        notice = "Its archive file cannot be read. `callimachus index` restores it if the agent still has it."
    return Output(thread, lambda: conversation_lines(thread), notice)


def conversation_lines(thread: Conversation) -> Iterator[str]:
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
    for message in thread["messages"]:
        if skipped := message.get("skipped_before"):
            yield style.dim(f"\n… {style.counted(skipped, 'message')} …")
        yield from _tool_lines(message) if message["role"] == "tool" else _speech_lines(message)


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


def _speech_lines(message: ShownMessage) -> Iterator[str]:
    if message["role"] == "user":
        speaker = style.paint(style.BOLD_GREEN, "You")
    else:
        speaker = style.paint(style.BOLD_BLUE, "Agent")
    yield f"\n{speaker} {_note(message)}"
    if context := conversation.context_line(message):
        yield from map(style.dim, style.wrapped(style.clean(context), "", 0))
    for line in style.clean(message["text"]).split("\n"):
        if line:
            yield from style.wrapped(line, "", 0)
        else:
            yield ""

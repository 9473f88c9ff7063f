"""cat."""

from __future__ import annotations

from collections.abc import Iterator

from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for, positive
from callimachus.threads import conversation, files, listing
from callimachus.threads.conversation import Conversation, ShownMessage

_AROUND_BUDGET = 8000
_FILES_SHOWN = 12


def cat_options(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="a thread's id, a unique start of it, or the agent's own id")
    parser.add_argument(
        "--budget", type=positive, metavar="CHARS", help="keep what matters most in this many characters"
    )
    parser.add_argument("--around", metavar="MESSAGE", help="centre on the message with this id")


def cat(args: Args) -> Output:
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
    yield from style.heading(thread)
    folders = [thread["cwd"]] if thread["cwd"] else []
    for label, values in (
        ("edited", [files.relative(path, folders) for path in thread["files_edited"]]),
        ("commits", thread["commits"]),
        ("fork of", [thread["forked_from"][:8]] if thread["forked_from"] else []),
        ("started", [id[:8] for id in thread["subagents"]]),
    ):
        more = f" and {len(values) - _FILES_SHOWN} more" * (len(values) > _FILES_SHOWN)
        yield from style.wrapped(", ".join(values[:_FILES_SHOWN]) + more, style.dim(f"{label:>8}  "), 10)
    for message in thread["messages"]:
        if skipped := message.get("skipped_before"):
            yield style.dim(f"\n… {style.counted(skipped, 'message')} …")
        yield from message_lines(message)


def message_lines(message: ShownMessage) -> Iterator[str]:
    outcome = f"exit {message['exit']}" if message.get("exit") else "failed" * message.get("failed", False)
    notes = [
        message.get("kind"),
        "subagent" * message.get("sidechain", False),
        "abandoned" * message.get("abandoned", False),
    ]
    note = style.dim(" · ".join(filter(None, [*notes, message["id"][:8]])))
    text = style.clean(message["text"])
    if message["role"] == "tool":
        name = style.paint("35", style.one_line(message.get("tool", "tool")))
        yield " ".join(filter(None, ("\n ", name, style.paint("31", outcome), note)))
        first, *rest = text.split("\n")
        yield from [f"    {first}"] * bool(text)
        yield from (style.dim(f"    {line}") for line in rest)
        return
    speaker = style.paint("1;32", "You") if message["role"] == "user" else style.paint("1;34", "Agent")
    yield f"\n{speaker} {note}"
    for line in text.split("\n"):
        yield from style.wrapped(line, "", 0) if line else [""]

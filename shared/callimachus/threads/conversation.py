"""Read a thread back: whole, within a budget, or around one message."""

from typing import NotRequired, TypedDict

from callimachus import core
from callimachus.core import Message
from callimachus.store import archive, index, thread_rows, traces
from callimachus.store.index import Db
from callimachus.text.passages import tool_text
from callimachus.threads import listing
from callimachus.threads.listing import Thread

_OVERHEAD = 30
"""Characters charged for each message's heading."""
_LONGEST_PACKED_CONTEXT = 200
_CONTEXT_LABELS = {"refusal": "Refused", "answer": "Asked"}


class ShownMessage(TypedDict):
    id: str
    role: str
    text: str
    at: str | None
    kind: NotRequired[str]
    context: NotRequired[str]
    model: NotRequired[str]
    tool: NotRequired[str]
    action: NotRequired[str]
    command: NotRequired[str]
    paths: NotRequired[list[str]]
    exit: NotRequired[int]
    failed: NotRequired[bool]
    abandoned: NotRequired[bool]
    sidechain: NotRequired[bool]
    clipped: NotRequired[bool]
    skipped_before: NotRequired[int]


class Conversation(Thread):
    files_read: list[str]
    subagents: list[str]
    messages: list[ShownMessage]
    omitted: int


def message_id(thread: str, message: Message) -> str:
    """The id that a message is shown under."""
    return core.digest(thread, message["id"])


def own_messages(db: Db, number: int) -> list[Message]:
    """A thread's prompts, answers and calls, less those that it inherited. Prompts come without their wrappers."""
    thread = thread_rows.numbered(db, number)
    span = index.message_range(number)
    inherited = set(index.column(db, "SELECT key FROM messages WHERE id BETWEEN ? AND ? AND inherited", *span))
    stored = archive.load(thread.id)
    if stored.damaged or not stored.messages:
        index.distrust(db, number)
    wrapped = "SELECT key, prompt_start FROM messages WHERE id BETWEEN ? AND ? AND prompt_start"
    if starts := dict(index.rows(db, wrapped, *span)):
        for id, message in list(stored.messages.items()):
            if start := starts.get(index.message_key(thread.source, thread.id, id)):
                message["text"] = message["text"][start:]
                if not message["text"]:
                    del stored.messages[id]
    return [
        message
        for message in stored.messages.values()
        if message["role"] in ("user", "assistant", "tool")
        and not (inherited and index.message_key(thread.source, thread.id, message["id"]) in inherited)
    ]


def shown(thread: str, message: Message) -> ShownMessage:
    """An archived message as the command line and the MCP server show it."""
    is_tool = message["role"] == "tool"
    result: ShownMessage = {
        "id": message_id(thread, message),
        "role": message["role"],
        "text": tool_text(message) if is_tool else message.get("text", ""),
        "at": core.iso(message["at"]) if "at" in message else None,
    }
    for field in ("kind", "context", "model", "tool", "action", "paths", "exit", "failed", "abandoned", "sidechain"):
        if field in message:
            result[field] = message[field]
    if message.get("action") == "shell":
        result["command"] = message.get("text", "")
    return result


def read(
    db: Db,
    number: int,
    budget: int | None = None,
    around: str | None = None,
    until: int | None = None,
    *,
    tools: bool = True,
) -> Conversation:
    """Read a thread: whole, cut to `budget` characters, centred on the message `around`, or up to a time. Without
    `tools` it has no tool calls, other than the one that it is centred on."""
    thread = listing.describe(db, [number])[0]
    everything = [
        shown(thread["id"], message)
        for message in own_messages(db, number)
        if not until or message.get("at", 0) <= until
    ]
    if not tools:
        everything = [m for m in everything if m["role"] != "tool" or (around and m["id"].startswith(around.lower()))]
    if thread["subagent"] and everything and everything[0]["role"] == "user":
        everything[0].setdefault("kind", "task")  # Its parent wrote this, not a person.
    children = "SELECT id FROM shown_threads WHERE parent = ? ORDER BY started_at"
    subagents = index.column(db, children, thread["id"])
    centre = None
    if around:
        centre = next((position for position, m in enumerate(everything) if m["id"].startswith(around.lower())), None)
        if centre is None:
            for child in subagents:  # A hit in a subagent is shown under its parent's id.
                try:
                    return read(db, listing.find(db, child), budget, around, tools=tools)
                except core.Failure:
                    continue
            raise core.Failure(f"thread {thread['id'][:8]} has no message {around!r}", "`search` and `cat` show ids")
    messages = everything if budget is None else pack(everything, budget, centre)
    return {
        **thread,
        "files_read": traces.values(db, number, traces.READ),
        "subagents": subagents,
        "messages": messages,
        "omitted": len(everything) - len(messages),
    }


def pack(messages: list[ShownMessage], budget: int, centre: int | None = None) -> list[ShownMessage]:
    """The messages that say most in `budget` characters, in their own order."""
    if sum(map(_size, messages)) <= budget:
        return messages
    order = _by_importance(messages) if centre is None else sorted(range(len(messages)), key=lambda i: abs(i - centre))
    chosen: dict[int, ShownMessage] = {}
    left = budget
    for position in order:
        message = messages[position]
        if position == centre:
            share = budget // 2
        elif message["role"] == "tool":
            share = 300
        else:
            share = max(200, budget // 6)
        context = shorten(message.get("context", ""), min(_LONGEST_PACKED_CONTEXT, max(left // 3, 1)))
        if context != message.get("context", ""):
            message = {**message, "context": context, "clipped": True}
        free = left - len(context)
        room = min(share, free - _OVERHEAD) if chosen else min(max(share, 1), free)
        if chosen and room < min(len(message["text"]), 120):
            if centre is not None:
                break  # What surrounds a message is shown without gaps.
            continue
        if len(message["text"]) > room:
            message = {**message, "text": shorten(message["text"], room), "clipped": True}
        chosen[position] = message
        left -= _size(message)
    packed, previous = [], -1
    for position in sorted(chosen):
        message = chosen[position].copy()
        if position > previous + 1:
            message["skipped_before"] = position - previous - 1
        packed.append(message)
        previous = position
    return packed


def _size(message: ShownMessage) -> int:
    return len(message["text"]) + len(message.get("context", "")) + _OVERHEAD


def context_line(message: ShownMessage | Message) -> str:
    """What the person refused or was asked, as one line to show before their words. Most messages have none."""
    if context := " ".join(message.get("context", "").split()):
        return f"{_CONTEXT_LABELS.get(message.get('kind', ''), 'About')}: {context}"
    return ""


def shorten(text: str, size: int) -> str:
    """Cut a text to `size` characters by taking out its middle, since the conclusion is often at the end."""
    if len(text) <= size:
        return text
    if size < 60:
        return text[: max(0, size - 1)] + "…"
    tail = size // 3
    return f"{text[: size - tail - 5]} […] {text[-tail:]}"


def _by_importance(messages: list[ShownMessage]) -> list[int]:
    """The positions of the messages, in the order in which they get room. Among equals the newest goes first."""
    first_prompt, prompt_or_conclusion, other_speech, failure_or_edit, other_call, side_track = range(6)
    ranks: dict[int, int] = {}
    has_conclusion = False
    for position in reversed(range(len(messages))):
        message = messages[position]
        if message.get("abandoned") or message.get("sidechain"):
            ranks[position] = side_track
        elif message["role"] == "user" and message.get("kind") not in (None, "goal", "task"):
            ranks[position] = prompt_or_conclusion  # It is said in mid-turn, so what comes before it is no conclusion.
        elif message["role"] == "user":
            ranks[position], has_conclusion = prompt_or_conclusion, False
        elif message["role"] == "assistant" and not has_conclusion and "kind" not in message:
            ranks[position], has_conclusion = prompt_or_conclusion, True
        elif message["role"] == "assistant":
            ranks[position] = other_speech
        elif message.get("failed") or message.get("action") == "edit":
            ranks[position] = failure_or_edit
        else:
            ranks[position] = other_call
    opening = min((position for position in ranks if ranks[position] == prompt_or_conclusion), default=0)
    ranks[opening] = first_prompt
    return sorted(ranks, key=lambda position: (ranks[position], -position))

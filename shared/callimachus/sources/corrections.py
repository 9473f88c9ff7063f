"""Steps that readers share when they correct a thread that an older reader archived."""

from __future__ import annotations

from collections.abc import Iterator

from callimachus.core import Message
from callimachus.sources import replies
from callimachus.sources.transcript import remark_message

_PLACE = ("at", "cwd", "sidechain", "abandoned")


def in_place_of(old: Message, new: Message) -> Message:
    """A new message with the time, folder and standing of the one that it was made from."""
    return {**new, **{field: old[field] for field in _PLACE if field in old}}  # type: ignore[typeddict-item, literal-required]


def with_replies(call: Message) -> Iterator[Message]:
    """A call, and then the person's replies that its archived output holds. A cut that breaks JSON loses them."""
    found = replies.replies_in(call, call.get("output", ""), call.get("failed", False))
    yield {**call, "output": ""} if found else call
    for index, reply in enumerate(found):
        id = replies.reply_id(call["id"], index)
        yield in_place_of(call, remark_message(id, reply.text, reply.kind, reply.context))

"""Correct what an older reader archived, where the source can no longer be read again. No text is ever dropped."""

from __future__ import annotations

from collections.abc import Container
from copy import deepcopy

from callimachus import core, sources
from callimachus.core import Header, Message

_HIDDEN = "hidden"
"""The role of text that stays in the archive but is neither shown nor searched."""


def corrected(header: Header, messages: dict[str, Message], read_again: Container[str] = ()) -> dict[str, Message]:
    """A thread's messages as today's reader would have them, or as they are if it has nothing to correct.

    `header` is the archived one. `read_again` has the ids that the source still holds, which are left to the source.
    """
    source = sources.SOURCES.get(header.get("source", ""))
    if not source or header.get("reader", 0) >= source.version or not hasattr(source.reader, "reclassify"):
        return messages
    given = [deepcopy(message) for message in messages.values() if message["role"] != _HIDDEN]
    try:
        returned = list(source.reader.reclassify(given))
    except Exception:  # Whatever one thread does to a reader, it is still indexed as it was archived.
        return messages
    by_id = {message["id"]: message for message in returned}
    added = _added_after(returned, messages)
    result = {message["id"]: message for message in added.get("", ())}
    for id, old in messages.items():
        if id in read_again:
            result[id] = old
            continue
        new = result[id] = by_id.get(id, {**old, "role": _HIDDEN})
        if _loses_words(old, new):
            kept: Message = {**old, "id": f"{id}~{core.digest(str(old))[:8]}", "role": _HIDDEN}
            result[kept["id"]] = kept
        for message in added.get(id, ()):
            if "at" in old:
                message.setdefault("at", old["at"])
            result[message["id"]] = message
    return result


def _added_after(returned: list[Message], known: Container[str]) -> dict[str, list[Message]]:
    """The new messages, by the id of the known one that they follow. That id is empty for those at the start."""
    added: dict[str, list[Message]] = {}
    previous = ""
    for message in returned:
        if message["id"] in known:
            previous = message["id"]
        else:
            added.setdefault(previous, []).append(message)
    return added


def _loses_words(old: Message, new: Message) -> bool:
    return old.get("text", "") not in new.get("text", "") or old.get("output", "") not in new.get("output", "")

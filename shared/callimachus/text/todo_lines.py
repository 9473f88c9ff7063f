"""Find open work in what was said. Precision comes first: a wrong TODO costs every later briefing."""

from __future__ import annotations

import re
from collections.abc import Iterator

from callimachus.core import Message

# Work that was put off stays open. What an agent is about to do is open only if the thread stopped there.
_PUT_OFF = (
    r"(?:open |possible |suggested |recommended )?follow[- ]?ups?(?: items| tasks| work)?|not (?:yet )?done(?: yet)?"
    r"|(?:still|left) to do|to-?dos?|deferred(?: work| items)?|left (?:open|undone)|open items|future work"
    r"|what i (?:did not|didn.t) do|outstanding(?: work| items)?"
)
_UP_NEXT = r"next steps?|remaining(?: work| items| tasks| steps)?|what.s left"
_HEADING = re.compile(rf"(?i)(?:({_PUT_OFF})|{_UP_NEXT})(?: \([^)]*\))?")
_HINTS = (
    "todo|to do|to-do|fixme|[ ]|[x]|follow|not done|not yet|n't do|not do|deferred|left|open items|future work"
    "|outstanding|next step|remaining"
).split("|")
_ITEM = re.compile(r"( *)(?:[-*+•]|\d+[.)]) +(?:\[([ xX])\] +)?(.+)")
_MARKER = re.compile(r"(?:^[-*+\d. ]*+|[.!?] ++\**+)(?:TODO|FIXME)(?:\(\w+\))?\**:\** ++(.+?)(?:(?<=\.) ++[A-Z]|$)")
_NOT_WORK = re.compile(r"(?i)none\b|nothing\b|n/a|no (?:further|more|remaining|open)|~~|.*[✅✓✔]|.*\?$|.*\(done\)")
_LONGEST_MESSAGE = 20_000
_LONGEST = 300


def todo_traces(message: Message) -> Iterator[tuple[str, str]]:
    """Yields `todo` and `ticked` boxes and markers, and the items of `put-off` and `up-next` lists."""
    text = message.get("text", "")
    is_aside = message.get("kind") and message["role"] != "user"
    if is_aside or message.get("sidechain") or len(text) > _LONGEST_MESSAGE:
        return
    if ("\n" not in text and "TODO" not in text and "FIXME" not in text and "[" not in text) or not any(
        map(text.lower().__contains__, _HINTS)
    ):
        return
    from_agent = message["role"] == "assistant"
    if not from_agent and len(text) > 1500:
        return  # A pasted plan or issue, whose boxes are this thread's own task.
    for kind, item in _scan(text, from_agent):
        item = " ".join(item.replace("**", "").split()).rstrip(":")
        if not item and kind in ("put-off", "up-next"):
            yield kind, ""
        elif (len(item.split()) > 1 or not item.isascii()) and not _NOT_WORK.match(item):
            yield kind, item if len(item) <= _LONGEST else item[: _LONGEST - 1] + "…"


def _scan(text: str, from_agent: bool) -> Iterator[tuple[str, str]]:
    fenced, section, indent = False, "", None
    for line in text.split("\n"):
        stripped = line.strip()
        if stripped.startswith(("```", "~~~")):
            fenced = not fenced
        elif fenced or not stripped or len(line) > 2000:
            continue
        elif item := _ITEM.match(line):
            if item[2]:
                yield "todo" if item[2] == " " else "ticked", item[3]
            elif marker := ("TODO" in line or "FIXME" in line) and _MARKER.search(stripped):
                yield "todo", marker[1]
            elif section and (indent is None or len(item[1]) <= indent):
                indent = len(item[1])
                yield section, item[3]
        elif from_agent and len(stripped) < 70 and (heading := _HEADING.fullmatch(stripped.strip("#*_: "))):
            section, indent = "put-off" if heading[1] else "up-next", None
            yield section, ""  # Even an empty list outdates the one before it.
        else:
            section = section if line[:1] == " " else ""
            if marker := ("TODO" in line or "FIXME" in line) and _MARKER.search(stripped):
                yield "todo", marker[1]

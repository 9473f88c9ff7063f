"""What of a thread a model is shown: speech, and of each call one line. Never a file's contents or an edit's text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from callimachus import core
from callimachus.core import Message
from callimachus.text.frame import clean, one_line
from callimachus.text.passages import cuts
from callimachus.text.pasted import without_pastes
from callimachus.text.shell_steps import errors_of, steps
from callimachus.threads.conversation import context_line, shorten

PART_SIZE = 24_000
_PIECE_SIZE = 2000
_LONGEST_MESSAGE = 16_000
"""Anything longer was pasted."""
_SHORTEST_QUOTE = 12
_PLAIN = str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"', "–": "-", "—": "-", "*": None, "`": None})


class Piece(NamedTuple):
    id: str
    speaker: str
    text: str
    at: int | None


class Quoted(NamedTuple):
    """A text that can be quoted, and when it was said."""

    text: str
    at: int | None = None
    typed: bool = False
    """Whether the user typed it."""


def call_line(message: Message) -> str:
    """A tool call in a line, with up to two error lines. Only edits and shell commands are shown."""
    if message.get("action") == "edit" and not message.get("failed"):
        return one_line("edited " + ", ".join(message.get("paths", ())), 200)
    if message.get("action") != "shell":
        return ""
    command, failed = message.get("text", ""), message.get("failed", False)
    if not (done := steps(command.replace("\\\n", " ").strip().partition("\n")[0])):  # Later lines can be a file's.
        return ""
    errors = list(errors_of(command, message.get("output", ""), failed).values())[:2]
    # A quoted argument can be a whole script or file.
    ran = one_line(re.sub(r"""("[^"]{60,}"?|'[^']{60,}'?)""", "…", "; ".join(done)), 200)
    heading = f"ran {ran} (failed)" if failed else f"ran {ran}"
    return "\n".join([heading, *(one_line(error, 200) for error in errors)])


def pieces(messages: Iterable[Message]) -> Iterator[Piece]:
    """Cut messages into the pieces that are sent and paid for. A piece's id changes with its text, so a message that
    was still being written is sent again."""
    previous = ""
    for message in messages:
        is_aside = message["role"] != "user" and message.get("kind") not in (None, "plan")
        if message.get("abandoned") or message.get("sidechain") or is_aside:
            continue
        if context := clean(context_line(message)):  # A piece of its own, since these are not the user's words.
            previous = context
            yield Piece(core.digest(message["id"], context)[:10], "Tool", context, message.get("at"))
        speaker = {"user": "User", "assistant": "Agent"}.get(message["role"], "Tool")
        text = call_line(message) if speaker == "Tool" else shorten(clean(message.get("text", "")), _LONGEST_MESSAGE)
        if text.strip() and text != previous:
            previous = text
            for start, end in cuts(text, 0, len(text), _PIECE_SIZE, 1):
                id = core.digest(message["id"], text[start:end])[:10]
                yield Piece(id, speaker, text[start:end], message.get("at"))


def first_part(waiting: list[Piece], size: int) -> list[Piece]:
    """As many of the waiting pieces as fit in `size` characters, and always at least one."""
    total = 0
    for count, piece in enumerate(waiting):
        total += len(piece.text) + 10
        if total > size and count:
            return waiting[:count]
    return waiting


def is_typed(message: Message) -> bool:
    """Whether a message of a conversation is the person's own, and still stands."""
    return message["role"] == "user" and not message.get("abandoned") and not message.get("sidechain")


def can_be_quoted(text: str) -> bool:
    """Whether a text is long enough for a quote from it to prove anything."""
    return len(text.strip().encode("utf-8", "replace")) >= _SHORTEST_QUOTE


def folded(text: str) -> str:
    """A text without the differences that do not count in a quote."""
    return " ".join(clean(text).translate(_PLAIN).casefold().split())


class Quotable:
    """Finds quotes. Case, spacing, emphasis and the shape of quotation marks may differ; no word may."""

    def __init__(self, said: Iterable[Quoted]) -> None:
        self._said = [quoted._replace(text=folded(quoted.text)) for quoted in said]

    @classmethod
    def of(cls, messages: list[Message], *, has_user: bool = True) -> Quotable:
        """All that can be quoted from a thread: its pieces, and its whole messages too, since a quote can cross the
        border of two pieces. What the user typed comes first, without what they pasted."""
        typed = [
            Quoted(without_pastes(m.get("text", "")), m.get("at"), True) for m in messages if has_user and is_typed(m)
        ]
        live = (m for m in messages if not m.get("abandoned"))
        whole = [Quoted(text, m.get("at")) for m in live for text in (m.get("text"), m.get("output")) if text]
        return cls([*typed, *(Quoted(piece.text, piece.at) for piece in pieces(messages)), *whole])

    def find(self, quote: str) -> Quoted | None:
        """The first text that holds a quote. None if there is none, or if the quote is too short to prove anything."""
        wanted = folded(quote).strip("\"' .…")
        wanted = wanted.removeprefix("user: ").removeprefix("agent: ").removeprefix("tool: ")
        if not can_be_quoted(wanted):
            return None
        return next((said for said in self._said if wanted in said.text), None)

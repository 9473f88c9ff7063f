"""What of a thread a model is shown: speech, and of each call one line. Never a file's contents or an edit's text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from callimachus import core
from callimachus.core import Message
from callimachus.text.frame import clean, one_line
from callimachus.text.passages import cuts
from callimachus.text.shell_steps import errors_of, steps
from callimachus.threads.conversation import shorten

PART_SIZE = 24_000
_PIECE_SIZE = 2000
_LONGEST_MESSAGE = 16_000
"""Anything longer was pasted."""
_SHORTEST_QUOTE = 12
LONGEST_QUOTE = 400
_PLAIN = str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"', "–": "-", "—": "-", "*": None, "`": None})


class Piece(NamedTuple):
    id: str
    speaker: str
    text: str
    at: int | None


def _call(message: Message) -> str:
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
    return f"ran {ran}" + " (failed)" * failed + "".join(f"\n{one_line(error, 200)}" for error in errors)


def pieces(messages: Iterable[Message]) -> Iterator[Piece]:
    """A piece's id changes with its text, so a message that was still being written is sent again."""
    previous = ""
    for message in messages:
        if message.get("abandoned") or message.get("sidechain") or message.get("kind") not in (None, "plan"):
            continue
        speaker = {"user": "User", "assistant": "Agent"}.get(message["role"], "Tool")
        text = _call(message) if speaker == "Tool" else shorten(clean(message.get("text", "")), _LONGEST_MESSAGE)
        if text.strip() and text != previous:
            previous = text
            for start, end in cuts(text, 0, len(text), _PIECE_SIZE, 1):
                id = core.digest(message["id"], text[start:end])[:10]
                yield Piece(id, speaker, text[start:end], message.get("at"))


def first_part(waiting: list[Piece], size: int) -> list[Piece]:
    total = 0
    for count, piece in enumerate(waiting):
        total += len(piece.text) + 10
        if total > size and count:
            return waiting[:count]
    return waiting


def _folded(text: str) -> str:
    return " ".join(clean(text).translate(_PLAIN).casefold().split())


class Quotable:
    """Finds quotes. Case, spacing, emphasis and the shape of quotation marks may differ; no word may."""

    def __init__(self, said: Iterable[tuple[str, int | None]]) -> None:
        self._said = [(_folded(text), at) for text, at in said]

    @classmethod
    def of(cls, messages: list[Message]) -> Quotable:
        """Whole messages too, since a quote can cross the border of two pieces."""
        live = (m for m in messages if not m.get("abandoned"))
        whole = [(m.get("output", "") if m["role"] == "tool" else m.get("text", ""), m.get("at")) for m in live]
        return cls([*((piece.text, piece.at) for piece in pieces(messages)), *whole])

    def find(self, quote: str) -> tuple[bool, int | None]:
        """Whether it was said, and when first."""
        wanted = _folded(quote).strip("\"' .…")
        wanted = wanted.removeprefix("user: ").removeprefix("agent: ").removeprefix("tool: ")
        if len(wanted.encode("utf-8", "replace")) >= _SHORTEST_QUOTE:
            for text, at in self._said:
                if wanted in text:
                    return True, at
        return False, None

"""Measure, cut and wrap text by the terminal's cells, of which a Chinese letter takes two and an accent none."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from prompt_toolkit.utils import get_cwidth

from callimachus.text.frame import clean


class Piece(NamedTuple):
    """Text in one style, as prompt_toolkit takes it."""

    style: str
    text: str


Line = list[Piece]


def width(text: str) -> int:
    """The number of cells that a text fills."""
    return len(text) if text.isascii() else sum(map(get_cwidth, text))


def line_width(line: Line) -> int:
    """The number of cells that a line fills."""
    return sum(width(piece.text) for piece in line)


def _fitting(text: str, room: int) -> int:
    """How many characters from the start of a text fit."""
    if text[: room + 1].isascii():
        return min(len(text), room)
    for count, letter in enumerate(text):
        room -= get_cwidth(letter)
        if room < 0:
            return count
    return len(text)


def cut(line: Line, room: int) -> Line:
    """A line that fits, with an ellipsis if it had to be cut."""
    if line_width(line) <= room:
        return line
    kept: Line = []
    for style, text in line if room > 0 else []:
        if width(text) >= room:
            return [*kept, Piece(style, text[: _fitting(text, room - 1)] + "…")]
        kept.append(Piece(style, text))
        room -= width(text)
    return kept


def padded(line: Line, room: int, filler: Piece = Piece("", " ")) -> Line:  # noqa: B008
    """A line that is cut or filled to exactly this width."""
    line = cut(line, room)
    return [*line, Piece(filler.style, filler.text * (room - line_width(line)))]


def wrapped(text: str, room: int) -> Iterator[str]:
    """The lines of a text, broken between words where that is possible, and without control sequences."""
    for paragraph in clean(text).expandtabs(4).splitlines():
        start = 0
        while True:
            ahead = paragraph[start : start + 4 * room]  # Leaves room for accents, and keeps a huge line linear.
            end = max(1, _fitting(ahead, room))
            if start + end >= len(paragraph):
                yield ahead
                break
            space = ahead.rfind(" ", end // 2, end + 1)
            if space > 0:
                end = space + 1
            yield ahead[:end].rstrip()
            start += end


def highlighted(text: str, matches: Iterable[Sequence[int]], style: str = "") -> Line:
    """A text whose matches, each a start and an end, stand out. They must come in order."""
    line, position = [], 0
    for start, end in matches:
        if start >= position:
            line += [Piece(style, clean(text[position:start])), Piece("class:match", clean(text[start:end]))]
            position = end
    return [*line, Piece(style, clean(text[position:]))]

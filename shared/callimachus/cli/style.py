"""Terminal output: colour where it is wanted, and never a control sequence out of a transcript."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from callimachus import sources
from callimachus.text.frame import clean as clean
from callimachus.text.frame import one_line as one_line
from callimachus.text.human import counted as counted
from callimachus.text.human import home_relative as home_relative
from callimachus.text.human import megabytes as megabytes
from callimachus.text.human import when as when

if TYPE_CHECKING:
    from callimachus.store.index import Problem
    from callimachus.threads.listing import Thread

# The terminal's codes, for `paint`.
BOLD, DIM, RED, YELLOW, MAGENTA = "1", "2", "31", "33", "35"
BOLD_GREEN, BOLD_BLUE, BOLD_CYAN = "1;32", "1;34", "1;36"

MARGIN = 10
"""The columns to the left of a text, which hold a short id or a label."""


def coloured() -> bool:
    """Whether stdout is a terminal on which colour is wanted."""
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def paint(code: str, text: str) -> str:
    """Colour a text, if colour is wanted."""
    return f"\x1b[{code}m{text}\x1b[0m" if text and coloured() else text


def bold(text: str) -> str:
    """Make text bold, if styles are on."""
    return paint(BOLD, text)


def dim(text: str) -> str:
    """Make text faint, if styles are on."""
    return paint(DIM, text)


def short(id: str) -> str:
    """The start of an id, as it is shown."""
    return paint(YELLOW, id[:8])


def label(text: str) -> str:
    """A word that fills the margin, set to its right."""
    return dim(f"{text:>8}  ")


def warn(message: str) -> None:
    """Print one line on stderr."""
    print(f"callimachus: {one_line(message)}", file=sys.stderr)


def width() -> int:
    """The number of columns to fill."""
    try:
        return max(40, min(os.get_terminal_size(sys.stdout.fileno()).columns, 120))
    except (OSError, ValueError):
        return 100


def cells(text: str) -> int:
    """How many columns a text takes. Colours take none, and most East Asian characters take two."""
    text = clean(text) if "\x1b" in text else text
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    unusual = [each for each in set(text) if not each.isascii()]
    wide = [each for each in unusual if east_asian_width(each) in "WF" and not combining(each)]
    return len(text) + sum(map(text.count, wide)) - sum(map(text.count, filter(combining, unusual)))


def first_few(items: Sequence[str], most: int) -> str:
    """List some items, and count those that are left out: `a, b and 3 more`."""
    shown = ", ".join(items[:most])
    return f"{shown} and {len(items) - most} more" if len(items) > most else shown


def first_problem(problems: Sequence[Problem]) -> str:
    """Describe the first file that could not be read, and count the others."""
    text = f"{home_relative(problems[0]['path'])}: {one_line(problems[0]['problem'])}"
    if len(problems) > 1:
        text += f" (and {len(problems) - 1} more; see `callimachus stats`)"
    return text


def heading(thread: Thread) -> Iterator[str]:
    """A thread's two lines: its id and title, then where and when it ran."""
    star = paint(YELLOW, "★ ") if thread["starred"] else ""
    yield f"{short(thread['id'])}  {star}{bold(one_line(thread['title'], width() - 12))}"
    details = [
        thread["author"] and f"shared by {thread['author']}",
        sources.label(thread["source"]),
        "subagent" if thread["subagent"] else None,
        (thread["project"] or "").rpartition("/")[2],
        thread["branch"],
        when(thread["updated_at"]),
        " ".join(f"#{tag}" for tag in thread["tags"]),
    ]
    yield " " * MARGIN + dim(one_line(" · ".join(filter(None, details))))


def speaker(role: str, thread: Thread) -> str:
    """The word for who wrote a message of a thread."""
    return {"user": "teammate" if thread["author"] else "you", "assistant": "agent"}.get(role, "tool")


def changed_since(paths: Sequence[str]) -> Iterator[str]:
    """A line that warns of files that have changed, if there are any."""
    if paths:
        yield " " * MARGIN + paint(RED, "changed since: ") + dim(one_line(first_few(paths, 3)))


def wrapped(text: str, first: str, indent: int, highlights: Sequence[Sequence[int]] = ()) -> Iterator[str]:
    """Wrap one paragraph after the label `first`. Piped output is left unwrapped, for grep."""
    room = width() - indent if sys.stdout.isatty() else None
    start, margin = 0, first
    while start < len(text):
        end = len(text) if room is None else _line_end(text, start, room)
        yield margin + _highlighted(text, start, end, highlights).rstrip()
        start, margin = end, " " * indent


def _line_end(text: str, start: int, room: int) -> int:
    """After the last space that fits, or inside a word that is longer than a line."""
    end = start + room
    while (excess := cells(text[start:end]) - room) > 0 and end > start + 1:
        end = min(end, len(text)) - max(1, excess // 2)
    if end >= len(text):
        return len(text)
    space = text.rfind(" ", start + 1, end + 1)
    return end if space == -1 else space + 1


def _highlighted(text: str, start: int, end: int, highlights: Sequence[Sequence[int]]) -> str:
    line, position = "", start
    for low, high in highlights:
        low, high = max(low, start), min(high, end)
        if low < high:
            line += clean(text[position:low]) + paint(BOLD_CYAN, clean(text[low:high]))
            position = high
    return line + clean(text[position:end])


def table(header: Sequence[str], rows: Iterable[Sequence[str | int]]) -> Iterator[str]:
    """Lay out columns as wide as they need, with numbers to the right. With no rows there is no header either."""
    body = list(rows)
    if not body:
        return
    holds_numbers = [isinstance(cell, int) for cell in body[0]]
    texts = [[f"{cell:,}" if isinstance(cell, int) else one_line(cell) for cell in row] for row in [header, *body]]
    widths = [max(map(cells, column)) for column in zip(*texts, strict=True)]

    def line(row: list[str]) -> str:
        columns = zip(row, widths, holds_numbers, strict=True)
        return "  ".join(
            text.rjust(size) if right else text + " " * (size - cells(text)) for text, size, right in columns
        ).rstrip()

    yield dim(line(texts[0]))
    yield from map(line, texts[1:])

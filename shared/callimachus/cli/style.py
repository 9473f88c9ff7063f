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
    from callimachus.threads.listing import Thread


def coloured() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def paint(code: str, text: str) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if text and coloured() else text


def bold(text: str) -> str:
    return paint("1", text)


def dim(text: str) -> str:
    return paint("2", text)


def short(id: str) -> str:
    return paint("33", id[:8])


def warn(message: str) -> None:
    print(f"callimachus: {one_line(message)}", file=sys.stderr)


def width() -> int:
    try:
        return max(40, min(os.get_terminal_size(sys.stdout.fileno()).columns, 120))
    except (OSError, ValueError):
        return 100


def heading(thread: Thread) -> Iterator[str]:
    star = paint("33", "★ ") * thread["starred"]
    yield f"{short(thread['id'])}  {star}{bold(one_line(thread['title'], width() - 12))}"
    project = (thread["project"] or "").rpartition("/")[2]
    facts = [sources.label(thread["source"]), "subagent" * thread["subagent"], project, thread["branch"]]
    facts += [when(thread["updated_at"]), " ".join(f"#{tag}" for tag in thread["tags"])]
    yield " " * 10 + dim(one_line(" · ".join(filter(None, facts))))


def changed_since(paths: Sequence[str]) -> Iterator[str]:
    if paths:
        more = f" and {len(paths) - 3} more" * (len(paths) > 3)
        yield " " * 10 + paint("31", "changed since: ") + dim(one_line(", ".join(paths[:3])) + more)


def wrapped(text: str, first: str, indent: int, highlights: Sequence[Sequence[int]] = ()) -> Iterator[str]:
    """One paragraph after the label `first`. Piped output is left unwrapped, for grep."""
    room = width() - indent if sys.stdout.isatty() else len(text) + 1
    start = 0
    while start < len(text):
        end = start + room
        end = len(text) if end >= len(text) else text.rfind(" ", start + 1, end + 1) + 1 or end
        line, position = "", start
        for low, high in highlights:
            low, high = max(low, start), min(high, end)
            if low < high:
                line += clean(text[position:low]) + paint("1;36", clean(text[low:high]))
                position = high
        yield (" " * indent if start else first) + (line + clean(text[position:end])).rstrip()
        start = end


def table(header: Sequence[str], rows: Iterable[Sequence[str | int]]) -> Iterator[str]:
    """Columns as wide as they need, with numbers to the right."""
    body = list(rows)
    if not body:
        return
    cells = [[f"{cell:,}" if isinstance(cell, int) else one_line(cell) for cell in row] for row in [header, *body]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for index, row in enumerate(cells):
        padded = zip(row, widths, body[0], strict=True)
        line = "  ".join(cell.rjust(size) if isinstance(kind, int) else cell.ljust(size) for cell, size, kind in padded)
        yield line.rstrip() if index else dim(line.rstrip())

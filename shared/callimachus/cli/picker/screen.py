"""Lay out all that stands below the query, as lines of exactly the terminal's size."""

from __future__ import annotations

from typing import NamedTuple

from callimachus import core, sources
from callimachus.cli.picker import cells
from callimachus.cli.picker.browser import Browser, Row
from callimachus.cli.picker.cells import Line, Piece
from callimachus.store import thread_rows
from callimachus.text.frame import one_line
from callimachus.text.human import home_relative

_SIDE_BY_SIDE_FROM = 130
_DETAILS_FROM = 60
"""Columns. A narrower list gives only titles and times."""
_PREVIEW_FROM = 9
_TWO_LINES_OF_KEYS_FROM = 12
"""Lines."""
_UNITS = {"y": 365 * core.DAY, "mo": 30 * core.DAY, "d": core.DAY, "h": 3_600_000, "min": 60_000}
_SPEAKERS = {"user": "you: ", "assistant": "", "tool": "tool: "}


class Key(NamedTuple):
    name: str
    word: str
    meaning: str


KEYS = [
    Key("Enter", "resume", "Resume the thread, in its own folder"),
    Key("Esc", "leave", "Leave (also Ctrl-C)"),
    Key("F1", "help", "Show these keys (also ? before you type)"),
    Key("Tab", "project", "Show this project only, or all"),
    Key("^G", "agent", "Show the next agent only, or all"),
    Key("^R", "read", "Read the whole thread in the pager"),
    Key("^S", "star", "Star the thread, or take its star away"),
    Key("^Y", "copy id", "Copy the thread's id"),
    Key("^O", "hand over", "Hand the thread to another agent"),
    Key("↑↓", "select", "Select a thread (also Ctrl-P, Ctrl-N)"),
    Key("PgUp/Dn", "scroll", "Scroll the preview (a line: Shift-↑↓)"),
]
"""The most needed come first, since a small screen shows only as many as fit."""
_MENU_KEYS = [Key("Enter", "hand over", ""), Key("Esc", "back", ""), Key("↑↓", "select", "")]
_HELP_KEYS = [Key("Esc", "back", ""), Key("↑↓", "scroll", "")]
_SYNTAX = '^ stands for Ctrl. "Quoted words" must occur, and file:PATH keeps the threads that touched PATH.'


class Size(NamedTuple):
    width: int
    height: int


class Agent(NamedTuple):
    name: str
    installed: bool


class Layout(NamedTuple):
    """The room that each part has. A preview that has none is not shown."""

    body: Size
    threads: Size
    preview: Size
    keys: int


def layout(size: Size) -> Layout:
    """Share the room out: the preview goes beside the list if the screen is wide, and under it otherwise."""
    width, height = size
    keys = 0
    if height > 2:
        keys = len(_key_lines(KEYS, width, 2 if height >= _TWO_LINES_OF_KEYS_FROM else 1))
    body = Size(width, max(1, height - keys - 1))
    if body.height < _PREVIEW_FROM:
        return Layout(body, body, Size(0, 0), keys)
    if width >= _SIDE_BY_SIDE_FROM:
        return Layout(body, Size(width // 2, body.height), Size(width - width // 2 - 3, body.height - 1), keys)
    listed = body.height // 4 * 2
    return Layout(body, Size(width, listed), Size(width, body.height - listed - 1), keys)


def browsing(browser: Browser, size: Size, message: str | None) -> list[Line]:
    """The list and the preview. A message takes the place of the keys until the next one is pressed."""
    room = layout(size)
    body = _list(browser, room.threads) if browser.rows else _paragraph(browser.why_empty(), size.width)
    if room.preview.height and (row := browser.selected) and (preview := browser.preview(*room.preview)):
        previewed = [
            _preview_heading(row, room.preview.width),
            *preview.lines(row.match.ranking.query if row.match else None),
        ]
        body = _filled(body, room.threads.height)
        if room.threads.width < size.width:
            pairs = zip(body, _filled(previewed, len(body)), strict=True)
            body = [
                [*cells.padded(left, room.threads.width), Piece("class:faint", " │ "), *right] for left, right in pairs
            ]
        else:
            body += previewed
    foot = _key_lines(KEYS, size.width, room.keys)
    if message:
        foot = _paragraph(message, size.width, "class:message")[: max(1, size.height - 2)]
        foot = _filled(foot, max(len(foot), room.keys))
    return _framed(_status(browser), body, foot, size)


def help_lines(width: int) -> list[Line]:
    """Every key, with what it does."""
    lines = []
    for key in KEYS:
        first, *rest = cells.wrapped(key.meaning, max(2, width - 9))
        lines.append([Piece("class:key", f"{key.name:<9}"), Piece("", first)])
        lines += [[Piece("", " " * 9 + text)] for text in rest]
    return [*lines, [], *_paragraph(_SYNTAX, width)]


def helping(size: Size, first_line: int) -> list[Line]:
    """The help, from one of its lines on."""
    return _framed("Keys", help_lines(size.width)[first_line:], _key_lines(_HELP_KEYS, size.width, 1), size)


def handing_over(size: Size, title: str, agents: list[Agent], position: int) -> list[Line]:
    """The agents that a thread can be handed to."""
    lines = []
    for number, agent in enumerate(agents):
        name = Piece("class:selected" if number == position else "", f"{sources.label(agent.name):<15}")
        lines.append(
            [_pointer(number == position), name, Piece("class:faint", "" if agent.installed else " not installed")]
        )
    first = max(0, position + 1 - max(1, size.height - 2))
    return _framed(f"Hand over: {title}", lines[first:], _key_lines(_MENU_KEYS, size.width, 1), size)


def _framed(heading: str, body: list[Line], foot: list[Line], size: Size) -> list[Line]:
    lines = [_rule(heading, size.width), *_filled(body, max(1, size.height - 1 - len(foot))), *foot]
    if size.height == 1:
        lines = lines[1:]
    return [cells.cut(line, size.width) for line in lines[: size.height]]


def _filled(lines: list[Line], height: int) -> list[Line]:
    return lines[:height] + [[] for _ in range(height - len(lines))]


def _paragraph(text: str, width: int, style: str = "") -> list[Line]:
    return [[Piece(style, line)] for line in cells.wrapped(text, max(2, width))]


def _rule(text: str, width: int) -> Line:
    line = [Piece("class:faint", "── "), Piece("class:heading", f"{one_line(text)} ")]
    return cells.padded(line, width, Piece("class:faint", "─"))


def _pointer(selected: bool) -> Piece:
    return Piece("class:pointer", "▸ " if selected else "  ")


def _key_lines(keys: list[Key], width: int, most: int) -> list[Line]:
    lines: list[Line] = [[]]
    for key in keys:
        if cells.line_width(lines[-1]) + len(f"{key.name} {key.word}") > width and lines[-1]:
            lines.append([])
        lines[-1] += [Piece("class:key", key.name), Piece("class:faint", f" {key.word}  ")]
    return [[*line[:-1], line[-1]._replace(text=line[-1].text.rstrip())] for line in lines[:most]]


def _status(browser: Browser) -> str:
    filters = browser.filters
    count = f"{browser.position + 1} of {len(browser.rows)}{'+' if browser.may_have_more else ''}"
    project = "all projects"
    if filters.project:
        project = (thread_rows.project_path(browser.db, filters.project) or filters.project).rpartition("/")[2]
    order = "newest first"
    if browser.has_query:
        order = "by words and meaning" if browser.by_meaning else "by words"
    parts = [
        count if browser.rows else "0 threads",
        project,
        ", ".join(map(sources.label, filters.sources)) or "all agents",
        "starred" if filters.starred else None,
        f"#{filters.tag}" if filters.tag else None,
        f"since {core.iso(filters.since)[:10]}" if filters.since else None,
        f"until {core.iso(filters.until)[:10]}" if filters.until else None,
        filters.branch,
        filters.type,
        "your words" if filters.own_words else None,
        "one thread" if filters.within else None,
        order,
    ]
    return " · ".join(filter(None, parts))


def _list(browser: Browser, size: Size) -> list[Line]:
    """The rows in view, which always include the selected one."""
    quoting = browser.has_query and size.height >= 4
    count = size.height // 2 if quoting else size.height
    first = max(min(browser.first_in_view, browser.position), browser.position - count + 1)
    browser.first_in_view = first
    browser.reach(first + count)
    lines = []
    for position, row in enumerate(browser.rows[first : first + count], first):
        lines.append(
            _title(row, size.width, selected=position == browser.position, starred=row.thread.id in browser.starred)
        )
        if quoting:
            lines.append(_quote(row, size.width))
    return lines


def _title(row: Row, width: int, *, selected: bool, starred: bool) -> Line:
    thread = row.thread
    details = [_age(thread.updated_at)]
    if width >= _DETAILS_FROM:
        project = one_line((thread.project_path or "").rpartition("/")[2], width // 5)
        details = [project, sources.label(thread.source).removesuffix(" Code"), *details]
    if thread.author:
        details.insert(0, f"by {one_line(thread.author, width // 6)}")
    right = Piece("class:faint", "  " + " · ".join(filter(None, details)) if width >= _DETAILS_FROM // 2 else "")
    title = Piece("class:selected" if selected else "class:title", one_line(thread.title) or "(no title)")
    left = [_pointer(selected), Piece("class:star", "★ " if starred else ""), title]
    return [*cells.padded(left, width - cells.width(right.text)), right]


def _age(at: int) -> str:
    """How long ago a time was, in the units that --since takes. It is short, to leave the titles room."""
    if not at:
        return "undated"
    age = core.now() - at
    return next((f"{age // length}{unit}" for unit, length in _UNITS.items() if age >= length), "now")


def _quote(row: Row, width: int) -> Line:
    """One line of a row's snippet. It starts late if the first match would be out of sight otherwise."""
    if not row.snippet:
        return []
    text, matches = row.snippet["text"], row.snippet["highlights"]
    speakers = _SPEAKERS | {"user": "them: "} if row.thread.author else _SPEAKERS
    lead = f"    {speakers[row.snippet['role']]}"
    start = 0
    if matches and cells.width(lead + text[: matches[0][1]]) >= width:
        first = matches[0][0]
        earliest = first - width // 4
        if text.isascii():  # Then characters are cells, and the end of a short text can fill the line.
            earliest = min(earliest, len(text) + len(lead) - width + 1)
        start = text.find(" ", max(0, earliest), first) + 1 or max(0, earliest)
        lead += "…"
    moved = [(low - start, high - start) for low, high in matches]
    return cells.cut([Piece("class:faint", lead), *cells.highlighted(text[start:], moved, "class:quote")], width)


def _preview_heading(row: Row, width: int) -> Line:
    thread = row.thread
    in_subagent = thread.subagent or (row.snippet and row.snippet["thread"] != thread.id)
    parts = [
        thread.id[:8],
        thread.author and f"shared by {thread.author}",
        "subagent" if in_subagent else None,
        thread.branch,
        home_relative(thread.cwd or ""),
    ]
    return _rule(" · ".join(filter(None, parts)), width)

"""A thread as lines that scroll. Only the messages that come into view are read from the archive."""

from __future__ import annotations

from bisect import insort
from collections import Counter
from typing import NamedTuple

from callimachus.cli.picker import cells
from callimachus.cli.picker.cells import Line, Piece
from callimachus.search.query import Query
from callimachus.search.snippets import Snippet
from callimachus.store import thread_rows
from callimachus.store.index import Db, Texts
from callimachus.store.thread_rows import ThreadRow
from callimachus.text import prose
from callimachus.text.passages import tool_text
from callimachus.threads import exchanges, places

_LABELS = {
    "user": Piece("class:you", "You   "),
    "assistant": Piece("class:agent", "Agent "),
    "tool": Piece("class:tool", "Tool  "),
}
_TEAMMATE = Piece("class:you", "Them  ")
_NO_LABEL = Piece("", "      ")
_UNREADABLE = "(This message cannot be read from the archive. `callimachus index` restores it if the agent has it.)"


class _Place(NamedTuple):
    message: int
    """A position in the list of messages."""
    line: int


class _Wrapped(NamedTuple):
    label: Piece
    lines: list[str]


def _unmarked(markdown: str) -> str:
    """A message without its fences, bold and links' addresses, which crowd a small pane. Code stays as it is."""
    lines, in_code = [], False
    for line in markdown.splitlines():
        if line.lstrip().startswith("```") and line.count("```") == 1:
            in_code = not in_code
        else:
            lines.append(f"  {line}" if in_code else prose.without_bold_and_links(line))
    return "\n".join(lines)


class Preview:
    """What was said in one thread, at one size. It opens at a snippet or, without one, at the last exchange."""

    def __init__(self, db: Db, texts: Texts, thread: ThreadRow, snippet: Snippet | None, size: tuple[int, int]) -> None:
        self.size = size
        self._width, self._height = size
        self._db, self._texts = db, texts
        self._wrapped: dict[int, _Wrapped] = {}
        self._labels = _LABELS | {"user": _TEAMMATE} if thread.author else _LABELS
        matched = None
        if snippet:
            thread = thread_rows.with_id(db, snippet["thread"]) or thread  # The match may be a subagent's.
            matched = places.locate(db, texts, thread, snippet["message"], snippet["at"])
        self._ids = places.speech(db, thread.number)
        if matched is not None and matched not in self._ids:
            insort(self._ids, matched)
        self._top = _Place(0, 0)
        if snippet and matched is not None:
            position = self._ids.index(matched)
            self._open_at(_Place(position, self._line_of(snippet, position)))
        elif self._ids:
            self._open_at(_Place(len(self._ids) - 1, 0))

    def scroll(self, lines: int) -> None:
        """Move down, or up for a negative number. It stops where either end of the thread is in view."""
        if self._ids:
            self._top = self._moved(self._top, lines)
            bottom = self._moved(self._top, self._height - 1)
            self._top = self._moved(bottom, 1 - self._height)

    def lines(self, query: Query | None) -> list[Line]:
        """The lines in view. A prompt that has scrolled away keeps the first, so that an answer has its question."""
        if not self._ids:
            return [[Piece("class:faint", "Nothing was said in this thread: it has only tool calls.")]]
        shown = [self._top]
        while len(shown) < self._height and (following := self._moved(shown[-1], 1)) != shown[-1]:
            shown.append(following)
        lines = [self._line(place, query) for place in shown]
        prompt = self._prompt_of(self._top)
        if prompt and prompt.message < self._top.message and len(shown) > 3:
            label, text = self._message(prompt.message)
            lines[0] = cells.cut([label, Piece("class:faint", " ".join(text[:2]))], self._width)
            lines[1:2] = [self._line(place, query, labelled=True) for place in shown[1:2]]
        return lines

    def _open_at(self, match: _Place) -> None:
        """Start at the exchange's prompt if the match is then in the upper half, and otherwise just above the match."""
        prompt = self._prompt_of(match)
        if prompt and prompt >= self._moved(match, -(self._height // 2)):
            self._top = prompt
        else:
            self._top = self._moved(match, -min(2 if match.line else 1, self._height // 4))
        if prompt != self._top:
            self.scroll(0)

    def _prompt_of(self, place: _Place) -> _Place | None:
        prompt = exchanges.around(self._db, self._ids[place.message]).prompt
        return _Place(self._ids.index(prompt), 0) if prompt is not None and prompt in self._ids else None

    def _line_of(self, snippet: Snippet, position: int) -> int:
        """The line of a message on which a snippet's first match stands, as told by the rarer words around it."""
        first = snippet["highlights"][0][0] if snippet["highlights"] else 0
        wanted = set(snippet["text"][max(0, first - self._width // 4) : first + self._width // 2].split())
        shared = [wanted.intersection(line.split()) for line in self._message(position).lines]
        lines_with = Counter(word for words in shared for word in words)
        scores = [sum(1 / lines_with[word] for word in words) for words in shared]
        return scores.index(max(scores))

    def _message(self, position: int) -> _Wrapped:
        if position not in self._wrapped:
            label, text = _NO_LABEL, _UNREADABLE
            if message := self._texts.get(self._ids[position]):
                label = self._labels[message["role"]]
                text = tool_text(message) if message["role"] == "tool" else _unmarked(message.get("text", ""))
            lines = [line for line in cells.wrapped(text, max(2, self._width - len(label.text))) if line.strip()]
            self._wrapped[position] = _Wrapped(label, lines or [""])
        return self._wrapped[position]

    def _line(self, place: _Place, query: Query | None, *, labelled: bool = False) -> Line:
        label, lines = self._message(place.message)
        text = lines[place.line]
        matches = [(span.start, span.end) for span in query.spans(text)] if query else []
        return [label if labelled or place.line == 0 else _NO_LABEL, *cells.highlighted(text, matches)]

    def _moved(self, place: _Place, lines: int) -> _Place:
        """The place so many lines on, or the thread's first or last line."""
        message, line = place.message, place.line + lines
        while line < 0 and message > 0:
            message -= 1
            line += len(self._message(message).lines)
        while line >= len(self._message(message).lines) and message < len(self._ids) - 1:
            line -= len(self._message(message).lines)
            message += 1
        return _Place(message, max(0, min(line, len(self._message(message).lines) - 1)))

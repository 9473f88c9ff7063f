"""A page of notes for an agent, held to a size."""

from collections.abc import Iterable

from callimachus.memory import notes
from callimachus.text import frame

MOST_BYTES = 8400
"""Hosts cut or replace context at about 9,000 bytes, and the first notice to the user may join it."""
_CLOSING = "The callimachus tools find more: search_threads, get_thread, check_decision."
_LONGEST_REMARK = 60
_SHORTEST_ITEM = 120


class Page:
    """Sections that fit both a number of characters and the hosts' limit. No item is cut in its middle."""

    def __init__(self, size: int, most_bytes: int = MOST_BYTES) -> None:
        self._sections: dict[str, list[str]] = {}
        overhead = len(frame.framed([_CLOSING])) + _LONGEST_REMARK
        self.characters_left = size - overhead
        self._bytes_left = most_bytes - overhead

    def make_room_for_opening(self, lines: list[str]) -> None:
        """Call this first with the lines of any rules, since the frame opens with more words for those."""
        self._use(len(notes.opening_for([*lines, "- any other note"])) - len(frame.CAUTION))

    def fits(self, text: str) -> bool:
        return len(text) < self.characters_left and len(text.encode()) < self._bytes_left

    def section(self, heading: str, items: Iterable[str]) -> int:
        """Add the items that fit under a heading, and return how many did. With none, the heading is left out too.

        A heading that the page has already keeps its place, and gets these items after its others.
        """
        added = 0
        for item in items:
            text = item if heading in self._sections else f"{heading}\n{item}"
            if self.fits(text):
                self._sections.setdefault(heading, []).append(text)
                self._use(len(text) + 1, len(text.encode()) + 1)
                added += 1
            elif self.characters_left < _SHORTEST_ITEM:
                break
        return added

    def _use(self, characters: int, size_in_bytes: int | None = None) -> None:
        self.characters_left -= characters
        self._bytes_left -= size_in_bytes or characters

    def text(self, remark: str = "") -> str:
        """The page in its frame, with a short remark before the closing line. An empty page is an empty string."""
        lines = [line for section in self._sections.values() for line in section]
        return notes.framed([*lines, f"{remark} {_CLOSING}".lstrip()]) if lines else ""

"""Cut a message into the pieces that a snippet is made of: sentences, list items, and lines of code or of a table."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from callimachus.text import prose

STATEMENT, LISTING, FILLER = "statement", "listing", "filler"
"""A table's row is a statement, and a listing is a line of code. Filler is a table's header, or an agent's narration,
pleasantry or question."""
_FENCES = ("```", "~~~")
_HEADER_RULES = ("|--", "| --", "|:-", "| :-")
_LONGEST_REACH = 300
"""How many characters a stretch may grow at each end, to hold whole lines."""
_LONGEST_LABEL = 40
"""A heading up to this long says nothing alone, and is kept with what follows it."""


class Stretch(NamedTuple):
    """A part of a text, by offsets in characters."""

    start: int
    end: int


class Piece(NamedTuple):
    text: str
    kind: str
    line: Stretch
    """Where the line that it comes from stands in the message."""
    after_gap: bool = False
    """Whether the text just before it was not read."""


def pieces(markdown: str, stretches: Iterable[Stretch], *, by_agent: bool) -> list[Piece]:
    """The pieces in some stretches of a message, in order and without markup. Only an agent's words can be filler."""
    found: list[Piece] = []
    for stretch in _joined(_whole_lines(markdown, stretch) for stretch in stretches):
        in_stretch = list(_with_labels(_pieces_in(markdown, stretch, by_agent)))
        if in_stretch and stretch.start:
            in_stretch[0] = in_stretch[0]._replace(after_gap=True)
        found += in_stretch
    return found


def is_all_filler(markdown: str) -> bool:
    """Whether what an agent wrote states nothing."""
    return all(piece.kind == FILLER for piece in _pieces_in(markdown, Stretch(0, len(markdown)), by_agent=True))


def _whole_lines(text: str, stretch: Stretch) -> Stretch:
    """A stretch widened to whole lines, or in a very long line to whole sentences or words."""
    start, end = stretch
    earliest, latest = start - _LONGEST_REACH, end + _LONGEST_REACH
    marks = ("\n", ". ", " ")
    if earliest <= 0:
        start = text.rfind("\n", 0, start) + 1
    else:
        start = next((at + len(mark) for mark in marks if (at := text.rfind(mark, earliest, start)) >= 0), start)
    if latest >= len(text):
        return Stretch(start, len(text))
    return Stretch(start, next((at + 1 for mark in marks if (at := text.find(mark, end, latest)) >= 0), end))


def _joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    joined: list[Stretch] = []
    for stretch in sorted(stretches):
        if joined and stretch.start <= joined[-1].end + 1:
            joined[-1] = Stretch(joined[-1].start, max(joined[-1].end, stretch.end))
        else:
            joined.append(stretch)
    return joined


def _pieces_in(markdown: str, stretch: Stretch, by_agent: bool) -> Iterator[Piece]:
    in_code = sum(markdown.count(fence, 0, stretch.start) for fence in _FENCES) % 2 == 1
    start = stretch.start
    for raw in markdown[stretch.start : stretch.end].split("\n"):
        place = Stretch(start, start + len(raw))
        start = place.end + 1
        line = " ".join(raw.split())
        if line.startswith(_FENCES) and line.count(line[:3]) == 1:
            in_code = not in_code
        elif not any(map(str.isalnum, line)):  # A blank line, a rule or a closing bracket.
            continue
        elif in_code:
            yield Piece(line, LISTING, place)
        elif line.startswith("|"):
            is_header = markdown.startswith(_HEADER_RULES, start)
            yield Piece(_plain(line.strip("| ")), FILLER if is_header else STATEMENT, place)
        elif not line.startswith("`★"):  # The banner that one of Claude Code's output styles puts above a remark.
            yield from _sentences(line, place, by_agent)


def _plain(line: str) -> str:
    return " ".join(prose.without_markup(line).replace("`", "").split())


@lru_cache(maxsize=2000)  # The picker quotes much the same lines at each keystroke.
def _sentences(line: str, place: Stretch, by_agent: bool) -> tuple[Piece, ...]:
    found = []
    text = prose.without_markup(line.removeprefix("> ")).strip()
    if prose.is_heading(line) and text[-1:].isalnum():
        text += ":"
    for sentence in prose.sentences(text):
        stated = prose.stated(sentence) if by_agent else sentence
        if plain := " ".join((stated or sentence).replace("`", "").split()):
            found.append(Piece(plain, STATEMENT if stated else FILLER, place))
    return tuple(found)


def _is_label(piece: Piece) -> bool:
    if not piece.text.endswith((":", "：")) or len(piece.text) > _LONGEST_LABEL:
        return False
    # A word such as "Fix" or "Tests" states nothing, but says what the next piece is.
    return piece.kind == STATEMENT or (piece.kind == FILLER and " " not in piece.text and piece.text != "Summary:")


def _with_labels(found: Iterable[Piece]) -> Iterator[Piece]:
    """Put a short heading or lead-in, such as "Root cause:", in front of the piece that it introduces."""
    label: Piece | None = None
    for piece in found:
        is_label = _is_label(piece)
        if label and not is_label:
            yield piece._replace(text=f"{label.text} {piece.text}")
        elif label:
            yield label._replace(kind=FILLER)
        elif not is_label:
            yield piece
        label = piece if is_label else None
    if label:
        yield label._replace(kind=FILLER)

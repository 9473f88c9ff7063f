"""Fit the most telling sentences of a message into a few lines, and mark the query's words in them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from callimachus.search.query import Query, WordSpan
from callimachus.text import quotable
from callimachus.text.quotable import Piece, Stretch

# What a piece is worth. The first statement is worth 1 for its place.
HALVED_AFTER = 250
"""A statement's place is worth half as much after this many characters of others."""
WORDS = 0.4
"""For the piece that holds most of the query's weight, and less for the others."""

_OPENING = Stretch(0, 700)
_LEAD_IN = 4
"""In a text that has to be cut, up to a quarter of the room comes before the first match."""
_SHORTEST_CUT = 120
"""With less room than this, a sentence that does not fit is left out."""
_MOST_SPANS = 200
_GAP = " … "
_ENDINGS = tuple(".!?:;,…。！？：、")


class Quoted(NamedTuple):
    """Text on one line, and where the query's words stand in it."""

    text: str
    spans: list[WordSpan]


def of_speech(
    query: Query,
    rarities: Mapping[str, float],
    markdown: str,
    matching: Sequence[Stretch],
    room: int,
    *,
    by_agent: bool,
) -> Quoted:
    """The opening statements of a message and those that match best, in their order and in about `room` characters.

    Narration is quoted only where it holds more of the query than any statement, or where there is nothing else.
    """
    pieces = quotable.pieces(markdown, [_OPENING, *matching], by_agent=by_agent)
    quoted = [Quoted(piece.text, query.spans(piece.text)[:_MOST_SPANS]) for piece in pieces]
    weights = [_weight(rarities, each.spans) for each in quoted]
    chosen: dict[int, Quoted] = {}
    for position in _best_first(pieces, weights, sum(rarities.values())):
        each = quoted[position]
        if len(each.text) > room:
            if chosen and room < _SHORTEST_CUT:
                continue
            each = _cut(each, room)
        if each not in chosen.values():
            chosen[position] = each
            room -= len(each.text) + 2
    return _joined(pieces, chosen, len(markdown.rstrip())) if chosen else of_text(query, markdown, room)


def of_text(query: Query, text: str, room: int) -> Quoted:
    """The stretch of any text, such as a command's output, that holds most of the query's words."""
    text = " ".join(text.split())
    return _cut(Quoted(text, query.spans(text)[:_MOST_SPANS]), room)


def _weight(rarities: Mapping[str, float], spans: list[WordSpan]) -> float:
    """The summed rarity of the different words among some. One that was too common to look up counts for little."""
    return sum(rarities.get(stem, 1) for stem in {span.stem for span in spans})


def _best_first(pieces: list[Piece], weights: list[float], whole_query: float) -> list[int]:
    """The positions of the pieces that may be quoted. `weights` says how much of the query each holds."""
    most = max(weights, default=0)
    worth = {}
    before = 0
    for position, piece in enumerate(pieces):
        if piece.after_gap:
            before = max(before, piece.line.start)
        if piece.kind != quotable.FILLER:
            worth[position] = 1 / (1 + before / HALVED_AFTER) + WORDS * weights[position] / (most or 1)
            before += len(piece.text)
    order = sorted(worth, key=lambda position: -worth[position]) or list(range(len(pieces)))
    if most and most * 2 >= whole_query:  # The reader is shown what they asked for, wherever it stands.
        asked_for = next((position for position in order if weights[position] == most), weights.index(most))
        return [asked_for, *(position for position in order if position != asked_for)]
    return order


def _joined(pieces: list[Piece], chosen: dict[int, Quoted], length: int) -> Quoted:
    """The chosen pieces in their order, with an ellipsis wherever more than filler is left out."""
    positions = sorted(chosen)
    while len(positions) > 1 and _leads_to_nothing(chosen[positions[-1]]):
        positions.pop()
    text, spans, previous = "", list[WordSpan](), -1
    for position in positions:
        if pieces[position].after_gap or _says_something(pieces[previous + 1 : position]):
            text = text.rstrip("…") + (_GAP if text else "…")
            if chosen[position].text.startswith("…"):
                text = text.rstrip().removesuffix("…")
        elif text:
            text += " " if text.endswith(_ENDINGS) or pieces[position].kind == quotable.LISTING else "; "
        spans += _moved(chosen[position].spans, len(text))
        text += chosen[position].text
        previous = position
    goes_on = _says_something(pieces[previous + 1 :]) or pieces[-1].line.end < length - len("\n```")
    return Quoted(f"{text} …" if goes_on and not text.endswith("…") else text, spans)


def _leads_to_nothing(last: Quoted) -> bool:
    return last.text.endswith((":", "：")) and not last.spans


def _says_something(pieces: list[Piece]) -> bool:
    return any(piece.kind != quotable.FILLER or piece.after_gap for piece in pieces)


def _moved(spans: list[WordSpan], shift: int) -> list[WordSpan]:
    return [WordSpan(start + shift, end + shift, stem) for start, end, stem in spans]


def _cut(whole: Quoted, room: int) -> Quoted:
    """The stretch of a line that holds most of the query's words, with an ellipsis where it is cut."""
    text, spans = whole
    if len(text) <= room:
        return whole
    start = _best_start(text, spans, room)
    end = start + room
    if end < len(text):  # Stop between two words, unless that loses too much.
        end = max(text.rfind(" ", start, end), end - 30)
    prefix = "…" if start else ""
    suffix = "…" if end < len(text) else ""
    visible = [span for span in spans if start <= span.start and span.end <= end]
    return Quoted(prefix + text[start:end] + suffix, _moved(visible, len(prefix) - start))


def _best_start(text: str, spans: list[WordSpan], room: int) -> int:
    """Where to begin, a little before the match that most different words of the query follow."""
    if not spans:
        return 0
    lead_in = room // _LEAD_IN

    def words_from(first: WordSpan) -> int:
        limit = first.start + room - lead_in
        return len({span.stem for span in spans if span.start >= first.start and span.end <= limit})

    anchor = max(spans, key=words_from).start
    earliest = min(anchor - lead_in, len(text) - room)
    if earliest <= 0:
        return 0
    if (full_stop := text.rfind(". ", earliest, anchor)) >= 0:
        return full_stop + 2
    if (space := text.find(" ", earliest, anchor)) >= 0:
        return space + 1
    return earliest


def highlights(spans: list[WordSpan]) -> list[list[int]]:
    """The start and end of each span. Spans that touch or overlap are joined."""
    joined: list[list[int]] = []
    for start, end, _ in spans:
        if joined and start <= joined[-1][1]:
            joined[-1][1] = max(end, joined[-1][1])
        else:
            joined.append([start, end])
    return joined

"""Quote the part of a thread that answers a query."""

from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.search.query import Query, WordSpan
from callimachus.search.rank import Candidate
from callimachus.store import index, thread_rows
from callimachus.store.index import Db, Texts
from callimachus.text.passages import tool_text
from callimachus.threads import exchanges
from callimachus.threads.exchanges import Exchange

_LENGTH = 280
_LEAD_IN = 70
"""A snippet has about `_LENGTH` characters, and up to this many of them come before its first match."""
_MOST_SNIPPETS = 2
_MOST_PASSAGES = 12
_MOST_SPANS = 200
_OPENING = 2000
"""Characters to choose from in a message that is quoted although none of its passages matched."""
_CLEARLY_CLOSE = 0.15
"""From this closeness on, a match by meaning is quoted ahead of a match by words."""


class Snippet(TypedDict):
    role: str
    text: str
    highlights: list[list[int]]
    at: str | None
    thread: str
    message: str


class _Extent(NamedTuple):
    """The part of a message that a snippet is taken from."""

    message: int
    start: int = 0
    end: int | None = None


def of(db: Db, texts: Texts, query: Query, candidate: Candidate) -> list[Snippet]:
    """Quote up to two messages of a thread. Where the match is a prompt, what the agent answered comes first."""
    thread = thread_rows.numbered(db, candidate.number).id
    by_message: dict[int, _Extent] = {}
    for extent in _worth_quoting(db, candidate):
        if extent:
            by_message.setdefault(extent.message, extent)
    chosen = list(by_message.values())[:_MOST_SNIPPETS]
    return [snippet for extent in chosen if (snippet := _quote(texts, query, thread, extent))]


def _worth_quoting(db: Db, candidate: Candidate) -> list[_Extent | None]:
    """What to quote, in order. None stands for a part that this thread lacks."""
    speech = _matching_speech(db, candidate)
    call = _matching_call(db, candidate)
    best_speech = speech[0] if speech else None
    best = call if call and (candidate.tool_leads or not speech) else best_speech
    if best is None:  # Only its title matched.
        first, _ = index.message_range(candidate.number)
        return [_answer_after(first, exchanges.around(db, first), speech) or _Extent(first, 0, _OPENING)]

    exchange = exchanges.around(db, best.message)
    if best.message == exchange.prompt:
        return [_answer_after(best.message, exchange, speech), best]
    if best is call:
        return [call, _answer_after(best.message, exchange, speech), best_speech]
    return [*speech[:2], call]


def _matching_speech(db: Db, candidate: Candidate) -> list[_Extent]:
    """The parts of prompts and answers that match, best first."""
    found = [extent for id in candidate.speech[:_MOST_PASSAGES] if (extent := _extent_of(db, id))]
    nearby = candidate.nearby
    if nearby and (not found or nearby.closeness > _CLEARLY_CLOSE):
        found.insert(0, _Extent(nearby.message, nearby.start, nearby.start + _LENGTH * 2))
    return found


def _matching_call(db: Db, candidate: Candidate) -> _Extent | None:
    """The whole of the tool call that touched the file asked for, or else of the one that matches best."""
    if candidate.touched:
        return _Extent(candidate.touched)
    if candidate.tools and (extent := _extent_of(db, candidate.tools[0])):
        return _Extent(extent.message)
    return None


def _extent_of(db: Db, passage: int) -> _Extent | None:
    """None for a thread's title, which is part of no message."""
    found = index.rows(db, "SELECT message, start, end FROM passages WHERE id = ? AND message NOTNULL", passage)
    return _Extent(*found[0]) if found else None


def _answer_after(message: int, exchange: Exchange, speech: list[_Extent]) -> _Extent | None:
    """What the agent said after a message in the same exchange. A part that matches goes before one that does not,
    and the final answer before a remark on the way."""
    replies = [extent for extent in speech if message < extent.message <= exchange.last]
    for reply in replies:
        if reply.message == exchange.answer:
            return reply
    if replies:
        return replies[0]
    if exchange.answer and exchange.answer > message:
        return _Extent(exchange.answer, 0, _OPENING)
    return None


def _quote(texts: Texts, query: Query, thread: str, extent: _Extent) -> Snippet | None:
    message = texts.get(extent.message)
    if message is None or message["role"] not in ("user", "assistant", "tool"):
        return None
    whole = tool_text(message) if message["role"] == "tool" else message["text"]
    cut_after = bool(extent.end and extent.end < len(whole))
    text, highlights = excerpt(
        query, whole[extent.start : extent.end], cut_before=extent.start > 0, cut_after=cut_after
    )
    return {
        "role": message["role"],
        "text": text,
        "highlights": highlights,
        "at": core.iso(message["at"]) if "at" in message else None,
        "thread": thread,
        "message": core.digest(thread, message["id"]),
    }


def excerpt(
    query: Query, text: str, *, cut_before: bool = False, cut_after: bool = False
) -> tuple[str, list[list[int]]]:
    """The stretch of a text, on one line, that holds most of the query's words, and where they stand in it.

    `cut_before` and `cut_after` say that the text is itself part of a longer one, which an ellipsis then shows.
    """
    text = " ".join(text.split())
    spans = query.spans(text)[:_MOST_SPANS]
    start = _best_start(text, spans)
    end = start + _LENGTH
    if end < len(text):  # Stop between two words, unless that loses too much.
        end = max(text.rfind(" ", start, end), end - 30)
    prefix = "…" if start or cut_before else ""
    suffix = "…" if end < len(text) or cut_after else ""
    visible = [span for span in spans if start <= span.start and span.end <= end]
    return prefix + text[start:end] + suffix, _highlights(visible, shift=len(prefix) - start)


def _best_start(text: str, spans: list[WordSpan]) -> int:
    """Where to begin, a little before the match that most different words of the query follow."""
    if not spans or len(text) <= _LENGTH:
        return 0

    def words_from(first: WordSpan) -> int:
        limit = first.start + _LENGTH - _LEAD_IN
        return len({span.stem for span in spans if span.start >= first.start and span.end <= limit})

    anchor = max(spans, key=words_from).start
    earliest = min(anchor - _LEAD_IN, len(text) - _LENGTH)
    if earliest <= 0:
        return 0
    if (full_stop := text.rfind(". ", earliest, anchor)) >= 0:
        return full_stop + 2
    if (space := text.find(" ", earliest, anchor)) >= 0:
        return space + 1
    return earliest


def _highlights(spans: list[WordSpan], shift: int) -> list[list[int]]:
    """The start and end of each span, moved by `shift`. Spans that touch or overlap are joined."""
    joined: list[list[int]] = []
    for span in spans:
        start, end = span.start + shift, span.end + shift
        if joined:
            previous_start, previous_end = joined[-1]
            if start <= previous_end:
                joined.pop()
                start, end = previous_start, max(end, previous_end)
        joined.append([start, end])
    return joined

"""Quote the part of a thread that answers a query."""

from __future__ import annotations

from typing import TypedDict

from callimachus import core
from callimachus.search.query import Query
from callimachus.search.rank import Candidate
from callimachus.store import index
from callimachus.store.index import Db, Texts
from callimachus.text.passages import tool_text
from callimachus.threads import exchanges, listing

_LENGTH = 280
_LEAD = 70
_CLEARLY_CLOSE = 0.15


class Snippet(TypedDict):
    role: str
    text: str
    highlights: list[list[int]]
    at: str | None
    thread: str
    message: str


def of(db: Db, texts: Texts, query: Query, candidate: Candidate) -> list[Snippet]:
    """Up to three quotes. Where the match is a prompt, what the agent answered comes first."""
    thread = listing.id_of(db, candidate.number)
    places = {
        id: place
        for id in (*candidate.speech[:12], *candidate.tools[:1])
        if (place := index.rows(db, "SELECT message, start, end FROM passages WHERE id = ?", id)[0])[0]
    }
    spoken = [places[id] for id in candidate.speech if id in places]
    called = [(places[id][0], 0, None) for id in candidate.tools if id in places]
    if (near := candidate.nearby) and (not spoken or near.closeness > _CLEARLY_CLOSE):
        spoken = [(near.message, near.start, near.start + _LENGTH * 2), *spoken]
    if candidate.touched:
        called = [(candidate.touched, 0, None)]
    chosen = [*spoken[:1], *called] if spoken and not candidate.tool_leads else [*called, *spoken[:1]]
    lead = chosen[0][0] if chosen else index.message_range(candidate.number)[0]  # Only its title matched.

    exchange = exchanges.around(db, lead)
    if not chosen or lead == exchange.prompt or (called and lead == called[0][0]):
        replies = [place for place in spoken if lead < place[0] <= exchange.last]
        final = [(exchange.answer, 0, 2000)] if exchange.answer and exchange.answer > lead else []
        answer = ([place for place in replies if place[0] == exchange.answer] or replies or final)[:1]
        chosen = [*answer, *chosen[:1]] if lead == exchange.prompt else [*chosen[:1], *answer, *chosen[1:]]
    else:
        chosen = [chosen[0], *spoken[1:2], *chosen[1:]]
    by_message = {place[0]: place for place in reversed(chosen or [(lead, 0, 2000)])}
    ordered = [by_message[id] for id in dict.fromkeys(place[0] for place in chosen or by_message.values())]
    return [snippet for place in ordered[:2] if (snippet := _quote(texts, query, thread, *place))]


def _quote(texts: Texts, query: Query, thread: str, id: int, start: int, end: int | None) -> Snippet | None:
    message = texts.get(id)
    if message is None or message["role"] not in ("user", "assistant", "tool"):
        return None
    whole = tool_text(message) if message["role"] == "tool" else message["text"]
    text, highlights = excerpt(query, whole[start:end], cut_before=start > 0, cut_after=bool(end and end < len(whole)))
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
    """The stretch of a text, on one line, that holds most of the query's words, and where they stand in it."""
    text = " ".join(text.split())
    spans = query.spans(text)[:200]

    def distinct(first: tuple[int, int, str]) -> int:
        return len({stem for start, end, stem in spans if start >= first[0] and end <= first[0] + _LENGTH - _LEAD})

    start = 0
    if spans and len(text) > _LENGTH:
        anchor = max(spans, key=distinct)[0]
        if start := max(0, min(anchor - _LEAD, len(text) - _LENGTH)):
            sentence = text.rfind(". ", start, anchor)
            start = sentence + 2 if sentence >= 0 else text.find(" ", start, anchor) + 1 or start
    end = start + _LENGTH
    end = len(text) if end >= len(text) else max(text.rfind(" ", start, end), end - 30)
    prefix = "…" if start or cut_before else ""
    highlights: list[list[int]] = []
    for first, last, _ in spans:
        if start <= first and last <= end:
            first, last = first - start + len(prefix), last - start + len(prefix)
            if highlights and first <= highlights[-1][1]:
                highlights[-1][1] = max(last, highlights[-1][1])
            else:
                highlights.append([first, last])
    return prefix + text[start:end] + ("…" if end < len(text) or cut_after else ""), highlights

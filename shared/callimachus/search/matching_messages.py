"""Quote the very messages that match, for a search within one thread or of the user's own words.

Any other search quotes the answer, which is often in another message than the match.
"""

from callimachus import core
from callimachus.search.query import Query
from callimachus.search.rank import Candidate
from callimachus.search.snippets import Snippet
from callimachus.store import index, thread_rows
from callimachus.store.index import Db, Texts
from callimachus.text.passages import tool_text

_LENGTH = 240
_LEAD_IN = 80


def of(db: Db, texts: Texts, query: Query, candidate: Candidate, most: int) -> list[Snippet]:
    """A thread's best matching messages, in the order in which they were written. Speech gets its room first."""
    select = "SELECT message, start FROM json_each(?) j JOIN passages p ON p.id = j.value WHERE message ORDER BY j.key"
    starts: dict[int, int] = {}
    for message, start in index.rows(db, select, index.as_list([*candidate.speech, *candidate.tools])):
        starts.setdefault(message, start)
    if candidate.nearby:
        starts.setdefault(candidate.nearby.message, candidate.nearby.start)
    thread = thread_rows.numbered(db, candidate.number).id
    quoted = (_quote(texts, query, thread, message, starts[message]) for message in sorted(list(starts)[:most]))
    return list(filter(None, quoted))


def _quote(texts: Texts, query: Query, thread: str, id: int, passage_start: int) -> Snippet | None:
    message = texts.get(id)
    if message is None or message["role"] not in ("user", "assistant", "tool"):
        return None
    whole = tool_text(message) if message["role"] == "tool" else message["text"]
    rest = " ".join(whole[passage_start : passage_start + 10 * _LENGTH].split())
    first_match = min((span.start for span in query.spans(rest)), default=0)
    start = rest.rfind(" ", 0, max(min(first_match - _LEAD_IN, len(rest) - _LENGTH), 0)) + 1
    end = start + _LENGTH
    if end < len(rest):
        end = max(rest.rfind(" ", start, end), end - 30)
    text = f"{'…' if passage_start or start else ''}{rest[start:end]}{'…' if end < len(rest) else ''}"
    highlights: list[list[int]] = []
    for span in query.spans(text):
        if not highlights or span.start >= highlights[-1][1]:
            highlights.append([span.start, span.end])
    return {
        "role": message["role"],
        "text": text,
        "highlights": highlights,
        "at": core.iso(message["at"]) if "at" in message else None,
        "thread": thread,
        "message": core.digest(thread, message["id"]),
    }

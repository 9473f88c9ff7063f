"""Quote the very messages that match, for a search within one thread or of the user's own words.

Any other search quotes the answer, which is often in another message than the match.
"""

from callimachus import core
from callimachus.search import sentences
from callimachus.search.query import Query
from callimachus.search.rank import Candidate
from callimachus.search.snippets import Snippet
from callimachus.store import index, thread_rows
from callimachus.store.index import Db, Texts
from callimachus.text.passages import tool_text

_LENGTH = 240
_READ_AHEAD = 2400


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
    text = sentences.of_text(query, whole[passage_start : passage_start + _READ_AHEAD], _LENGTH).text
    if passage_start and not text.startswith("…"):
        text = f"…{text}"
    return {
        "role": message["role"],
        "text": text,
        "highlights": sentences.highlights(query.spans(text)),
        "at": core.iso(message["at"]) if "at" in message else None,
        "thread": thread,
        "message": core.digest(thread, message["id"]),
    }

"""Decide which of the work that a thread put off is still open, from what happened afterwards."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from callimachus.search import stemmer
from callimachus.store import index, traces
from callimachus.store.index import Db
from callimachus.store.thread_rows import ThreadRow
from callimachus.text import deferrals

_MOST_LATER_THREADS = 100
"""How many of the threads that followed are asked whether they did the work. Hooks wait for the answer."""
_DONE = (traces.COMMIT_SUBJECT, traces.PULL_REQUEST_TITLE, traces.TICKED)


class DatedText(NamedTuple):
    text: str
    at: int
    quote: str | None = None
    """The thread's own words, for an item that a model found."""


class _Said(NamedTuple):
    message: int
    kind: str
    text: str
    at: int


def _said(db: Db, number: int, *kinds: str) -> list[_Said]:
    """A thread's traces of some kinds, less those of abandoned and inherited messages."""
    rows = index.rows(
        db,
        "SELECT t.message, t.kind, t.value, coalesce(m.at, 0) FROM traces t JOIN messages m ON m.id = t.message "
        "WHERE t.message BETWEEN ? AND ? AND t.kind IN (SELECT value FROM json_each(?)) "
        "AND NOT m.abandoned AND NOT m.inherited ORDER BY t.message",
        *index.message_range(number),
        index.as_list(kinds),
    )
    return [_Said(*row) for row in rows]


def _last_edit(db: Db, number: int) -> int:
    """The id of the last message that edited a file, or 0."""
    select = "SELECT message FROM traces WHERE message BETWEEN ? AND ? AND kind = ? ORDER BY message DESC LIMIT 1"
    return db.execute(select, (*index.message_range(number), traces.EDIT)).get or 0


def _proposal_before(db: Db, number: int, message: int) -> str | None:
    """What the agent proposed in the last thing that was said before a message."""
    proposal: str | None = db.execute(
        "SELECT value FROM traces WHERE kind = ? AND message = "
        "(SELECT +id FROM messages WHERE id >= ? AND id < ? AND role <= ? ORDER BY id DESC LIMIT 1)",
        (traces.PROPOSED, index.message_range(number)[0], message, index.ASSISTANT),
    ).get
    return proposal


def put_off_in(db: Db, number: int) -> list[DatedText]:
    """The work that a thread left, whatever came of it later. Work that was merely unfinished is taken as done once
    the thread edits a file again, and a later list of it replaces an earlier one."""
    found = _said(db, number, traces.TODO, traces.TICKED, traces.PUT_OFF, traces.UNFINISHED, traces.NOT_NOW)
    ticked_in = {said.text.casefold(): said.message for said in found if said.kind == traces.TICKED}
    unfinished_from = max([_last_edit(db, number), *(said.message for said in found if said.kind == traces.UNFINISHED)])
    items: dict[str, DatedText] = {}
    for said in found:
        if said.kind == traces.TICKED or (said.kind == traces.UNFINISHED and said.message < unfinished_from):
            continue
        text = _proposal_before(db, number, said.message) if said.kind == traces.NOT_NOW else said.text
        if text and ticked_in.get(text.casefold(), 0) < said.message:
            items[text.casefold()] = DatedText(text, said.at)
    return list(items.values())


@lru_cache(maxsize=10_000)
def _subject(text: str) -> frozenset[str]:
    return frozenset(term for word in deferrals.subject_words(text) for term in stemmer.terms_of(word))


def is_same_work(one: str, other: str) -> bool:
    """Whether two wordings name one piece of work: most terms of each are in the other."""
    first, second = _subject(one), _subject(other)
    shared = len(first & second)
    return one.casefold() == other.casefold() or (shared >= 2 and shared > 2 / 3 * max(len(first), len(second)))


def name_the_same_code(one: str, other: str) -> bool:
    """Whether two texts have a name in backticks in common. Within one thread, that makes them one piece of work."""
    return not set(one.split("`")[1::2]).isdisjoint(other.split("`")[1::2])


def _deals_with(deed: str, work: str) -> bool:
    """Whether a commit's subject or a request is about the work. Two shared terms are enough only for work that is
    named in few, since a busy project uses any two of its words together sooner or later."""
    done, wanted = _subject(deed), _subject(work)
    shared = len(done & wanted)
    if shared >= 2 and shared >= 2 / 3 * len(wanted):
        return True
    return shared >= 3 and shared >= 2 / 3 * len(done)


def _deeds(db: Db, number: int) -> Iterator[DatedText]:
    """A thread's commits, pull requests and ticked boxes, and its requests that edits followed."""
    last_edit = _last_edit(db, number)
    for said in _said(db, number, *_DONE, traces.PLAN_HEADING):
        if said.kind in _DONE or said.message < last_edit:
            yield DatedText(said.text, said.at)
    # With a bare `id`, SQLite would compare as integers, and could not use the key of `traces`.
    requests = (
        "SELECT preview, at FROM messages WHERE id BETWEEN ? AND ? AND role = ? AND preview NOTNULL AND at NOTNULL "
        "AND NOT abandoned AND NOT EXISTS (SELECT 1 FROM traces WHERE message = +id AND kind IN (?, ?, ?))"
    )
    putting_off = (traces.TODO, traces.PUT_OFF, traces.NOT_NOW)
    for row in index.rows(db, requests, index.message_range(number)[0], last_edit, index.USER, *putting_off):
        yield DatedText(*row)


class LaterWork:
    """What was done after work was put off. Each thread is read once, however many items are held against it."""

    def __init__(self, db: Db) -> None:
        self._db = db
        self._deeds_by_thread: dict[int, list[DatedText]] = {}

    def not_dealt_with(self, thread: ThreadRow, items: list[DatedText]) -> list[DatedText]:
        """Those of a thread's items that neither it nor a later thread of its project dealt with."""
        if not items:
            return []
        select = (
            "SELECT no FROM own_threads WHERE project = ? AND updated_at > ? AND no != ? ORDER BY updated_at LIMIT ?"
        )
        since = min(item.at for item in items)
        numbers = [
            thread.number,
            *index.column(self._db, select, thread.project, since, thread.number, _MOST_LATER_THREADS),
        ]
        return [item for item in items if not self._is_dealt_with(item, numbers)]

    def _is_dealt_with(self, item: DatedText, numbers: list[int]) -> bool:
        # A stem begins as its word does, but for a final "i". Looking for that spares stemming most of the deeds.
        starts = [term[:5].removesuffix("i").removesuffix("e") for term in _subject(item.text)]
        fewest = 2 if len(starts) <= 3 else 3  # As `_deals_with` asks.
        for number in numbers:
            if number not in self._deeds_by_thread:
                self._deeds_by_thread[number] = list(_deeds(self._db, number))
            for deed in self._deeds_by_thread[number]:
                lowered = deed.text.lower()
                may_match = len([start for start in starts if start in lowered]) >= fewest or not item.text.isascii()
                if deed.at > item.at and may_match and _deals_with(deed.text, item.text):
                    return True
        return False

"""Find messages of a thread in the index, so that a few of them can be read without loading all of it."""

from callimachus import core
from callimachus.store import index
from callimachus.store.index import Db, Texts
from callimachus.store.thread_rows import ThreadRow
from callimachus.threads.conversation import message_id


def speech(db: Db, number: int) -> list[int]:
    """The ids of a thread's own prompts and answers, in order."""
    select = "SELECT id FROM messages WHERE id BETWEEN ? AND ? AND role < ? AND NOT inherited ORDER BY id"
    return index.column(db, select, *index.message_range(number), index.TOOL)


def locate(db: Db, texts: Texts, thread: ThreadRow, shown_id: str, at: str | None) -> int | None:
    """The id in the index of the message that is shown under an id. Its time spares reading the others."""
    select = "SELECT id FROM messages WHERE id BETWEEN ?1 AND ?2 AND role <= ?3 AND (?4 IS NULL OR abs(at - ?4) < 1000)"
    for id in index.column(db, select, *index.message_range(thread.number), index.TOOL, core.to_millis(at)):
        if (message := texts.get(id)) and message_id(thread.id, message) == shown_id:
            return int(id)
    return None

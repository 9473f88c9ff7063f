"""Find threads by id, and describe and list them."""

from collections import Counter
from collections.abc import Iterable
from typing import TypedDict

from callimachus import core
from callimachus.store import index, thread_rows, traces
from callimachus.store.index import Db
from callimachus.store.marks import Marks
from callimachus.store.thread_rows import ThreadRow
from callimachus.threads.filters import Filters


class Tokens(TypedDict):
    input: int
    output: int
    cache_read: int
    cache_write: int


class Thread(TypedDict):
    id: str
    source: str
    native_id: str
    title: str
    project: str | None
    cwd: str | None
    branch: str | None
    subagent: bool
    parent: str | None
    forked_from: str | None
    started_at: str | None
    updated_at: str | None
    prompts: int
    files_edited: list[str]
    commits: list[str]
    models: list[str]
    tokens: Tokens | None
    starred: bool
    tags: list[str]
    author: str | None
    """The teammate who shared it. Null for one of the user's own."""


class TagCount(TypedDict):
    tag: str
    threads: int


def matching(db: Db, text: str) -> list[ThreadRow]:
    """The threads whose id or native id is the text or, failing that, begins with it.

    A teammate's thread also answers to the id that it has for them. They chose that and its native id, so those count
    only if no thread of the user's fits.
    """
    text = text.strip()
    if not text or not text.isprintable():
        return []
    return (
        thread_rows.shown(db, "id = ?1 OR (native_id = ?1 AND author IS NULL)", text)
        or thread_rows.shown(db, "substr(id, 1, length(?1)) = ?1", text.lower())
        or thread_rows.own(db, "substr(native_id, 1, length(?1)) = ?1", text)
        or thread_rows.shown(db, "native_id = ?1", text)
        or thread_rows.shown(db, "?1 IN (substr(shared_as, 1, length(?1)), substr(native_id, 1, length(?1)))", text)
    )


def find(db: Db, text: str) -> int:
    """The number of the one thread that an id, a native id or the start of either names."""
    found = matching(db, text)
    if not found:
        raise core.Failure(
            f"no thread has the id {text!r}", "`callimachus recent` and `search` show ids, and `memory` shows facts"
        )
    if len(found) > 1:
        examples = ", ".join(thread.id for thread in found[:4])
        raise core.Failure(f"{text!r} fits {len(found)} threads ({examples})", "give more of the id")
    return found[0].number


def id_of(db: Db, number: int) -> str:
    """The lasting id of the thread that has this number in the cache."""
    return str(db.execute("SELECT id FROM threads WHERE no = ?", (number,)).get)


def describe(db: Db, numbers: Iterable[int]) -> list[Thread]:
    """Threads as the command line and the MCP server show them, in the order given."""
    marks = Marks()
    return [_describe(db, thread_rows.numbered(db, number), marks) for number in numbers]


def _describe(db: Db, thread: ThreadRow, marks: Marks) -> Thread:
    return {
        "id": thread.id,
        "source": thread.source,
        "native_id": thread.native_id,
        "title": thread.title,
        "project": thread.project_path,
        "cwd": thread.cwd,
        "branch": thread.branch,
        "subagent": bool(thread.subagent),
        "parent": thread.parent,
        "forked_from": thread.forked_from or _copied_from(db, thread.number),
        "started_at": core.iso(thread.started_at) if thread.started_at else None,
        "updated_at": core.iso(thread.updated_at) if thread.updated_at else None,
        "prompts": thread.prompts,
        "files_edited": traces.values(db, thread.number, traces.EDIT),
        "commits": traces.values(db, thread.number, traces.COMMIT),
        "models": _models(db, thread.number),
        "tokens": tokens_between(db, *index.message_range(thread.number)),
        "starred": thread.id in marks.starred,
        "tags": sorted(marks.tags.get(thread.id, ())),
        "author": thread.author,
    }


def tokens_between(db: Db, first: int, last: int) -> Tokens | None:
    """The tokens used by the messages from `first` to `last`. None if none of them reports any."""
    input, output, cache_read, cache_write = db.execute(
        "SELECT sum(input), sum(output), sum(cache_read), sum(cache_write) FROM messages "
        "WHERE id BETWEEN ? AND ? AND NOT abandoned AND NOT inherited",
        (first, last),
    ).get
    if input is None:
        return None
    return {"input": input, "output": output, "cache_read": cache_read, "cache_write": cache_write}


def _models(db: Db, number: int) -> list[str]:
    return index.column(
        db,
        "SELECT model FROM messages WHERE id BETWEEN ? AND ? AND model != '' AND NOT inherited "
        "GROUP BY model ORDER BY min(id)",
        *index.message_range(number),
    )


def _copied_from(db: Db, number: int) -> str | None:
    """For a fork that does not name its origin: the thread that owns the last message it inherited."""
    if not index.rows(db, "SELECT 1 FROM relatives WHERE a = ?", number):
        return None
    origin: str | None = db.execute(
        f"SELECT t.id FROM relatives k, messages a, messages b, threads t WHERE k.a = ? AND a.id BETWEEN ? AND ? AND "
        f"a.inherited AND b.key = a.key AND NOT b.inherited AND b.id >> {index.MESSAGE_BITS} = k.b AND t.no = k.b "
        "ORDER BY a.id DESC LIMIT 1",
        (number, *index.message_range(number)),
    ).get
    return origin


def recent_numbers(db: Db, filters: Filters, limit: int) -> list[int]:
    """The numbers of the newest threads that pass the filters."""
    condition, values = filters.where()
    return index.column(
        db,
        f"SELECT no FROM shown_threads WHERE {condition} AND (? OR NOT subagent) "
        "AND id NOT IN (SELECT value FROM json_each(?)) ORDER BY updated_at DESC, id LIMIT ?",
        *values,
        filters.subagents,
        index.as_list(filters.live),
        limit,
    )


def tag_counts(db: Db) -> list[TagCount]:
    """Each tag with the number of threads that have it, commonest first."""
    marks = Marks()
    counts = Counter(tag for id in marks.tags.keys() & thread_rows.all_ids(db) for tag in marks.tags[id])
    return [{"tag": tag, "threads": counts[tag]} for tag in sorted(counts, key=lambda tag: (-counts[tag], tag))]

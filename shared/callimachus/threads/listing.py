"""Find threads by id, and describe and list them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypedDict

from callimachus import core
from callimachus.store import index, traces
from callimachus.store.index import Db
from callimachus.store.marks import Marks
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


class TagCount(TypedDict):
    tag: str
    threads: int


def matching(db: Db, text: str) -> list[tuple[int, str]]:
    """The threads whose id or native id is, or else begins with, the text."""
    text = text.strip()
    if not text or not text.isprintable():
        return []
    exact = index.rows(db, "SELECT no, id FROM threads WHERE size > 0 AND (id = ?1 OR native_id = ?1)", text)
    prefix = "SELECT no, id FROM threads WHERE size > 0 AND substr({}, 1, length(?1)) = ?1"
    return (
        exact or index.rows(db, prefix.format("id"), text.lower()) or index.rows(db, prefix.format("native_id"), text)
    )


def find(db: Db, text: str) -> int:
    found = matching(db, text)
    if not found:
        raise core.Failure(
            f"no thread has the id {text!r}", "`callimachus recent` and `search` show ids, and `memory` shows facts"
        )
    if len(found) > 1:
        examples = ", ".join(id for _, id in found[:4])
        raise core.Failure(f"{text!r} fits {len(found)} threads ({examples})", "give more of the id")
    return found[0][0]


def id_of(db: Db, number: int) -> str:
    return str(db.execute("SELECT id FROM threads WHERE no = ?", (number,)).get)


def describe(db: Db, numbers: Iterable[int]) -> list[Thread]:
    marks = Marks()
    return [_describe(db, number, marks) for number in numbers]


def _describe(db: Db, number: int, marks: Marks) -> Thread:
    id, source, native_id, title, project, cwd, branch, subagent, parent, origin, start, end, prompts = index.rows(
        db,
        "SELECT id, source, native_id, title, path, cwd, branch, subagent, parent, forked_from, started_at, "
        "updated_at, prompts FROM threads LEFT JOIN projects ON key = project WHERE no = ?",
        number,
    )[0]
    sums = "SELECT sum(input), sum(output), sum(cache_read), sum(cache_write) FROM messages"
    total = index.rows(
        db, f"{sums} WHERE id BETWEEN ? AND ? AND NOT abandoned AND NOT inherited", *index.message_range(number)
    )[0]
    models = "SELECT model FROM messages WHERE id BETWEEN ? AND ? AND model != '' AND NOT inherited "
    models += "GROUP BY model ORDER BY min(id)"
    return {
        "id": id,
        "source": source,
        "native_id": native_id,
        "title": title,
        "project": project,
        "cwd": cwd,
        "branch": branch,
        "subagent": bool(subagent),
        "parent": parent,
        "forked_from": origin or _copied_from(db, number),
        "started_at": core.iso(start) if start else None,
        "updated_at": core.iso(end) if end else None,
        "prompts": prompts,
        "files_edited": traces.values(db, number, traces.EDIT),
        "commits": traces.values(db, number, traces.COMMIT),
        "models": index.column(db, models, *index.message_range(number)),
        "tokens": Tokens(input=total[0], output=total[1], cache_read=total[2], cache_write=total[3])
        if total[0] is not None
        else None,
        "starred": id in marks.starred,
        "tags": sorted(marks.tags.get(id, ())),
    }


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


def recent(db: Db, filters: Filters, limit: int) -> list[Thread]:
    return describe(db, recent_numbers(db, filters, limit))


def tag_counts(db: Db) -> list[TagCount]:
    marks, counts = Marks(), dict[str, int]()
    held = "SELECT id FROM threads WHERE id IN (SELECT value FROM json_each(?))"
    for id in index.column(db, held, index.as_list(marks.tags)):
        for tag in marks.tags[id]:
            counts[tag] = counts.get(tag, 0) + 1
    return [{"tag": tag, "threads": counts[tag]} for tag in sorted(counts, key=lambda tag: (-counts[tag], tag))]

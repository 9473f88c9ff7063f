"""What depends on more than one thread: who owns the messages that a fork copied, and then each title."""

from __future__ import annotations

from callimachus import sources
from callimachus.indexing import rows, store
from callimachus.store import index, thread_rows
from callimachus.store.index import MESSAGE_BITS, Db

_OWN = "id BETWEEN ? AND ? AND NOT inherited"


def settle(db: Db) -> list[str]:
    """Settle every changed thread. Returns those that regained messages, which must be indexed again."""
    changed = index.rows(db, "SELECT no, id, source, unsettled FROM threads WHERE unsettled IS NOT NULL")
    for number, id, source, position in changed:
        first, last = index.message_range(number)
        store.unsettle_titled(db, first + position, last)
        for other in _relatives(db, id, source, first + position, last):
            if other != number:
                db.execute("INSERT OR IGNORE INTO relatives VALUES (?1, ?2), (?2, ?1)", (number, other))
    numbers = index.column(
        db,
        "SELECT no FROM threads WHERE unsettled IS NOT NULL "
        "UNION SELECT b FROM threads JOIN relatives ON a = no WHERE unsettled IS NOT NULL",
    )
    again = [number for number in numbers if not _assign_inherited(db, number)]
    for number in numbers:
        _summarise(db, number)
    _assign_conversations(db, numbers)
    db.execute(
        "UPDATE threads SET unsettled = NULL WHERE unsettled IS NOT NULL "
        "AND no NOT IN (SELECT value FROM json_each(?))",
        (index.as_list(again),),
    )
    return index.column(db, "SELECT id FROM threads WHERE no IN (SELECT value FROM json_each(?))", index.as_list(again))


def _assign_conversations(db: Db, changed: list[int]) -> None:
    """Note which conversation each of these threads, and each subagent below them, counts for.

    This is the only place that follows `parent` upwards for that. Everything else reads the `conversation` column.
    """
    for number in thread_rows.with_subagents(db, changed):
        ancestors = [thread_rows.numbered(db, number)]
        while ancestors[-1].parent and (parent := thread_rows.with_id(db, ancestors[-1].parent)):
            if parent in ancestors:  # A damaged log may name a circle of parents, which has no top.
                ancestors = ancestors[:1]
                break
            ancestors.append(parent)
        top = next((thread.number for thread in reversed(ancestors) if thread.size), number)
        db.execute("UPDATE threads SET conversation = ? WHERE no = ?", (top, number))


def _relatives(db: Db, id: str, source: str, first: int, last: int) -> list[int]:
    scope = sources.id_scope(source)
    if scope == "source":
        return index.column(
            db,
            f"SELECT DISTINCT b.id >> {MESSAGE_BITS} FROM messages a JOIN messages b USING (key, checksum) "
            "WHERE a.id BETWEEN ? AND ? AND a.checksum NOTNULL",
            first,
            last,
        )
    if scope == "lineage":  # Siblings are not kin: the same words and totals can be their own.
        return index.column(
            db,
            """WITH RECURSIVE
            up (id) AS (SELECT ?1 UNION SELECT coalesce(forked_from, parent) FROM threads JOIN up USING (id)),
            down (id) AS (SELECT ?1 UNION SELECT t.id FROM threads t, down d
                WHERE t.forked_from = d.id OR t.parent = d.id)
            SELECT no FROM threads WHERE id IN up OR id IN down""",
            id,
        )
    return []


def _seniority(db: Db, number: int) -> tuple[int, int, int, str]:
    """Lower is older. Descent decides, then when the file began, then which went its own way first."""
    id, born, diverged = index.rows(
        db,
        "SELECT id, born, (SELECT at FROM messages a WHERE id BETWEEN ? AND ? AND at NOTNULL AND NOT EXISTS "
        "(SELECT 1 FROM messages b WHERE b.key = a.key AND b.id != a.id) LIMIT 1) FROM threads WHERE no = ?",
        *index.message_range(number),
        number,
    )[0]
    depth = db.execute(
        "WITH RECURSIVE up (id) AS (SELECT ? UNION SELECT coalesce(forked_from, parent) "
        "FROM threads JOIN up USING (id)) SELECT count(id) FROM up",
        (id,),
    ).get
    return depth, born or 1 << 62, diverged or 0, id


def _assign_inherited(db: Db, number: int) -> bool:
    """Flag what an older relative also holds. False if something flagged has become the thread's own."""
    span = index.message_range(number)
    flagged = set(index.column(db, "SELECT id FROM messages WHERE id BETWEEN ? AND ? AND inherited", *span))
    kin = index.column(db, "SELECT b FROM relatives WHERE a = ?", number)
    rank = _seniority(db, number) if kin else None
    seniors = [other for other in kin if rank and _seniority(db, other) < rank]
    copied = set()
    if seniors:
        copied = set(
            index.column(
                db,
                "SELECT a.id FROM messages a JOIN messages b USING (key, role) WHERE a.id BETWEEN ? AND ? "
                f"AND a.role != {index.TITLE} AND b.id >> {MESSAGE_BITS} IN (SELECT value FROM json_each(?))",
                *span,
                index.as_list(seniors),
            )
        )
    for id in sorted(copied - flagged):
        store.drop_passages_of(db, id)
        db.execute("UPDATE messages SET inherited = 1 WHERE id = ?; DELETE FROM traces WHERE message = ?", (id, id))
    return flagged <= copied


def _summarise(db: Db, number: int) -> None:
    span = index.message_range(number)
    db.execute(
        "UPDATE threads SET (size, prompts, started_at, updated_at) = ("
        f"SELECT count(*), count(*) FILTER (WHERE role = {index.USER} AND NOT abandoned), min(at), max(at) "
        f"FROM messages WHERE {_OWN} AND role <= {index.TOOL}) WHERE no = ?",
        (*span, number),
    )
    id, old, name, given, size = index.rows(
        db, "SELECT id, title, name, given_title, size FROM threads WHERE no = ?", number
    )[0]
    from_outside = f"SELECT max(preview) FROM messages WHERE key = ? AND role = {index.TITLE} AND NOT abandoned"
    given = name or db.execute(from_outside, (index.thread_key(id),)).get or given or _label(db, span)
    title = rows.preview(given) if given else _opening(db, span)
    heading = number << index.PASSAGE_BITS
    indexed = index.column(
        db, "SELECT id FROM passages WHERE id BETWEEN ? AND ? AND message IS NULL", heading, heading + 63
    )
    wanted = bool(given and size)
    if title != old or bool(indexed) != wanted:
        db.execute("UPDATE threads SET title = ? WHERE no = ?", (title, number))
        store.drop_passages(db, indexed)
        if wanted:
            bits, start, end, text = rows.passage(index.HEADING, title)
            db.execute("INSERT INTO passages VALUES (?, NULL, ?, ?)", (heading | bits, start, end))
            db.execute("INSERT INTO new_speech VALUES (?, ?)", (heading | bits, text))


def _label(db: Db, span: tuple[int, int]) -> str | None:
    """The title that any thread's file gave to the latest of these messages."""
    label: str | None = db.execute(
        f"SELECT a.preview FROM messages a CROSS JOIN messages b USING (key) WHERE a.role = {index.TITLE} "
        f"AND b.role != {index.TITLE} AND b.id BETWEEN ? AND ? AND NOT b.inherited ORDER BY b.id DESC, 1 LIMIT 1",
        span,
    ).get
    return label


def _opening(db: Db, span: tuple[int, int]) -> str:
    """The first prompt that says something, unlike "hi" or a bare command."""
    openings: list[str] = index.column(
        db,
        f"SELECT preview FROM messages WHERE {_OWN} AND role < {index.TOOL} AND preview != '' "
        "AND NOT abandoned LIMIT 5",
        *span,
    )
    if not openings:
        first = db.execute(f"SELECT min(id) FROM messages WHERE {_OWN} AND role < {index.TOOL}", span).get
        message = index.Texts(db).get(first) if first else None
        return rows.preview(message["text"]) if message else "(no prompt)"
    telling = (text for text in openings if len(text.split()) > 3 or (len(text) > 20 and text[0] != "/"))
    return next(telling, openings[0])

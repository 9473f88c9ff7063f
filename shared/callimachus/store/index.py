"""The layout of index.db, the cache that commands read.

All of it is derived from the archive. It holds no message whole, but it does hold titles, the openings of prompts,
commands, error lines, paths, TODO items and the searchable words.

Row ids carry meaning, so that a thread's rows are one range and ranking needs no join:

    message id = thread number << 24 | position
    passage id = thread number << 30 | position << 6 | kind << 3 | length class
"""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict, TypeVar

import apsw

from callimachus import core, sources
from callimachus.core import Message
from callimachus.store import archive

Db = apsw.Connection
Result = TypeVar("Result")

LAYOUT = 12
"""Raise it when the schema, or anything that is derived into it, changes."""
REDACTOR = 2
"""Raise it when `redact` changes, so that sources are read again and the archive is redacted again."""

MESSAGE_BITS, PASSAGE_BITS, POSITION_SHIFT = 24, 30, 6
USER, ASSISTANT, TOOL, USAGE, TITLE, HIDDEN = range(6)
ROLES = {"user": USER, "assistant": ASSISTANT, "tool": TOOL, "usage": USAGE, "title": TITLE, "hidden": HIDDEN}
"""The roles of a message. Their order matters: speech is below TOOL, and what a reader sees is up to TOOL."""
# Passage kinds. Those before CALL are in the `speech` table and the rest in `tools`.
PROMPT, ANSWER, ASIDE, ABANDONED, HEADING, CALL, LOOKUP, ABANDONED_CALL = range(8)
FULL_TEXT_TABLES = ("speech", "tools")

TOKENIZER = ("porter", "unicode61", "remove_diacritics", "2", "categories", "L* N* Co M*")
_QUOTED_TOKENIZER = " ".join(f"'{word}'" for word in TOKENIZER)
FULL_TEXT = f"""fts5(text, content='', contentless_delete=1, tokenize="{_QUOTED_TOKENIZER}")"""

_SCHEMA = f"""
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE items (
    source, path, stamp, cursor, records, malformed, unknown, problem, changed, growth, PRIMARY KEY (source, path)
) WITHOUT ROWID;
CREATE TABLE threads (
    no INTEGER PRIMARY KEY, id TEXT UNIQUE, source, native_id, parent, forked_from, subagent, scripted,
    cwd, root, remote, branch, project, name, given_title, title, born, started_at, updated_at,
    first_commit, seen, presumed, -- with root and remote, what tells its repository from others in that folder
    conversation,    -- the number of the thread that it counts for: its own, or for a subagent the topmost above it
    author, shared_as, -- for a teammate's thread: who shared it, and the id that it has for them
    prompts DEFAULT 0,
    todos DEFAULT 0, -- whether it may have left any
    size DEFAULT 0,  -- how many messages are its own
    next_message DEFAULT 0, next_speech DEFAULT 1, next_tool DEFAULT 0,
    item,            -- the key of the item that it was last read from, if this cache has seen one
    archived,        -- the sizes of its archive files when it was indexed
    unsettled        -- the first message that was added since its title and ownership were derived
);
-- A thread with no message of its own, such as a fork that has said nothing yet, is never shown or counted.
CREATE VIEW shown_threads AS SELECT * FROM threads WHERE size > 0;
CREATE VIEW own_threads AS SELECT * FROM shown_threads WHERE author IS NULL;
CREATE INDEX threads_by_time ON threads (updated_at);
CREATE INDEX threads_by_project ON threads (project, updated_at);
-- With the counts in it, a search adds up the passages without reading every thread's row.
CREATE INDEX threads_by_source ON threads (source, next_speech, next_tool);
CREATE INDEX threads_by_parent ON threads (parent) WHERE parent IS NOT NULL;
CREATE INDEX threads_by_conversation ON threads (conversation);
CREATE INDEX threads_by_origin ON threads (forked_from) WHERE forked_from IS NOT NULL;
CREATE INDEX threads_unsettled ON threads (no) WHERE unsettled IS NOT NULL;
CREATE TABLE messages (
    id INTEGER PRIMARY KEY, key, checksum, role, kind, at, abandoned, machine, frame, line, preview,
    model, input, output, cache_read, cache_write, billing, first_passage, last_passage, inherited DEFAULT 0,
    prompt_start DEFAULT 0 -- how many characters of the archived text are a launcher's preamble
);
CREATE INDEX messages_by_key ON messages (key);
CREATE INDEX messages_titles ON messages (key) WHERE role = {TITLE};
CREATE TABLE passages (id INTEGER PRIMARY KEY, message, start, end);
CREATE TABLE traces (message, kind, value, PRIMARY KEY (message, kind, value)) WITHOUT ROWID;
CREATE INDEX traces_errors ON traces (value) WHERE kind = 'error';
CREATE INDEX traces_opening_blocks ON traces (message) WHERE kind = 'opening-block';
CREATE TABLE relatives (a, b, PRIMARY KEY (a, b)) WITHOUT ROWID;
CREATE TABLE subjects (thread INTEGER PRIMARY KEY, terms, counts, length, named, more_terms);
CREATE TABLE projects (key TEXT PRIMARY KEY, path, name, remote) WITHOUT ROWID;
CREATE TABLE aliases (alias TEXT PRIMARY KEY, project) WITHOUT ROWID;
CREATE VIRTUAL TABLE speech USING {FULL_TEXT};
CREATE VIRTUAL TABLE tools USING {FULL_TEXT};
INSERT INTO speech (speech, rank) VALUES ('hashsize', 8000000);
INSERT INTO tools (tools, rank) VALUES ('hashsize', 8000000)
"""


_UNUSABLE = (*core.UNWRITABLE, core.Busy, apsw.BusyError, apsw.SQLError)
"""A full disk can show as an SQLError: it ends a transaction, and rolling that back then fails."""


class Problem(TypedDict):
    """Why a piece of history could not be read. `source` is None for a file of our own archive."""

    source: str | None
    path: str
    problem: str
    partial: NotRequired[bool]
    """Whether only some of its records were skipped."""


def folder() -> Path:
    """This version's cache folder. Its name covers all that shapes the content, so two installed versions keep one
    each."""
    readers = core.digest(*(f"{source.name} {source.version}" for source in sources.SOURCES.values()))
    return core.cache_dir() / f"v{LAYOUT}.{REDACTOR}.{readers[:8]}"


def path() -> Path:
    """The index's own file, which is missing until the first update."""
    return folder() / "index.db"


def playbooks_path() -> Path:
    """The file of known errors and their fixes, which a hook can read without opening the index."""
    return folder() / "playbooks.json"


def open_index(*, wait: float = 30, reset: bool = False) -> Db:
    """Open the index, creating it if need be. `reset` empties it first."""
    return core.open_cache(path(), _SCHEMA, wait=wait, reset=reset)


@contextmanager
def filled(name: str, schema: str, fill: Callable[[Db], Result], wait: float = 30) -> Iterator[Result]:
    """Open another cache beside the index, call `fill` with it, and yield what that returns.

    A damaged cache is emptied and filled again. One that cannot be written, or stays locked, is filled in memory.
    """
    with ExitStack() as stack:

        def attempt(db: Db) -> Result:
            return fill(stack.enter_context(closing(db)))

        try:
            try:
                result = attempt(core.open_cache(folder() / name, schema, wait=wait))
            except core.DAMAGE:
                stack.close()
                result = attempt(core.open_cache(folder() / name, schema, wait=wait, reset=True))
        except _UNUSABLE:
            spare = Db(":memory:")
            spare.execute(schema)
            result = attempt(spare)
        yield result


def get_meta(db: Db, key: str) -> Any:
    """A value from a cache's `meta` table, or None."""
    return db.execute("SELECT value FROM meta WHERE key = ?", (key,)).get


def set_meta(db: Db, key: str, value: str | int | None) -> None:
    """Put a value in a cache's `meta` table."""
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))


def rows(db: Db, sql: str, *values: Any) -> list[Any]:
    """Run a query and return all of its rows."""
    return db.execute(sql, values).fetchall()


def column(db: Db, sql: str, *values: Any) -> list[Any]:
    """Run a query and return the first column of each row."""
    return [row[0] for row in db.execute(sql, values)]


def as_list(values: Iterable[Any]) -> str:
    """Bind any number of values as one, for `IN (SELECT value FROM json_each(?))`."""
    return json.dumps(list(values))


def message_range(thread: int) -> tuple[int, int]:
    """The lowest and the highest id that a thread's messages can have."""
    return thread << MESSAGE_BITS, ((thread + 1) << MESSAGE_BITS) - 1


def passage_range(thread: int) -> tuple[int, int]:
    """The lowest and the highest id that a thread's passages can have."""
    return thread << PASSAGE_BITS, ((thread + 1) << PASSAGE_BITS) - 1


def passage_id(thread: int, position: int, kind: int, length_class: int) -> int:
    """Put a passage's id together. Position 0 in speech is kept for the thread's title."""
    return thread << PASSAGE_BITS | position << POSITION_SHIFT | kind << 3 | length_class


def kind_of(passage: int) -> int:
    """The kind in a passage's id, such as PROMPT."""
    return passage >> 3 & 7


def length_class_of(passage: int) -> int:
    """The length class in a passage's id; see `text/passages.py`."""
    return passage & 7


def is_speech(passage: int) -> bool:
    """Whether a passage is in the table `speech`. Otherwise it is in `tools`."""
    return kind_of(passage) < CALL


def thread_key(thread: str) -> int:
    """A thread's id as a number, which SQL's printf('%016x') turns back."""
    return int.from_bytes(bytes.fromhex(thread), signed=True)


def message_key(source: str, thread: str, message: str) -> int:
    """A number that is equal in two threads only where the source's ids say that the message is."""
    if message.startswith(core.ABOUT_THREAD):
        return thread_key(message.removeprefix(core.ABOUT_THREAD))
    scope = thread if sources.id_scope(source) == "thread" else source
    return int(core.digest(scope, message), 16) - (1 << 63)


def distrust(db: Db, thread: int) -> None:
    """Have the next pass look at a thread whose archive file could not be read, and at its source."""
    with suppress(apsw.BusyError, apsw.ReadOnlyError), db:
        origins = archive.load(db.execute("SELECT id FROM threads WHERE no = ?", (thread,)).get).header.get("origins")
        db.execute("UPDATE threads SET archived = NULL WHERE no = ?", (thread,))
        db.execute(
            "DELETE FROM items WHERE ?1 = 'null' OR path IN (SELECT value FROM json_each(?1))", (json.dumps(origins),)
        )
        db.execute("DELETE FROM meta WHERE key IN ('items', 'archive')")


class Texts:
    """Reads indexed messages back from the archive. A prompt comes without its wrappers."""

    def __init__(self, db: Db) -> None:
        self._db = db
        self._reader = archive.MessageReader()

    def get(self, id: int) -> Message | None:
        """The message with this id in the index, or None if there is none or its archive file cannot be read."""
        row = self._db.execute(
            "SELECT t.source, t.id, m.key, m.machine, m.frame, m.line, m.prompt_start FROM messages m, threads t "
            "WHERE m.id = ? AND t.no = ?",
            (id, id >> MESSAGE_BITS),
        ).fetchone()
        if row is None:
            return None
        source, thread, key, machine, frame, line, prompt_start = row
        message = self._reader.message(thread, archive.Place(machine, frame, line))
        if not message:
            return None
        # Another process may have rewritten the file since this row was read.
        found_key = message_key(source, thread, message.get("about") or message.get("id", ""))
        if prompt_start:
            message["text"] = message.get("text", "")[prompt_start:]
        return message if found_key == key else None

"""The symbol index, in symbols.db. A file's symbols are kept by its content, so that a branch switch or a second
worktree parses only what differs."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

from callimachus import core
from callimachus.store import index
from callimachus.store.index import Db
from callimachus.symbols import imports, languages, source_files
from callimachus.symbols.languages import Language
from callimachus.symbols.records import DEFAULT, Call, Definition, Import

_FILE = "symbols-2.db"
"""Raise the number whenever what is read out of a file changes."""
_SCHEMA = """
CREATE TABLE contents (
    no INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, unused_since, definitions, imports, calls
);
CREATE TABLE files (top TEXT, path TEXT, stamp, content INTEGER, PRIMARY KEY (top, path)) WITHOUT ROWID;
CREATE INDEX files_by_content ON files (content);
CREATE VIRTUAL TABLE names USING fts5 (
    defined, used, content='', contentless_delete=1, detail=column, tokenize="ascii tokenchars '_'"
)
"""
_FILES_A_TRANSACTION = 200
_KEPT_UNUSED = 30 * core.DAY


class SourceFile(NamedTuple):
    """A file of the checkout. Its calls are many, and are loaded when they are asked for."""

    path: str
    language: Language
    definitions: list[Definition]
    imports: list[Import]


class Symbol(NamedTuple):
    file: SourceFile
    position: int
    """Among the file's definitions."""

    @property
    def definition(self) -> Definition:
        return self.file.definitions[self.position]

    @property
    def key(self) -> tuple[str, int]:
        return self.file.path, self.position


@contextmanager
def opened(top: str) -> Iterator["Code"]:
    """The code of the checkout at `top`, as it is on the disk now. This parses, so no hook may call it."""
    try:
        with index.filled(_FILE, _SCHEMA, lambda db: Code(db, top)) as code, code.db:
            try:
                yield code
            except core.DAMAGE:
                if _is_sound(code.db):
                    raise  # It is another database's.
                raise _DamagedError from None
    except _DamagedError:
        core.open_cache(index.folder() / _FILE, _SCHEMA, reset=True).close()
        raise core.Failure("the symbol index was damaged, and has been emptied", "run the command again") from None


class _DamagedError(Exception):
    """Damage in a part of the index that only a question reads."""


def _is_sound(db: Db) -> bool:
    try:
        return bool(db.execute("PRAGMA quick_check").get == "ok")
    except core.DAMAGE:
        return False


class Code:
    """One checkout's symbols."""

    def __init__(self, db: Db, top: str) -> None:
        self.db = db
        self.top = top
        self.files_parsed = 0
        self._catch_up()
        self.defined_as = cache(self._defined_as)
        """The definitions with a name."""
        self._file = cache(self._load)

    def _catch_up(self) -> None:
        known = dict(index.rows(self.db, "SELECT path, stamp FROM files WHERE top = ?", self.top))
        present = source_files.stamps(self.top)
        if known == present:
            return
        changed = ((path, stamp) for path, stamp in present.items() if known.get(path) != stamp)
        while batch := list(islice(changed, _FILES_A_TRANSACTION)):
            with self._writing():
                rows = [(self.top, path, stamp, self._content_of(path)) for path, stamp in batch]
                self.db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", rows)
        with self._writing():
            gone = ((self.top, path) for path in known.keys() - present.keys())
            self.db.executemany("DELETE FROM files WHERE top = ? AND path = ?", gone)
            if known.keys() != present.keys():
                self._drop_what_is_unused()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """A transaction that waits for other writers at its start, since one that has read already cannot."""
        self.db.transaction_mode = "IMMEDIATE"
        try:
            with self.db:
                yield
        finally:
            self.db.transaction_mode = "DEFERRED"

    def _content_of(self, path: str) -> int | None:
        """The number of a file's content, which is parsed if it is new. A generated file has none."""
        text, language = source_files.read(self.top, path), languages.of_path(path)
        if not language or source_files.is_generated(text):
            return None
        key = core.digest(language.name, text)
        if number := self.db.execute("SELECT no FROM contents WHERE key = ?", (key,)).get:
            return int(number)
        from callimachus.symbols.parse import parse

        parsed = parse(text, language)
        self.files_parsed += 1
        columns = map(_encoded, (parsed.definitions, parsed.imports, parsed.calls))
        self.db.execute("INSERT INTO contents VALUES (NULL, ?, NULL, ?, ?, ?)", (key, *columns))
        number = self.db.last_insert_rowid()
        defined = " ".join(definition.name for definition in parsed.definitions)
        # A default import is found by its module, since it may have any name.
        imported = (each.name if each.name not in ("", DEFAULT) else each.module for each in parsed.imports)
        used = " ".join([*parsed.calls, *imported])
        self.db.execute("INSERT INTO names (rowid, defined, used) VALUES (?, ?, ?)", (number, defined, used))
        return number

    def _drop_what_is_unused(self) -> None:
        """Forget the checkouts that are gone, and the contents that no checkout has held for a month."""
        db = self.db
        tops = index.column(db, "SELECT DISTINCT top FROM files")
        db.executemany("DELETE FROM files WHERE top = ?", [(top,) for top in tops if not os.path.isdir(top)])
        is_used = "EXISTS (SELECT 1 FROM files WHERE content = no)"
        db.execute(f"UPDATE contents SET unused_since = NULL WHERE unused_since AND {is_used}")
        db.execute(f"UPDATE contents SET unused_since = ? WHERE unused_since IS NULL AND NOT {is_used}", (core.now(),))
        old = index.rows(db, "DELETE FROM contents WHERE unused_since < ? RETURNING no", core.now() - _KEPT_UNUSED)
        db.executemany("DELETE FROM names WHERE rowid = ?", old)

    def paths(self) -> list[str]:
        """Every file that is indexed, from the top."""
        return index.column(self.db, "SELECT path FROM files WHERE top = ? AND content ORDER BY path", self.top)

    @cached_property
    def _modules(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.paths():
            for name in imports.module_names(path):
                found[name].append(path)
        return found

    def paths_of_module(self, last_part: str) -> list[str]:
        """The files that a module may be, going only by the last part of its name."""
        return self._modules.get(last_part, [])

    def _holding(self, column: str, name: str) -> list[str]:
        """The files in which a name may be defined or used. Case and punctuation are not compared."""
        words = core.compiled(r"\w+").findall(name)
        if not words:
            return []
        select = (
            "SELECT path FROM names CROSS JOIN files INDEXED BY files_by_content ON content = names.rowid "
            "WHERE names MATCH ? AND top = ? ORDER BY path"
        )
        return index.column(self.db, select, f'{column}: "{words[0]}"', self.top)

    def _load(self, path: str) -> SourceFile | None:
        select = "SELECT definitions, imports FROM files JOIN contents ON no = content WHERE top = ? AND path = ?"
        row, language = self.db.execute(select, (self.top, path)).fetchone(), languages.of_path(path)
        if not row or not language:
            return None
        definitions, imported = map(json.loads, row)
        return SourceFile(path, language, [*map(Definition._make, definitions)], [*map(Import._make, imported)])

    def file(self, path: str) -> SourceFile | None:
        """A file with its definitions and imports, if it is indexed."""
        return self._file(path)

    def _defined_as(self, name: str) -> list[Symbol]:
        files = filter(None, map(self.file, self._holding("defined", name)))
        return [
            Symbol(file, position)
            for file in files
            for position, definition in enumerate(file.definitions)
            if definition.name == name
        ]

    def files_using(self, name: str) -> list[SourceFile]:
        """The files that may call or import a name."""
        return list(filter(None, map(self.file, self._holding("used", name))))

    def _calls(self, file: SourceFile, json_path: str) -> core.Json:
        select = "SELECT calls -> ? FROM files JOIN contents ON no = content WHERE top = ? AND path = ?"
        found: core.Json = json.loads(self.db.execute(select, (json_path, self.top, file.path)).get or "{}")
        return found

    def calls_of(self, file: SourceFile, name: str) -> list[Call]:
        """A file's calls of one name."""
        return list(map(Call._make, self._calls(file, f"$.{json.dumps(name, ensure_ascii=False)}")))

    def calls_in(self, file: SourceFile) -> dict[str, list[Call]]:
        """All of a file's calls, by name."""
        return {name: list(map(Call._make, calls)) for name, calls in self._calls(file, "$").items()}

    def all_names(self) -> set[str]:
        """Every name that is defined. It reads the whole index, so it is for suggesting a spelling."""
        select = "SELECT value ->> 0 FROM files JOIN contents ON no = content, json_each(definitions) WHERE top = ?"
        return set(index.column(self.db, select, self.top))


def _encoded(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), check_circular=False)

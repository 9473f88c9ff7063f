"""The symbol index, in symbols.db. A file's symbols are kept by its content, so that a branch switch or a second
worktree parses only what differs."""

import json
import os
from collections import defaultdict, deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import cache, cached_property, partial
from itertools import islice
from typing import NamedTuple

from callimachus import core
from callimachus.store import index, workers
from callimachus.store.index import Db
from callimachus.symbols import imports, languages, source_files
from callimachus.symbols.languages import Language
from callimachus.symbols.records import DEFAULT, Call, Definition, Import

_FILE = "symbols-6.db"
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
_FILES_A_BATCH = 20
_WORTH_WORKERS = 200
"""Files. For fewer, starting the workers takes about as long as they save."""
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

    @property
    def is_test(self) -> bool:
        return source_files.is_test(self.file.path, self.definition.namespace)


class _Content(NamedTuple):
    """What is read out of one text, in the form in which it is stored."""

    key: str
    definitions: str
    imports: str
    calls: str
    defined_names: str
    used_names: str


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
        keys = {path: self._key_of(path) for path, stamp in present.items() if known.get(path) != stamp}
        unknown = {key: path for path, key in keys.items() if key and not self._number_of(key)}
        self._parse(list(unknown.values()))
        with self._writing():
            # A file that was edited meanwhile has no content under its key, and is left for the next time.
            numbers = {path: self._number_of(key) for path, key in keys.items()}
            rows = [(self.top, path, present[path], no) for path, no in numbers.items() if no or not keys[path]]
            self.db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", rows)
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

    def _key_of(self, path: str) -> str | None:
        """What a file's content is kept under. A generated file has no key."""
        text = source_files.read(self.top, path)
        return None if source_files.is_generated(text) else _key(path, text)

    def _number_of(self, key: str | None) -> int | None:
        number: int | None = self.db.execute("SELECT no FROM contents WHERE key = ?", (key,)).get
        return number

    def _parse(self, paths: list[str]) -> None:
        """Parse some files and keep their contents. Other processes wait only while those are written."""
        with workers.seldom_collecting(), closing(_contents(self.top, paths)) as contents:
            while batch := list(islice(contents, _FILES_A_TRANSACTION)):
                self.files_parsed += len(batch)
                with self._writing():
                    for content in batch:
                        self._keep(content)

    def _keep(self, content: _Content) -> None:
        if self._number_of(content.key):
            return  # Another process was quicker.
        row = content.key, content.definitions, content.imports, content.calls
        self.db.execute("INSERT INTO contents VALUES (NULL, ?, NULL, ?, ?, ?)", row)
        names = self.db.last_insert_rowid(), content.defined_names, content.used_names
        self.db.execute("INSERT INTO names (rowid, defined, used) VALUES (?, ?, ?)", names)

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
        words = core.compiled(r"(?:\w|[^\x00-\x7f])+").findall(name)  # As the table's tokenizer splits them.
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


def _key(path: str, text: str) -> str:
    language = languages.of_path(path)
    assert language
    return core.digest(language.name, text)


def _contents(top: str, paths: list[str]) -> Generator[_Content, None, None]:
    """Parse some files, in worker processes if they are many."""
    waiting = deque(paths[start : start + _FILES_A_BATCH] for start in range(0, len(paths), _FILES_A_BATCH))
    if len(paths) >= _WORTH_WORKERS:
        _parse_batch(top, [])  # Forked workers then inherit its imports.
        yield from workers.results(partial(_parse_batch, top), waiting)
    for batch in waiting:
        yield from _parse_batch(top, batch)


def _parse_batch(top: str, paths: list[str]) -> list[_Content]:
    from msgspec.json import encode

    from callimachus.symbols.parse import parse

    found = []
    for path in paths:
        text, language = source_files.read(top, path), languages.of_path(path)
        assert language
        parsed = parse(text, language)
        definitions, imported, calls = (
            encode(part).decode() for part in (parsed.definitions, parsed.imports, parsed.calls)
        )
        defined = " ".join(definition.name for definition in parsed.definitions)
        # A default import is found by its module, since it may have any name.
        used = [*parsed.calls, *(each.module if each.name in ("", DEFAULT) else each.name for each in parsed.imports)]
        found.append(_Content(_key(path, text), definitions, imported, calls, defined, " ".join(used)))
    return found

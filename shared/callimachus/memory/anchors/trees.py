"""A repository's files and definitions, on the disk or at a commit.

Git finds the few files that may define a name, and only those are parsed, so nothing waits for the symbol index.
"""

from __future__ import annotations

import re
import time
from collections import defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

from callimachus import core
from callimachus.memory.anchors.verdicts import bytes_of
from callimachus.store import git
from callimachus.symbols import fingerprint, languages, source_files
from callimachus.symbols.languages import Language
from callimachus.symbols.parse import Reader
from callimachus.symbols.records import Definition

_LONGEST_GIT = 60
_USES_A_NAME = re.compile(r"""^\s*(?://|#(?!\s*define)|\* |(?:return|if|import|from|assert|await)\b)|[="]""")


class Found(NamedTuple):
    path: str
    definition: Definition


@lru_cache(maxsize=16)
def _reader(text: str, path: str) -> Reader:
    return Reader(text, _language(path))


@lru_cache(maxsize=512)
def _definitions(text: str, path: str) -> list[Definition]:
    return _reader(text, path).parsed.definitions


def _language(path: str) -> Language:
    language = languages.of_path(path)
    assert language
    return language


def _may_define(line: str, name: str) -> bool:
    """False for a line that plainly only uses a name, which spares parsing most of its callers."""
    before, _, after = line.partition(name)
    if name in after or any(mark in before for mark in (*"{;@[<", "extern", "typedef")):
        return True
    is_member = before.endswith(".") and "def " not in before and not after.lstrip().startswith("=")
    return not (is_member or before.count("(") > before.count(")") or _USES_A_NAME.search(before))


class Tree:
    """The files at a commit, or without one on the disk. Past the `deadline`, any work is a failure."""

    def __init__(self, top: str, commit: str | None = None, deadline: float = float("inf")) -> None:
        self.top = top
        self.commit = commit
        self._deadline = deadline
        self._texts: dict[str, str] = {}
        self._defined: dict[str, list[Found]] = {}

    def _seconds_left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise core.Failure(f"reading the code in {self.top} took too long", "run `callimachus index`")
        return min(left, _LONGEST_GIT)

    def git(self, *words: str) -> str:
        return git.run(self.top, *words, timeout=self._seconds_left(), fine=(0, 1))

    @cached_property
    def left_out(self) -> set[str]:
        """The files that a sparse checkout keeps off the disk."""
        return {entry[2:] for entry in self.git("ls-files", "-z", "-t").split("\0") if entry.startswith("S ")}

    @cached_property
    def files(self) -> set[str]:
        """Every file that git does not ignore, apart from the facts' own."""
        if self.commit:
            listed = set(self.git("ls-tree", "-r", "-z", "--name-only", self.commit).split("\0"))
        else:
            listed = set(self.git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"))
            listed -= set(self.git("ls-files", "-z", "--deleted").split("\0"))
        return {path for path in listed if path and not path.startswith(".callimachus/")}

    def text(self, path: str) -> str:
        """A file's text. That of a missing, huge or binary file is empty."""
        if path not in self._texts:
            if self.commit:
                data = self.git("cat-file", "blob", f"{self.commit}:{path}").encode()
            else:
                data = bytes_of(self.top, path) or b""
            text = source_files.text_of(data) if len(data) <= source_files.LARGEST else ""
            self._texts[path] = "" if "\0" in text else text
        return self._texts[path]

    def definitions(self, path: str) -> list[Definition]:
        self._seconds_left()
        return _definitions(self.text(path), path) if languages.of_path(path) else []

    def look_for(self, names: list[str]) -> None:
        """Find the definitions of several names with one search."""
        names = [name for name in dict.fromkeys(names) if name not in self._defined]
        if not names:
            return
        patterns = [word for name in names for word in ("-e", name)]
        sources = [f"*{suffix}" for language in languages.LANGUAGES for suffix in language.suffixes.split()]
        options = ("-I", "-z", "-w", "-F")
        output = self.git("grep", *options, *patterns, self.commit or "--untracked", "--", *sources)
        suspects: dict[str, set[str]] = defaultdict(set)
        for row in output.split("\n"):
            path, _, line = row.removeprefix(f"{self.commit}:").partition("\0")
            suspects[path].update(name for name in names if name in line and _may_define(line, name))
        found = [
            Found(path, definition)
            for path, wanted in sorted(suspects.items())
            if wanted and source_files.is_own_code(path) and not source_files.is_generated(self.text(path))
            for definition in self.definitions(path)
            if definition.name in wanted
        ]
        self._defined |= {name: [each for each in found if each.definition.name == name] for name in names}

    def defined_as(self, name: str) -> list[Found]:
        self.look_for([name])
        return self._defined[name]

    def hash_of(self, path: str, symbol: str) -> str | None:
        """The fingerprint of a symbol by its full name. None if the file does not define it."""
        positions = [at for at, definition in enumerate(self.definitions(path)) if definition.full_name == symbol]
        if not positions:
            return None
        nodes = _reader(self.text(path), path).nodes
        return fingerprint.of_definitions([nodes[at] for at in positions], _language(path))

    def may_hide(self, path: str, symbol: str) -> bool:
        """Whether a file may still define a symbol that a syntax error keeps the parser from finding."""
        name, text = symbol.rpartition(".")[2], self.text(path)
        lines = re.findall(rf"(?m)^.*(?<!\w){re.escape(name)}(?!\w).*", text) if languages.of_path(path) else []
        return any(_may_define(line, name) for line in lines) and bool(_reader(text, path).root.find(kind="ERROR"))

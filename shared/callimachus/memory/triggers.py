"""Which facts are about a file or a command. docs/patterns.md says what the patterns mean.

Patterns may have come with a clone, so their number and the work that they cause are bounded. The user's own facts are
tried first, and so are never crowded out.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from callimachus import core
from callimachus.core import compiled
from callimachus.memory.model import LEARNED
from callimachus.text import globs, shell_commands
from callimachus.text.shell_commands import Command
from callimachus.text.shell_programs import ALIASES

LONGEST_PATTERN = 200
MOST_PATTERNS = 2000
"""Of one sort, among all of a checkout's facts."""
_LONGEST_TEXT = 2000
"""Only this much of a command is compared, and no longer path."""
_MOST_WORK = 20_000_000
"""For one call: the sum, over the comparisons made, of the pattern's length times the text's."""
_WORK_TO_COMPILE = 2000
"""For each character of a pattern, the first time that it is compared."""
_DEEPEST_PATH = 50
_MOST_FILES = 200
_GIT_TIMEOUT = 0.3
_FILE_NAME = r"[\w.@-]{2,100}\.[A-Za-z]\w{0,11}|\.[A-Za-z][\w.-]{1,50}|[A-Z][a-z]{2,12}file"

F = TypeVar("F", bound=Mapping[str, Any])


class Activity(NamedTuple):
    """What one tool call does. A path is a full one, or counts from the top."""

    commands: Sequence[Command]
    """Those that work in the project."""
    elsewhere: Sequence[Command]
    """Those that work in another folder, or in one that cannot be told."""
    read: Sequence[str]
    edited: Sequence[str]


class _Pattern(NamedTuple):
    glob: str
    literal: str
    excludes: bool
    """It began with `!`."""


class _Trigger(NamedTuple):
    position: int
    """Where its fact is among those given."""
    patterns: list[_Pattern]


def files_named_in(text: str) -> list[str]:
    """The words of a text that look like a file's name or path. Whether there is such a file is not checked."""
    found = []
    for word in compiled(r"[\w./\\@*:~-]+").findall(text):
        path = word.replace("\\", "/").rstrip(".:").removeprefix("./").removeprefix("@")
        path = compiled(r":\d[\d:-]{0,20}$").sub("", path)
        if not set(path) & set("*:~") and compiled(_FILE_NAME).fullmatch(path.rpartition("/")[2]):
            found.append(path)
    return list(dict.fromkeys(found))


def _patterns(written: Iterable[str], spell: Callable[[str], str]) -> list[_Pattern]:
    found = []
    for text in written:
        if len(text) <= LONGEST_PATTERN and (glob := spell(text.removeprefix("!"))):
            found.append(_Pattern(glob, globs.literal_of(glob), text.startswith("!")))
    return found


def _path_patterns(fact: Mapping[str, Any]) -> list[_Pattern]:
    return _patterns(fact.get("paths") or (), globs.path_pattern)


def _command_patterns(fact: Mapping[str, Any]) -> list[_Pattern]:
    return _patterns(fact.get("commands") or (), globs.command_pattern)


def _names(fact: Mapping[str, Any]) -> list[_Pattern]:
    """The files that a fact without paths names. `learn` has asked its model which files a fact belongs to, so there
    any other is only mentioned."""
    named = [] if fact.get("paths") or fact.get("origin") == LEARNED else files_named_in(fact["text"])
    return [_Pattern(path, globs.literal_of(path.rpartition("/")[2]), False) for path in named]


def _followed(fact: Mapping[str, Any]) -> list[str]:
    """The present files of a fact's symbols, and of the files that it names if they have moved."""
    followed = [anchor for anchor in fact.get("anchors") or () if anchor["symbol"] or anchor["state"] != "intact"]
    return [anchor["path"] for anchor in followed if anchor["state"] != "gone"]


def _names_and_places(fact: Mapping[str, Any]) -> list[_Pattern]:
    return _names(fact) + [_Pattern(f"/{path}", "", False) for path in _followed(fact)]


def _triggers(
    facts: Sequence[Mapping[str, Any]], patterns_of: Callable[[Mapping[str, Any]], list[_Pattern]]
) -> list[_Trigger]:
    found, room = [], MOST_PATTERNS
    for position in sorted(range(len(facts)), key=lambda at: not (facts[at].get("mine") or facts[at].get("guard"))):
        patterns = patterns_of(facts[position])
        if 0 < len(patterns) <= room:
            found.append(_Trigger(position, patterns))
            room -= len(patterns)
        if not room:
            break
    return found


def can_arrive(fact: Mapping[str, Any]) -> bool:
    """Whether any tool call could be about a fact."""
    return bool(path_signs(fact) or command_signs(fact) or _followed(fact))


def path_signs(fact: Mapping[str, Any]) -> list[list[str]]:
    """The signs that a tool call may be about one of a fact's files. Without any of them, it is not.

    A sign is the plain pieces of one pattern, which must all occur in the call's text with its folder, in lower case.
    That of `*` is empty, so every call has it. A file that is read through a link of another name may be missed.
    """
    return [globs.pieces_of(pattern.glob) for pattern in _path_patterns(fact) + _names(fact) if not pattern.excludes]


def command_signs(fact: Mapping[str, Any]) -> list[list[str]]:
    """As `path_signs`, for a fact's commands. A word that is split by quotes may be missed."""
    signs = [globs.pieces_of(pattern.glob) for pattern in _command_patterns(fact) if not pattern.excludes]
    with_long_names = [
        [name, *(piece for piece in sign if piece not in alias)]
        for sign in signs
        for name, alias in ALIASES.items()
        if any(piece in alias for piece in sign)
    ]
    return signs + with_long_names


class _Comparisons:
    """The comparisons of one call. Once they have cost too much, nothing more matches."""

    def __init__(self, matches: Callable[[str, str], bool]) -> None:
        self._matches = matches
        self._work = 0
        self._compiled: set[str] = set()

    @property
    def is_spent(self) -> bool:
        return self._work > _MOST_WORK

    def holds(self, patterns: list[_Pattern], texts: Sequence[str]) -> bool:
        """Whether the last of the patterns that matches any of the texts is not one that excludes."""
        for pattern in reversed(patterns):
            for text in texts:
                self._work += len(text) // 10 + 10
                if self.is_spent:
                    return False
                if pattern.literal in text.lower():
                    self._work += len(pattern.glob) * len(text)
                    if pattern.glob not in self._compiled:
                        self._compiled.add(pattern.glob)
                        self._work += len(pattern.glob) * _WORK_TO_COMPILE
                    if self._matches(pattern.glob, text):
                        return not pattern.excludes
        return False


class Matcher(Generic[F]):
    """Finds the facts that are about a command or a file, in the order in which they were given.

    `top` is the top folder of the checkout. Without one, no file matches.
    """

    def __init__(self, facts: Iterable[F], top: str | None) -> None:
        self._facts = list(facts)
        self._top = top
        self._namesakes: dict[str, int] = {}

    @cached_property
    def _by_command(self) -> list[_Trigger]:
        return _triggers(self._facts, _command_patterns)

    @cached_property
    def _by_path(self) -> list[_Trigger]:
        return _triggers(self._facts, _path_patterns)

    @cached_property
    def _by_name(self) -> dict[str, list[_Trigger]]:
        """By a file's own name, the facts that name it, each with the path that it gives."""
        found: dict[str, list[_Trigger]] = {}
        for position, patterns in _triggers(self._facts, _names_and_places):
            for pattern in patterns:
                found.setdefault(pattern.glob.rpartition("/")[2], []).append(_Trigger(position, [pattern]))
        return found

    def _at(self, positions: Iterable[int]) -> list[F]:
        return [self._facts[position] for position in sorted(set(positions))]

    def for_commands(self, commands: Iterable[Command], elsewhere: Iterable[Command] = ()) -> list[F]:
        """The facts about any of the commands of one shell line. For those that work `elsewhere` than in the project,
        only a global fact counts, and a guard, since a command can do harm from any folder."""
        here, away = _texts_of(commands), _texts_of(elsewhere)
        comparisons, found = _Comparisons(globs.matches_command), []
        for position, patterns in self._by_command:
            if comparisons.is_spent:
                break
            fact = self._facts[position]
            each = here + away if fact.get("guard") or fact.get("everywhere") else here
            if any(comparisons.holds(patterns, texts) for texts in each):
                found.append(position)
        return self._at(found)

    def for_path(self, path: str, *, named: bool = True) -> list[F]:
        """The facts about a file, given by its full path or from the top. One outside the repository has none.

        With `named=False`, only a fact's `paths` count, and not a file that its text names. A guard needs that.
        """
        return self.for_paths([path], named=named)

    def for_paths(self, paths: Sequence[str], *, named: bool = True) -> list[F]:
        """The facts about any of the files of one call."""
        if not paths or not self._top or not (self._by_path or self._by_name):
            return []
        inside = [found for path in paths[:_MOST_FILES] for found in from_top(path, self._top)]
        inside = [path for path in inside if len(path) <= _LONGEST_TEXT and path.count("/") < _DEEPEST_PATH]
        comparisons, found = _Comparisons(self._matches_path), []
        for position, patterns in self._by_path:
            if comparisons.is_spent:
                break
            if any(comparisons.holds(patterns, [path]) for path in inside):
                found.append(position)
        for path in inside if named else ():
            candidates = self._by_name.get(path.rpartition("/")[2], [])
            found += [position for position, [name] in candidates if self._is_meant(name.glob, path)]
        return self._at(found)

    def _matches_path(self, pattern: str, path: str) -> bool:
        if _is_on_windows(self._top or ""):
            pattern, path = pattern.lower(), path.lower()
        return globs.matches_path(pattern, path)

    def _is_meant(self, name: str, path: str) -> bool:
        """Whether a name in a fact's text means this very file. A bare `index.ts` does not, if there are several."""
        if name.removeprefix("/") == path:
            return True
        if not path.endswith(f"/{name}"):
            return False
        if "/" in name:
            return True
        if name not in self._namesakes:
            self._namesakes[name] = _files_called(name, self._top or "")
        return self._namesakes[name] <= 1 and not os.path.exists(os.path.join(self._top or "", name))


def _texts_of(commands: Iterable[Command]) -> list[tuple[str, ...]]:
    """For each different command, its spellings as they are compared."""
    each = (tuple(globs.command_text(text[:_LONGEST_TEXT]) for text in command.spellings()) for command in commands)
    return list(dict.fromkeys(each))


def by_place(
    commands: Sequence[Command], cwd: str, is_in_project: Callable[[str], object]
) -> tuple[list[Command], list[Command]]:
    """The commands of a line that work in the project, and the others. The test is given a file's full path."""
    folders = [command.works_in(cwd) for command in commands]
    inside = {folder for folder in set(folders) if "$" not in folder.removeprefix(cwd) and is_in_project(f"{folder}/_")}
    placed = list(zip(commands, folders, strict=True))
    return [each for each, at in placed if at in inside], [each for each, at in placed if at not in inside]


def _files_called(name: str, top: str) -> int:
    """How many files of a name git tracks. If it cannot say in time, the name counts as ambiguous."""
    from callimachus.store import git

    try:
        return git.run(top, "ls-files", "-z", "--", f":(glob)**/{name}", timeout=_GIT_TIMEOUT).count("\0")
    except core.Failure:
        return 2


def _is_on_windows(path: str) -> bool:
    return path[1:2] == ":" or path.startswith(("\\\\", "//"))


def from_top(path: str, top: str) -> list[str]:
    """A file's path from the top of the repository: as it was spelled, and as it is once links are followed.

    A file in another worktree of the repository counts from that worktree's top. One outside it has no path.
    """
    if "\0" in path:
        return []
    if _is_on_windows(top):  # Git Bash writes `C:\` as `/c/`.
        path = compiled(r"^/([A-Za-z])/").sub(r"\1:/", path)
    full = shell_commands.joined(top, os.path.expanduser(path))
    real = os.path.realpath(full) if os.path.isabs(full) else full
    tops = [top, os.path.realpath(top)] if os.path.isabs(top) else [top]
    # Git does not follow a link inside a checkout, but the checkout itself may be reached through one.
    found = [_below(spelling, [*_worktree_of(spelling, top), *tops]) for spelling in dict.fromkeys((full, real))]
    return [inside for inside in dict.fromkeys(found) if inside]


def _worktree_of(path: str, top: str) -> list[str]:
    """The top of the worktree of this repository in which a file lies, if it lies in one."""
    folder = os.path.dirname(path)
    while folder != os.path.dirname(folder) and not os.path.lexists(os.path.join(folder, ".git")):
        folder = os.path.dirname(folder)
    if not os.path.isabs(folder) or core.normal_path(folder) == core.normal_path(top):
        return []
    theirs, ours = core.find_checkout(folder), core.find_checkout(top)
    is_same = theirs and ours and os.path.realpath(theirs.git_folder) == os.path.realpath(ours.git_folder)
    return [folder] if is_same else []


def _below(path: str, tops: list[str]) -> str | None:
    path = path.replace("\\", "/")
    for top in tops:
        start = top.replace("\\", "/").rstrip("/") + "/"
        if path.startswith(start) or (_is_on_windows(top) and path.lower().startswith(start.lower())):
            return path[len(start) :]
    return None

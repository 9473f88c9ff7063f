"""Check the patterns that a fact is given, and put them in their stored form. docs/patterns.md says what they mean.

A pattern that never matches fails in silence: its guard stops nothing, and a rule about files is not even briefed.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from callimachus import core
from callimachus.core import compiled
from callimachus.memory import triggers
from callimachus.memory.gather import tidy_patterns, without_braces
from callimachus.memory.model import LONGEST_PATTERN, MOST_PATTERNS, Fact
from callimachus.memory.scope import EVERYWHERE, Scope
from callimachus.store import git
from callimachus.text import globs

_GIT_TIMEOUT = 2
_AS_A_GLOB = 'write a glob, such as "git push*"'
_QUOTED_OR_SET = r"""'[^']*'|"[^"]*"|\[[^\]]{0,200}\]"""
_NEVER_MATCHES = (
    (r"^\w+\(.*\)$|^(?:\S+|git \S+|gh \S+ \S+):\*$", "that is how Claude Code writes a permission", _AS_A_GLOB),
    (r"^\^|\([\w-]{1,40}\|[\w -]|\\s[+*]|^(?:git \w+|gh \w+ \w+)\.\*", "it is a regular expression", _AS_A_GLOB),
    (
        r"&&|\||(?<!\\);\s",
        "a pattern is compared with one command at a time",
        "give a pattern for each command, without `&&`, `|` or `;`",
    ),
)


class Triggers(NamedTuple):
    """Globs for the files and the commands with which a fact arrives."""

    paths: Sequence[str] = ()
    commands: Sequence[str] = ()

    @classmethod
    def of(cls, fact: Fact) -> Triggers:
        return cls(fact["paths"], fact["commands"])

    def checked(self, scope: Scope, old: Fact | None = None) -> Triggers:
        """These in their stored form, with paths counted from the project's top. Unusable ones are refused, unless they
        are taken over from an `old` fact."""
        if old and self == Triggers.of(old):
            return self
        paths = [_stored_path(path, scope) for written in self.paths for path in without_braces(written)]
        commands = [_stored_command(command) for written in self.commands for command in without_braces(written)]
        return Triggers(_stored_list(paths), _stored_list(commands))

    def usable(self, scope: Scope) -> Triggers:
        """As `checked`, but unusable ones are left out."""
        found = Triggers([], [])
        for sort, patterns in self._asdict().items():
            for pattern in patterns:
                with suppress(core.BadUsage):
                    found = found._replace(**{sort: [*getattr(found, sort), pattern]}).checked(scope)
        return found


NO_TRIGGERS = Triggers()


def _stored_list(patterns: list[str]) -> list[str]:
    if len(patterns) > MOST_PATTERNS or any(len(pattern) > LONGEST_PATTERN for pattern in patterns):
        limits = f"{MOST_PATTERNS} patterns of each sort, of {LONGEST_PATTERN} characters each"
        raise core.BadUsage(f"a fact may have {limits}", "use a wider glob, such as `src/**`")
    stored = tidy_patterns(patterns)
    if stored and stored[0].startswith("!"):
        raise core.BadUsage(
            f"{stored[0]!r} has nothing to take back, as `!` only narrows the patterns before it",
            "give the wider pattern first",
        )
    return stored


def _stored_command(pattern: str) -> str:
    bare = compiled(_QUOTED_OR_SET).sub("_", pattern[:LONGEST_PATTERN].strip().removeprefix("!"))
    for sign, why, remedy in _NEVER_MATCHES:
        if compiled(sign).search(bare):
            raise core.BadUsage(f"{pattern!r} would never match, as {why}", remedy)
    return pattern


def _stored_path(pattern: str, scope: Scope) -> str:
    """A path's glob as a teammate can use it: with forward slashes, and without this machine's folders."""
    pattern = pattern.strip()
    mark = "!" if pattern.startswith("!") else ""
    path = os.path.expanduser(pattern.removeprefix("!")).replace("\\", "/")
    if ".." in path.split("/"):
        raise core.BadUsage(f"the path {pattern!r} leads upwards", "write it from the top of the repository")
    top = None if scope == EVERYWHERE else scope.folder
    if path.startswith("./"):
        return mark + _tied_to_the_top(path[2:])
    if not core.is_full_path(path):
        return mark + path
    if top and (inside := triggers.from_top(f"{path}/_", top)):
        name = inside[0].removesuffix("_")
        return mark + _tied_to_the_top(name if path.endswith("/") else name.removesuffix("/"))
    if _is_of_this_machine(path, top):
        raise core.BadUsage(
            f"the path {pattern!r} would never match, as only a project's own files are compared",
            "write it from the top of the repository, or leave it out",
        )
    return mark + path


def _tied_to_the_top(path: str) -> str:
    """Without a slash, the one `docs` that was named would mean every `docs`."""
    return path if "/" in path.rstrip("/") else f"/{path or '**'}"


def _is_of_this_machine(path: str, top: str | None) -> bool:
    """Whether a full path is one such as `/etc/hosts`, and not one such as `/docs/api` that counts from the top."""
    first, _, rest = path.lstrip("/").partition("/")
    if path[1:2] == ":":
        return True
    if top and os.path.lexists(os.path.join(top, first)):
        return False
    second = rest.partition("/")[0]
    is_at_home = core.is_within(path, os.path.expanduser("~").replace("\\", "/"))
    return is_at_home or bool(second and os.path.lexists(f"/{first}/{second}"))


def matching_no_file(paths: Sequence[str], top: str) -> list[str]:
    """The globs that match no file of a checkout, which is the sign of a slip. None do if git cannot list them."""
    unmatched = [path for path in paths if not path.startswith("!")]
    try:
        for which in (("--cached", "--others"), ("--others", "--ignored", "--directory")):
            if unmatched:
                files = git.run(top, "ls-files", "-z", "--exclude-standard", *which, timeout=_GIT_TIMEOUT).split("\0")
                unmatched = [path for path in unmatched if not _matches_any(globs.path_pattern(path), files)]
    except core.Failure:
        return []
    return unmatched


def _matches_any(glob: str, files: list[str]) -> bool:
    literal = globs.literal_of(glob)
    return any(globs.matches_path(glob, file) for file in files if file and literal in file.lower())

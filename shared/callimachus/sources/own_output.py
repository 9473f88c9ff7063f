"""Tell what Callimachus printed from what other commands in the same shell call did. Ours must never become history."""

from __future__ import annotations

import re

from callimachus.core import compiled

_OUR_COMMAND = (
    r"((?:^|[;&|(]|\n(?=\S+ (?:\w+ ){1,2}[-\"']|uv))\s*)(?:\w++=\S{0,400}+\s++){0,5}"
    r"(?:(?:uvx|uv(?: tool)? run|pipx run|python[\d.]*|timeout \w+)(?: -\S+(?: [^\s-]\S*)??){0,6} )?"
    r"(?:[^\s;&|]{0,200}[/\\])?callimachus(?:\.exe)? ((?:\"[^\"]*\"|'[^']*'|>&\d|[^;&|\n])*)"
)
_STAND_IN = "callimachus …"
_ANY_OTHER_MENTION = r"callimachus(?:\.exe)? +[\w\"'$-]"
_RESHAPED = r"callimachus … *\|(?!\|)(?! *(?:head|tail)(?: -n)?(?: -?\d+)? *(?:$|[;&\n]|\|\|))"
_LISTINGS = frozenset("check decisions gotchas search similar related recent index".split())
"""The commands whose every line `_OUR_LINE` knows."""
_OUR_LINE = (
    r"[0-9a-f]{8}  |[a-z ]{7}[a-z]  | {10}\S|\{\"schema_version\"|callimachus: |Read on: callimachus|.*`callimachus "
    r"|No (?:decision|gotcha|thread|history)|Nothing (?:matches|found|holds)|Searched by keyword"
    r"|There may be more|Recorded \w+ [0-9a-f]{8}: "
    r"|Indexed [\d,]+ message|Up to date: [\d,]+ thread|skipped (?:part of )?[~/]"
)
_PRINTS_NOTHING_OF_NOTE = frozenset(["callimachus", *"cd pushd popd export set source echo true sleep".split()])


def is_called_in(command: str) -> bool:
    """Whether a command line runs Callimachus."""
    return bool(compiled(_OUR_COMMAND).search(command[:2000]))


def without_arguments(command: str) -> str:
    """A command line with a stand-in for each of our commands, whose arguments may quote history."""

    def stand_in(found: re.Match[str]) -> str:
        space = " " if found[2].endswith(" ") else ""
        return f"{found[1]}{_STAND_IN}{space}"

    return re.sub(_OUR_COMMAND, stand_in, command)


def can_be_parted(command: str) -> bool:
    """Whether a command line runs something else too, and all that we print in it can be recognised.

    That cannot be done for free text, such as that of `cat`, or once another program has reshaped our lines.
    """
    rest = without_arguments(command)
    if compiled(_ANY_OTHER_MENTION).search(rest) or compiled(_RESHAPED).search(rest):
        return False
    if not all(_is_recognisable(*found) for found in compiled(_OUR_COMMAND).findall(command)):
        return False
    commands = [words for part in re.split(r"&&|\|\||[;\n]", rest) if (words := part.split())]
    return any(words[0] not in _PRINTS_NOTHING_OF_NOTE for words in commands)


def _is_recognisable(before: str, arguments: str) -> bool:
    unquoted = re.sub(r"\"[^\"]*\"|'[^']*'|2>\S+", "", arguments)
    if re.search(r"> */dev/null", unquoted):
        return True
    if "(" in before or ">" in unquoted:  # A later command may print the variable or the file in any shape.
        return False
    words = unquoted.split()
    return any(word.startswith("--json") for word in words) or bool(words and words[0] in _LISTINGS)


def removed_from(output: str, command: str) -> str:
    """The output without our lines, if `command` has a stand-in for one of our commands."""
    if _STAND_IN not in command:
        return output
    is_ours, colours = compiled(_OUR_LINE).match, compiled(r"\x1b\[[\d;]*m")
    return "\n".join(line for line in output.split("\n") if not is_ours(colours.sub("", line)))

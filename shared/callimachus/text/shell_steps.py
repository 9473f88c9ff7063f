"""What a shell command line does, apart from getting somewhere and trimming its output."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from callimachus import core
from callimachus.core import Message, compiled
from callimachus.text.error_lines import errors_in

_ONLY_LOOKS = frozenset(
    """[ awk basename bat cat cd cut date diff dirname do done du echo else env export fd fi file find for grep head if
    jq less ls nl printf pwd read rg sed set sleep sort stat tail tee test then tr tree true type uniq wc which while
    xargs""".split()
)
_GIT_LOOKS = r"git (?:-C \S+ |--no-pager )*(?:blame|branch|cat-file|diff|grep|log|ls-\w+|reflog|rev-\w+|show|status)\b"
_LOOKS = rf"{_GIT_LOOKS}|gh (?:api|\w+ (?:view|diff|list))\b|go doc\b|.* --help$"
_STEP = r"""((?:[^;&|\n"']++|"[^"]*"|'[^']*'|["']|(?<=>)&)+)(&&|\|\||[;&|\n]|$)"""
_REDIRECTION = r" \d?>&?\s*\S+"
_LONGEST = 200


class Call(NamedTuple):
    """A shell call that has ended. `failed` is None if the host did not say."""

    command: str
    output: str
    failed: bool | None


def steps(command: str) -> list[str]:
    """The commands in a line that do something, each without its pipes and redirections."""
    first_line = command.partition("<<")[0].replace("\\\n", " ")[:2000]
    found, piped = [], False
    for step, joint in compiled(_STEP).findall(first_line):
        words = [] if piped else (compiled(_REDIRECTION).sub("", step) if ">" in step else step).split()
        does_something = words and words[0][0] != "#" and words[0] not in _ONLY_LOOKS
        if does_something and not compiled(_LOOKS).match(step := " ".join(words)):
            found.append(step[:_LONGEST])
        piped = joint == "|"
    return found


def errors_of(command: str, output: str, failed: bool | None) -> dict[str, str]:
    """The errors that a command met; not those in text that it only showed. `failed` is None if unknown."""
    hidden = any(map(command.__contains__, "|;\n"))  # Then the status is only the last command's.
    if failed is False and not hidden:
        return {}
    found = {mark: line for mark, line in errors_in(output).items() if line not in command}
    if not found or steps(command):
        return found
    own = ("fatal:", "error:")
    return {mark: line for mark, line in found.items() if failed and (line.startswith(own) or "not found" in line)}


def key(signature: str) -> str:
    return core.digest("error", signature)


def shell_traces(message: Message) -> Iterator[tuple[str, str]]:
    """`error` holds a signature's key and its line; `tried` and `ran` the steps of a failure and of a success."""
    if "output" not in message and "exit" not in message:
        return
    command = message.get("text", "")
    failed = True if message.get("failed") else False if "exit" in message else None
    errors = errors_of(command, message.get("output", ""), failed)
    yield from (("error", f"{key(mark)} {line}") for mark, line in errors.items())
    if errors or not failed:
        yield from (("tried" if errors else "ran", step) for step in steps(command))

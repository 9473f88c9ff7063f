"""What a shell command line does, apart from getting somewhere and trimming its output."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from callimachus import core
from callimachus.core import Message, compiled
from callimachus.text.error_lines import USAGE, errors_in

_ONLY_LOOKS = frozenset(
    """[ awk basename bat cat cd cut date diff dirname do done du echo else env export fd fi file find for grep head if
    jq less ls nl printf pwd read rg sed set sleep sort stat tail tee test then tr tree true type uniq wc which while
    xargs""".split()
)
_GIT_LOOKS = r"git (?:-C \S+ |--no-pager )*(?:blame|branch|cat-file|diff|grep|log|ls-\w+|reflog|rev-\w+|show|status)\b"
_LOOKS = rf"{_GIT_LOOKS}|gh (?:api|\w+ (?:view|diff|list))\b|go doc\b|.* --help$"
_STEP = r"""((?:[^;&|\n"']++|"[^"]*"|'[^']*'|["']|(?<=>)&)+)(&&|\|\||[;&|\n]|$)"""
_REDIRECTION = r" \d?>&?\s*\S+"
_DOCUMENT = r"""<<-? ?["']?(\w{1,40})"""
_LONGEST = 200
_LONGEST_LINE = 8000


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


class Part(NamedTuple):
    """One command of a line, without its pipes and redirections."""

    text: str
    only_looks: bool
    sets_status: bool
    """Whether the line can only succeed if this command did."""


def parts(command: str) -> list[Part]:
    """Every command in a line, with those that only look and those that follow a here-document."""
    line = _without_documents(command[:_LONGEST_LINE].replace("\\\n", " ")).strip()
    split = [(text, joint) for text, joint in compiled(_STEP).findall(line) if text.strip()]
    joints = [joint for _, joint in split]
    found = []
    for position, (text, joint) in enumerate(split):
        before = joints[position - 1] if position else ""
        step = " ".join(compiled(_REDIRECTION).sub("", text).split())
        if step and before != "|" and not step.startswith("#"):
            # A later pipe belongs to a later command, which only runs if this one passed.
            sets_status = before != "||" and joint != "|" and set(joints[position:]) <= {"&&", "|", ""}
            found.append(Part(step, not steps(step), sets_status))
    return found


def _without_documents(command: str) -> str:
    kept, end = [], None
    for line in command.split("\n"):
        if end is None:
            kept.append(line)
            opening = compiled(_DOCUMENT).search(line)
            end = opening[1] if opening else None
        elif line.strip() == end:
            end = None
    return "\n".join(kept)


def errors_of(command: str, output: str, failed: bool | None, *, routine: bool = True) -> dict[str, str]:
    """The errors that a command met; not those in text that it only showed. `failed` is None if unknown."""
    hidden = any(map(command.__contains__, "|;\n"))  # Then the status is only the last command's.
    if failed is False and not hidden:
        return {}
    found = {mark: line for mark, line in errors_in(output, routine=routine).items() if line not in command}
    if not found or steps(command):
        return found
    return {mark: line for mark, line in found.items() if failed and _is_about_the_call(line)}


def _is_about_the_call(line: str) -> bool:
    return line.startswith(("fatal:", "error:")) or "not found" in line or bool(compiled(USAGE).match(line))


def call_in(message: Message) -> Call:
    """The shell call that an archived message holds."""
    failed = True if message.get("failed") else False if "exit" in message else None
    return Call(message.get("text", ""), message.get("output", ""), failed)


def key(signature: str) -> str:
    return core.digest("error", signature)


def shell_traces(message: Message) -> Iterator[tuple[str, str]]:
    """`error` holds a signature's key and its line; `tried` and `ran` the steps of a failure and of a success."""
    if "output" not in message and "exit" not in message:
        return
    command, output, failed = call_in(message)
    errors = errors_of(command, output, failed)
    yield from (("error", f"{key(mark)} {line}") for mark, line in errors.items())
    if errors or not failed:
        yield from (("tried" if errors else "ran", step) for step in steps(command))

"""What a shell call made with git or gh: the subjects of its commits, and its pull requests."""

from __future__ import annotations

import re

from callimachus.core import Message, compiled

_PRINTED_COMMIT = r"(?m)^\[[^\]\n]{1,200} [0-9a-f]{7,40}\] (.+)"
_STEP_START = r"(?m)(?:^|[;&|(])[ \t]*+(?:\w++=[^\s;&|(]*+ ++){0,5}"
_GIT_COMMIT = _STEP_START + r"git(?: -[Cc] (?:\"[^\"]*+\"|'[^']*+'|\S)++| --[\w=-]++){0,6} commit(?=\s)"
_OPEN_PULL_REQUEST = _STEP_START + r"(?:gh pr|glab mr) (?:create|new)\b"
_PULL_REQUEST_URL = r"(?m)^[ \t]*(https?://\S{1,300}/(?:pull|merge_requests)/\d+)[ \t\r]*$"
_OPTIONS = r"""(?:\\\n|"(?:\\.|[^"\\])*+"|'[^']*+'|[^;&|\n"'])*?"""
"""Any words of one command, with what they quote."""
_HERE_DOCUMENT = r"<<-?[ ]*['\"]?\w+['\"]?[^\n]*\n\s*(?P<document>[^\n]+)"
_VALUE = (
    rf"(?:\"?\$\(cat {_HERE_DOCUMENT}"
    r"""|"\s*(?P<double>(?:\\.|[^"\\\n])+)|'\s*(?P<single>[^'\n]+)|(?P<bare>[^\s;&|"'$]+))"""
)
_MESSAGE = rf"{_OPTIONS}\s(?:-[aqnsv]*m ?|--message[ =]){_VALUE}"
_MESSAGE_FROM_INPUT = rf"{_OPTIONS}\s(?:-[aqnsv]*F ?|--file[ =])- [^\n<]*{_HERE_DOCUMENT}"
_TITLE = rf"{_OPTIONS}\s(?:-t |--title[ =]){_VALUE}"
_NOTHING_COMMITTED = ("nothing to commit", "no changes added to commit", "nothing added to commit")


def commit_subjects(call: Message) -> list[str]:
    """The subjects of the commits that a shell call made, in order.

    They are what git printed. Where it printed none, as with `-q` or when the transcript ends before the output,
    they are read from the command, unless that failed.
    """
    command, output = call.get("text", ""), call.get("output", "")
    if "commits" in call and (printed := compiled(_PRINTED_COMMIT).findall(output)):
        return [subject.strip() for subject in printed]
    if "commit" not in command:
        return []
    if "commits" not in call and (call.get("failed") or any(words in output for words in _NOTHING_COMMITTED)):
        return []
    subjects = (
        _value(_MESSAGE, command, step.end()) or _value(_MESSAGE_FROM_INPUT, command, step.end())
        for step in compiled(_GIT_COMMIT).finditer(command)
        if "--dry-run" not in command[step.end() :].partition("\n")[0]
    )
    return list(filter(None, subjects))


def pull_requests(call: Message) -> list[str]:
    """The URLs of the pull requests that a shell call created. One that existed already is not among them."""
    command, output = call.get("text", ""), call.get("output", "")
    if "http" not in output or "already exists" in output or not compiled(_OPEN_PULL_REQUEST).search(command):
        return []
    return list(dict.fromkeys(compiled(_PULL_REQUEST_URL).findall(output)))


def pull_request_title(call: Message) -> str:
    """The title that a shell call gave to a new pull request. It is empty if there is none, or the call failed."""
    command = call.get("text", "")
    if "gh pr " not in command and "glab mr " not in command:
        return ""
    step = compiled(_OPEN_PULL_REQUEST).search(command)
    if not step or (call.get("failed") and not pull_requests(call)):
        return ""
    return _value(_TITLE, command, step.end())


def _value(option: str, command: str, start: int) -> str:
    """The first line of an option's value. It is empty if only the shell knew it, as with a variable."""
    found = compiled(option).match(command, start)
    if not found or not found.lastgroup:
        return ""
    value: str = found[found.lastgroup].strip()
    if found.lastgroup != "double":
        return value
    if value.startswith("$"):
        return ""
    return re.sub(r'\\(["`$\\])', r"\1", value.partition("\\n")[0])

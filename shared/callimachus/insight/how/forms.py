"""Turn a command that was run once into a form that can be run again, and name what its variants share."""

from __future__ import annotations

import re
from typing import NamedTuple

_WORD = re.compile(r"""(?:[^\s"']|"(?:\\.|[^"\\])*(?:"|$)|'[^']*(?:'|$))+""")
_SETTING = re.compile(r"[A-Za-z_]\w*=")
_PROGRAM = re.compile(r"(?:\./|\.?[A-Za-z])[\w./+-]*")
_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]*")
_SCRIPT = re.compile(r"[\w./-]+\.(?:sh|py|[cm]?[jt]s|rb|R|pl|ps1)")
_OF_THE_MOMENT = re.compile(
    r"[$`…]|\[REDACTED|/dev/null|(?<![\w.:/*@-])(?:~|/(?:tmp|private|var|Users|home|root))/", re.IGNORECASE
)
"""A variable, a cut, a secret or a path on one machine: the command cannot be run again as it stands."""
_CALLED = re.compile(r"(?<![\w.:])([\w.:]+)\(")
_LONGEST = 160
_MOST_SUBCOMMANDS = 3

_CHORES = frozenset(
    """break case chmod command continue cp elif esac exit hexdump kill ln lsof md5 mkdir mv od open perl pgrep pkill ps
    rm rmdir source ssh touch until wait xxd""".split()
)
"""Programs whose use is the same in every project, or whose arguments held only once."""
_WRAPPERS = frozenset("time nice nohup rtk".split())
_TASK_RUNNERS = frozenset("make just task rake npm pnpm yarn tox nox poe ./gradlew ./mvnw".split())
_SCOPE_FLAGS = frozenset("--filter -F --workspace -w --prefix --dir --cwd -C -m -f --file".split())
"""Before a subcommand, these say which package, module or file it is for."""
_TEXT_FLAGS = {
    "-m": "message",
    "-am": "message",
    "--message": "message",
    "--title": "title",
    "--body": "body",
    "--notes": "notes",
    "--comment": "comment",
}
_GIT_GROUPS = frozenset("stash worktree remote submodule bisect lfs".split())
_GIT_PATH_COMMANDS = frozenset("add rm mv restore check-ignore worktree".split())
_LASTING_GIT_WORD = re.compile(r"-.*|\.|origin|upstream|(?:\w+/)?(?:main|master|develop)|HEAD\S*|[\w.-]+\.ya?ml")


class Form(NamedTuple):
    name: str
    """What its variants share, such as `go test` or `gh pr create`."""
    command: str
    """The whole command, with a placeholder such as `<title>` for what is new each time."""
    is_task: bool
    """Whether it goes through the project's task runner."""


def of(step: str) -> Form | None:
    """The form of one step of a command line, or None if the step is of no use another time."""
    words = _WORD.findall(step)
    settings = []
    while words and (_SETTING.match(words[0]) or words[0] in (*_WRAPPERS, "timeout") or words[0][0].isdigit()):
        if _SETTING.match(word := words.pop(0)):
            settings.append(word)
    if not words or words[0] in _CHORES or not _PROGRAM.fullmatch(words[0]):
        return None
    if words[-1] in ("--version", "--help"):
        return None  # It asks about a program, and does not do its job.
    if words[0] in ("git", "gh"):
        name, words = _version_control(words)
    else:
        name = _name(words)
    if name[:2] in (["npm", "run"], ["pnpm", "run"], ["yarn", "run"]):
        del name[1]
    command = " ".join([*settings, *words])
    if not name or len(command) > _LONGEST or _OF_THE_MOMENT.search(command) or not _is_closed(command):
        return None
    is_task = words[0] in _TASK_RUNNERS or words[:2] in (["bun", "run"], ["mise", "run"], ["deno", "task"])
    return Form(" ".join(name), command, is_task)


def _is_closed(command: str) -> bool:
    """Whether the command has its end: no open quote or bracket, and no script that was to come from its input."""
    # A quote that never closes takes the rest of the command with it, and stays.
    bare = re.sub(r"""(?s)"(?:\\.|[^"\\])*"|'[^']*'|(["'].*)""", r"text\1", command)
    return not re.search(r"""["'(){}]|\\$| -$|^(?:python3?|node|bash|sh|Rscript)$""", bare)


def _name(words: list[str]) -> list[str]:
    """The program with its subcommands, its script, or the functions that a one-line script calls."""
    name, rest = words[:1], words[1:]
    if name[0] in ("docker", "podman") and rest[:1] != ["compose"]:
        return words[:2]  # What follows names a container or an image, and not a job.
    while rest and len(name) <= _MOST_SUBCOMMANDS:
        word = rest.pop(0)
        if word in ("-e", "-c") and rest and (len(name) == 1 or name[-1].startswith("python")):
            called = _CALLED.findall(rest[0])
            return [*name, *called] if 0 < len(called) <= 2 else []
        if word in _SCOPE_FLAGS and rest and (len(name) == 1 or name[-1] in ("compose", "python")):
            name.append(rest.pop(0))
        elif _SCRIPT.fullmatch(word) and (len(name) == 1 or name[-1] == "run") and "test" not in name[0]:
            return [*name, word]
        elif _SUBCOMMAND.fullmatch(word):
            name.append(word)
        else:
            break
    return name


def _version_control(words: list[str]) -> tuple[list[str], list[str]]:
    """The name and words of a `git` or `gh` command, with placeholders for its texts, branches, numbers and paths."""
    program, rest = words[0], words[1:]
    while rest[:1] in (["-C"], ["-c"]):
        rest = rest[2:]
    if not rest or not _SUBCOMMAND.fullmatch(rest[0]):
        return [], words
    has_two = (program == "gh" or rest[0] in _GIT_GROUPS) and len(rest) > 1 and _SUBCOMMAND.fullmatch(rest[1])
    name = [program, *rest[: 2 if has_two else 1]]
    shown = list(name)
    for word in rest[len(name) - 1 :]:
        if shown[-1] in _TEXT_FLAGS:
            word = f'"<{_TEXT_FLAGS[shown[-1]]}>"'
        elif not _LASTING_GIT_WORD.fullmatch(word):
            word = _placeholder(name, shown, word)
        if word != shown[-1]:
            shown.append(word)
    return name, shown


def _placeholder(name: list[str], before: list[str], word: str) -> str:
    if word.isdigit():
        return "<number>"
    if re.fullmatch(r"[0-9a-f]{7,40}", word):
        return "<commit>"
    if before[-1] in ("-b", "-c", "--head", "--base", "--branch"):
        return "<branch>"
    if name[1] in ("tag", "release") and re.match(r"v?\d", word):
        return "<version>"
    if name[0] == "gh" or name[1] in ("config", "clone", "remote"):
        return word
    is_path = name[1] in _GIT_PATH_COMMANDS or "--" in before or re.search(r"\.[A-Za-z]+$", word)
    return "<path>" if is_path else "<branch>"

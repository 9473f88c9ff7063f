"""What the output of a thread's own git and gh commands says about the repository that it ran in."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from callimachus import core
from callimachus.core import Message, compiled

_MOST_COMMITS = 5
_PROGRAM = r"(?<![\w./-])(git|gh) +((?:(?:-[Cc] +\S+|--no-pager) +)*)([a-z-]+)([^;&|\n]*)"
_CHANGE_OF_FOLDER = r"""(?:(?<![\w./-])(?:cd|pushd|chdir|Set-Location)|\bgit +-C)\s+("[^"]*"|'[^']*'|[^\s;&|)]+)"""
_ELSEWHERE = (
    r"--git-dir|--work-tree|GIT_DIR|GH_REPO|\b(?:ssh|docker|podman|kubectl|submodule|subtree|clone|xargs)\s|-exec"
)
_HERE_DOCUMENT = r"""(?s)<<-? ?['"]?(\w+)['"]?\n.*?(?:\n\t*\1\b|\Z)"""
_PROSE = r"""(?:-m|--message|--title|--body)[ =](?:"(?:[^"\\]|\\.)*"|'[^']*')"""
_REDIRECTION = r"\d?>&?\s*\S+"
_TRANSFER = r"(?m)^(?:To|From) (\S+)\r?\n(?= [ *+=!-] ?[\[\w])"
_ORIGIN = r"(?m)^origin\s+(\S+) \(fetch\)"
_ONLY_A_URL = r"\s*((?:https?://|ssh://|git@)\S+)\s*"
_PULL_REQUEST = r"(?m)^(?:url:\s+)?(https://[^/\s]+/[^/\s]+/[^/\s]+)/pull/\d+\s*$"
_LOGGED = r"(?m)^(?:[*|] +)*(?:commit )?([0-9a-f]{7,40})(?: |\r?$)"
_SHOWS_OTHER_TEXT = r"(?:^|[;&\n]) *(?:cat|curl|grep|rg|head|tail|sed)\s"
_OWN_HISTORY = r"\d+|(?:(?:origin/)?(?:main|master)?\.\.)?HEAD|(?:origin/)?(?:main|master)\.\."


class Clues(NamedTuple):
    origins: list[str]
    """Remotes that git showed as the folder's own."""
    bases: list[str]
    """Remotes in which gh showed the folder's pull requests. For a fork that is the repository it was forked from."""
    tips: list[str]
    """Commits that were made or checked out in the folder."""
    ancestors: list[str]
    """Other commits in its log, which a repository with the same beginnings has too."""


class _Call(NamedTuple):
    program: str
    action: str
    options: list[str]
    operands: list[str]


def of_command(message: Message, folder: str) -> Clues:
    """The clues in one shell call of a thread that ran in `folder`. A call that may have run elsewhere has none."""
    clues = Clues([], [], [], [])
    command, output = message.get("text", ""), message.get("output", "")
    if not output or not ("git " in command or "gh " in command):
        return clues
    command = compiled(_PROSE).sub("", compiled(_HERE_DOCUMENT).sub("", command[:20_000]))
    if not _stays_in(core.normal_path(folder), message.get("cwd"), command):
        return clues
    calls = list(_calls(command))
    git = [call for call in calls if call.program == "git"]
    if any(call.action == "commit" for call in git):
        clues.tips.extend(message.get("commits", ())[:_MOST_COMMITS])
    if compiled(_SHOWS_OTHER_TEXT).search(command):
        return clues
    clues.origins.extend(_hosted(_origins(git, output)))
    asked_of_gh = [call for call in calls if call.program == "gh"]
    if asked_of_gh and all(map(_is_about_own_pull_request, asked_of_gh)):
        clues.bases.extend(_hosted(compiled(_PULL_REQUEST).findall(output)[:1]))
    logs = [call for call in git if call.action in ("log", "rev-parse", "show")]
    if logs and not asked_of_gh:
        commits = compiled(_LOGGED).findall(output)[:_MOST_COMMITS]
        if all(map(_starts_at_head, logs)):
            clues.tips.extend(commits[:1])
        clues.ancestors.extend(commits)
    return clues


def _stays_in(folder: str, ran_in: str | None, command: str) -> bool:
    """A subfolder counts as another folder, since it may be a clone or a submodule."""
    if compiled(_ELSEWHERE).search(command) or core.normal_path(ran_in or folder) != folder:
        return False
    targets = (core.normal_path(target.strip("\"'")) for target in compiled(_CHANGE_OF_FOLDER).findall(command))
    return all(target == folder or posixpath.normpath(target) == "." for target in targets)


def _calls(command: str) -> Iterator[_Call]:
    for program, _, action, rest in compiled(_PROGRAM).findall(command):
        words = compiled(_REDIRECTION).sub("", rest).split()
        options = [word for word in words if word.startswith("-")]
        yield _Call(program, action, options, [word for word in words if not word.startswith("-")])


def _origins(git: list[_Call], output: str) -> list[str]:
    found = []
    transfers = [call for call in git if call.action in ("push", "pull", "fetch")]
    if transfers and all(call.operands[:1] in ([], ["origin"]) and "--all" not in call.options for call in transfers):
        found += compiled(_TRANSFER).findall(output)[:1]  # Any later one is a submodule's or a hook's.
    if any(call.action == "remote" for call in git):
        found += compiled(_ORIGIN).findall(output)
    asks_for_url = any(call.operands in (["get-url", "origin"], ["remote.origin.url"]) for call in git)
    if asks_for_url and (url := compiled(_ONLY_A_URL).fullmatch(output)):
        found.append(url[1])
    return found


def _hosted(urls: list[str]) -> list[str]:
    """The remotes that are not folders. A folder's path means nothing on another machine."""
    return [remote for remote in map(core.normal_remote, urls) if remote and not core.is_full_path(remote)]


def _is_about_own_pull_request(call: _Call) -> bool:
    names_a_repository = any(option.startswith(("-R", "--repo")) for option in call.options)
    if call.action != "pr" or names_a_repository or any("://" in word for word in call.operands):
        return False
    return call.operands[:1] in (["create"], ["view"], ["edit"])


def _starts_at_head(call: _Call) -> bool:
    narrowing = ("--all", "--reverse", "--grep", "--author", "--max-parents", "--until", "--before", "--remotes", "-S")
    if any(option.startswith(narrowing) for option in call.options):
        return False
    return all(compiled(_OWN_HISTORY).fullmatch(word) for word in call.operands)

"""Which targets a sync may use. One that could let the history or a login out is refused."""

from __future__ import annotations

import os
import re
from contextlib import closing
from pathlib import Path

from callimachus import core
from callimachus.store import git, index
from callimachus.upkeep.backup import remotes


def checked(target: str) -> str:
    """The target in the form in which it is saved. It fails for one that may not be used."""
    if not target.strip():
        raise core.BadUsage(
            "no target is set", "name a private git remote or a folder the first time: `callimachus sync TARGET`"
        )
    refuse_login(target)
    if not remotes.is_url(target):
        target = _full_path(target)
        _check_folder(Path(target))
    elif target.startswith("file://"):
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        _check_folder(Path(url2pathname(urlsplit(target).path)))
    if core.normal_remote(target) in _remotes_of_projects():
        raise core.BadUsage(f"{target} is a project's remote, which others may read", "use an empty private repository")
    return target


def refuse_login(target: str) -> None:
    """Fail for a URL that holds a password or a token."""
    if re.match(r"https?://[^/]*@|[\w+]+://[^/:]*:[^/]*@", target):
        raise core.BadUsage("the URL holds a login, which would be saved", "leave it to git's credential helper")


def _full_path(typed: str) -> str:
    """A new folder is made only for what is plainly a path, and never for a word or a URL that was mistyped."""
    path = os.path.expanduser(typed)
    is_plainly_a_path = os.path.isabs(path) or path.startswith(("./", "../", ".\\", "..\\"))
    if not is_plainly_a_path and not os.path.isdir(path):
        raise core.BadUsage(
            f"{typed} is neither a folder nor the URL of a git remote",
            "give a URL or a full path, or run `callimachus sync status` to see the state",
        )
    if os.path.isfile(path):
        raise core.BadUsage(f"{typed} is a file", "name a folder or a git remote")
    return os.path.abspath(path)


def _check_folder(target: Path) -> None:
    """Refuse a folder that is ours, or from which the history could be committed. Links are followed."""
    written = target if remotes.is_git_folder(str(target)) else remotes.folder_in(target)
    folder = Path(os.path.realpath(written))
    if any(folder.is_relative_to(own.resolve()) for own in (core.data_dir(), core.cache_dir())):
        raise core.BadUsage(f"{target} is inside Callimachus's own folders", "name one that other machines reach")
    if checkout := core.find_checkout(str(folder)):
        raise core.BadUsage(
            f"{target} is inside the git working tree {checkout.top}, where your history could be committed",
            "run `callimachus sync TARGET` with a folder outside it or a private git remote",
        )
    # Refusing all of a home that is a repository of dotfiles would leave no room for a synced drive.
    home = os.path.realpath(os.path.expanduser("~"))
    dotfiles = core.find_checkout(home)
    if dotfiles and folder.is_relative_to(home):
        inside = folder.relative_to(home)
        if not git.run(home, "check-ignore", "--", str(inside / "format"), fine=(0, 1)):
            raise core.BadUsage(
                f"{target} is inside the git working tree of your home, where your history could be committed",
                f"add the line /{inside.as_posix()}/ to ~/.gitignore, or name a folder outside it",
            )


def _remotes_of_projects() -> set[str]:
    """The remotes of all indexed projects, and of the repository that we are in."""
    with closing(index.open_index()) as db:
        found = set(index.column(db, "SELECT remote FROM projects WHERE remote IS NOT NULL"))
    checkout = core.find_checkout(os.getcwd())
    if checkout and checkout.remote:
        found.add(checkout.remote)
    return found

"""Where worktree tools put their folders, and what such a path says about the repository."""

from typing import NamedTuple

from callimachus.core import compiled

_BESIDE = r"(.*?/[^/]*[^/.])(?:[._-]|__)worktrees/[^/]+"
"""`REPO.worktrees/NAME`, and the same with a dash or underscores."""
_BY_NAME = (
    r"(.*?/(?:\.?conductor/workspaces|\.(?!claude/|codex/)[\w-]+/(?:worktrees|workspaces)|\.claude-worktrees)"
    r"/([^/]+))/[^/]+"
)
"""`TOOL/worktrees/REPO/NAME`, as Conductor, Warp, Cursor and others have it."""
_NAME_LAST = r".*?/\.codex/worktrees/[^/]+/([^/]+)"
_HOME_MADE = r".*?/\.?(?:git-)?(?:worktrees|wt)/([^/]+)/[^/]+"
"""`worktrees/REPO/NAME`. The middle part may as well be the start of a branch's name."""


class Layout(NamedTuple):
    worktree: str
    """The worktree's own folder, as far as the path shows it."""
    name: str
    """What the repository is called."""
    family: str | None = None
    """A folder that stands for all the worktrees of that one repository."""
    is_beside: bool = False
    """Whether `family` is the repository's own folder."""


def of(folder: str) -> Layout | None:
    """The layout that a normal path is part of. Worktrees inside their repository need none."""
    if "work" not in folder and "wt/" not in folder:
        return None
    if found := compiled(_NAME_LAST).match(folder):
        return Layout(found[0], found[1])
    if found := compiled(_BY_NAME).match(folder):
        return Layout(found[0], found[2], found[1])
    if found := compiled(_HOME_MADE).match(folder):
        return Layout(found[0], found[1])
    if found := compiled(_BESIDE).match(folder):
        return Layout(found[0], found[1].rpartition("/")[2], found[1], is_beside=True)
    return None

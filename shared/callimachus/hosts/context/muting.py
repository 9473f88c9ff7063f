"""The projects in which the hooks add nothing."""

from callimachus import core
from callimachus.memory.scope import Scope
from callimachus.store import journal
from callimachus.threads import exclusion


def is_muted(scope: Scope) -> bool:
    """Whether the user has muted a project."""
    records = scope.own(core.read_journal(journal.MUTED))
    return bool(records and records[-1].get("on"))


def mute(scope: Scope, on: bool) -> None:
    """Mute a project, or with `on` false unmute it."""
    core.write_journal(journal.MUTED, [{"on": on, **scope.stamp()}])


def why_silent(scope: Scope) -> str | None:
    """Why nothing is said in a project, or None if things may be."""
    if exclusion.is_excluded({"cwd": scope.folder, "root": scope.root, "remote": scope.remote or ""}):
        return f"{scope.root} is in exclude.projects"
    return f"{scope.root} is muted; `callimachus hook --unmute` undoes that" if is_muted(scope) else None

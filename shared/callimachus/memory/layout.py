"""How a repository's fact files fare under git: whether it takes them, and when to split them."""

from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from callimachus import core
from callimachus.memory.scope import Scope
from callimachus.store import fact_files, working_tree

_FORGES = ("github", "gitlab", "bitbucket", "codeberg", "gitea", "forgejo", "azure", "visualstudio")
"""Parts of the host names of services that merge pull requests themselves."""
_SUGGESTED = "split-suggested"
_STOP_IGNORING = "add the two lines `!/.callimachus/` and `!/.callimachus/**` to the end of .gitignore"


class Split(TypedDict):
    folder: str
    moved: int
    """How many lines now have a file of their own."""
    problems: list[str]


def why_unshared(top: str | None, file: str | None = None) -> str | None:
    """A sentence with the cause and the remedy, if git ignores a fact file. Otherwise None.

    If git ignores several, it names `file`, which is the full path of the one that holds the fact in question.
    """
    if not top or not fact_files.folder(top).is_dir():
        return None
    with suppress(core.Failure):  # Where git cannot run, nothing is committed either.
        if ignored := list(filter(fact_files.is_ours, working_tree.ignored_files(top, fact_files.FOLDER))):
            path = next((path for path in ignored if file and Path(top, path) == Path(file)), ignored[0])
            rule = working_tree.ignoring_rule(top, path)
            return f"Git ignores {path} (by {rule}), so a commit will not share it; {_STOP_IGNORING}."
    return None


def after_writing(scope: Scope, events: list[core.Json], place: str, file: str | None) -> str:
    """Say what is left to do once facts were written to a place. `events` are the project's journal records."""
    if problem := why_unshared(scope.top, file):
        return f"{place}. {problem}"
    notice = f"{place}; commit it to share it."
    if _should_suggest_split(scope, events):
        scope.write({"type": _SUGGESTED})
        notice += (
            " Pull requests that each add a fact can conflict on your forge."
            " If your team agrees, `callimachus memory split` prevents that."
        )
    return notice


def _should_suggest_split(scope: Scope, events: list[core.Json]) -> bool:
    host = (scope.remote or "").partition("/")[0]
    if not any(name in host for name in _FORGES) or fact_files.is_split(scope.checkout()):
        return False
    return not any(event.get("type") == _SUGGESTED for event in events)


def split(scope: Scope) -> Split:
    """Move a checkout to one file a fact. It is refused if git would ignore those, since the next commit would then
    delete the team's facts."""
    top = scope.checkout()
    working_tree.inside_repository(top, fact_files.folder(top))
    for path in fact_files.split_examples():
        if rule := working_tree.ignoring_rule(top, path):
            raise core.Failure(f"git would ignore the new files (by {rule}), so nothing was moved", _STOP_IGNORING)
    moved = fact_files.split(top)
    return {"folder": str(fact_files.folder(top)), "moved": moved, "problems": fact_files.read_fact_logs(top)[1]}

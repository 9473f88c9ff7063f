"""The links that would bring vanished folders into a project, where the evidence is too thin to do it unasked."""

import json
import shlex
from contextlib import closing
from typing import TypedDict

from callimachus import core
from callimachus.store import index
from callimachus.store.index import Db
from callimachus.text.frame import one_line

_META = "suggested_links"
_MOST_TOLD = 3


class Suggestion(TypedDict):
    folder: str
    repository: str
    reason: str


def save(db: Db, found: list[Suggestion]) -> None:
    """Keep what a grouping suggests, in place of what the last one did."""
    index.set_meta(db, _META, json.dumps(found))


def current(db: Db) -> list[Suggestion]:
    """What the last grouping suggested."""
    return list(json.loads(index.get_meta(db, _META) or "[]"))


def command(suggestion: Suggestion) -> str:
    """The command that makes a link, quoted for a shell and with the reason as a comment."""
    words = shlex.join(["callimachus", "projects", "link", suggestion["folder"], suggestion["repository"]])
    return f"{words}  # {suggestion['reason']}"


def notice(folder: str) -> str:
    """What to tell the user, once for each repository, when a conversation in this folder starts with no briefing."""
    checkout = core.find_checkout(folder)
    if not checkout or not index.path().exists():
        return ""
    told = core.data_dir() / "repositories" / f"{core.digest(checkout.root)}.suggested"
    if told.exists():
        return ""
    with closing(index.open_index(wait=0.2)) as db:
        found = [each for each in current(db) if each["repository"] == checkout.root]
    if not found:
        return ""
    core.replace_file(told, b"")
    lines = ["Callimachus has threads from folders that are gone. If they were this repository, run:"]
    lines += [one_line(command(each), 1000) for each in found[:_MOST_TOLD]]
    if len(found) > _MOST_TOLD:
        lines.append(f"`callimachus projects` suggests {len(found) - _MOST_TOLD} more.")
    return "\n".join(lines)

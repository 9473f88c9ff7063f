"""Tell whether a remote is one of the code's, which more people than the team may read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from urllib.parse import unquote

from callimachus import core
from callimachus.store import git, index
from callimachus.upkeep.backup import remotes
from callimachus.upkeep.team import remote


def of_checkout(top: str) -> list[str]:
    """Every remote that a checkout fetches from or pushes to."""
    listed = git.run(top, "remote", "--verbose")  # This applies `insteadOf`.
    urls = re.findall(r"(?m)^\S+\t(.+) \((?:fetch|push)\)", listed)
    return [url if remotes.is_url(url) else os.path.join(top, os.path.expanduser(url)) for url in urls]


def of_known_projects() -> list[str]:
    """The remote of each project that has history here."""
    with closing(index.open_index()) as db:
        known = index.column(db, "SELECT remote FROM projects WHERE remote IS NOT NULL")
    return [each if core.is_full_path(each) else f"ssh://{each}" for each in known]


def is_among(url: str, others: Iterable[str]) -> bool:
    """Whether a remote is one of some others, however each is spelled. It makes no connection."""
    names = _names_of(remote.expanded(url))
    return any(not names.isdisjoint(_names_of(other)) for other in others)


def holds_commits_of(top: str, refs: Mapping[str, str]) -> bool:
    """Whether any of a remote's refs, other than the team's branch, is at a commit of a checkout."""
    branch = remotes.TEAM_BRANCH.rpartition("/")[2]
    return bool(git.commits_named(top, [id for ref, id in refs.items() if not ref.endswith(branch)]))


def _names_of(url: str) -> set[str]:
    """What two spellings of one remote have in common.

    That includes `owner/name` without the host, since an alias in the settings of ssh can stand for any host.
    """
    place = remotes.place_of(unquote(url))
    return {place} if core.is_full_path(place) else {place, "/".join(place.split("/")[1:][-2:])} - {""}

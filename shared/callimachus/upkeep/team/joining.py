"""Join a team and leave it. A remote that others than the team may read, or that holds more, is refused."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

import msgspec

from callimachus import core
from callimachus.indexing.report import Progress
from callimachus.memory.scope import Scope
from callimachus.store import archive, git, memberships
from callimachus.store.memberships import Team
from callimachus.threads import exclusion
from callimachus.upkeep.backup import remotes, targets
from callimachus.upkeep.team import arrival, code_remotes, exchange, parcel, remote

_USE_ANOTHER = "make a private repository for the team's threads alone, and join that"


def find(scope: Scope) -> Team | None:
    """The team of a project, also from another clone or worktree of it."""
    records = [msgspec.structs.asdict(team) | {"team": team} for team in memberships.teams()]
    if not (own := scope.own(records)):
        return None
    team: Team = own[0]["team"]
    if scope.top and team.root != scope.root and not Path(team.root).is_dir():
        team.root = scope.root  # The checkout has moved, so the threads must be placed again.
        for seen in team.seen.values():
            seen.is_received = False
    return team


def require(scope: Scope) -> Team:
    """The team of a project. It fails if there is none."""
    if team := find(scope):
        return team
    raise core.Failure(f"{scope.root} has no team", advice_without_team())


def advice_without_team() -> str:
    """What to do in a folder that has no team. It may be the wrong folder, or the project's may be gone."""
    if damaged := memberships.unreadable():
        return f"{damaged[0]} cannot be read; {memberships.JOIN_AGAIN}"
    advice = "join one with `callimachus team join REMOTE`"
    if roots := sorted({team.root for team in memberships.teams()}):
        advice += f", or run this in a clone of a project that has one: {', '.join(roots)}"
    return advice


def join(
    scope: Scope, typed: str, name: str | None, progress: Progress | None = None
) -> tuple[Team, exchange.Exchanged]:
    """Tie a project to a remote, and receive what it holds. Nothing new is sent."""
    if not scope.top:
        raise core.Failure(f"{scope.root} is not in a git repository", "join from the checkout that the team works on")
    if exclusion.is_excluded({"cwd": scope.top, "root": scope.root}):
        raise core.Failure(f"{scope.root} is excluded", "take it out of the setting exclude.projects first")
    url = _as_saved(typed)
    with core.lock(memberships.LOCK):
        team = find(scope)
        if team and remotes.place_of(team.url) != remotes.place_of(url):
            raise core.Failure(f"this project has joined {team.url}", "run `callimachus team leave` first")
        _check(url, scope.top)
        author = parcel.plain_name(name or (team.author if team else _usual_name(scope.top)))
        if not author:
            raise core.BadUsage("there is no name to show to your teammates", "give one with --as NAME")
        if team:
            team.url, team.author = url, author
        else:
            member = core.digest("member", _git_setting(scope.top, "user.email").casefold() or core.machine())
            folder = archive.TEAM + core.digest(remotes.place_of(url), scope.root)
            at, first_commit = core.iso(core.now()), scope.stamp().get("first_commit")
            team = Team(folder, url, author, member, at, scope.root, scope.remote, first_commit)
        team.save()
        return team, exchange.run(team, progress)


def leave(scope: Scope) -> None:
    """Remove a project's team, and its threads, from this machine. The remote is not touched."""
    with core.lock(memberships.LOCK):
        team = require(scope)
        remote.remove_copy(team.name)
        arrival.change(team, {}, arrival.held(team))
        shutil.rmtree(team.folder)
    exchange.reindex(has_erased=True)


def _usual_name(top: str) -> str:
    variables = map(os.environ.get, ("GIT_AUTHOR_NAME", "USER", "USERNAME"))
    return _git_setting(top, "user.name") or next(filter(None, variables), os.path.basename(os.path.expanduser("~")))


def _git_setting(top: str, key: str) -> str:
    return git.run(top, "config", "--get", key, fine=(0, 1)).strip()


def _as_saved(typed: str) -> str:
    """A URL as it is, or the full path of a folder."""
    typed = typed.strip()
    targets.refuse_login(typed)
    if typed.startswith("-") or not typed.isprintable() or not typed:
        raise core.BadUsage(f"{typed!r} is not a git remote", "give its URL")
    if remotes.is_url(typed) or remote.expanded(typed) != typed:
        return typed
    path = os.path.abspath(os.path.expanduser(typed))
    if not os.path.isdir(path):
        raise core.BadUsage(f"{typed} is neither the URL of a git remote nor a folder", _USE_ANOTHER)
    return path


def _check(url: str, top: str) -> None:
    """Refuse the code's repository, by its name and then by its commits, and the target of anyone's own sync."""
    if code_remotes.is_among(url, [*code_remotes.of_checkout(top), *code_remotes.of_known_projects()]):
        raise core.BadUsage(f"{url} is the code's own repository, which others may read", _USE_ANOTHER)
    refs = remote.refs(url)
    if code_remotes.holds_commits_of(top, refs):
        raise core.BadUsage(f"{url} holds this project's code, so others may read it", _USE_ANOTHER)
    place = remotes.place_of(remote.expanded(url))
    if remotes.BRANCH in refs or place == remotes.place_of(core.setting("sync.target")):
        raise core.BadUsage(f"{url} is a target of `sync`, and so holds someone's whole history", _USE_ANOTHER)
    if core.is_full_path(place) and (checkout := core.find_checkout(place)):
        raise core.BadUsage(f"{url} is inside the working tree {checkout.top}", "use a bare repository outside it")

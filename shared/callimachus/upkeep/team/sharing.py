"""Choose the user's threads to share, take them back, and say what is shared."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import NamedTuple, TypedDict, cast

import msgspec

from callimachus import core, sources
from callimachus.indexing.report import Progress
from callimachus.insight import commits
from callimachus.insight.provenance import repository
from callimachus.memory.scope import Scope
from callimachus.store import git, index, memberships, thread_rows
from callimachus.store.index import Db
from callimachus.store.memberships import TAKE_BACK, Team, member_in
from callimachus.store.thread_rows import ThreadRow
from callimachus.threads import conversation, listing, projects
from callimachus.threads.conversation import ShownMessage
from callimachus.threads.listing import Thread
from callimachus.upkeep.backup.withheld import Withheld
from callimachus.upkeep.team import arrival, exchange, joining, packing, parcel, remote
from callimachus.upkeep.team.exchange import Exchanged, Skipped

_LIKELY = 0.5
"""A thread that is linked to a branch's commits with less confidence is only named."""
_USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_WITH_THAT_ADDRESS = "to take it back, run `callimachus team leave`, and join and unshare with that address set"


class Offered(Thread):
    """A conversation, with the amounts that would leave."""

    answers: int
    tool_calls: int
    subagents: int
    bytes: int
    left_out: int
    """Messages that stay here."""
    masked: int
    """Places where the words of an unshared fact were taken out."""
    messages: list[ShownMessage]
    """All that would leave. It is empty unless it was asked for."""


class Offer(NamedTuple):
    threads: list[Offered]
    parcels: dict[str, bytes]
    """By id, the very files that are sent if the user agrees."""
    notes: list[str]


class SharedByUser(TypedDict):
    id: str
    title: str | None
    """Null if this machine does not have the thread."""
    state: str
    """shared, waiting (to be sent), taking-back (at the next sync) or unusable (as the remote holds it)."""
    has_gone_on: bool
    """More was said in it after it was shared, and that is not shared."""


class Teammate(TypedDict):
    author: str
    threads: int
    updated_at: str | None


class TeamStatus(TypedDict):
    remote: str | None
    """Null if the project has no team."""
    author: str | None
    last_sync: str | None
    results: list[SharedByUser]
    teammates: list[Teammate]
    skipped: list[Skipped]


def offer(db: Db, scope: Scope, ids: Sequence[str], branch: str | None, base: str | None, *, full: bool) -> Offer:
    """Pack the threads that are named and those behind a branch's commits, and change nothing."""
    team, project = joining.require(scope), projects.key_at(db, scope.folder)
    packer, withheld = packing.Packer(db, team, project), Withheld().threads
    named = [thread_rows.require_own(db, listing.find(db, id), "shared") for id in ids]
    result = Offer([], {}, [])
    for thread in dict.fromkeys(
        [*named, *(_behind(db, scope.checkout(), branch, base, result.notes) if branch else ())]
    ):
        try:
            _check(db, thread, project, withheld)
            packed = packer.pack(thread)
            data = _encoded(packed.parcel)
        except core.Failure as error:
            if thread in named:
                raise
            result.notes.append(f"Left out: {error.cause}.")
        else:
            result.parcels[thread.id] = data
            result.threads.append(_described(db, thread, packed, len(data), full=full))
    return result


def _check(db: Db, thread: ThreadRow, project: str, withheld: Set[str]) -> None:
    id = thread.id[:8]
    if thread.conversation != thread.number:
        whole = thread_rows.conversation_of(db, thread.number).id[:8]
        raise core.Failure(f"{id} is a subagent", f"share its conversation, {whole}, which takes it along")
    if thread.project != project:
        remedy = "share it from that project, or see `callimachus projects link` if this one has moved"
        raise core.Failure(f"{id} is a thread of {thread.project_path or 'no project'}", remedy)
    if thread.source in sources.SOURCES and sources.SOURCES[thread.source].mirrors:
        raise core.Failure(f"{id} is a note", "only conversations can be shared")
    if thread.id in withheld:
        raise core.Failure(f"{id} went into an excluded project", "what draws on excluded work stays on this machine")


def _encoded(made: parcel.Parcel) -> bytes:
    data, id = parcel.encode(made), made.threads[0].id[:8]
    if not made.threads[0].messages:
        raise core.Failure(f"{id} has no message that may be shared", "docs/team.md says what stays behind")
    if len(data) > parcel.LARGEST or len(made.threads) > parcel.MOST_THREADS:
        limits = f"a shared thread may have {parcel.LARGEST >> 20} MB and {parcel.MOST_THREADS - 1} subagents"
        raise core.Failure(f"{id} is too large", limits)
    return data


def _described(db: Db, thread: ThreadRow, packed: packing.Packed, size: int, *, full: bool) -> Offered:
    counts, threads = packing.counts(packed.parcel), packed.parcel.threads
    return {
        **listing.describe(db, [thread.number])[0],
        "prompts": counts["user"],
        "answers": counts["assistant"],
        "tool_calls": counts["tool"],
        "subagents": len(threads) - 1,
        "bytes": size,
        "left_out": packed.left_out,
        "masked": packed.masked,
        "messages": [_in_full(each, message) for each in threads for message in each.messages] if full else [],
    }


def _in_full(thread: parcel.SharedThread, message: parcel.SharedMessage) -> ShownMessage:
    shown = conversation.shown(thread.id, cast(core.Message, msgspec.to_builtins(message)))
    parts = (message.purpose, *message.paths, message.text, message.added, message.output)
    shown["id"], shown["text"] = message.id, "\n".join(filter(None, parts))
    if thread.parent:
        shown["sidechain"] = True
    return shown


def _behind(db: Db, top: str, branch: str, base: str | None, notes: list[str]) -> list[ThreadRow]:
    """The user's conversations behind the commits that a branch has and its base lacks, oldest first."""
    base = base or next((name for name in _USUAL_BASES if git.resolve(top, name)), None)
    if base is None:
        raise core.BadUsage("this repository has no branch main or master", "say where the branch began with --base")
    span = f"{repository.require_commit(top, base)}..{repository.require_commit(top, branch)}"
    if not (shas := git.run(top, "rev-list", span, "--").split()):
        raise core.Failure(f"{branch} has no commit that {base} lacks", "say where the branch began with --base REF")
    confidence: dict[ThreadRow, float] = {}
    for link in commits.links(db, top, shas):
        if (thread := thread_rows.with_id(db, link.thread)) and not thread.author:
            confidence[thread] = max(link.confidence, confidence.get(thread, 0))
    if doubtful := [thread.id[:8] for thread in confidence if confidence[thread] < _LIKELY]:
        notes.append(f"Left out, since the link to the commits is weak: {', '.join(doubtful)}.")
    if not confidence:
        notes.append(f"No thread of yours is linked to the commits that {branch} has and {base} lacks.")
    return sorted((thread for thread in confidence if confidence[thread] >= _LIKELY), key=lambda row: row.started_at)


def sync(scope: Scope, outbox: dict[str, bytes], progress: Progress | None = None) -> Exchanged:
    """Add to a project's outbox, and sync. If the remote cannot be reached, what was added waits for the next sync."""
    with core.lock(memberships.LOCK, float("inf")):
        team = joining.require(scope)
        for thread, data in outbox.items():
            team.post(thread, data)
        try:
            return exchange.run(team, progress)
        except core.Failure as error:
            if outbox.keys().isdisjoint(team.outbox()):
                raise
            raise core.Failure(error.cause, f"the change waits for `callimachus team sync`; {error.remedy}") from None


def take_back_all(scope: Scope, progress: Progress | None = None) -> Exchanged:
    """Take back all that the user shares in a project. What waited to be sent never leaves."""

    def once() -> Exchanged:
        return sync(scope, dict.fromkeys(_shared_or_waiting(joining.require(scope)), TAKE_BACK), progress)

    done = once()
    if joining.require(scope).shared():  # Another of the user's machines has shared these since the last sync.
        more = once()
        done["taken_back"] += more["taken_back"]
        done["in_history"] |= more["in_history"]
        done["received"] += more["received"]
        done["removed"] += more["removed"]
        done["skipped"] = more["skipped"]
    return done


def _shared_or_waiting(team: Team) -> list[str]:
    return sorted({*team.shared(), *team.outbox()})


def to_take_back(db: Db, scope: Scope, ids: Sequence[str]) -> dict[str, bytes]:
    """The outbox entries that take back the threads with these ids."""
    team = joining.require(scope)
    shared = _shared_or_waiting(team)
    chosen = {}
    for text in ids:
        rows = listing.matching(db, text)
        named = {row.shared_as if row.id in _local_ids(team, shared) else row.id for row in rows}
        found = [id for id in shared if id in named or (text and id.startswith(text.lower()))]
        if len(found) > 1:
            raise core.Failure(f"{text!r} fits {len(found)} shared threads", "give more of the id")
        if not found and len(rows) == 1 and rows[0].author:
            remedy = f"only they can take it back, but `callimachus forget {rows[0].id[:8]}` removes it from here"
            raise core.Failure(f"{rows[0].id[:8]} is {rows[0].author}'s thread", remedy)
        if not found and _is_under_another_address(team, named):
            raise core.Failure(f"{text!r} was shared under another git user.email", _WITH_THAT_ADDRESS)
        if not found:
            remedy = "`callimachus team status` lists yours, as of the last `team sync`"
            raise core.Failure(f"you share no thread with the id {text!r}", remedy)
        chosen[found[0]] = TAKE_BACK
    return chosen


def _is_under_another_address(team: Team, threads: Set[str | None]) -> bool:
    """Whether any of some threads of the user's is in a file that is not theirs to change, as of the last sync."""
    others = (seen for name, seen in team.seen.items() if member_in(name) != team.member)
    return any(not threads.isdisjoint(seen.threads) for seen in others)


def _local_ids(team: Team, shared: list[str]) -> set[str]:
    """The ids under which the user's threads arrive on a machine of theirs that does not have them."""
    return {arrival.local_ids(team.member, [id])[0] for id in shared}


def status(db: Db, scope: Scope) -> TeamStatus:
    """What is shared, as of the last sync. It makes no connection."""
    team = joining.find(scope)
    if team is None:
        return {"remote": None, "author": None, "last_sync": None, "results": [], "teammates": [], "skipped": []}
    states = {id: ("unusable" if seen.problem else "shared", seen.updated_at) for id, seen in team.shared().items()}
    states |= {id: ("waiting", made.updated_at) for id, made in exchange.waiting(team).items()}
    states |= {id: ("taking-back", core.now()) for id, data in team.outbox().items() if data == TAKE_BACK}
    results: list[SharedByUser] = []
    for id, (state, through) in sorted(states.items(), key=lambda item: -item[1][1]):
        row = thread_rows.with_id(db, id) or thread_rows.with_id(db, *_local_ids(team, [id]))
        has_gone_on = row is not None and 0 < through < row.updated_at
        results.append({"id": id, "title": row.title if row else None, "state": state, "has_gone_on": has_gone_on})
    by_author = index.rows(
        db,
        "SELECT author, count(*), max(updated_at) FROM shown_threads WHERE NOT subagent "
        "AND id IN (SELECT value FROM json_each(?)) GROUP BY author ORDER BY 3 DESC",
        index.as_list(arrival.held(team)),
    )
    return {
        "remote": team.url,
        "author": team.author,
        "last_sync": team.synced_at,
        "results": results,
        "teammates": [
            {"author": author, "threads": count, "updated_at": core.iso(at) if at else None}
            for author, count, at in by_author
        ],
        "skipped": exchange.skipped(team),
    }


def _touched(team: Team, erased: Set[str]) -> list[str]:
    """The user's conversations, on the remote or waiting to go there, that hold any of these threads."""
    threads = {id: {id} for id in _shared_or_waiting(team)}
    for id, seen in team.shared().items():
        threads[id].update(seen.threads)
    for id, made in exchange.waiting(team).items():
        threads[id].update(thread.id for thread in made.threads)
    return [id for id in threads if not erased.isdisjoint(threads[id])]


def copies(erased: Set[str]) -> list[str]:
    """For the preview of `forget`, the teams that have any of these threads."""
    places = []
    for team in memberships.teams():
        if _touched(team, erased):
            places.append(f"your teammates' machines, until each syncs with {team.url}, from which it is taken back")
        if _is_under_another_address(team, erased):
            places.append(f"{team.url} and your teammates' machines, since it was shared under another git user.email")
    for path in memberships.unreadable() if erased else ():
        places.append(f"a team's remote, if it was shared there, since {path} cannot be read; {memberships.JOIN_AGAIN}")
    return places


def take_back_forgotten(erased: Set[str]) -> list[str]:
    """Take back each shared conversation that has lost something to `forget`. Returns where copies stay."""
    places = []
    for name in [team.name for team in memberships.teams()] if erased else ():
        with core.lock(memberships.LOCK, float("inf")):
            for team in (team for team in memberships.teams() if team.name == name):
                remote.remove_copy(team.name)  # It also holds any teammate's thread that was forgotten.
                places += _take_back(team, _touched(team, erased))
    return places


def _take_back(team: Team, threads: list[str]) -> list[str]:
    if not threads:
        return []
    for thread in threads:
        team.post(thread, TAKE_BACK)
    try:
        done = exchange.run(team)
    except core.Failure as error:
        remote.remove_copy(team.name)
        return [f"{team.url}, until you run `callimachus team sync` in {team.root}: {error.cause}"]
    return [f"the earlier commits of {team.url}, which allows no forced push"] if done["in_history"] else []

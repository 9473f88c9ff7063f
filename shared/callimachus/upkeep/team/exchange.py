"""Sync with a team's remote: send the outbox, and make the teammates' threads here those that the remote holds.

Each member changes only files under their own name, so two pushes merge by making the later one again on top of the
earlier. The outbox is cleared only after the push, and every step can be repeated.
"""

from __future__ import annotations

import os
import random
import time
from contextlib import closing, suppress
from typing import TypedDict

from callimachus import core
from callimachus.indexing.refresh import refresh
from callimachus.indexing.report import Progress
from callimachus.insight import commits
from callimachus.store import archive, index, tombstones
from callimachus.store.git import GitFailure
from callimachus.store.memberships import TAKE_BACK, Seen, Team, member_in, thread_in
from callimachus.threads import conversation, exclusion
from callimachus.upkeep.backup import layout
from callimachus.upkeep.team import arrival, code_remotes, parcel, remote
from callimachus.upkeep.team.parcel import Parcel

MOST_FROM_A_MEMBER = 1 << 30
MOST_IN_ALL = 4 << 30
"""Bytes of parcels that are taken in."""
MOST_THREADS = 50_000
"""With subagents. Tiny ones take little room, but each is a file to write and to index."""
_ATTEMPTS = 10
_REFUSALS = 2
"""Of a push that nobody had overtaken, before it counts as not allowed. One may be a connection that broke."""


class Skipped(TypedDict):
    """A file of the remote that was not taken in."""

    file: str
    problem: str


class Exchanged(TypedDict):
    """What one sync did. The lists hold the ids of the user's conversations, and the numbers count teammates'."""

    remote: str
    sent: list[str]
    taken_back: list[str]
    in_history: bool
    """The remote allows no forced push, so earlier commits still hold what was taken back or replaced."""
    received: int
    removed: int
    skipped: list[Skipped]


def run(team: Team, progress: Progress | None = None) -> Exchanged:
    """Sync once, and index what came. The caller holds the team lock, and has caught up with the tombstones."""
    try:
        done = _Exchange(team).run()
    except GitFailure:  # The copy may be damaged. It is made anew, since it was not closed.
        try:
            done = _Exchange(team).run()
        except GitFailure as error:
            raise core.Failure(f"cannot sync with {team.url} ({error})", "run `callimachus team sync` again") from None
    reindex(progress, has_erased=done["removed"] > 0)
    return done


def reindex(progress: Progress | None = None, *, has_erased: bool) -> None:
    """Have the index follow the teams' folders."""
    refresh(progress)
    if has_erased:
        with closing(index.open_index()) as db:
            commits.link_known(db)  # This drops the hashes of the lines that the threads wrote.


def skipped(team: Team) -> list[Skipped]:
    """The files that the last sync could not take in."""
    return [{"file": name, "problem": seen.problem} for name, seen in team.seen.items() if seen.problem]


def waiting(team: Team) -> dict[str, Parcel]:
    """By id, the conversations in the outbox. One whose file cannot be read is left out, and so is never sent."""
    parcels = {}
    for thread, data in team.outbox().items():
        with suppress(parcel.Unusable):
            if data != TAKE_BACK:
                parcels[thread] = parcel.decode(data, thread)
    return parcels


def holds_forgotten(shared: Parcel) -> bool:
    """Whether the user has forgotten any of what one of their own parcels holds."""
    forgotten = tombstones.current()
    for thread in shared.threads:
        if thread.id in forgotten.threads:
            left = {conversation.message_id(thread.id, each) for each in archive.load(thread.id).messages.values()}
            if thread.id in forgotten.whole or any(message.id not in left for message in thread.messages):
                return True
    return False


def _is_own(thread: str) -> bool:
    """Whether a thread is in the user's own archive, or was until they forgot it."""
    return bool(archive.sizes_of(thread)) or thread in tombstones.current().whole


class _Exchange:
    def __init__(self, team: Team) -> None:
        self._team = team
        self._copy = remote.Copy(team.name, team.url)
        self._blobs_before = {seen.blob for seen in team.seen.values()}
        self._done: Exchanged = {
            "remote": team.url,
            "sent": [],
            "taken_back": [],
            "in_history": False,
            "received": 0,
            "removed": 0,
            "skipped": [],
        }

    def run(self) -> Exchanged:
        team = self._team
        self._send()
        self._receive()
        team.synced_at = core.iso(core.now())
        team.save()
        team.clear_outbox()
        self._done["skipped"] = skipped(team)
        has_lost_none = self._blobs_before <= {seen.blob for seen in team.seen.values()}
        ids = {id for name, seen in team.seen.items() for id in arrival.local_ids(member_in(name), seen.threads)}
        self._copy.close(keep=has_lost_none and ids.isdisjoint(tombstones.current().threads))
        return self._done

    def _send(self) -> None:
        """Push the user's changes on top of whatever the others have pushed."""
        copy, may_force, refusals = self._copy, True, 0
        copy.fetch()
        self._refuse_to_share_with_code()
        for attempt in range(1, _ATTEMPTS + 1):
            before = {name: entry.blob for name, entry in copy.files.items()}
            after = self._with_own_changes(before)
            if after == before:
                return
            loses_something = not before.items() <= after.items()
            tip, is_forced = copy.tip, loses_something and may_force
            try:
                copy.push(after, afresh=is_forced)
            except remote.Refused:
                time.sleep(random.uniform(0, attempt / 5))  # Or two members could keep meeting.
                copy.fetch()
                refusals += copy.tip == tip
                if refusals == _REFUSALS and is_forced:
                    may_force, refusals = False, 0
                if refusals == _REFUSALS or attempt == _ATTEMPTS:
                    raise
                continue
            self._blobs_before.update(before[name] for name in before.keys() - after.keys())
            self._done["sent"] = [thread_in(name) for name in after if after[name] != before.get(name)]
            self._done["taken_back"] = [thread_in(name) for name in before if name not in after]
            self._done["in_history"] = loses_something and not may_force
            return

    def _refuse_to_share_with_code(self) -> None:
        """A remote that was empty at the join may have become the code's. Taking back from it must still work."""
        team = self._team
        if not (parcels := waiting(team)) or not os.path.isdir(team.root):
            return
        is_named = code_remotes.is_among(team.url, code_remotes.of_checkout(team.root))
        if is_named or code_remotes.holds_commits_of(team.root, self._copy.refs):
            for thread in parcels:
                team.unpost(thread)
            raise core.Failure(
                f"nothing was sent, since {team.url} is now a remote of the code, which others may read",
                "run `callimachus team unshare --all` and `team leave`, and join a repository for the threads alone",
            )

    def _with_own_changes(self, blobs: dict[str, str]) -> dict[str, str]:
        """The remote's files with the outbox's, and without those of the user's that hold something forgotten."""
        team, parcels = self._team, waiting(self._team)
        blobs = {name: blob for name, blob in blobs.items() if not self._must_be_taken_back(name)}
        for thread, data in team.outbox().items():
            if data == TAKE_BACK or (thread in parcels and holds_forgotten(parcels[thread])):
                blobs.pop(team.file_of(thread), None)
            elif thread in parcels and not exclusion.is_excluded(archive.load(thread).header):
                blobs[team.file_of(thread)] = self._copy.store(data)
        return blobs

    def _must_be_taken_back(self, name: str) -> bool:
        forgotten = tombstones.current().threads
        if not forgotten or not parcel.FILE_NAME.fullmatch(name) or member_in(name) != self._team.member:
            return False
        if (seen := self._unchanged(name)) and forgotten.isdisjoint(seen.threads):
            return False
        with suppress(parcel.Unusable):
            return holds_forgotten(self._read(name))
        return thread_in(name) in forgotten

    def _unchanged(self, name: str) -> Seen | None:
        """What is known of a file, unless it has changed since or could not be used then."""
        seen = self._team.seen.get(name)
        return seen if seen and seen.blob == self._copy.files[name].blob and seen.state != "unusable" else None

    def _read(self, name: str) -> Parcel:
        if self._copy.files[name].size > parcel.LARGEST:
            raise parcel.Unusable(f"it is larger than {parcel.LARGEST >> 20} MB")
        return parcel.decode(self._copy.read(name), thread_in(name))

    def _receive(self) -> None:
        team, files = self._team, self._copy.files
        held, wanted = arrival.held(team), set[str]()
        was_received = {name for name, seen in team.seen.items() if _conversation(name) in held}
        seen_now: dict[str, Seen] = {}
        taken = dict.fromkeys(("", *map(member_in, files)), 0)
        # What is here already keeps its room, so that a flood of new files pushes nothing out.
        for name in sorted(filter(parcel.FILE_NAME.fullmatch, files), key=lambda name: name not in was_received):
            member, size = member_in(name), min(files[name].size, parcel.LARGEST)
            is_full = taken[member] + size > MOST_FROM_A_MEMBER or taken[""] + size > MOST_IN_ALL
            if is_full or len(wanted) >= MOST_THREADS:
                seen_now[name] = Seen(files[name].blob, "unusable", "the limit on teammates' threads is reached")
                continue
            taken[member] += size
            taken[""] += size
            seen = seen_now[name] = self._take_in(name, held)
            if seen.is_received:
                wanted.update(arrival.local_ids(member, seen.threads))
        self._done["removed"] = sum(_conversation(name) not in wanted for name in was_received)
        arrival.change(team, {}, held - wanted)
        team.seen = seen_now

    def _take_in(self, name: str, held: set[str]) -> Seen:
        """Read a file if it is new, and write its threads if they are wanted and not here yet."""
        team, id = self._team, _conversation(name)
        is_in_another_team = archive.team_in(archive.sizes_of(id)) not in (None, team.name)
        is_wanted = not (_is_own(thread_in(name)) or is_in_another_team or id in tombstones.current().whole)
        if known := self._unchanged(name):
            known.is_received = known.is_received and is_wanted and id in held
            if known.is_received or not is_wanted or known.state == "other-project":
                return known
        entry = self._copy.files[name]
        try:
            received = self._read(name)
        except parcel.Unusable as error:
            return Seen(entry.blob, "unusable", str(error))
        threads = [thread.id for thread in received.threads]
        if not _is_of_project(received, team):
            return Seen(entry.blob, "other-project", threads=threads)
        if is_wanted:
            layout.need_room(core.data_dir(), entry.size, "free some space, and sync again")
            written = dict(arrival.files_of(team, member_in(name), received))
            arrival.change(
                team, written, held.intersection(arrival.local_ids(member_in(name), threads)) - written.keys()
            )
            self._done["received"] += id in written
        return Seen(entry.blob, "sound", "", threads, received.updated_at, is_wanted)


def _conversation(name: str) -> str:
    """The id that the conversation in a file of the remote has here."""
    return arrival.local_ids(member_in(name), [thread_in(name)])[0]


def _is_of_project(received: Parcel, team: Team) -> bool:
    """One remote can serve several projects. A fork has another remote, and a shallow clone no first commit."""
    if not received.first_commit or not team.first_commit or received.first_commit == team.first_commit:
        return True
    return received.remote is not None and received.remote == team.remote

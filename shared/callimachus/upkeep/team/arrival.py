"""Put teammates' threads into their team's folder, and take them out again.

Nothing that a parcel says can reach one of the user's own threads. Every id is hashed with the sender's, a parent must
be in the same parcel, and there is no record by which it could claim a fork, a title or a tombstone.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set
from contextlib import closing
from typing import cast

import msgspec

from callimachus import core, sources
from callimachus.core import Header, Message
from callimachus.store import archive, index, tombstones, vectors
from callimachus.store.memberships import Team
from callimachus.upkeep.team import parcel
from callimachus.upkeep.team.parcel import Parcel, SharedMessage, SharedThread


def local_ids(member: str, threads: list[str]) -> list[str]:
    """The ids that a parcel's threads have here, and for every other teammate."""
    return [core.digest("team", member, threads[0], thread) for thread in threads]


def files_of(team: Team, member: str, received: Parcel) -> Iterator[tuple[str, bytes]]:
    """The id and the archive file of each thread in a parcel, less what the user has forgotten."""
    forgotten = tombstones.current()
    ids = local_ids(member, [thread.id for thread in received.threads])
    earlier: dict[str, str] = {}
    for id, sent in zip(ids, received.threads, strict=True):
        thread = parcel.made_safe(sent)
        header = _header(team, id, thread, parcel.plain_name(received.author) or f"teammate {member[:8]}")
        if earlier:
            header |= {"parent": earlier.get(thread.parent, ids[0]), "subagent": True}
        earlier[thread.id] = id
        messages = {message["id"]: message for message in (_message(team, id, each) for each in thread.messages)}
        erased = forgotten.erased(header, messages.values())
        if erased:
            header.pop("title", None)
        kept = [message for message in messages.values() if message["id"] not in erased]
        if kept and not forgotten.covers(header):
            yield id, archive.encode([archive.header_record(header), *kept])[0]


def _header(team: Team, id: str, thread: SharedThread, author: str) -> Header:
    """The thread is placed in this machine's checkout, whatever path it had for its author."""
    source = sources.SOURCES.get(thread.source)
    fields = {
        "id": id,
        "source": thread.source,
        "native_id": thread.native_id,
        "author": author,
        "shared_as": thread.id,
        "title": thread.title,
        "branch": thread.branch,
        "pull_request": thread.pull_request,
        "scripted": thread.scripted,
        "cwd": team.root,
        "root": team.root,
        "remote": team.remote,
        "first_commit": team.first_commit,
        "seen": core.to_millis(team.at),
        "reader": source and source.version,
        "redactor": index.REDACTOR,
    }
    return cast(Header, {name: value for name, value in fields.items() if value})


def _message(team: Team, thread: str, shared: SharedMessage) -> Message:
    message = cast(Message, msgspec.to_builtins(shared))
    message["id"] = core.digest(thread, shared.id)
    message["at"] = max(1, min(shared.at, core.now()))  # A date in the future would stay the newest for ever.
    message.setdefault("text", "")
    if shared.paths:
        message["paths"] = [f"{team.root}/{path}" for path in shared.paths]
    return message


def held(team: Team) -> set[str]:
    """The ids of the threads in a team's folder."""
    return {path.name.removesuffix(archive.SUFFIX) for path in team.folder.glob(f"*{archive.SUFFIX}")}


def change(team: Team, written: Mapping[str, bytes], removed: Set[str] = frozenset()) -> None:
    """Write and remove threads' files. The next pass indexes them, and scrubs the caches of any text that went."""
    if not written and not removed:
        return
    with core.lock("index", float("inf")), closing(index.open_index()) as db:
        gone = held(team) & {*written, *removed}
        archive.renew_generation()
        if gone:
            index.set_meta(db, "scrub", 1)
            db.executemany("UPDATE threads SET archived = NULL WHERE id = ?", [(id,) for id in gone])
            vectors.drop_threads(gone)
        for path in (path for id in gone for path in team.folder.glob(f"{id}{archive.SUFFIX}.*")):
            path.unlink()
        core.remove_drafts(team.folder)
        for id in removed:
            archive.path_of(id, team.name).unlink(missing_ok=True)
        for id, data in written.items():
            core.replace_file(archive.path_of(id, team.name), data)

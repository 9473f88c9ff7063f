"""What this machine keeps of a team, in team/<team>/ beside the teammates' threads.

The remote is the truth about what is shared. `team.json` only remembers what it held at the last sync, and `outbox/`
has what the user agreed to since. Neither is in a backup or in the user's own sync.
"""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from callimachus import core
from callimachus.store import archive

LOCK = "team"
TAKE_BACK = b""
"""The content of an outbox file that stands for taking its thread back."""
JOIN_AGAIN = "run `callimachus team join REMOTE` again in that project, which loses nothing"
"""The remedy for a `team.json` that cannot be read."""


class Seen(Struct):
    """One file of the remote, as it was when it was last read. It holds none of the file's text."""

    blob: str
    state: Literal["sound", "unusable", "other-project"]
    problem: str = ""
    threads: list[str] = []
    """The ids that its conversation and the subagents have for their author."""
    updated_at: int = 0
    is_received: bool = False


class Team(Struct):
    """A project's tie to a remote."""

    name: str
    """That of its folder."""
    url: str
    author: str
    member: str
    """Stands for the user in the names of their files. It is the same on each of their machines."""
    at: str
    root: str
    remote: str | None = None
    """The code's."""
    first_commit: str | None = None
    synced_at: str | None = None
    seen: dict[str, Seen] = {}
    """By the file's name."""
    v: int = core.FORMAT

    @property
    def folder(self) -> Path:
        return archive.teams_folder() / self.name

    def save(self) -> None:
        core.replace_file(self.folder / "team.json", msgspec.json.encode(self))

    def file_of(self, thread: str) -> str:
        """The name that one of the user's conversations has on the remote."""
        return f"{self.member}-{thread}.json"

    def shared(self) -> dict[str, Seen]:
        """By id, the user's conversations of this project that the remote held at the last sync."""
        own = {name: seen for name, seen in self.seen.items() if name.startswith(f"{self.member}-")}
        return {thread_in(name): seen for name, seen in own.items() if seen.state != "other-project"}

    def outbox(self) -> dict[str, bytes]:
        """By a conversation's id, the parcel that waits to be sent, or TAKE_BACK."""
        return {path.stem: path.read_bytes() for path in sorted(self.folder.glob("outbox/*.json"))}

    def post(self, thread: str, parcel: bytes) -> None:
        """Put a parcel, or TAKE_BACK, in the outbox, in place of what waited there for that conversation."""
        core.replace_file(self.folder / "outbox" / f"{thread}.json", parcel)

    def unpost(self, thread: str) -> None:
        """Drop what waits in the outbox for a conversation."""
        (self.folder / "outbox" / f"{thread}.json").unlink()

    def clear_outbox(self) -> None:
        for path in self.folder.glob("outbox/*"):
            path.unlink()


def member_in(name: str) -> str:
    """Whose a file of the remote is, by its name."""
    return name.partition("-")[0]


def thread_in(name: str) -> str:
    """The id that the conversation in a file of the remote has for its author."""
    return name.partition("-")[2].removesuffix(".json")


def _read(name: str) -> Team | None:
    path = archive.teams_folder() / name / "team.json"
    try:
        return msgspec.structs.replace(msgspec.json.decode(path.read_bytes(), type=Team), name=name)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def teams() -> list[Team]:
    """Every team that a project on this machine has joined."""
    return list(filter(None, map(_read, archive.teams())))


def unreadable() -> list[Path]:
    """The `team.json` of each team for which it is damaged or missing."""
    return [archive.teams_folder() / name / "team.json" for name in archive.teams() if not _read(name)]

"""The archive: archive/<machine>/<thread>.jsonl.gz, a row of gzip frames that only ever grows.

Frames are small, so the cache can point into one instead of holding a second copy of the text.

Teammates' threads are files of the same kind in team/<team>/. A team counts as one more machine here, but its folder is
outside archive/, so that no backup, sync or earlier release takes its threads for the user's own.
"""

import json
import os
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, cast

from callimachus import core
from callimachus.core import Header, Json, Message

SUFFIX = ".jsonl.gz"
TEAM = "team-"
"""Begins the name of a team's folder. No machine's name has a hyphen."""
_FRAME = 48_000
"""Bytes before compression. Deflate looks back 32 KB, so larger frames would save little."""
_READ_SIZE = 32_768
_FRAMES_KEPT = 100
_GZIP = 31
"""The value of zlib's `wbits` that means the gzip format."""
_MAGIC = b"\x1f\x8b\x08"


class Place(NamedTuple):
    """Where a record is among a thread's files."""

    machine: str
    frame: int
    """Where its frame starts in that machine's file."""
    line: int


class Stored:
    """A thread as the archive holds it, merged over every machine's file."""

    def __init__(self) -> None:
        self.header: Header = {}
        self.messages: dict[str, Message] = {}
        self.places: dict[str, Place] = {}
        self.unknown: list[Any] = []
        """Lines that this version does not understand, carried along when a file is rewritten."""
        self.sizes: dict[str, int] = {}
        """The size of each machine's file."""
        self.torn: dict[str, int] = {}
        """Where a file's last whole frame ends, if an unfinished one follows."""
        self.damaged: list[Path] = []
        self.redactors: set[int] = set()
        """The versions of the redactor that wrote to it."""
        self.later_format = False
        self.written = 0
        """When its latest header was written."""


def folder() -> Path:
    """The folder that holds every machine's archive."""
    return core.data_dir() / "archive"


def teams_folder() -> Path:
    """The folder that holds one for each team that was joined."""
    return core.data_dir() / "team"


def _folder_of(machine: str) -> str:
    return f"team/{machine}" if machine.startswith(TEAM) else f"archive/{machine}"


def path_of(thread: str, machine: str) -> Path:
    """One machine's file of a thread, which may not exist."""
    return core.data_dir().joinpath(f"{_folder_of(machine)}/{thread}{SUFFIX}")


def machines() -> list[str]:
    """The names of the machines that have files here, this one included, and of the teams."""
    return [name for name in _folders_in(folder()) if not name.startswith(TEAM)] + teams()


def teams() -> list[str]:
    """The names of the teams that have a folder here."""
    return [name for name in _folders_in(teams_folder()) if name.startswith(TEAM)]


def _folders_in(parent: Path) -> list[str]:
    try:
        return sorted(entry.name for entry in os.scandir(parent) if entry.is_dir())
    except FileNotFoundError:
        return []


def team_in(sizes: Iterable[str]) -> str | None:
    """The team that a thread came from, given the machines that have a file of it. None for one of the user's own."""
    return next((machine for machine in sizes if machine.startswith(TEAM)), None)


def sizes_of(thread: str) -> dict[str, int]:
    """The sizes of a thread's files, by machine."""
    sizes = {}
    for machine in machines():
        with suppress(FileNotFoundError, ValueError):
            sizes[machine] = os.stat(path_of(thread, machine)).st_size
    return sizes


def all_sizes() -> dict[str, dict[str, int]]:
    """The size of every file, by thread id and then by machine."""
    found: dict[str, dict[str, int]] = {}
    for machine in machines():
        for entry in os.scandir(core.data_dir() / _folder_of(machine)):
            if entry.name.endswith(SUFFIX):
                found.setdefault(entry.name.removesuffix(SUFFIX), {})[machine] = entry.stat().st_size
    return found


def generation() -> str:
    """A token that every writer renews before it writes. While it is the same, a cache need not check each file."""
    try:
        return (folder() / "generation").read_text("ascii", "replace")
    except OSError:
        return ""


def renew_generation() -> str:
    """Tell every cache that the archive is about to change, and return the new token."""
    token = os.urandom(8).hex()
    core.replace_file(folder() / "generation", token.encode())
    return token


def encode(records: Iterable[Any], machine: str = "", offset: int = 0) -> tuple[bytes, list[Place]]:
    """Compress records, of which the first is a header, into frames.

    Returns the bytes, and where each record will be once they are written at `offset` in the file of `machine`.
    """
    from msgspec.json import Encoder

    to_json = Encoder().encode
    version = {"v": core.FORMAT}
    lines = [record if isinstance(record, bytes) else to_json(version | record) for record in records]
    ends = list(accumulate(map(len, lines), initial=0))
    frames: list[bytes] = []
    places: list[Place] = []
    while (first := len(places)) < len(lines):
        held = lines[first : bisect_left(ends, ends[first] + _FRAME)]
        frames.append(zlib.compress(b"\n".join([*held, b""]), 2, _GZIP))
        places += [Place(machine, offset, line) for line in range(len(held))]
        offset += len(frames[-1])
    if len(frames) > 1:  # The header once more, so that damage to the first frame does not orphan the rest.
        frames.append(zlib.compress(lines[0] + b"\n", 2, _GZIP))
    return b"".join(frames), places


def _inflate(data: memoryview, offset: int) -> tuple[bytes, int]:
    """One frame's content and end. Raises EOFError if it is unfinished and zlib.error if it is damaged."""
    inflater, parts = zlib.decompressobj(_GZIP), []
    while not inflater.eof:
        if not (piece := data[offset : offset + _READ_SIZE]):
            raise EOFError
        parts.append(inflater.decompress(piece))
        offset += len(piece)
    return b"".join(parts), offset - len(inflater.unused_data)


def _frames(path: Path, data: bytes, stored: Stored) -> Iterator[tuple[int, bytes]]:
    """The offset and content of each sound frame. Damage and an unfinished tail are noted in `stored`."""
    machine, view = path.parent.name, memoryview(data)
    stored.sizes[machine] = len(data)
    offset, unfinished, damaged = 0, None, False
    while 0 <= offset < len(data):
        try:
            content, end = _inflate(view, offset)
        except (EOFError, zlib.error) as error:
            if unfinished is None:
                if isinstance(error, EOFError):
                    unfinished = offset
                else:
                    damaged = True
            offset = data.find(_MAGIC, offset + 1)
            continue
        if unfinished is not None:  # Only the last frame can be unfinished.
            damaged = True
        yield offset, content
        offset = end
    if damaged:
        stored.damaged.append(path)
    elif unfinished is not None:
        stored.torn[machine] = unfinished


def is_damaged(path: Path, data: bytes) -> bool:
    """Whether a file has a damaged frame, or no sound one. An unfinished last frame is not damage."""
    stored = Stored()
    sound = sum(1 for _ in _frames(path, data, stored))
    return bool(stored.damaged) or not sound


def sound_start(data: bytes) -> bytes:
    """A file up to its first frame that is damaged or unfinished."""
    end, view = 0, memoryview(data)
    with suppress(EOFError, zlib.error):
        while end < len(data):
            _, end = _inflate(view, end)
    return data[:end]


def _parse(content: bytes) -> list[Any]:
    lines = content.removesuffix(b"\n").split(b"\n")
    try:
        return list(json.loads(b"[" + b",".join(lines) + b"]"))
    except ValueError:
        return [_parse_line(line) for line in lines]


def _parse_line(line: bytes) -> Any:
    try:
        return json.loads(line)
    except ValueError:
        return line


def load(thread: str) -> Stored:
    """Read a thread from every machine's file. The result is empty if there is none."""
    paths = (path_of(thread, machine) for machine in machines())
    return merged((path, path.read_bytes()) for path in paths if path.exists())


def merged(contents: Iterable[tuple[Path, bytes]]) -> Stored:
    """Merge a thread's files by message id, in the order in which their records were written."""
    stored = Stored()
    by_time: dict[int, list[tuple[Place, Any]]] = {}
    for path, data in contents:
        machine = path.parent.name
        written = 0
        for offset, content in _frames(path, data, stored):
            for line, record in enumerate(_parse(content)):
                if isinstance(record, dict) and record.get("type") == "thread":
                    written = max(written, record.get("written", 0))
                by_time.setdefault(written, []).append((Place(machine, offset, line), record))
    for written in sorted(by_time):
        stored.written = written
        for place, record in by_time[written]:
            _merge(stored, place, record)
    return stored


def _merge(stored: Stored, place: Place, record: Any) -> None:
    if not isinstance(record, dict):
        stored.unknown.append(record if isinstance(record, bytes) else json.dumps(record).encode())
    elif record.get("v") != core.FORMAT:
        stored.later_format = True
        stored.unknown.append(record)
    elif record.get("type") == "thread":
        stored.redactors.add(record.get("redactor", 0))
        if "root" in record:  # The first release did not say when it saw the repository.
            stored.header.setdefault("seen", record.get("written", 0))
        stored.header.update(cast(Header, {k: v for k, v in record.items() if k not in ("v", "type", "written")}))
    elif record.get("type") == "order":
        stored.messages = {id: stored.messages[id] for id in record["ids"] if id in stored.messages} | stored.messages
    elif "role" in record and "id" in record:
        del record["v"]
        old = stored.messages.get(record["id"], {})
        if is_pending(record) and "output" in old and stored.places[record["id"]].machine != place.machine:
            return  # The call was finished on another machine.
        stored.messages[record["id"]] = cast(Message, record)
        stored.places[record["id"]] = place
    else:
        stored.unknown.append(record)


def is_pending(message: Mapping[str, Any]) -> bool:
    """Whether a message is a tool call whose output has not come yet."""
    return message["role"] == "tool" and "output" not in message


def set_aside(path: Path) -> None:
    """Copy a damaged file before it is replaced. Someone may yet get more out of it than we could."""
    core.replace_file(Path(f"{path}.damaged-{core.now()}"), path.read_bytes())


def header_record(header: Header) -> Json:
    """The record that opens each write to a thread."""
    return {"type": "thread", **header, "written": core.now()}


def remove(thread: str, keep: str = "") -> None:
    """Delete a thread's files, except the machine `keep`'s."""
    for machine in machines():
        if machine != keep:
            path_of(thread, machine).unlink(missing_ok=True)


def leftovers() -> dict[str, list[Path]]:
    """The damaged copies and unfinished drafts of the archive's files, by thread id."""
    found: dict[str, list[Path]] = {}
    for path in (*folder().glob(f"*/*{SUFFIX}.*"), *teams_folder().glob(f"*/*{SUFFIX}.*")):
        found.setdefault(path.name.partition(SUFFIX)[0].lstrip("."), []).append(path)
    return found


class MessageReader:
    """Fetches single messages by place, keeping the frames that it opened last."""

    def __init__(self) -> None:
        self._folder = str(core.data_dir())
        self._frames: dict[tuple[str, str, int], list[bytes]] = {}

    def message(self, thread: str, place: Place) -> Message | None:
        """The message at a place. None if the file is gone or damaged, which the next pass over it will report."""
        machine, frame, line = place
        key = (thread, machine, frame)
        try:
            if key not in self._frames:
                if len(self._frames) > _FRAMES_KEPT:
                    self._frames.clear()
                self._frames[key] = self._read(*key).split(b"\n")
            return cast(Message, json.loads(self._frames[key][line]))
        except (OSError, EOFError, zlib.error, ValueError, IndexError):
            return None

    def _read(self, thread: str, machine: str, offset: int) -> bytes:
        inflater, parts = zlib.decompressobj(_GZIP), []
        with open(os.path.join(self._folder, _folder_of(machine), thread + SUFFIX), "rb", buffering=0) as file:
            file.seek(offset)
            while not inflater.eof:
                if not (piece := file.read(_READ_SIZE)):
                    raise EOFError
                parts.append(inflater.decompress(piece))
        return b"".join(parts)

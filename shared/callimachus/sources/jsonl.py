"""Read JSON and JSON Lines as real agents write them: torn, huge, or with lone surrogates."""

from __future__ import annotations

import json
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import IO, Any, ClassVar, NamedTuple, TypedDict

from callimachus.core import Json, decode_text, encoding_of
from callimachus.sources.contract import Item, file_text
from callimachus.sources.transcript import WRONG_SHAPE, ReadAgain, Reading, Transcript

LONGEST_RECORD = 32 << 20
"""Bytes. Parsing takes about four times a record's size, and a pass must stay under 300 MB."""

MOST_VALUES = 3_000_000
"""The most values in one JSON text, since a value of three bytes can take seventy to hold.
A longer text, which some formats need, may have one value for every 16 bytes."""
UNPACKED_AT_LEAST = 128 << 20
UNPACKED_TIMES = 200
"""A zstd file is read up to this many times its size, on top of those bytes."""

_LINE_COST = 500
"""The least that a line counts for, since a few kilobytes can unpack to a billion empty ones."""
_CHECKED_BYTES = 1024
_LINE_FEED = ord("\n")

_RawLine = tuple[bytes | None, int, bool]
"""A line (None if it is too long), its size, and whether it has its line feed yet.
A bare tuple, because one is made for every line of every log."""


class _ResumePoint(NamedTuple):
    """Where the next reading of a log starts, and what it needs to know there. It is stored as a JSON list."""

    offset: int
    state: Json
    counts: tuple[Any, ...]
    """Of the reading: records, malformed, problem, unknown."""
    place: tuple[Any, ...]
    """Of the thread: native id, first folder, parent, current folder, time."""


class TooMuch(ValueError):
    """JSON that may be valid, but is past a limit."""


def _standard_decoder(data: bytes | str) -> Any:
    return json.loads(data)


@cache
def _decoder(shape: type | None) -> Callable[[bytes | str], Any]:
    try:
        import msgspec  # Not above: a search imports the readers only to list their files.
    except ImportError:  # A hook has to do without it.
        return _standard_decoder
    return msgspec.json.Decoder(shape or Any).decode


def members(names: str, **shaped: Any) -> type:
    """The shape of an object of which only some members are wanted. Any other value is still parsed, slowly."""
    return TypedDict("members", dict.fromkeys(names.split(), Any) | shaped, total=False)  # type: ignore[operator,no-any-return]


def loads(data: bytes | str, shape: type | None = None) -> Any:
    """Parse JSON or raise ValueError. Members that are not in `shape` may be skipped unbuilt."""
    if len(data) > MOST_VALUES and _values_in(data) > (most := max(MOST_VALUES, len(data) // 16)):
        raise TooMuch(f"holds over {most:,} values")
    try:
        try:
            return _decoder(shape)(data)
        except ValueError:
            # The standard parser is slower, but takes control characters and lone surrogates.
            text = data if isinstance(data, str) else decode_text(data, "replace")
            parsed = json.dumps(json.loads(text, strict=False), ensure_ascii=False)
            return json.loads(re.sub("[\ud800-\udfff]", "\ufffd", parsed))
    except RecursionError:
        raise TooMuch("is nested too deeply") from None


def _values_in(data: Any) -> int:
    return sum(map(data.count, ",[{" if isinstance(data, str) else b",[{"))


def _fault(error: ValueError) -> str:
    return str(error) if isinstance(error, TooMuch) else "is not JSON"


def embedded(value: Any) -> Any:
    """Parse a string that holds a JSON object or list; return anything else as it is."""
    if isinstance(value, str) and value[:1] in ("{", "["):
        try:
            return loads(value)
        except ValueError:
            pass
    return value


def load_file(path: str) -> Any:
    """Parse a JSON file. One caught half-written raises, which keeps its last reading."""
    try:
        return loads(file_text(path))
    except TooMuch as error:
        raise ValueError(f"it {error}") from None


def _open(path: str) -> IO[bytes]:
    if not path.endswith(".zst"):
        plain = open(path, "rb", buffering=1 << 18)  # noqa: SIM115 - the caller closes it
        if encoding_of(plain.read(2)) == "utf-16":
            plain.close()
            raise ValueError("it is UTF-16; save it again as UTF-8")
        plain.seek(0)
        return plain
    import io

    import zstandard

    file = open(path, "rb")  # noqa: SIM115 - closed with the stream
    return io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))


def _lines(file: IO[bytes], longest: int = 0) -> Iterator[_RawLine]:
    """Each line of a file, without ever holding more than `longest` bytes of one."""
    longest = longest or LONGEST_RECORD
    while line := file.readline(longest):
        size = len(line)
        if line[-1] == _LINE_FEED or size < longest:
            yield line, size, line[-1] == _LINE_FEED
            continue
        while (line := file.readline(1 << 20)) and line[-1] != _LINE_FEED:
            size += len(line)
        yield None, size + len(line), bool(line)


def _lines_of(path: str, file: IO[bytes], reading: Reading, longest: int = 0) -> Iterator[_RawLine]:
    lines = _lines(file, longest)
    return _until_damage(lines, os.path.getsize(path), reading) if path.endswith(".zst") else lines


def _until_damage(lines: Iterator[_RawLine], packed: int, reading: Reading) -> Iterator[_RawLine]:
    """A zstd file's lines, up to any damage and up to the limit on what a file of its size may unpack to."""
    from zstandard import ZstdError

    room = allowed = UNPACKED_AT_LEAST + UNPACKED_TIMES * packed
    try:
        for line, size, ended in lines:
            room -= max(len(line or b""), _LINE_COST)
            if room < 0:
                reading.skip(f"it unpacks to over {allowed >> 20} MB; to have the rest read, unpack it with zstd")
                return
            yield line, size, ended
    except ZstdError:
        reading.skip("its compression is damaged; the records before the damage were read")


def whole_lines(path: str, reading: Reading) -> Iterator[bytes]:
    """The lines of a JSON Lines file, unparsed. One that is too long is counted in `reading`."""
    with _open(path) as file:
        for number, (line, _, _) in enumerate(_lines_of(path, file, reading), 1):
            if line is None:
                reading.skip(f"line {number} is over {LONGEST_RECORD >> 20} MB")
            else:
                yield line


def records(path: str, reading: Reading, longest: int = 0) -> Iterator[Json]:
    """The objects of a JSON Lines file that has to be read whole. Broken lines are counted in `reading`."""
    with _open(path) as file:
        for number, (line, _, ended) in enumerate(_lines_of(path, file, reading, longest), 1):
            fault = f"is over {(longest or LONGEST_RECORD) >> 20} MB" if line is None else "is not a JSON object"
            try:
                record = None if line is None else loads(line)
            except ValueError as error:
                if not ended or not (line or b"").strip():
                    continue
                record, fault = None, _fault(error)
            if isinstance(record, dict):
                yield record
            else:
                reading.skip(f"line {number} {fault}")


def _checksum(file: IO[bytes], offset: int) -> int:
    """A checksum of both ends of what was read, which tells an appended file from a rewritten one."""
    file.seek(0)
    start = file.read(min(offset, _CHECKED_BYTES))
    file.seek(max(0, offset - _CHECKED_BYTES))
    return zlib.crc32(start + file.read(min(offset, _CHECKED_BYTES)))


class LogParser:
    """Base for formats that append one JSON object a line. It resumes where the last reading ended.

    A subclass keeps in `state` whatever later lines depend on. That is stored, so it must be JSON without
    conversation text, and its values are replaced, never changed in place. While `waiting` holds anything
    (a call without its result, say), the cursor stays back and those lines are read again next time.
    """

    source: ClassVar[str]
    shape: ClassVar[type | None] = None
    """The `members` that `feed` uses. Naming them spares building the rest."""

    def __init__(self, item: Item) -> None:
        self.item = item
        self.thread = Transcript(self.source)
        self.reading = Reading(self.thread)
        self.state: Json = {}
        self.waiting: set[str] = set()

    def feed(self, record: Json) -> None:
        """Add what one record holds to `thread`. A record of the wrong shape may simply raise."""
        raise NotImplementedError

    def is_noise(self, line: bytes) -> bool:
        """Whether a line can be told to be of no use without parsing it."""
        return False

    def holds_text(self) -> bool:
        """Whether text is kept back for later lines to decide on. Like `waiting`, that keeps the cursor back."""
        return False

    def finish(self) -> None:
        """Add whatever is known only after the last line."""

    def needs_earlier_lines(self) -> None:
        """Start again from the top, unless this reading began there."""
        if not self.reading.whole:
            raise ReadAgain

    @property
    def position(self) -> str:
        """An id for a record that has none."""
        return f"line-{self.reading.records}"

    @classmethod
    def read(cls, item: Item, cursor: Json | None) -> Reading:
        """Parse an item from its cursor, or from the start if it was rewritten or earlier lines are needed."""
        if cursor:
            try:
                return cls(item)._run(cursor)
            except ReadAgain:
                pass
        return cls(item)._run(None)

    @classmethod
    def read_end(cls, item: Item, most: int) -> Transcript:
        """Parse a plain log's first line, which may name its thread, and the lines in its last `most` bytes."""
        parser = cls(item)
        with _open(item.path) as file:
            for number, (line, _, ended) in enumerate(_lines(file)):
                if line and parser.is_noise(line):
                    parser.reading.records += 1
                else:
                    with suppress(ReadAgain):  # A rewind may reach back into the part that is skipped.
                        parser._take(line, ended)
                if number == 0 and item.size - most > file.tell():
                    file.seek(item.size - most)
        parser.finish()
        return parser.thread

    def _run(self, cursor: Json | None) -> Reading:
        reading, thread = self.reading, self.thread
        with _open(self.item.path) as file:
            offset = self._resume(file, cursor) if cursor else 0
            mark = self._resume_point(offset)
            for line, size, ended in _lines_of(self.item.path, file, reading):
                if ended and line and self.is_noise(line):
                    reading.records += 1
                else:
                    if not self.waiting and not self.holds_text():
                        mark = self._resume_point(offset)
                    self._take(line, ended)
                offset += size
                if not ended:
                    break
            else:
                if not self.waiting and not self.holds_text():
                    mark = self._resume_point(offset)
            if mark.offset and not self.item.path.endswith(".zst"):
                reading.cursor = {"mark": mark, "anchor": _checksum(file, mark.offset), "size": offset}
        self.finish()
        if not thread.header["native_id"]:
            reading.threads.remove(thread)
        return reading

    def _take(self, line: bytes | None, ended: bool) -> None:
        reading = self.reading
        try:
            record = None if line is None else loads(line, self.shape)
        except ValueError as error:
            reading.records += 1
            if ended and line and line.strip():  # Without its line feed, it is still being written.
                reading.skip(f"record {reading.records} {_fault(error)}")
            return
        if line is None:
            reading.records += 1
            reading.skip(f"record {reading.records} is over {LONGEST_RECORD >> 20} MB")
        else:
            self.accept(record)

    def accept(self, record: Any) -> None:
        """Feed one record. If it has the wrong shape, it costs only itself."""
        self.reading.records += 1
        try:
            if not isinstance(record, dict):
                raise TypeError
            self.feed(record)
        except WRONG_SHAPE:  # As `Reading.record`, which is too slow for every line of a log.
            self.reading.skip(f"record {self.reading.records} has an unexpected shape")

    def _resume_point(self, offset: int) -> _ResumePoint:
        reading, thread = self.reading, self.thread
        header = thread.header
        return _ResumePoint(
            offset,
            self.state.copy(),
            (reading.records, reading.malformed, reading.problem, {**reading.unknown}),
            (header["native_id"], header.get("cwd"), header.get("parent"), thread.cwd, thread.at),
        )

    def _resume(self, file: IO[bytes], cursor: Json) -> int:
        offset, self.state, counts, place = cursor["mark"]
        if self.item.size <= cursor["size"] or _checksum(file, offset) != cursor["anchor"]:
            raise ReadAgain
        reading, thread = self.reading, self.thread
        reading.whole = False
        reading.records, reading.malformed, reading.problem, unknown = counts
        reading.unknown = Counter(unknown)
        thread.header["native_id"], first_folder, parent, folder, thread.at = place
        thread.set_folder(first_folder)
        thread.set_folder(folder)
        if parent:
            thread.header["parent"] = parent
        return file.seek(offset)

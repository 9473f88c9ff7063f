"""Read JSON and JSON Lines as real agents write them: torn, huge, or with lone surrogates."""

from __future__ import annotations

import json
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from typing import IO, Any, ClassVar, TypedDict

from callimachus.core import Json, decode_text
from callimachus.sources.contract import Item
from callimachus.sources.transcript import WRONG_SHAPE, ReadAgain, Reading, Transcript

LONGEST_RECORD = 32 << 20
"""Bytes. Parsing takes about four times a record's size, and a pass must stay under 300 MB."""

_ANCHOR = 1024


@cache
def _decoder(keys: tuple[str, ...]) -> Callable[[bytes | str], Any]:
    import msgspec  # Not above: a search imports the readers only to list their files.

    if not keys:
        return msgspec.json.decode
    shape = TypedDict("shape", dict.fromkeys(keys, Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(shape).decode


def loads(data: bytes | str, keys: tuple[str, ...] = ()) -> Any:
    """Parse JSON or raise ValueError. With `keys`, an object's other members may be skipped unbuilt."""
    try:
        try:
            return _decoder(keys)(data)
        except ValueError:
            text = data if isinstance(data, str) else data.decode("utf-8-sig", "replace")
            mended = json.dumps(json.loads(text, strict=False), ensure_ascii=False)
            return json.loads(re.sub("[\ud800-\udfff]", "\ufffd", mended))
    except RecursionError:
        raise ValueError("nested too deeply") from None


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
    with open(path, "rb") as file:
        return loads(decode_text(file.read()))


def _open(path: str) -> IO[bytes]:
    if not path.endswith(".zst"):
        return open(path, "rb", buffering=1 << 18)
    import io

    import zstandard

    file = open(path, "rb")  # noqa: SIM115 - closed with the stream
    return io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))


def _lines(file: IO[bytes], longest: int = 0) -> Iterator[tuple[bytes | None, int, bool]]:
    """Each line (None if it is too long), its size, and whether it has its line feed yet."""
    longest = longest or LONGEST_RECORD
    while line := file.readline(longest):
        size = len(line)
        if line[-1] == 10 or size < longest:
            yield line, size, line[-1] == 10
            continue
        while (line := file.readline(1 << 20)) and line[-1] != 10:
            size += len(line)
        yield None, size + len(line), bool(line)


def records(path: str, reading: Reading, longest: int = 0) -> Iterator[Json]:
    """The objects of a JSON Lines file that has to be read whole. Broken lines are counted in `reading`."""
    with _open(path) as file:
        for number, (line, _, ended) in enumerate(_lines(file, longest), 1):
            try:
                record = None if line is None else loads(line)
            except ValueError:
                if not ended or not (line or b"").strip():
                    continue
                record = None
            if isinstance(record, dict):
                yield record
            else:
                reading.skip(f"line {number} is {'too long' if line is None else 'not a JSON object'}")


def _anchor(file: IO[bytes], offset: int) -> int:
    """A checksum of both ends of what was read, which tells an appended file from a rewritten one."""
    file.seek(0)
    start = file.read(min(offset, _ANCHOR))
    file.seek(max(0, offset - _ANCHOR))
    return zlib.crc32(start + file.read(min(offset, _ANCHOR)))


class LogParser:
    """Base for formats that append one JSON object a line. It resumes where the last reading ended.

    A subclass keeps in `state` whatever later lines depend on. That is stored, so it must be JSON without
    conversation text, and its values are replaced, never changed in place. While `waiting` holds anything
    (a call without its result, say), the cursor stays back and those lines are read again next time.
    """

    source: ClassVar[str]
    keys: ClassVar[tuple[str, ...]] = ()
    """The top-level members that `feed` uses. Naming them spares building the rest."""

    def __init__(self, item: Item) -> None:
        self.item = item
        self.thread = Transcript(self.source)
        self.reading = Reading(self.thread)
        self.state: Json = {}
        self.waiting: set[str] = set()

    def feed(self, record: Json) -> None:
        raise NotImplementedError

    def is_noise(self, line: bytes) -> bool:
        """Whether a line can be told to be of no use without parsing it."""
        return False

    def finish(self) -> None:
        """Called after the last line."""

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
        if cursor:
            try:
                return cls(item)._run(cursor)
            except ReadAgain:
                pass
        return cls(item)._run(None)

    def _run(self, cursor: Json | None) -> Reading:
        reading, thread = self.reading, self.thread
        with _open(self.item.path) as file:
            offset = self._resume(file, cursor) if cursor else 0
            mark = self._mark(offset)
            for line, size, ended in _lines(file):
                if not self.waiting:
                    mark = self._mark(offset)
                self._take(line, ended)
                offset += size
                if not ended:
                    break
            else:
                if not self.waiting:
                    mark = self._mark(offset)
            if mark[0] and not self.item.path.endswith(".zst"):
                reading.cursor = {"mark": mark, "anchor": _anchor(file, mark[0]), "size": offset}
        self.finish()
        if not thread.header["native_id"]:
            reading.threads.remove(thread)
        return reading

    def _take(self, line: bytes | None, ended: bool) -> None:
        reading = self.reading
        if line and self.is_noise(line):
            reading.records += 1
            return
        try:
            record = None if line is None else loads(line, self.keys)
        except ValueError:
            reading.records += 1
            if ended and line and line.strip():  # Without its line feed, it is still being written.
                reading.skip(f"record {reading.records} is not JSON")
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

    def _mark(self, offset: int) -> tuple[Any, ...]:
        reading, thread = self.reading, self.thread
        header = thread.header
        return (
            offset,
            self.state.copy(),
            (reading.records, reading.malformed, reading.problem, dict(reading.unknown)),
            (header["native_id"], header.get("cwd"), header.get("parent"), thread.cwd, thread.at),
        )

    def _resume(self, file: IO[bytes], cursor: Json) -> int:
        offset, self.state, counts, place = cursor["mark"]
        if self.item.size <= cursor["size"] or _anchor(file, offset) != cursor["anchor"]:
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

"""Open a claude.ai or ChatGPT export: a zip, its folder, or its JSON. It is read a conversation at a time."""

from __future__ import annotations

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from callimachus import core
from callimachus.sources import chatgpt, claude_ai
from callimachus.sources.jsonl import loads
from callimachus.sources.transcript import Reading, Transcript

LARGEST_EXPORT = 8 << 30
"""Bytes of JSON, unzipped."""
LARGEST_CONVERSATION = 64 << 20
_NAME = r"(?:.*/)?conversations(?:-\d+)?\.json"
_AGAIN = "download the export again"


def threads(path: Path, reading: Reading) -> Iterator[Transcript]:
    """Yield a thread for each conversation. One of neither format is counted in `reading` and skipped.

    Raises Failure if the export is missing, cut off or too large. The threads before that point have been yielded.
    """
    try:
        for file in _files(path):
            encoding = core.encoding_of(file.read(2))
            file.seek(0)
            for conversation in _elements(io.TextIOWrapper(file, encoding), path):
                with reading.record():
                    yield _convert(conversation, reading)
    except UnicodeError:
        raise core.Failure(f"{path} is not UTF-8 text", "give the export as it was downloaded") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise core.Failure(f"{path} cannot be unzipped ({error})", _AGAIN) from None


def _convert(conversation: Any, reading: Reading) -> Transcript:
    if claude_ai.MARK in conversation:
        thread = claude_ai.convert(conversation, reading)
    elif chatgpt.MARK in conversation:
        thread = chatgpt.convert(conversation, reading)
    else:
        raise ValueError("it is of neither format")
    if not thread.header["native_id"]:
        raise ValueError("it has no id")
    return thread


def _files(path: Path) -> Iterator[IO[bytes]]:
    """Open each conversations.json or conversations-NNN.json of an export in turn."""
    missing = core.Failure(f"{path} holds no conversations.json", "give a claude.ai or ChatGPT data export")
    if not path.exists():
        raise core.Failure(f"there is no file {path}", "give the export's zip, its folder or its conversations.json")
    if path.is_file() and (path.suffix.lower() == ".zip" or zipfile.is_zipfile(path)):
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if re.fullmatch(_NAME, member.filename)]
            if sum(member.file_size for member in members) > LARGEST_EXPORT:
                raise core.Failure(f"{path} unzips to over {LARGEST_EXPORT >> 30} GB", "import its files one by one")
            if not members:
                raise missing
            yield from map(archive.open, members)
        return
    paths = [path] if path.is_file() else sorted(inner for inner in path.iterdir() if re.fullmatch(_NAME, inner.name))
    if not paths:
        raise missing
    for inner in paths:
        with inner.open("rb") as file:
            yield file


def _elements(file: IO[str], path: Path) -> Iterator[Any]:
    """Parse the conversations of one array one by one, since it can be gigabytes on a single line.

    A streaming library such as ijson does not do: its fast parser stops at, or garbles, the lone surrogates that
    exports can hold, and it sets no limit on the size of one element.
    """
    text, decoder = file.read(1 << 20), json.JSONDecoder(strict=False)
    opening = re.match(r'\s*(?:\{\s*"conversations"\s*:\s*)?\[|\s*(?=\{)', text)
    if not opening:
        raise core.Failure(f"{path} is not a JSON list of conversations", "give a claude.ai or ChatGPT data export")
    position, gap, count = opening.end(), re.compile(r"[\s,]*"), 0
    while True:
        position = found.end() if (found := gap.match(text, position)) else position
        if text[position : position + 1] == "]":
            return
        try:
            value, end = decoder.raw_decode(text, position)
        except (ValueError, RecursionError):
            # The conversation is probably not all here yet. Doubling the text keeps the retries few.
            text, position = text[position:], 0
            more = file.read(max(len(text), 1 << 20)) if len(text) <= LARGEST_CONVERSATION else ""
            if not more and not text and "[" not in opening[0]:  # Bare objects have no closing bracket.
                return
            if not more:
                cause = f"is cut off, is not JSON, or is over {LARGEST_CONVERSATION >> 20} MB"
                raise core.Failure(
                    f"conversation {count + 1} of {path} {cause}; those before it were read", _AGAIN
                ) from None
            text += more
            continue
        count += 1
        raw, position = text[position:end], end
        yield loads(raw) if "\\ud" in raw or "\\uD" in raw else value  # `loads` replaces lone surrogates.

"""A running conversation as it stands now, which the background pass may not have reached yet."""

import os
from contextlib import suppress

from callimachus import sources
from callimachus.core import Header, Message
from callimachus.sources.contract import file_item
from callimachus.sources.transcript import Transcript
from callimachus.store import archive, tombstones
from callimachus.threads import exclusion

MOST_BYTES = 24 << 20
"""Of a transcript. A hook can parse that much well within its deadline."""


def messages(source: str, thread: str, transcript: str = "") -> list[Message]:
    """A thread's messages from its transcript, and from the archive as far as the transcript cannot give them.

    What is excluded, forgotten or rewound is left out. Text from the transcript is not redacted yet.
    """
    forgotten = tombstones.current()
    is_whole = os.path.isfile(transcript) and os.path.getsize(transcript) <= MOST_BYTES
    # A tombstone may name a message by its line, which is not known when only the end is read.
    live = _read(source, transcript) if is_whole or thread not in forgotten.threads else None
    if live and live.id != thread:
        live = None
    stored = archive.Stored() if live and is_whole else archive.load(thread)
    header: Header = {"source": source, **stored.header, **(live.header if live else {}), "id": thread}
    if forgotten.covers(header) or exclusion.is_excluded(header):
        return []
    latest = list(live.messages.values()) if live else []
    since = next((message["at"] for message in latest if "at" in message), float("inf"))
    found = [message for message in stored.messages.values() if message.get("at", 0) < since] + latest
    erased = forgotten.erased(header, found, stored.messages)
    return [m for m in found if m["id"] not in erased and not m.get("abandoned") and not m.get("sidechain")]


def _read(source: str, path: str) -> Transcript | None:
    known = sources.SOURCES.get(source)
    if not known or not hasattr(known.reader, "read_end"):
        return None
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            return known.reader.read_end(file_item(path), MOST_BYTES)
    return None

"""Codex: rollouts under sessions/ and archived_sessions/, plain or zstd. The parser is loaded only to read one."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import apsw

from callimachus import core
from callimachus.core import Json, Message
from callimachus.sources import sqlite
from callimachus.sources.contract import FolderMarks, Item, walk
from callimachus.sources.values import as_dict, as_text

if TYPE_CHECKING:
    from callimachus.sources.transcript import Reading, Transcript

_ID_IN_NAME = slice(28, 64)
"""The id follows "rollout-<time>-"."""


def find(roots: list[str]) -> list[Item]:
    """List every rollout. Its hint is its title, if Codex keeps one elsewhere."""
    return find_changed(roots, FolderMarks())


def find_changed(roots: list[str], marks: FolderMarks) -> list[Item]:
    """List the rollouts of the folders in which a file or a title has changed."""
    return [item for root in roots for item in _rollouts(root, marks)]


def _rollouts(root: str, marks: FolderMarks) -> Iterator[Item]:
    def title_of(name: str) -> str:
        return titles.get(name[_ID_IN_NAME], "")

    def is_rollout(name: str) -> bool:
        return name.startswith("rollout-") and name.endswith((".jsonl", ".jsonl.zst", ".json"))

    # An extra root may name the sessions folder itself.
    named_itself = os.path.basename(root) in ("sessions", "archived_sessions")
    folders = [root] if named_itself else [os.path.join(root, name) for name in ("sessions", "archived_sessions")]
    titles = _titles(root) if any(map(os.path.isdir, folders)) else {}
    found = (walk(folder, is_rollout, marks=marks, note_of=title_of if titles else None) for folder in folders)
    items = {item.path: item for some in found for item in some}
    for path, item in items.items():
        if path.endswith(".zst") and path[:-4] in items:
            continue
        if title := title_of(path.rpartition(os.sep)[2]):
            yield item._replace(stamp=f"{item.stamp}:{zlib.crc32(title.encode())}", hint=title)
        else:
            yield item


def _titles(root: str) -> dict[str, str]:
    """Each thread's title by its id, from Codex's index and database. A store that cannot be read gives none."""
    titles: dict[str, str] = {}
    with suppress(OSError), open(os.path.join(root, "session_index.jsonl"), "rb") as file:
        for line in file:
            with suppress(ValueError, RecursionError):
                entry = as_dict(json.loads(core.decode_text(line, "replace"), strict=False))
                titles[as_text(entry.get("id"))] = _whole(as_text(entry.get("thread_name")))
    stores = []
    with suppress(OSError):
        stores = [name for name in os.listdir(root) if name.startswith("state_") and name.endswith(".sqlite")]
    if stores:
        newest = os.path.join(root, max(stores, key=lambda name: (len(name), name)))
        with suppress(apsw.Error, UnicodeError), sqlite.opened(newest) as db:
            columns = sqlite.columns(db, "threads")
            # Until a thread is named, its title is only its first prompt again.
            named = " AND title IS NOT first_user_message" if "first_user_message" in columns else ""
            if "title" in columns:
                rows = db.execute(f"SELECT id, title FROM threads WHERE length(title) BETWEEN 1 AND 200{named}")
                titles = {id: as_text(title) for id, title in rows} | titles
            if "name" in columns:
                titles |= {id: as_text(name) for id, name in db.execute("SELECT id, name FROM threads") if name}
    return titles


def _whole(title: str) -> str:
    """JSON can spell half a character, which cannot be stored."""
    return title if title.isascii() else title.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def read(item: Item, cursor: Json | None) -> Reading:
    """Read a rollout, from the cursor on if it was only appended to."""
    from callimachus.sources.codex import rollout

    return rollout.read(item, cursor)


def read_end(item: Item, most_bytes: int) -> Transcript:
    """The end of a running conversation's log."""
    from callimachus.sources.codex.rollout import Rollout

    return Rollout.read_end(item, most_bytes)


def reclassify(messages: list[Message]) -> Iterable[Message]:
    """Correct a thread that an older reader archived."""
    from callimachus.sources import codex_input

    return codex_input.reclassify(messages)


def can_reopen(path: str) -> bool:
    """Codex cannot resume the JSON files of its first, TypeScript version."""
    return not path.endswith(".json")

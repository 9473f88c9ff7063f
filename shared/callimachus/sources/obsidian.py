"""An Obsidian vault, read only if the setting `roots.obsidian` names it. Each note is a thread of one message."""

from __future__ import annotations

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from callimachus import core
from callimachus.core import Json
from callimachus.sources.contract import Item, file_text, walk
from callimachus.sources.front_matter import front_matter
from callimachus.sources.transcript import Reading, Transcript
from callimachus.text import page_hash

LARGEST_NOTE = 8 << 20


def find(roots: list[str]) -> Iterator[Item]:
    """List the notes that the setting `obsidian.exclude` does not match. Each hint is the note's vault."""
    excluded = [pattern.replace("\\", "/").strip("/") for pattern in core.setting("obsidian.exclude")]
    for vault in roots:
        for item in walk(vault, lambda name: name.endswith(".md"), skip=(".obsidian", ".trash", ".git")):
            inside = item.path[len(vault) :].replace(os.sep, "/")
            if not any(fnmatchcase(f"{inside}/", f"*/{pattern}/*") for pattern in excluded):
                yield item._replace(hint=vault)


def read(item: Item, cursor: Json | None) -> Reading:
    """Make a thread of a note. A page that Callimachus exported is left out, since its thread is indexed already."""
    path = Path(item.path)
    note = Transcript("obsidian", item.path)
    if page_hash.is_ours(path):
        return Reading(note)  # With no message, which also drops a note that used to be at this path.
    fields, body = front_matter(file_text(item.path, LARGEST_NOTE))
    note.set_time(path.stat().st_mtime)
    note.set_folder(item.hint)
    note.describe(title=fields.get("title") or path.stem)
    labels = " ".join(filter(None, (fields.get("aliases"), fields.get("tags"))))
    note.answer("note", f"{body}\n\n{labels}".strip() or path.stem, kind="note")
    return Reading(note)

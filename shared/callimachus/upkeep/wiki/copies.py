"""What forgetting means for the pages that we have written."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import closing

from callimachus import core
from callimachus.store import export_log, index
from callimachus.text import page_hash
from callimachus.upkeep.wiki import auto_update, folder


def of_threads(ids: Collection[str]) -> list[str]:
    """The exports and wiki pages that hold or cite these threads, and that forgetting will not change."""
    return _holding([*ids, *(f"thread {id[:8]}" for id in ids)])


def of_fact(id: str, text: str) -> list[str]:
    """The exports and wiki pages that hold a fact, and that forgetting will not change."""
    return _holding([f"fact {id[:8]}", text])


def _holding(phrases: list[str]) -> list[str]:
    """The pages that hold any of the phrases and will stay as they are: all but the kept wiki's unedited ones."""
    paths, updated_wiki = list(export_log.exports()), auto_update.location()
    for wiki in export_log.wikis():
        for name, path in folder.possible_pages(wiki).items():
            if wiki != updated_wiki or folder.inspect(wiki, name)[0] is not page_hash.State.INTACT:
                paths.append(path)
    texts = ((path, page_hash.text_at(path)) for path in dict.fromkeys(paths))
    return [str(path) for path, text in texts if any(phrase in text for phrase in phrases)]


def update_kept() -> str | None:
    """Update the wiki that wiki.folder names, after an erasure. A failure is returned as text and not raised, because
    the erasure itself is done and must not seem to have failed."""
    if not core.setting("wiki.folder"):
        return None
    try:
        with closing(index.open_index()) as db:
            auto_update.update(db)
    except (core.Failure, OSError) as error:
        return str(error)
    return None

"""What forgetting means for the pages that we have written."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import closing

from callimachus import core
from callimachus.store import export_log, index
from callimachus.text import page_hash
from callimachus.upkeep.wiki import auto_update, folder

_THREAD_ID = re.compile(r"thread [0-9a-f]{8}|(?<![0-9a-f])[0-9a-f]{16}")


def of_threads(ids: Collection[str], facts: dict[str, str]) -> list[str]:
    """The exports and wiki pages that hold or cite these threads or facts, and that forgetting will not change.

    `facts` has each fact's text by its id.
    """
    cited = {*ids, *(f"thread {id[:8]}" for id in ids)}
    phrases = [*facts.values(), *(f"fact {id[:8]}" for id in facts)]
    return [
        path
        for path, text in _lasting_pages()
        if not cited.isdisjoint(_THREAD_ID.findall(text)) or any(phrase in text for phrase in phrases)
    ]


def of_fact(id: str, text: str) -> list[str]:
    """The exports and wiki pages that hold a fact, and that forgetting will not change."""
    return of_threads((), {id: text})


def _lasting_pages() -> Iterator[tuple[str, str]]:
    """The path and the text of each page that will stay as it is: all but the kept wiki's unedited ones."""
    paths, updated_wiki = list(export_log.exports()), auto_update.location()
    for wiki in export_log.wikis():
        for name, path in folder.possible_pages(wiki).items():
            if wiki != updated_wiki or folder.inspect(wiki, name)[0] is not page_hash.State.INTACT:
                paths.append(path)
    return ((str(path), page_hash.text_at(path)) for path in dict.fromkeys(paths))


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

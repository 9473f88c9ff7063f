"""What forgetting means for the pages that we have written."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import closing

from callimachus import core
from callimachus.store import export_log, index
from callimachus.text import page_hash
from callimachus.upkeep.wiki import folder, kept


def of_threads(ids: Collection[str]) -> list[str]:
    return _holding([*ids, *(f"thread {id[:8]}" for id in ids)])


def of_fact(id: str, text: str) -> list[str]:
    return _holding([f"fact {id[:8]}", text])


def _holding(signs: list[str]) -> list[str]:
    """The pages that hold any of the signs and will stay as they are: all but the kept wiki's unedited ones."""
    paths, followed = list(export_log.exports()), kept.location()
    for wiki in export_log.wikis():
        for name, path in folder.possible_pages(wiki).items():
            if wiki != followed or folder.inspect(wiki, name)[0] is not page_hash.State.INTACT:
                paths.append(path)
    texts = ((path, page_hash.text_at(path)) for path in dict.fromkeys(paths))
    return [str(path) for path, text in texts if any(sign in text for sign in signs)]


def update_kept() -> str | None:
    """Says why, if the kept wiki could not follow. The erasure itself is done by then, and must not seem to fail."""
    if not core.setting("wiki.folder"):
        return None
    try:
        with closing(index.open_index()) as db:
            kept.update(db)
    except (core.Failure, OSError) as error:
        return str(error)
    return None

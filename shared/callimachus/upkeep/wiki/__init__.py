"""Memory and threads as Markdown files outside our own folders. docs/wiki.md gives the layout and the rules.

`contents` collects what is shown, `topics` groups it, `pages` words it and `folder` writes it; `export` does one
thread. `markup` makes text harmless, `auto_update` follows the setting wiki.folder, and `copies` finds the pages that
hold something that is being forgotten.
"""

from __future__ import annotations

from callimachus import core
from callimachus.store.index import Db


def keep_up_to_date(db: Db) -> None:
    """Update the wiki that wiki.folder names, if any. A folder that cannot be written is logged, so that it stops no
    other work."""
    if not core.setting("wiki.folder"):
        return
    from callimachus.store import worker_flags
    from callimachus.upkeep.wiki import auto_update

    try:
        auto_update.update(db)
    except (core.Failure, OSError) as error:
        worker_flags.log("wiki", type(error).__name__, str(error))

"""Memory and threads as Markdown files outside our own folders. docs/wiki.md gives the layout and the rules.

`contents` collects what is shown, `topics` groups it, `pages` words it and `folder` writes it; `export` does one
thread. `markup` makes text harmless, `seal` tells our pages from other files, `places` remembers where we wrote, and
`kept` follows the setting wiki.folder.
"""

from __future__ import annotations

from callimachus import core
from callimachus.store.index import Db


def keep_up_to_date(db: Db) -> None:
    """For the background pass. A folder that cannot be written is logged, so that it stops no other work."""
    if not core.setting("wiki.folder"):
        return
    from callimachus.store import worker_flags
    from callimachus.upkeep.wiki import kept

    try:
        kept.update(db)
    except (core.Failure, OSError) as error:
        worker_flags.log("wiki", type(error).__name__, str(error))

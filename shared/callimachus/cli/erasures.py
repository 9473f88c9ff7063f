"""How `forget`, `restore` and `sync` show what is erased."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from callimachus.cli import style

if TYPE_CHECKING:
    from callimachus.upkeep.erasures.reach import Erasure
    from callimachus.upkeep.erasures.received import Forgetting


def erasure_line(erasure: Erasure) -> str:
    """A thread, and how much of it goes."""
    extent = ("all " if erasure["whole"] else "only ") + style.counted(erasure["messages"], "message")
    if erasure["excluded"]:
        extent += ", excluded"
    if erasure["author"]:
        extent += f", shared by {style.one_line(erasure['author'])}"
    room = max(20, min(70, style.width() - style.MARGIN - len(extent) - 4))
    return f"{style.short(erasure['id'])}  {style.one_line(erasure['title'], room)}  {style.dim(extent)}"


def received_lines(forgotten: Forgetting) -> Iterator[str]:
    """What a restore or a sync erased because it was forgotten elsewhere, and what waits for the user's word."""
    if forgotten["threads"] or forgotten["facts"] or forgotten["purposes"]:
        yield "\nErased here, since it was forgotten elsewhere:"
        yield from (f"  {erasure_line(erasure)}" for erasure in forgotten["threads"])
        yield from (f"  {style.short(id)}  {style.dim('fact')}" for id in forgotten["facts"])
        yield from (f"  the purpose of {style.one_line(style.home_relative(root))}" for root in forgotten["purposes"])
    for spared in forgotten["spared"]:
        yield "\nThese have messages from a time that was forgotten without seeing them, so they were kept:"
        yield from (f"  {erasure_line(erasure)}" for erasure in spared["threads"])
        yield f"To erase those messages too, run `{style.clean(spared['command'])}`."

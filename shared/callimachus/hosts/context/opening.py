"""Decide what a conversation is told at its start: the briefing, only what its instruction file lacks, or nothing."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from callimachus import core
from callimachus.hosts.agents.contract import Host
from callimachus.hosts.context import briefing, muting, news
from callimachus.memory import scope
from callimachus.text.frame import BLOCK_END, BLOCK_START

_MOST_BYTES_READ = 1 << 20


class Opening(NamedTuple):
    context: str
    why_not: str | None
    """Why the context is empty, if it is."""
    ids: Sequence[str] = ()
    is_new_here: bool = False
    """Whether a briefing was due and there was nothing to put in it."""


def compose(host: Host, cwd: str, cause: str, thread: str | None) -> Opening:
    """What a conversation that starts in a folder is told. `cause` is the host's word for why it starts."""
    if cause in ("resume", "fork"):
        return Opening("", "a resumed conversation has its briefing already")
    here = scope.at(cwd)
    if why_not := muting.why_silent(here):
        return Opening("", why_not)
    if thread and cause != "compact":
        news.start_from_now(here, thread)
    if here.top and (loaded := _loaded_block(host, here.top)):
        file, block = loaded
        context, ids = briefing.beside_block(here, host.name, thread, block, compacted=cause == "compact")
        why_not = f"{host.name} already loads the managed block in {file}"
    else:
        context, ids = briefing.compose(here, host.name, thread, compacted=cause == "compact")
        why_not = f"{here.root} has no facts and no indexed threads yet"
    return Opening(context, None if context else why_not, ids, is_new_here=not context)


def _loaded_block(host: Host, top: str) -> tuple[str, str] | None:
    """The file through which the host already gives the model our managed block, and the block."""
    names = list(host.instruction_files)
    for name in names:
        path = os.path.join(top, name)
        if not os.path.isfile(path):
            continue
        with open(path, "rb") as file:
            text = "\n" + core.decode_text(file.read(_MOST_BYTES_READ), "replace")
        if from_block := text.partition(f"\n{BLOCK_START}")[2]:
            return name, from_block.partition(BLOCK_END)[0]
        if ("@AGENTS.md" in text or "@./AGENTS.md" in text) and "AGENTS.md" not in names:
            names.append("AGENTS.md")  # This file imports that one, so the loop goes on to it.
    return None

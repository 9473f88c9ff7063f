"""Decide what a conversation is told at its start: the briefing, only what its instruction file lacks, or nothing."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from callimachus import core
from callimachus.hosts.agents.contract import Host
from callimachus.hosts.context import briefing, muting, news, rules
from callimachus.hosts.context.page import MOST_BYTES, Page
from callimachus.memory import scope
from callimachus.memory.scope import Scope
from callimachus.text.frame import BLOCK_END, BLOCK_START

_MOST_BYTES_READ = 1 << 20


class Opening(NamedTuple):
    context: str
    why_not: str | None = None
    """Why the context is empty, if that is not for lack of anything to say."""
    ids: Sequence[str] = ()
    is_new_here: bool = False
    """Whether a briefing was due and there was nothing to put in it."""
    request: str = ""
    """The line that asks the agent to record rules."""

    def whole(self) -> str:
        """All that the agent is sent."""
        return f"{self.context}\n{self.request}".strip()


def compose(host: Host, cwd: str, cause: str, thread: str | None, transcript: str = "") -> Opening:
    """What a conversation that starts in a folder is told. `cause` is the host's word for why it starts."""
    if cause in ("resume", "fork"):
        return Opening("", "a resumed conversation has its briefing already")
    here = scope.at(cwd)
    why_not = muting.why_silent(here)
    if thread and cause != "compact" and (not why_not or muting.is_muted(here)):
        news.start_from_now(here, thread)  # What is recorded while the project is muted is news afterwards.
    if why_not:
        return Opening("", why_not)
    if cause == "compact":
        return _after_compaction(host, here, thread, transcript)
    return briefing_for(host, here, thread)


def briefing_for(host: Host, here: Scope, thread: str | None, facts_page: Page | None = None) -> Opening:
    """The briefing, or what the host's instruction file lacks of it. Given `facts_page`, it has the facts alone."""
    size = core.setting("briefing.size")
    request = rules.REQUEST if len(rules.REQUEST) <= size and not facts_page else ""
    taken = len(request) + 1
    page = facts_page or Page(size - taken, MOST_BYTES - taken)
    why_not = None
    if here.top and (loaded := _loaded_block(host, here.top)):
        file, block = loaded
        context, ids = briefing.beside_block(here, host.name, thread, block, page, with_history=not facts_page)
        why_not = f"{host.name} already loads the managed block in {file}"
    else:
        context, ids = briefing.compose(here, host.name, thread, page, with_history=not facts_page)
    return Opening(
        context, None if context else why_not, ids, is_new_here=not context and not facts_page, request=request
    )


def _after_compaction(host: Host, here: Scope, thread: str | None, transcript: str) -> Opening:
    """The packet in up to three quarters of a briefing's room, and then the facts in up to half of it."""
    size = core.setting("briefing.size")
    kept = _packet(host, thread, transcript, size * 3 // 4) if thread and size else ""
    page = Page(min(size // 2, size - len(kept) - 1), MOST_BYTES - len(kept.encode()) - 1)
    facts = briefing_for(host, here, thread, page)
    return facts._replace(context=f"{kept}\n{facts.context}".strip())


def _packet(host: Host, thread: str, transcript: str, size: int) -> str:
    from callimachus.hosts.context import live_thread, packet
    from callimachus.store import worker_flags
    from callimachus.threads import snapshots

    try:
        messages = live_thread.messages(host.name, thread, transcript)
        snapshot = next((record["id"] for record in snapshots.records() if record["thread"] == thread), None)
        return packet.compose(messages, packet.AFTER_COMPACTION, snapshot, size, MOST_BYTES * 3 // 4)
    except Exception as error:  # The facts must still go.
        worker_flags.log(host.name, type(error).__name__, str(error))
        return ""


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

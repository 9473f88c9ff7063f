"""Facts that came into force after a conversation began. Each reaches it once, at a prompt."""

from __future__ import annotations

from callimachus import core
from callimachus.hosts.context import sessions
from callimachus.memory import render, view
from callimachus.memory.model import DISTILLED
from callimachus.memory.scope import Scope
from callimachus.text import frame

_KNOWN = "known facts"
_SIZE = 900
_TIMEOUT = 0.3


def start_from_now(scope: Scope, thread: str) -> None:
    with view.opened(scope, _TIMEOUT) as memory:
        _note(memory, thread)


def _note(memory: view.View, thread: str) -> str:
    ids = memory.ids_in_force()
    sessions.marker(thread, _KNOWN).write_text(f"{memory.inputs} {memory.scope.root}\n{ids}", "utf-8")
    return ids


def since_last_time(scope: Scope, agent: str, thread: str) -> dict[str, str]:
    """Lines for the frame, by fact id."""
    marker = sessions.marker(thread, _KNOWN)
    with view.opened(scope, _TIMEOUT) as memory:
        noted, _, before = (marker.read_text("utf-8") if marker.exists() else "").partition("\n")
        inputs, _, root = noted.partition(" ")
        if inputs == memory.inputs:
            return {}
        new = set(_note(memory, thread).split()) - set(before.split()) - sessions.shown(thread)
        if root != scope.root:
            return {}
        yesterday = core.iso(core.now() - core.DAY)  # A backlog being distilled is not news.
        facts = [
            fact
            for fact in memory.among(new, agent)
            if fact["thread"] != thread and (fact["origin"] != DISTILLED or (fact["at"] or "") > yesterday)
        ]
    lines: dict[str, str] = {}
    for fact in facts:
        line = render.fact_line(fact, 260) + (f" Replaces {fact['replaces'][:8]}." if fact["replaces"] else "")
        line = line if lines else f"Recorded since this conversation began:\n{line}"
        if len(frame.framed([*lines.values(), line])) > _SIZE:
            lines[next(reversed(lines))] += f"\n{len(facts) - len(lines)} more; project_memory lists them."
            break
        lines[fact["id"]] = line
    return lines

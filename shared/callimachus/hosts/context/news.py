"""Facts that came into force after a conversation began. Each reaches it once, at a prompt."""

from __future__ import annotations

from callimachus import core
from callimachus.hosts.context import sessions
from callimachus.memory import render, view
from callimachus.memory.model import DISTILLED, Fact
from callimachus.memory.scope import Scope
from callimachus.text import frame

_KNOWN = "known facts"
_MOST_CHARACTERS = 900
_TIMEOUT = 0.3


def start_from_now(scope: Scope, thread: str) -> None:
    """Note the facts that are now in force, so that only later ones are news to this conversation."""
    with view.opened(scope, _TIMEOUT) as memory:
        _note_known(memory, thread)


def _note_known(memory: view.View, thread: str) -> str:
    """Write the marker, and return the ids in it. Its first line says which inputs and project they came from."""
    ids = memory.ids_in_force()
    sessions.marker(thread, _KNOWN).write_bytes(f"{memory.inputs} {memory.scope.root}\n{ids}".encode())
    return ids


def since_last_time(scope: Scope, agent: str, thread: str) -> dict[str, str]:
    """A line for each fact that is new since the last prompt, by its id. A change of project is no news."""
    marker = sessions.marker(thread, _KNOWN)
    with view.opened(scope, _TIMEOUT) as memory:
        noted = core.decode_text(marker.read_bytes()) if marker.exists() else ""
        heading, _, known_ids = noted.partition("\n")
        inputs, _, root = heading.partition(" ")
        if inputs == memory.inputs:
            return {}
        new = set(_note_known(memory, thread).split()) - set(known_ids.split()) - sessions.shown(thread)
        if root != scope.root:
            return {}
        yesterday = core.iso(core.now() - core.DAY)  # A backlog being distilled is not news.
        facts = [
            fact
            for fact in memory.among(new, agent)
            if fact["thread"] != thread and (fact["origin"] != DISTILLED or (fact["at"] or "") > yesterday)
        ]
    return _lines(facts)


def _lines(facts: list[Fact]) -> dict[str, str]:
    """As many facts as fit. The first line carries the heading, and the last says how many were left out."""
    lines: dict[str, str] = {}
    for fact in facts:
        line = render.fact_line(fact, 260)
        if fact["replaces"]:
            line += f" Replaces {fact['replaces'][:8]}."
        if not lines:
            line = f"Recorded since this conversation began:\n{line}"
        if len(frame.framed([*lines.values(), line])) > _MOST_CHARACTERS:
            last_id = list(lines)[-1]
            lines[last_id] += f"\n{len(facts) - len(lines)} more; project_memory lists them."
            break
        lines[fact["id"]] = line
    return lines

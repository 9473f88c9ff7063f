"""Facts that came into force after a conversation began. Each reaches it once, at a prompt."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from callimachus import core
from callimachus.hosts.context import rules, sessions
from callimachus.memory import notes, view
from callimachus.memory.model import FROM_HISTORY, Fact
from callimachus.memory.scope import Scope

_KNOWN = "known facts"
_MOST_CHARACTERS = 900
_MOST_QUEUED = 50
"""More new facts than this, as from a first pull, are only counted. They would fill prompt after prompt."""
_TIMEOUT = 0.3


def start_from_now(scope: Scope, thread: str) -> None:
    """Note the facts that are now in force, so that only later ones are news to this conversation."""
    with view.opened(scope, _TIMEOUT) as memory:
        _note_known(scope, thread, memory.inputs, memory.ids_in_force().split())


def _marker(scope: Scope, thread: str) -> Path:
    return sessions.marker(thread, f"{_KNOWN} {scope.root}")


def _note_known(scope: Scope, thread: str, inputs: str, ids: Iterable[str]) -> None:
    """The marker's first line names the inputs that hold no more news. It is empty while some is undelivered."""
    _marker(scope, thread).write_bytes(f"{inputs}\n{' '.join(ids)}".encode())


def undelivered(scope: Scope, agent: str, thread: str) -> dict[str, str]:
    """A line for each new fact that fits, by its id. A fact stays new until it is passed to `note_delivered`.

    What a project had recorded when the conversation first came to it is no news.
    """
    marker = _marker(scope, thread)
    if not marker.exists():
        start_from_now(scope, thread)
        return {}
    inputs, _, known_ids = core.decode_text(marker.read_bytes()).partition("\n")
    with view.opened(scope, _TIMEOUT) as memory:
        if inputs == memory.inputs:
            return {}
        in_force = set(memory.ids_in_force().split())
        yesterday = core.iso(core.now() - core.DAY)  # A backlog being distilled is not news.
        facts = [
            fact
            for fact in memory.among(in_force - set(known_ids.split()) - sessions.shown(thread), agent)
            if fact["thread"] != thread
            and (fact["origin"] not in FROM_HISTORY or (fact["at"] or "") > yesterday)
            and not rules.waits_for_its_file(fact)
        ]
        lines = _lines(facts)
        queued = {fact["id"] for fact in facts} if len(facts) <= _MOST_QUEUED else set(lines)
        _note_known(scope, thread, "" if queued else memory.inputs, in_force - queued)
    return lines


def note_delivered(scope: Scope, thread: str, ids: Iterable[str]) -> None:
    """Note that facts have reached a conversation, so that not even a compaction makes them news again."""
    with _marker(scope, thread).open("a", encoding="utf-8") as file:
        file.write(f" {' '.join(ids)}")


def _lines(facts: list[Fact]) -> dict[str, str]:
    """As many facts as fit. The first line carries the heading, and the last says how many were left out."""
    lines: dict[str, str] = {}
    for fact in facts:
        line = notes.line(fact, 260)
        if fact["replaces"]:
            line += f" Replaces {fact['replaces'][:8]}."
        if not lines:
            line = f"Recorded since this conversation began:\n{line}"
        if len(notes.framed([*lines.values(), line])) > _MOST_CHARACTERS:
            last_id = list(lines)[-1]
            lines[last_id] += f"\n{len(facts) - len(lines)} more; project_memory lists them."
            break
        lines[fact["id"]] = line
    return lines

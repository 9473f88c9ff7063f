"""What an agent is told at a tool call: the facts about its files and commands, or the guard that stops it.

Whatever is to be said is written down before it is sent. If that fails nothing is sent, since a guard that could not
remember its denial would deny for ever.
"""

import os
from contextlib import suppress
from typing import NamedTuple

from callimachus import core
from callimachus.hosts.agents.contract import ToolCall
from callimachus.hosts.context import muting
from callimachus.memory import notes, scope, triggers, view
from callimachus.memory.anchors import verdicts
from callimachus.memory.model import Fact
from callimachus.memory.scope import Scope
from callimachus.sources.claude_code import auto_memory
from callimachus.store import fact_files, gates, journal
from callimachus.text import frame, shell_commands

_MOST_FACTS = 3
_NOTE_SIZE = 300
_REASON_SIZE = 600
_TIMEOUT = 0.3
_DENIED = (
    f"{frame.NOT_RUN} Follow the rule. "
    "Make the call again only if the user has asked for just this, or the rule does not apply to it."
)
_ASKED = "The agent is trying again after this rule stopped it."


class Concerned(NamedTuple):
    """The facts that are about a call."""

    facts: list[Fact]
    guards: list[Fact]
    """Those of them that stop it."""


class Stop(NamedTuple):
    reason: str
    is_repeat: bool


def concerned(agent: str, cwd: str, call: ToolCall) -> Concerned:
    """The facts in force that are about a call, rules first. A muted or excluded project has none."""
    here = scope.at(cwd)
    facts = _facts_renewing_gate(here, agent, cwd)
    if not facts:
        return Concerned([], [])
    return select(triggers.Matcher(facts, here.folder), _activity(call, here, cwd))


def _activity(call: ToolCall, here: Scope, cwd: str) -> triggers.Activity:
    commands = shell_commands.commands_in(call.command)
    folder = shell_commands.joined(cwd, call.folder)
    read = [shell_commands.joined(folder, path) for path in call.read]
    read += shell_commands.files_read_by(commands, folder, here.top)
    patched_in = next((command.works_in(folder) for command in commands if command.words[0] == "apply_patch"), folder)
    edited = [shell_commands.joined(patched_in, path) for path in call.edited]
    edited += shell_commands.files_edited_by(commands, folder)
    placed = triggers.by_place(commands, folder, lambda path: triggers.from_top(path, here.folder))
    return triggers.Activity(*placed, read, edited)


def select(matcher: triggers.Matcher[Fact], does: triggers.Activity) -> Concerned:
    """Those of a matcher's facts that are about a call, rules first."""
    by_command = matcher.for_commands(does.commands, does.elsewhere)
    about = _each_once([*by_command, *matcher.for_paths([*does.read, *does.edited])])
    stopping = _each_once([*by_command, *matcher.for_paths(does.edited, named=False)])
    about.sort(key=lambda fact: fact["kind"] != "rule")
    return Concerned(about, [fact for fact in stopping if fact["guard"]])


def _each_once(facts: list[Fact]) -> list[Fact]:
    return list({fact["id"]: fact for fact in facts}.values())


def stop(guards: list[Fact], given: gates.Given, event_id: str, *, can_ask: bool) -> Stop | None:
    """Why a call is stopped, or None if it is not. A repeat is stopped only where the host can ask the user.

    The second of two installs says nothing, since the first one's answer to this very event stands.
    """
    if not guards:
        return None
    with core.lock("sessions", 1):
        before = given.read()
        new = [guard for guard in guards if _stopped(guard) not in before]
        if _answered(event_id) & before or not (new or can_ask):
            return None
        told = (new or guards)[:_MOST_FACTS]
        given.add([*_answered(event_id), *map(_stopped, told), *(guard["id"] for guard in told)])
    lines = [notes.short_line(guard, _REASON_SIZE, with_reason=True) for guard in told]
    return Stop(frame.framed(lines, _DENIED if new else _ASKED), is_repeat=not new)


def take_notes(facts: list[Fact], given: gates.Given, event_id: str) -> dict[str, str]:
    """Lines, by id, for the first few facts that the agent has not had. They count as given from now on."""
    if not facts:
        return {}
    with core.lock("sessions", 1):
        before = given.read()
        new = [fact for fact in facts if fact["id"] not in before][:_MOST_FACTS]
        if not new or _answered(event_id) & before:
            return {}
        given.add([*_answered(event_id), *(fact["id"] for fact in new)])
    return {fact["id"]: notes.short_line(fact, _NOTE_SIZE) for fact in new}


def _stopped(guard: Fact) -> str:
    return f"stopped by {guard['id']}"


def _answered(event_id: str) -> set[str]:
    return {f"answered {event_id}"} if event_id else set()


def _facts_renewing_gate(here: Scope, agent: str, cwd: str) -> list[Fact]:
    """The facts that may be given at a tool call. On the way, a gate that is out of date is made again."""
    is_current = gates.read(agent, cwd) is not None
    stamps = {} if is_current else gates.stamps_of(_personal_inputs())
    top, facts, places = "", [], {}
    if not muting.why_silent(here):  # Otherwise not even the project's path is kept.
        top = here.folder
        stamps |= {} if is_current else gates.stamps_of(_project_inputs(here))
        with view.opened(here, _TIMEOUT) as memory:
            # A playbook is about an error, and comes with that error.
            facts = [fact for fact in memory.in_force(for_agent=agent) if fact["origin"] != "playbook"]
            places = {} if is_current else memory.known_places(facts)
    if not is_current:
        with suppress(OSError):
            gates.write(agent, cwd, _gate(top, facts, places), stamps)
    return facts


def _gate(top: str, facts: list[Fact], places: dict[str, set[str]]) -> gates.Gate:
    """`places` has every file in which a fact's code was seen, so that the gate outlasts a branch switch."""
    of_paths = {fact["id"]: signs for fact in facts if (signs := triggers.path_signs(fact))}
    for id, paths in places.items():
        of_paths.setdefault(id, []).extend([path.rpartition("/")[2].lower()] for path in sorted(paths))
    of_commands = {fact["id"]: signs for fact in facts if (signs := triggers.command_signs(fact))}
    return gates.Gate(top, of_paths, of_commands, [fact["id"] for fact in facts if fact["guard"]])


def _personal_inputs() -> list[str]:
    """The user's files that decide which facts are given, whether or not each exists yet."""
    folder = core.data_dir() / "journal"
    machines = list(folder.iterdir()) if folder.is_dir() else []
    topics = (journal.FACTS, journal.TOMBSTONES, journal.LINKS, journal.MUTED)
    files = [machine / f"{topic.name}.jsonl" for machine in machines for topic in topics]
    return [str(path) for path in (core.settings_path(), verdicts.places_stamp(), folder, *files)]


def _project_inputs(here: Scope) -> list[str]:
    agents_notes = auto_memory.files((here.root, *here.former))
    shared = fact_files.watched(here.top) if here.top else [os.path.join(here.folder, ".git")]
    return [str(path) for path in (*shared, *agents_notes, *{path.parent for path in agents_notes})]

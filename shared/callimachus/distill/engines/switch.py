"""Turn an engine on or off, remember which destinations the user agreed to, and tell how things stand."""

from __future__ import annotations

import os
import shlex
from typing import TypedDict

from callimachus import core
from callimachus.distill import engines
from callimachus.distill.engines import child, keys, registry
from callimachus.distill.engines.contract import Choice, Reply, Unavailable
from callimachus.store import journal, settings

_PROGRAMS = {"claude-code": "claude", "codex": "codex"}


class Status(TypedDict):
    engine: str | None
    model: str | None
    destination: str | None
    key_variable: str | None
    key_source: str | None
    problem: str | None
    daily_tokens: int
    spent_today: int
    spent_by_purpose: dict[str, int]
    automatic: bool


def chosen(name: str, model: str, url: str, command: str, key_variable: str) -> Choice:
    """A choice from what was typed, checked as far as it can be without a call."""
    choice = Choice(name, model.strip(), url.strip(), _command(command), key_variable)
    try:
        engine = registry.usable(choice)
    except Unavailable as failure:
        raise core.BadUsage(str(failure)) from None
    for field in Choice._fields[1:]:
        if getattr(choice, field) and field not in engine.needs + engine.takes:
            raise core.BadUsage(f"the engine {name} takes no --{field.replace('_', '-')}", "leave it out")
    _find_program(choice)
    return choice


def _command(typed: str) -> list[str]:
    """Files get their full paths, since the program will run in an empty folder."""
    try:
        words = shlex.split(typed.replace("\\", "\\\\") if os.name == "nt" else typed)
    except ValueError as error:
        raise core.BadUsage(f"cannot read --command ({error})", "quote it as for a shell") from None
    paths = [os.path.expanduser(word) for word in words]
    return [os.path.abspath(path) if os.path.isfile(path) and {".", "/", os.sep} & {*path} else path for path in paths]


def _find_program(choice: Choice) -> None:
    if program := choice.command[0] if choice.name == "program" else _PROGRAMS.get(choice.name):
        child.find(program)


def _consent(choice: Choice) -> str:
    return core.digest(registry.destination(choice), *choice.command)


def agreed(choice: Choice) -> bool:
    consent = _consent(choice)
    return any(record.get("id") == consent for record in core.read_journal(journal.CONSENTS))


def turn_on(choice: Choice) -> None:
    """For a choice that the user has agreed to."""
    if not agreed(choice):
        core.write_journal(journal.CONSENTS, [{"id": _consent(choice), "destination": registry.destination(choice)}])
    settings.save("engine.name", None)  # Off meanwhile, or a running worker could pair one's key with another's URL.
    for field in reversed(Choice._fields):
        settings.save(f"engine.{field}", getattr(choice, field) or None)


def turn_off() -> None:
    for key in ("distill.auto", *(f"engine.{field}" for field in Choice._fields)):
        if key in core.saved_settings():
            settings.save(key, None)


def status() -> Status:
    """It calls nothing."""
    choice, spent = registry.saved(), engines.spent_by_purpose()
    destination = variable = key = problem = None
    if choice.name:
        try:
            destination, variable = registry.destination(choice), keys.variable(choice)
            _find_program(choice)
            key = keys.needed(choice)
        except Unavailable as failure:
            problem = str(failure)
    return {
        "engine": choice.name or None,
        "model": choice.model or None,
        "destination": destination,
        "key_variable": variable or None,
        "key_source": key.source if key else None,
        "problem": problem,
        "daily_tokens": core.setting("engine.daily_tokens"),
        "spent_today": sum(spent.values()),
        "spent_by_purpose": spent,
        "automatic": core.setting("distill.auto"),
    }


def try_out() -> Reply:
    """One small call that holds nothing of the user's."""
    schema = {
        "type": "object",
        "properties": {"colour": {"type": "string"}},
        "required": ["colour"],
        "additionalProperties": False,
    }
    return engines.complete("Name the colour that the text mentions.", "The door is green.", schema, "test")

"""Turn an engine on or off, remember which destinations the user agreed to, and tell how things stand."""

from __future__ import annotations

import os
import shlex
from typing import TypedDict

from callimachus import core
from callimachus.distill import engines
from callimachus.distill.engines import child, keys, registry
from callimachus.distill.engines.contract import CheckedAnswer, EngineChoice, Unavailable
from callimachus.store import journal, settings

_PROGRAMS = {"claude-code": "claude", "codex": "codex"}


class EngineStatus(TypedDict):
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


def chosen(name: str, model: str, url: str, command: str, key_variable: str) -> EngineChoice:
    """A choice from what was typed, checked as far as it can be without a call."""
    choice = EngineChoice(name, model.strip(), url.strip(), _command(command), key_variable)
    try:
        engine = registry.usable(choice)
    except Unavailable as failure:
        raise core.BadUsage(failure.cause, failure.remedy) from None
    for field in EngineChoice._fields[1:]:
        if getattr(choice, field) and field not in engine.needs + engine.takes:
            raise core.BadUsage(f"the engine {name} takes no --{field.replace('_', '-')}", "leave it out")
    _require_program(choice)
    return choice


def _command(typed: str) -> list[str]:
    """Split a typed command into words. Files get their full paths, since the program will run in an empty folder."""
    try:
        words = shlex.split(typed.replace("\\", "\\\\") if os.name == "nt" else typed)
    except ValueError as error:
        raise core.BadUsage(f"cannot read --command ({error})", "quote it as for a shell") from None
    paths = [os.path.expanduser(word) for word in words]
    return [os.path.abspath(path) if _names_a_file(path) else path for path in paths]


def _names_a_file(word: str) -> bool:
    """A bare word such as `python3` does not, even if the current folder has a file of that name."""
    return any(sign in word for sign in (".", "/", os.sep)) and os.path.isfile(word)


def _require_program(choice: EngineChoice) -> None:
    if choice.name == "program":
        child.find(choice.command[0])
    elif choice.name in _PROGRAMS:
        child.find(_PROGRAMS[choice.name])


def _consent(choice: EngineChoice) -> str:
    return core.digest(registry.destination(choice), *choice.command)


def agreed(choice: EngineChoice) -> bool:
    """Whether the user has already agreed to send text where this choice sends it."""
    consent = _consent(choice)
    return any(record.get("id") == consent for record in core.read_journal(journal.CONSENTS))


def turn_on(choice: EngineChoice) -> None:
    """Record the user's consent to a choice, and make it the engine in use. The caller must have asked them."""
    if not agreed(choice):
        core.write_journal(journal.CONSENTS, [{"id": _consent(choice), "destination": registry.destination(choice)}])
    settings.save("engine.name", None)  # Off meanwhile, or a running worker could pair one's key with another's URL.
    for field in reversed(EngineChoice._fields):  # The name comes last.
        settings.save(f"engine.{field}", getattr(choice, field) or None)


def turn_off() -> None:
    """Remove the engine from the settings, and turn automatic distillation off."""
    for key in ("distill.auto", *(f"engine.{field}" for field in EngineChoice._fields)):
        if key in core.saved_settings():
            settings.save(key, None)


def status() -> EngineStatus:
    """Describe the engine in use and today's spending, without calling a model."""
    choice, spent = registry.saved(), engines.spent_by_purpose()
    destination = variable = key = problem = None
    if choice.name:
        try:
            destination, variable = registry.destination(choice), keys.variable(choice)
            _require_program(choice)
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


def try_out() -> CheckedAnswer:
    """Make one small call that holds nothing of the user's."""
    schema = {
        "type": "object",
        "properties": {"colour": {"type": "string"}},
        "required": ["colour"],
        "additionalProperties": False,
    }
    return engines.complete("Name the colour that the text mentions.", "The door is green.", schema, "test")

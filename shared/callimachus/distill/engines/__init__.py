"""The one way to a model: `complete`. Nothing is called until an engine is set, and never beyond the daily cap."""

from __future__ import annotations

from importlib import import_module

from callimachus import core
from callimachus.core import Json
from callimachus.distill.engines import answers, budget, registry
from callimachus.distill.engines.budget import spent_by_purpose, spent_today
from callimachus.distill.engines.contract import (
    BadReply,
    CallFailure,
    CheckedAnswer,
    ModelCall,
    OverCap,
    RawAnswer,
    TooLong,
    Unavailable,
)
from callimachus.text.frame import framed
from callimachus.text.redact import redact

__all__ = [
    "BadReply",
    "CheckedAnswer",
    "OverCap",
    "TooLong",
    "Unavailable",
    "complete",
    "current",
    "destination",
    "spent_by_purpose",
    "spent_today",
]


def current() -> str | None:
    """The name of the engine in use, or None."""
    return str(core.setting("engine.name")) or None


def destination() -> str:
    """Where the engine in use sends text, in words for the user."""
    return registry.destination(registry.saved()) if current() else "nowhere"


def complete(system: str, text: str, schema: Json, purpose: str) -> CheckedAnswer:
    """Ask the engine for one JSON object of the schema.

    The text is redacted and framed as notes first. The tokens count against the daily cap under `purpose`.
    """
    choice = registry.saved()
    engine = registry.usable(choice)
    call = ModelCall(
        _encodable(system), _encodable(framed([redact(text)])), schema, choice, engine, core.setting("engine.timeout")
    )
    reservation = budget.reserve(call.estimate(), purpose, choice.name)
    try:
        answer: RawAnswer = import_module(f"{__name__}.{engine.module}").send(call)
    except CallFailure as failure:
        budget.settle(reservation, failure.tokens)
        raise
    tokens = answer.tokens or call.estimate(answer.text)
    budget.settle(reservation, tokens)
    return CheckedAnswer(
        answers.parse(answer.text, schema, engine.label), tokens, answer.model or choice.model or choice.name
    )


def _encodable(text: str) -> str:
    """Replace lone surrogates, which real transcripts hold and UTF-8 refuses."""
    return text.encode("utf-8", "replace").decode()

"""What a reader can add to a model call's tokens that bears on its cost. docs/formats.md describes the fields."""

from __future__ import annotations

from callimachus.core import Json
from callimachus.sources.transcript import Transcript
from callimachus.sources.values import as_count, as_text

_SPEEDS = {"fast": "fast", "priority": "fast", "ultrafast": "ultrafast", "flex": "flex"}


def dollars(value: object) -> float:
    """The value as an amount of money. Anything negative, absurdly large or not a number is 0."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < 1e9:
        return float(value)
    return 0.0


def note(thread: Transcript, id: str, *, usd: object = 0, cache_write_1h: object = 0, speed: object = "") -> None:
    """Add to the usage with this id, if there is one. A cost of 0 is left out: agents log it for "no price"."""
    given = {"usd": dollars(usd), "cache_write_1h": as_count(cache_write_1h), "speed": _SPEEDS.get(as_text(speed))}
    billing: Json = {name: value for name, value in given.items() if value}
    if billing and (message := thread.messages.get(f"usage:{id}")):
        message["billing"] = billing


def cost_alone(thread: Transcript, id: str, model: str, usd: object, total_for: str = "") -> None:
    """Add a cost that comes without tokens. `total_for` makes it the conversation's running total for that model."""
    if not dollars(usd):
        return
    thread.usage(id, model, 0, 0)
    message = thread.messages[f"usage:{id}"]
    del message["tokens"]
    message["billing"] = {"usd": dollars(usd)}
    if total_for:
        message["billing"]["total_for"] = total_for

"""The tokens and costs in Claude Code's log."""

from __future__ import annotations

from callimachus.core import Json
from callimachus.sources import billing
from callimachus.sources.transcript import Transcript
from callimachus.sources.values import as_dict, as_list, as_text

_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def add_reply(thread: Transcript, reply: str, model: str, usage: Json) -> None:
    """Add a reply's tokens, and those of each advisor that it consulted, which its own counts leave out."""
    steps = [as_dict(step) for step in as_list(usage.get("iterations"))]
    _add(thread, reply, model, usage)
    if len(steps) > 1:
        thread.messages[f"usage:{reply}"].setdefault("billing", {})["summed"] = True
    for position, step in enumerate(steps):
        if step.get("type") == "advisor_message":
            _add(thread, f"{reply}:advisor:{position}", as_text(step.get("model")), step)


def _add(thread: Transcript, id: str, model: str, usage: Json) -> None:
    thread.usage(id, model, *map(usage.get, _COUNTS))
    for_an_hour = as_dict(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")
    billing.note(thread, id, cache_write_1h=for_an_hour, speed=usage.get("speed"))


def add_totals(thread: Transcript, record: Json) -> None:
    """Add what a `cost-state` record says that each model has cost so far, unless Claude Code had to guess a price."""
    if record.get("hasUnknownModelCost"):
        return
    for name, used in as_dict(record.get("modelUsage")).items():
        id = f"cost:{as_text(record.get('sessionId'))}:{name}"
        billing.cost_alone(thread, id, "", as_dict(used).get("costUSD"), total_for=name.removesuffix("[1m]"))

"""The daily cap. A call reserves its estimate in the journal before it leaves, so processes cannot race past it."""

from __future__ import annotations

import time
from collections import Counter

from callimachus import core
from callimachus.core import Json
from callimachus.distill.engines.contract import OverCap
from callimachus.store import journal


def _day(at: int) -> tuple[int, ...]:
    return time.localtime(at // 1000)[:3]


def spent_by_purpose() -> dict[str, int]:
    """The tokens spent on the local calendar day, for each purpose that has any."""
    today, spent = _day(core.now()), Counter[str]()
    for record in core.read_journal(journal.SPENT):
        at, tokens = core.to_millis(record.get("at")), record.get("tokens")
        if at and isinstance(tokens, int) and _day(at) == today:
            spent[str(record.get("purpose"))] += tokens
    return {purpose: tokens for purpose, tokens in spent.items() if tokens > 0}


def spent_today() -> int:
    """All tokens spent on the local calendar day."""
    return sum(spent_by_purpose().values())


def reserve(tokens: int, purpose: str, engine: str) -> Json:
    """Count a call's estimate against today's cap, and return the record for `settle`.

    It fails if the cap is too low.
    """
    with core.lock("spent"):
        spent, cap = spent_today(), core.setting("engine.daily_tokens")
        if spent + tokens > cap:
            cause = f"this call needs about {tokens:,} tokens, and {spent:,} of today's {cap:,} are spent"
            remedy = "raise the cap with `callimachus config set engine.daily_tokens N`"
            if tokens <= cap:
                remedy = f"wait until tomorrow, or {remedy}"
            raise OverCap(cause, remedy)
        reservation = {"at": core.iso(core.now()), "purpose": purpose, "engine": engine, "tokens": tokens}
        core.write_journal(journal.SPENT, [reservation])
    return reservation


def settle(reservation: Json, tokens: int | None) -> None:
    """Correct a reservation to what the call really cost.

    With None, the estimate stands. The correction carries the reservation's date, or a call across midnight would
    credit the new day.
    """
    if tokens is not None and tokens != reservation["tokens"]:
        core.write_journal(
            journal.SPENT, [{**reservation, "tokens": tokens - reservation["tokens"], "correction": True}]
        )

"""Token counts out of the index, each priced and given to the conversation that it was spent for."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from typing import NamedTuple

from callimachus.core import Json
from callimachus.insight.spend.prices import Prices
from callimachus.store import index, thread_rows
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.store.thread_rows import ThreadRow
from callimachus.threads.filters import Filters


class TokenCounts(NamedTuple):
    input: int
    output: int
    cache_read: int
    cache_write: int


class TokenUse(NamedTuple):
    """The tokens of one reply."""

    conversation: ThreadRow
    by_subagent: bool
    at: int | None
    model: str
    tokens: TokenCounts
    dollars: list[float] | None = None
    """For each kind of token, in the order of `TokenCounts`. None if the model has no price."""
    logged: float | None = None
    """What the agent said that it cost, where we have no price."""

    @property
    def usd(self) -> float | None:
        """Its cost by our price or else by the agent's word. None if there is neither."""
        return sum(self.dollars) if self.dollars else self.logged


class _UsageRow(NamedTuple):
    thread: int
    at: int | None
    model: str
    tokens: TokenCounts
    billing: Json


def day_of(at: int) -> str:
    """The local date of a time, such as 2026-03-01."""
    return time.strftime("%Y-%m-%d", time.localtime(at // 1000))


def conversations(db: Db, filters: Filters) -> dict[int, ThreadRow]:
    """The conversation that each thread counts for, by the thread's number, if that conversation passes the filters.

    `since` is not applied here, because it cuts through a conversation: callers apply it to each message.
    """
    allowed = filters._replace(since=None, teammates=False).allowed(db)
    shown = {thread.number: thread for thread in thread_rows.shown(db)}
    found = {}
    # A thread that is not shown may still have logged tokens.
    for number, top in index.rows(db, "SELECT no, coalesce(conversation, no) FROM threads"):
        if allowed is None or top in allowed:
            found[number] = shown.get(top) or thread_rows.numbered(db, top)
    return found


def token_uses(db: Db, filters: Filters, prices: Prices) -> list[TokenUse]:
    """The tokens and the price of every reply that passes the filters."""
    conversation_of = conversations(db, filters)
    found: list[TokenUse] = []
    totals: list[TokenUse] = []
    for row in _usage_rows(db):
        if not (conversation := conversation_of.get(row.thread)):
            continue
        use = TokenUse(conversation, conversation.number != row.thread, row.at, row.model, row.tokens)
        if model := row.billing.get("total_for"):
            totals.append(use._replace(model=model, logged=row.billing.get("usd")))
        elif any(row.tokens) and (dollars := _at_list_price(row, prices)):
            found.append(use._replace(dollars=dollars))
        else:
            found.append(use._replace(logged=row.billing.get("usd")))
    _share_out(totals, found)
    return [use for use in found if (use.at or 0) >= (filters.since or 0)]


def _at_list_price(row: _UsageRow, prices: Prices) -> list[float] | None:
    """The dollars for each kind of token, or None if the model has no price."""
    if not (rates := prices.of(row.model)):
        return None
    tokens, surcharges = row.tokens, prices.surcharges(row.model)
    for_an_hour = min(row.billing.get("cache_write_1h", 0), tokens.cache_write)
    written = tokens.cache_write - for_an_hour + for_an_hour * surcharges.hour
    speed = surcharges.speeds.get(row.billing.get("speed", ""), 1)
    counts = (tokens.input, tokens.output, tokens.cache_read, written)
    dollars = [count * rate * speed / 1e6 for count, rate in zip(counts, rates, strict=True)]
    context = tokens.input + tokens.cache_read + tokens.cache_write
    if surcharges.long_above and context > surcharges.long_above and not row.billing.get("summed"):
        return [amount * factor for amount, factor in zip(dollars, surcharges.long, strict=True)]
    return dollars


def _share_out(totals: list[TokenUse], uses: list[TokenUse]) -> None:
    """Share each running total that an agent logged among the unpriced replies that it covers, by their tokens."""
    unpriced: dict[tuple[int, str], list[int]] = {}
    for position, use in enumerate(uses):
        if use.usd is None:
            unpriced.setdefault((use.conversation.number, use.model), []).append(position)
    for total in totals:
        positions = unpriced.get((total.conversation.number, total.model), [])
        covered = [position for position in positions if (uses[position].at or 0) <= (total.at or 0)]
        if total.logged and (tokens := sum(sum(uses[position].tokens) for position in covered)):
            for position in covered:
                use = uses[position]
                uses[position] = use._replace(logged=(use.logged or 0) + total.logged * sum(use.tokens) / tokens)


def _usage_rows(db: Db) -> Iterator[_UsageRow]:
    for thread, at, model, billing, *counts in db.execute(
        "SELECT no, coalesce(at, updated_at), coalesce(nullif(model, ''), 'unknown'), billing, input, output, "
        f"cache_read, cache_write FROM messages m JOIN threads ON no = m.id >> {MESSAGE_BITS} "
        f"WHERE role = {index.USAGE} AND NOT inherited AND NOT abandoned "
        "AND (input + output + cache_read + cache_write > 0 OR billing ->> 'usd' > 0)"
    ):
        tokens = TokenCounts(*(count or 0 for count in counts))
        yield _UsageRow(thread, at, model, tokens, json.loads(billing) if billing else {})

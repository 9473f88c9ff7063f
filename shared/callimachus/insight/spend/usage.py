"""Token counts out of the index, each priced and given to the conversation that it was spent for."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import NamedTuple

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
    dollars: list[float] | None
    """For each kind of token, in the order of `TokenCounts`. None if the model has no price."""


class _UsageRow(NamedTuple):
    thread: int
    at: int | None
    model: str
    tokens: TokenCounts


def day_of(at: int) -> str:
    """The local date of a time, such as 2026-03-01."""
    return time.strftime("%Y-%m-%d", time.localtime(at // 1000))


def conversations(db: Db, filters: Filters) -> dict[int, ThreadRow]:
    """The conversation that each thread counts for, by the thread's number, if that conversation passes the filters.

    `since` is not applied here, because it cuts through a conversation: callers apply it to each message.
    """
    allowed = filters._replace(since=None).allowed(db)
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
    found = []
    for row in _usage_rows(db, filters.since or 0):
        if conversation := conversation_of.get(row.thread):
            rates = prices.of(row.model)
            dollars = [count * rate / 1e6 for count, rate in zip(row.tokens, rates, strict=True)] if rates else None
            by_subagent = conversation.number != row.thread
            found.append(TokenUse(conversation, by_subagent, row.at, row.model, row.tokens, dollars))
    return found


def _usage_rows(db: Db, since: int) -> Iterator[_UsageRow]:
    for thread, at, model, *counts in db.execute(
        "SELECT no, coalesce(at, updated_at), coalesce(nullif(model, ''), 'unknown'), input, output, cache_read, "
        f"cache_write FROM messages m JOIN threads ON no = m.id >> {MESSAGE_BITS} WHERE role = {index.USAGE} "
        "AND NOT inherited AND NOT abandoned AND input + output + cache_read + cache_write > 0 "
        "AND coalesce(at, updated_at, 0) >= ?",
        (since,),
    ):
        yield _UsageRow(thread, at, model, TokenCounts(*counts))

"""Token counts out of the index, each priced and given to the conversation that it was spent for."""

from __future__ import annotations

import time
from typing import NamedTuple

from callimachus.insight.spend.prices import Prices
from callimachus.store import index
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.threads.filters import Filters


class Owner(NamedTuple):
    """A conversation that a person began, or a subagent whose parent is gone."""

    number: int
    id: str
    source: str
    title: str
    project: str | None


class Use(NamedTuple):
    owner: Owner
    delegated: bool
    at: int | None
    model: str
    tokens: list[int]
    dollars: list[float] | None
    """For each kind of token; None if the model has no price."""


def day_of(at: int) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(at // 1000))


def owners(db: Db, filters: Filters) -> dict[int, Owner]:
    """By thread number, for the threads whose owner passes the filters. `since` is left to each message."""
    allowed = filters._replace(since=None).allowed(db)
    found = index.rows(
        db,
        "SELECT no, id, source, coalesce(title, ''), path, (SELECT no FROM threads p WHERE p.id = t.parent AND "
        "p.size > 0) FROM threads t LEFT JOIN projects ON key = project",
    )
    threads, parents = {row[0]: Owner(*row[:5]) for row in found}, {row[0]: row[5] for row in found}
    result = {}
    for number in threads:
        top, seen = number, set()
        while parents[top] is not None and top not in seen:  # A damaged log may name a circle of parents.
            seen.add(top)
            top = parents[top]
        if allowed is None or top in allowed:
            result[number] = threads[top]
    return result


def uses(db: Db, filters: Filters, prices: Prices) -> list[Use]:
    owner_of, found = owners(db, filters), []
    for number, at, model, *tokens in db.execute(
        "SELECT no, coalesce(at, updated_at), coalesce(nullif(model, ''), 'unknown'), input, output, cache_read, "
        f"cache_write FROM messages m JOIN threads ON no = m.id >> {MESSAGE_BITS} WHERE role = {index.USAGE} "
        "AND NOT inherited AND NOT abandoned AND input + output + cache_read + cache_write > 0 "
        "AND coalesce(at, updated_at, 0) >= ?",
        (filters.since or 0,),
    ):
        if owner := owner_of.get(number):
            rates = prices.of(model)
            dollars = [count * rate / 1e6 for count, rate in zip(tokens, rates, strict=True)] if rates else None
            found.append(Use(owner, owner.number != number, at, model, tokens, dollars))
    return found

"""Spend, grouped. Every token is in exactly one row, so the rows add up to the total."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import TypedDict

from callimachus import core
from callimachus.insight.spend.prices import Prices
from callimachus.insight.spend.usage import Use, day_of, uses
from callimachus.store.index import Db
from callimachus.threads import projects
from callimachus.threads.filters import Filters
from callimachus.threads.listing import Tokens

GROUPINGS = ("model", "thread", "commit", "project", "day")
_KINDS = ("fresh input", "output", "re-reading cached context", "writing the cache")

Group = tuple[str | None, str]
"""A row's key and its label."""


class Sum(TypedDict):
    usd: float | None
    """Of the models that have a price; None if none has."""
    tokens: Tokens
    threads: int
    unpriced: list[str]


class Row(Sum):
    key: str | None
    label: str
    notes: list[str]


class PriceTable(TypedDict):
    source: str
    date: str
    overridden: list[str]


class Costs(TypedDict):
    by: str
    since: str | None
    basis: str
    prices: PriceTable
    total: Sum
    results: list[Row]


def costs(db: Db, by: str, filters: Filters, folder: str | None = None) -> Costs:
    """Dearest first, or newest first by day. By commit, it covers the repository at `folder`, or here."""
    if by == "commit":
        checkout = core.find_checkout(folder or os.getcwd())
        if checkout is None:
            raise core.Failure(f"{folder or os.getcwd()} is not in a git repository", "name one with --project")
        filters, group = filters._replace(project=projects.key_at(db, checkout.top)), _by_commit(db, checkout.top)
    else:
        group = _GROUPS[by]
    prices = Prices()
    spent = uses(db, filters, prices)
    groups: dict[Group, list[Use]] = {}
    for use in spent:
        groups.setdefault(group(use), []).append(use)
    rows: list[Row] = [
        {"key": key, "label": label, **_sum(part), "notes": list(_notes(part)) if by == "thread" else []}
        for (key, label), part in groups.items()
    ]
    rows.sort(key=lambda row: row["key"] or "", reverse=True)
    if by != "day":
        rows.sort(key=lambda row: -(row["usd"] or 0))
    return {
        "by": by,
        "since": core.iso(filters.since) if filters.since else None,
        "basis": "list-price estimate",
        "prices": {"source": prices.source, "date": prices.date, "overridden": prices.overridden},
        "total": _sum(spent),
        "results": rows,
    }


def money(usd: float | None) -> str:
    return "unpriced" if usd is None else "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def amount(total: Sum) -> str:
    """A plus marks a figure that leaves unpriced models out."""
    if not total["threads"]:
        return "not recorded"
    return money(total["usd"]) + "+" * bool(total["unpriced"] and total["usd"] is not None)


_GROUPS: dict[str, Callable[[Use], Group]] = {
    "model": lambda use: (use.model, use.model),
    "thread": lambda use: (use.owner.id, use.owner.title),
    "project": lambda use: (use.owner.project, use.owner.project or "(no project)"),
    "day": lambda use: (day_of(use.at),) * 2 if use.at else (None, "(undated)"),
}


def _by_commit(db: Db, top: str) -> Callable[[Use], Group]:
    """Tokens go to the next commit that their thread made."""
    from callimachus.insight import commits

    made: dict[str, list[tuple[int, str, str]]] = {}
    for link in sorted(commits.links(db, top), key=lambda link: link.at):
        made.setdefault(link.thread, []).append((link.at + 999, link.sha, link.subject))  # Git drops milliseconds.

    def group(use: Use) -> Group:
        own = made.get(use.owner.id, [])
        index = bisect_left(own, (use.at or 0,))
        return own[index][1:] if index < len(own) else (None, "(no commit)")

    return group


def _dollars(spent: list[Use]) -> float:
    return sum(sum(use.dollars) for use in spent if use.dollars)


def _sum(spent: list[Use]) -> Sum:
    input, output, read, write = (sum(use.tokens[kind] for use in spent) for kind in range(4))
    return {
        "usd": round(_dollars(spent), 6) if any(use.dollars for use in spent) else None,
        "tokens": Tokens(input=input, output=output, cache_read=read, cache_write=write),
        "threads": len({use.owner.number for use in spent}),
        "unpriced": sorted({use.model for use in spent if not use.dollars}),
    }


def _notes(spent: list[Use]) -> Iterator[str]:
    if not (total := _dollars(spent)):
        return
    shares = [sum(use.dollars[kind] for use in spent if use.dollars) / total for kind in range(4)]
    for share, kind in sorted(zip(shares, _KINDS, strict=True), reverse=True):
        if share >= 0.2:
            yield f"{share:.0%} {kind}"
    if (share := _dollars([use for use in spent if use.delegated]) / total) >= 0.1:
        yield f"{share:.0%} in subagents"
    if len(models := sorted({use.model for use in spent if use.dollars})) > 1:
        dollars, model = max((_dollars([use for use in spent if use.model == name]), name) for name in models)
        yield f"{dollars / total:.0%} on {model}"

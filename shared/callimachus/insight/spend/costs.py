"""Spend, grouped. Every token is in exactly one row, so the rows add up to the total."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.insight.spend.prices import Prices
from callimachus.insight.spend.usage import TokenUse, day_of, token_uses
from callimachus.store import thread_rows
from callimachus.store.index import Db
from callimachus.threads import projects
from callimachus.threads.filters import Filters
from callimachus.threads.listing import Tokens

GROUPINGS = ("model", "thread", "commit", "project", "day")
_TOKEN_KINDS = ("fresh input", "output", "re-reading cached context", "writing the cache")
"""Words for the fields of `TokenCounts`, in their order."""


class _Group(NamedTuple):
    """What tells one row from another."""

    key: str | None
    label: str


class CostSum(TypedDict):
    usd: float | None
    """Of the replies that have a price or a logged cost; None if none has."""
    logged_usd: float
    """The part of `usd` that agents logged themselves, where there is no price."""
    logged: list[str]
    """The models whose cost is in `logged_usd`."""
    tokens: Tokens
    threads: int
    unpriced: list[str]


class CostRow(CostSum):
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
    total: CostSum
    results: list[CostRow]


def costs(db: Db, by: str, filters: Filters, project_as_typed: str | None = None) -> Costs:
    """Sum up tokens and their price in rows, dearest first, or by day newest first.

    `by` is one of `GROUPINGS`. By commit, it covers the repository that `project_as_typed` names, or else the current
    one.
    """
    if by == "commit":
        top = _repository(db, filters.project, project_as_typed)
        filters = filters._replace(project=projects.key_at(db, top))
        group_of = _by_commit(db, top)
    else:
        group_of = _GROUP_OF[by]
    prices = Prices()
    spent = token_uses(db, filters, prices)
    groups: dict[_Group, list[TokenUse]] = {}
    for use in spent:
        groups.setdefault(group_of(use), []).append(use)
    rows: list[CostRow] = [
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
    """Dollars as text, such as `$1,204.50`."""
    if usd is None:
        return "unpriced"
    if 0 < usd < 0.005:
        return "<$0.01"
    return f"${usd:,.2f}"


def amount(total: CostSum) -> str:
    """A sum's dollars as text. A plus marks a figure that leaves unpriced models out."""
    if not total["threads"]:
        return "not recorded"
    if total["unpriced"] and total["usd"] is not None:
        return f"{money(total['usd'])}+"
    return money(total["usd"])


_GROUP_OF: dict[str, Callable[[TokenUse], _Group]] = {
    "model": lambda use: _Group(use.model, use.model),
    "thread": lambda use: _Group(use.conversation.id, use.conversation.title),
    "project": lambda use: _Group(use.conversation.project_path, use.conversation.project_path or "(no project)"),
    "day": lambda use: _Group(day_of(use.at), day_of(use.at)) if use.at else _Group(None, "(undated)"),
}


def _repository(db: Db, project: str | None, typed: str | None) -> str:
    """The top of the working tree whose commits are meant. A typed folder may be another worktree than the usual."""
    if not typed:
        folder = os.getcwd()
    elif project and not os.path.isdir(typed):
        folder = thread_rows.project_path(db, project) or projects.full_path(typed)
    else:
        folder = projects.full_path(typed)
    checkout = core.find_checkout(folder)
    if checkout is None:
        raise core.Failure(f"{folder} is not in a git repository", "name one with --project")
    return checkout.top


def _by_commit(db: Db, top: str) -> Callable[[TokenUse], _Group]:
    """Group tokens under the next commit that their conversation made."""
    from callimachus.insight import commits

    links_of: dict[str, list[commits.CommitLink]] = {}
    for link in sorted(commits.links(db, top), key=lambda link: link.at):
        links_of.setdefault(link.thread, []).append(link)

    def group_of(use: TokenUse) -> _Group:
        links = links_of.get(use.conversation.id, [])
        position = bisect_left(links, use.at or 0, key=lambda link: link.at + 999)  # Git drops milliseconds.
        if position == len(links):
            return _Group(None, "(no commit)")
        return _Group(links[position].sha, links[position].subject)

    return group_of


def _dollars(spent: list[TokenUse]) -> float:
    return sum(use.usd or 0 for use in spent)


def _sum(spent: list[TokenUse]) -> CostSum:
    return {
        "usd": round(_dollars(spent), 6) if any(use.usd is not None for use in spent) else None,
        "logged_usd": round(sum(use.logged or 0.0 for use in spent), 6),
        "logged": sorted({use.model for use in spent if use.logged}),
        "tokens": Tokens(
            input=sum(use.tokens.input for use in spent),
            output=sum(use.tokens.output for use in spent),
            cache_read=sum(use.tokens.cache_read for use in spent),
            cache_write=sum(use.tokens.cache_write for use in spent),
        ),
        "threads": len({use.conversation.number for use in spent}),
        "unpriced": sorted({use.model for use in spent if use.usd is None}),
    }


def _notes(spent: list[TokenUse]) -> Iterator[str]:
    """Where most of a conversation's money went: kinds of token, subagents, and the main model of several."""
    if not (total := _dollars(spent)):
        return
    shares = [sum(use.dollars[kind] for use in spent if use.dollars) / total for kind in range(len(_TOKEN_KINDS))]
    for share, kind in sorted(zip(shares, _TOKEN_KINDS, strict=True), reverse=True):
        if share >= 0.2:
            yield f"{share:.0%} {kind}"
    if logged := sum(use.logged or 0 for use in spent):
        yield f"{logged / total:.0%} as the agent logged it"
    if (share := _dollars([use for use in spent if use.by_subagent]) / total) >= 0.1:
        yield f"{share:.0%} in subagents"
    if len(models := sorted({use.model for use in spent if use.usd})) > 1:
        dollars, model = max((_dollars([use for use in spent if use.model == name]), name) for name in models)
        yield f"{dollars / total:.0%} on {model}"

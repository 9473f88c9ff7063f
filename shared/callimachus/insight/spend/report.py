"""A stretch of work summed up: time, spend, errors, repeated tasks, files and the ledger."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import TypedDict

from callimachus import core
from callimachus.insight.errors import recurring
from callimachus.insight.spend import costs, repeats, usage
from callimachus.store import index, usage_counts
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.threads import files
from callimachus.threads.filters import Filters

_BREAK = 10 * 60_000
"""A longer silence is a break, and none of it counts as work."""
_TOP = 5

Moment = tuple[int, int]
"""When a message was written, and the number of the conversation that owns it."""


class Activity(TypedDict):
    threads: int
    hours: float


class Agent(Activity):
    source: str


class Day(Activity):
    day: str


class Report(Activity):
    start: str
    end: str
    active_days: int
    agents: list[Agent]
    days: list[Day]
    spend: costs.Costs
    errors: list[recurring.Issue]
    asked_twice: list[repeats.Repeat]
    files: list[files.FileCount]
    ledger: list[usage_counts.Week]


def report(db: Db, project: str | None = None, since: int | None = None) -> Report:
    """`project` is a key. Without `since` it runs from the first active day to the last."""
    filters = Filters(project=project, since=since)
    owner_of = usage.owners(db, filters)
    by_agent: dict[str, list[Moment]] = {}
    by_day: dict[str, list[Moment]] = {}
    for number, at in db.execute(
        f"SELECT no, coalesce(at, updated_at) AS moment FROM messages m JOIN threads ON no = m.id >> {MESSAGE_BITS} "
        f"WHERE role <= {index.TOOL} AND NOT inherited AND moment >= ?",
        (since or 0,),
    ):
        if owner := owner_of.get(number):
            by_agent.setdefault(owner.source, []).append((at, owner.number))
            by_day.setdefault(usage.day_of(at), []).append((at, owner.number))
    agents: list[Agent] = [{"source": source, **_activity(moments)} for source, moments in by_agent.items()]
    today = usage.day_of(core.now())
    first_week = usage.day_of(max(since - 6 * core.DAY, core.DAY)) if since else ""
    return {
        "start": usage.day_of(since) if since else min(by_day, default=today),
        "end": max([today, *by_day]) if since else max(by_day, default=today),
        **_activity(moment for moments in by_agent.values() for moment in moments),
        "active_days": len(by_day),
        "agents": sorted(agents, key=lambda agent: (-agent["hours"], -agent["threads"], agent["source"])),
        "days": [{"day": day, **_activity(by_day[day])} for day in sorted(by_day)],
        "spend": costs.costs(db, "model", filters),
        "errors": recurring.of_project(db, project, _TOP, since or 1),
        "asked_twice": repeats.asked_twice(db, filters, _TOP),
        "files": files.most_edited(db, filters, _TOP),
        "ledger": [week for week in usage_counts.weeks() if week["week"] >= first_week],
    }


def _activity(moments: Iterable[Moment]) -> Activity:
    """Clock time: threads that run side by side count once."""
    ordered = sorted(moments)
    worked = sum(gap for (start, _), (end, _) in pairwise(ordered) if (gap := end - start) <= _BREAK)
    return {"threads": len({number for _, number in ordered}), "hours": round(worked / 3_600_000, 3)}

"""A stretch of work summed up: time, spend, errors, repeated tasks, files and counts of use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypedDict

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


class _MessageTime(NamedTuple):
    at: int
    thread: int


class TimeWorked(TypedDict):
    threads: int
    hours: float


class AgentWorked(TimeWorked):
    source: str


class DayWorked(TimeWorked):
    day: str


class WorkReport(TimeWorked):
    start: str
    end: str
    active_days: int
    agents: list[AgentWorked]
    days: list[DayWorked]
    spend: costs.Costs
    errors: list[recurring.Issue]
    asked_twice: list[repeats.Repeat]
    files: list[files.FileCount]
    ledger: list[usage_counts.Week]


def report(db: Db, project: str | None = None, since: int | None = None) -> WorkReport:
    """Sum up the work on the project with this key, or on all projects.

    Without `since`, the report runs from the first active day to the last.
    """
    filters = Filters(project=project, since=since, teammates=False)
    conversation_of = usage.conversations(db, filters)
    by_agent: dict[str, list[_MessageTime]] = {}
    by_day: dict[str, list[_MessageTime]] = {}
    for message in _message_times(db, since or 0):
        if conversation := conversation_of.get(message.thread):
            moment = _MessageTime(message.at, conversation.number)
            by_agent.setdefault(conversation.source, []).append(moment)
            by_day.setdefault(usage.day_of(message.at), []).append(moment)
    agents: list[AgentWorked] = [{"source": source, **_time_worked(moments)} for source, moments in by_agent.items()]
    today = usage.day_of(core.now())
    first_week = usage.day_of(max(since - 6 * core.DAY, core.DAY)) if since else ""
    return {
        "start": usage.day_of(since) if since else min(by_day, default=today),
        "end": max([today, *by_day]) if since else max(by_day, default=today),
        **_time_worked(moment for moments in by_agent.values() for moment in moments),
        "active_days": len(by_day),
        "agents": sorted(agents, key=lambda agent: (-agent["hours"], -agent["threads"], agent["source"])),
        "days": [{"day": day, **_time_worked(by_day[day])} for day in sorted(by_day)],
        "spend": costs.costs(db, "model", filters),
        "errors": recurring.of_project(db, project, _TOP, since or 1),
        "asked_twice": repeats.asked_twice(db, filters, _TOP),
        "files": files.most_edited(db, filters, _TOP),
        "ledger": [week for week in usage_counts.weeks() if week["week"] >= first_week],
    }


def _message_times(db: Db, since: int) -> Iterator[_MessageTime]:
    """When each prompt, answer and tool call was written, leaving out what forks inherited."""
    for at, thread in db.execute(
        f"SELECT coalesce(at, updated_at) AS moment, no FROM messages m JOIN threads ON no = m.id >> {MESSAGE_BITS} "
        f"WHERE role <= {index.TOOL} AND NOT inherited AND moment >= ?",
        (since,),
    ):
        yield _MessageTime(at, thread)


def _time_worked(moments: Iterable[_MessageTime]) -> TimeWorked:
    """Count the threads and the hours. Hours are clock time, so threads that run side by side count once."""
    ordered = sorted(moments)
    gaps = (later.at - earlier.at for earlier, later in pairwise(ordered))
    worked = sum(gap for gap in gaps if gap <= _BREAK)
    return {"threads": len({moment.thread for moment in ordered}), "hours": round(worked / 3_600_000, 3)}

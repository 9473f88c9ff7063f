"""The stretch of time that a query names, such as "last week" or "in March". English only, in the local zone."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from callimachus import core

_MONTHS = "january february march april may june july august september october november december".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_NUMBERS = {"a": 1, "one": 1, "two": 2, "three": 3, "few": 3, "four": 4, "five": 5, "six": 6, "couple of": 2}
_UNITS = {"day": 1, "week": 7, "month": 30, "year": 365}
_HINTS = frozenset([*_MONTHS, *(month[:3] for month in _MONTHS), *_WEEKDAYS, *_UNITS, "ago", "today", "yesterday"])
_MONTH = "|".join(f"{month}|{month[:3]}" for month in _MONTHS)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_PATTERN = (
    r"(?i)(?<![\w/.-])(?:(?P<iso>20\d\d-\d\d-\d\d)(?![T\d]| \d\d:)"
    rf"|(?P<lead>(?:in|on|of|during|last|since|early|late|mid) )?(?:(?P<before>{_DAY}) (?:of )?)?(?P<month>{_MONTH})\b"
    rf"(?: (?P<after>{_DAY})\b)?(?:,? ?(?P<year>20\d\d))?"
    r"|(?:in|during) (?P<only_year>20\d\d)"
    rf"|(?P<count>\d{{1,3}}|{'|'.join(_NUMBERS)}) (?P<unit>day|week|month|year)s? ago"
    r"|(?P<which>last|this|past) (?P<period>week|month|year)"
    rf"|(?:last|on) (?P<weekday>{'|'.join(_WEEKDAYS)})"
    r"|(?P<near>today|yesterday))(?![\w/-])"
)
_YEARS_BACK = 6
"""A month that is named without a year is looked for in this many earlier years."""


class Period(NamedTuple):
    """A stretch of time that a query names, in Unix milliseconds."""

    start: int
    end: int
    is_calendar_date: bool
    """True for "3 March", which people go on talking about afterwards. False for "last week", which says when the
    conversation itself took place."""


def take(text: str, tokens: list[str]) -> tuple[str, list[Period]]:
    """Return the text without its dates, and the periods that they mean. `tokens` are the words of the text."""
    if not any(token.lower() in _HINTS or (len(token) == 4 and token[:2] == "20") for token in tokens):
        return text, []
    periods: list[Period] = []

    def take_one(found: re.Match[str]) -> str:
        parts = {name: (value or "").lower() for name, value in found.groupdict().items()}
        try:
            is_calendar_date = parts["iso"] or parts["only_year"] or parts["month"]
            named = _calendar_periods(parts) if is_calendar_date else [_relative_period(parts)]
        except (ValueError, OverflowError):  # Such as 31 February.
            return found[0]
        periods.extend(named)
        return " " if named else found[0]

    return re.sub(_PATTERN, take_one, text), periods


def _midnight(day: date) -> int:
    return int(datetime.combine(max(day, date(1971, 1, 1)), time()).timestamp() * 1000)


def _period(first: date, last: date, *, is_calendar_date: bool = False) -> Period:
    return Period(_midnight(first), _midnight(last + timedelta(days=1)), is_calendar_date)


def _calendar_periods(parts: dict[str, str]) -> list[Period]:
    """For a day, a month or a year. A day and a month begin a day early, to allow for time zones."""
    if parts["only_year"]:
        year = int(parts["only_year"])
        return [_period(date(year, 1, 1), date(year, 12, 31), is_calendar_date=True)]
    if parts["iso"]:
        day = date.fromisoformat(parts["iso"])
        return [_period(day - timedelta(days=1), day, is_calendar_date=True)]

    month = [name[:3] for name in _MONTHS].index(parts["month"][:3]) + 1
    day_of_month = (parts["before"] or parts["after"]).rstrip("stndrh")
    if not (day_of_month or parts["year"] or parts["lead"]):
        return []  # "may" and "march" are also verbs.
    this_year = core.today().year
    periods = []
    for year in [int(parts["year"])] if parts["year"] else range(this_year - _YEARS_BACK, this_year + 1):
        if day_of_month:
            first = last = date(year, month, int(day_of_month))
        else:
            first = date(year, month, 1)
            last = (first + timedelta(days=31)).replace(day=1) - timedelta(days=1)
        periods.append(_period(first - timedelta(days=1), last, is_calendar_date=True))
    return periods


def _relative_period(parts: dict[str, str]) -> Period:
    """For a time that is counted back from today."""
    today = core.today()
    if parts["unit"]:
        unit = _UNITS[parts["unit"]]
        then = today - timedelta(days=unit * (_NUMBERS.get(parts["count"]) or int(parts["count"])))
        slack = timedelta(days=max(1, unit * 2 // 3))
        if parts["count"] == "few":
            slack *= 2
        return _period(then - slack, then + slack)
    if parts["period"]:
        return _week_month_or_year(parts["which"], parts["period"], today)
    if parts["weekday"]:
        days_back = (today.weekday() - _WEEKDAYS.index(parts["weekday"])) % 7 or 7
    else:
        days_back = 0 if parts["near"] == "today" else 1
    day = today - timedelta(days=days_back)
    return _period(day, day)


def _week_month_or_year(which: str, unit: str, today: date) -> Period:
    if unit == "week":
        start = today - timedelta(days=today.weekday())
    elif unit == "month":
        start = today.replace(day=1)
    else:
        start = today.replace(month=1, day=1)
    length, one_day = timedelta(days=_UNITS[unit]), timedelta(days=1)
    if which == "this":
        return _period(start, today)
    if which == "past":
        return _period(today - length, today)
    # "Last week" is the week before this one. Late in a week it can also mean the first days of this one.
    return _period(start - length - one_day, max(start - one_day, today - length // 2))

"""The stretch of time that a query names, such as "last week" or "in March". English only, in the local zone."""

from __future__ import annotations

import re
from datetime import date, datetime, time, timedelta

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
Days = tuple[date, date]
"""The first and the last."""


def take(text: str, tokens: list[str]) -> tuple[str, list[tuple[int, int]]]:
    """The text without its dates, and the spans of time that they mean."""
    if not any(token.lower() in _HINTS or (len(token) == 4 and token[:2] == "20") for token in tokens):
        return text, []
    spans: list[tuple[int, int]] = []

    def note(found: re.Match[str]) -> str:
        try:
            days, slack = _days(found, date.today())
        except (ValueError, OverflowError):
            return found[0]
        spans.extend((_millis(first, -slack[0]), _millis(last, 1 + slack[1])) for first, last in days)
        return " " if days else found[0]

    return re.sub(_PATTERN, note, text), spans


def _millis(day: date, shift: int) -> int:
    return int(datetime.combine(max(day, date(1971, 1, 1)) + timedelta(shift), time()).timestamp() * 1000)


def _month(year: int, month: int) -> Days:
    return date(year, month, 1), date(year + month // 12, month % 12 + 1, 1) - timedelta(1)


def _days(found: re.Match[str], today: date) -> tuple[list[Days], tuple[int, int]]:
    """With days of slack before and after."""
    part = {name: (value or "").lower() for name, value in found.groupdict().items()}
    if part["iso"]:
        return [(date.fromisoformat(part["iso"]),) * 2], (1, 0)
    if part["only_year"]:
        return [(date(int(part["only_year"]), 1, 1), date(int(part["only_year"]), 12, 31))], (0, 0)
    if part["month"]:
        month = [name[:3] for name in _MONTHS].index(part["month"][:3]) + 1
        day = (part["before"] or part["after"]).rstrip("stndrh")
        if not (day or part["year"] or part["lead"]):
            return [], (0, 0)  # "may" and "march" are also verbs.
        years = [int(part["year"])] if part["year"] else range(today.year - _YEARS_BACK, today.year + 1)
        return [(date(year, month, int(day)),) * 2 if day else _month(year, month) for year in years], (1, 0)
    if part["unit"]:
        unit = _UNITS[part["unit"]]
        then = today - timedelta(unit * (_NUMBERS.get(part["count"]) or int(part["count"])))
        slack = max(1, unit * 2 // 3) * (2 if part["count"] == "few" else 1)
        return [(then, then)], (slack, slack)
    if part["period"]:
        start = {"week": today - timedelta(today.weekday()), "month": today.replace(day=1)}.get(
            part["period"], today.replace(month=1, day=1)
        )
        length = timedelta(_UNITS[part["period"]])
        if part["which"] == "last":  # The one before this, or the seven days up to about now.
            return [(start - length, max(start, today - length // 2))], (1, 0)
        return [(start if part["which"] == "this" else today - length, today)], (0, 0)
    back = (today.weekday() - _WEEKDAYS.index(part["weekday"])) % 7 or 7 if part["weekday"] else part["near"] != "today"
    return [(today - timedelta(back),) * 2], (0, 0)

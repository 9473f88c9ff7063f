"""What a check reports."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypedDict

from callimachus import core

REBUILD = "run `callimachus index --rebuild`"


class Finding(TypedDict):
    check: str
    state: Literal["ok", "note", "fault"]
    text: str
    fix: str | None
    details: core.Json


class CheckResult(NamedTuple):
    """A finding, before it is given the name of its check."""

    state: Literal["ok", "note", "fault"]
    text: str
    fix: str | None
    details: core.Json


def ok(text: str, **details: object) -> CheckResult:
    return CheckResult("ok", text, None, details)


def note(text: str, fix: str | None = None, **details: object) -> CheckResult:
    return CheckResult("note", text, fix, details)


def fault(text: str, fix: str, **details: object) -> CheckResult:
    return CheckResult("fault", text, fix, details)


def of_failure(failure: core.Failure, about: str = "", **details: object) -> CheckResult:
    """A fault with a failure's cause as its text, and its remedy as the fix. `about` goes before the text."""
    text = f"{about}: {failure.cause}." if about else f"{failure.cause}."
    return fault(text, failure.remedy or "put that right, and run this again", **details)

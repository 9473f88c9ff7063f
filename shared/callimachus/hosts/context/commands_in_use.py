"""The commands that a conversation was building and checking its work with, exactly as it typed them."""

from collections import Counter
from typing import NamedTuple

from callimachus.core import Message, compiled
from callimachus.sources import own_output
from callimachus.text import risks, shell_steps, test_runs
from callimachus.text.frame import clean, one_line
from callimachus.text.redact import is_redacted, redact

_LATEST_CALLS = 80
_LONGEST = 220
_CHECK = r"\b(?:test|tests|build|lint|check|typecheck|tsc|vet|clippy|ruff|mypy|eslint|fmt|format|compile)\b"
_PROBE = r" (?:--)?version\b"
_DEBUGGING = r"\| *(?:grep|rg|awk|sed)\b|(?<!>)(?<![>=] )(?<!=)/tmp/|(?i:(?:debug|log_level|trace)\w{0,30}=)"
_UNCLEAR = "unclear"
_MOST_ALIKE = 2
_NOT_TO_REPEAT = (
    r"(?:^|[\s;&|(/'\"])(?:git|gh|cp|mkdir|touch|ln|tee|open)\s|(?i:\b(?:deploy|publish|push)\b)"
    r"|\s-\w?f\w?\b|(?<![\d&=-])>(?!&| ?/dev/null| ?/tmp/)"
)
"""What is done once: version control, writing files, and releasing."""


class CommandInUse(NamedTuple):
    line: str
    result: str
    is_outdated: bool
    """Whether files were edited after it ran."""


def latest_first(messages: list[Message]) -> list[CommandInUse]:
    """The tests, builds and checks among the latest shell calls, and whatever else was run again and again.

    A command whose last result is unclear is left out. So is a failure if files were edited since and a later call
    passed, as it has probably been mended, and so is a probe from before the last edit.
    """
    calls = [position for position, message in enumerate(messages) if message.get("action") == "shell"][-_LATEST_CALLS:]
    last_edit = max(
        (at for at, m in enumerate(messages) if m.get("action") == "edit" and not m.get("failed")), default=0
    )
    times = Counter(step for at in calls for step in set(shell_steps.steps(messages[at].get("text", ""))))
    found: list[CommandInUse] = []
    later_steps: set[str] = set()
    alike: Counter[str] = Counter()
    passed_later = False
    for position in reversed(calls):
        call = messages[position]
        line = call.get("text", "").strip()
        steps = shell_steps.steps(line)
        if not (result := _result(call)):
            continue
        # A later call has the last result of its steps, even if that call cannot be shown.
        is_latest = later_steps.isdisjoint(steps)
        later_steps.update(steps)
        is_check = bool(test_runs.in_call(call)) or any(map(_is_check, steps))
        is_in_use = is_check or any(times[step] > 2 for step in steps)
        is_outdated = position < last_edit
        is_stale = is_outdated and (not is_check or _is_probe(line, steps, times))
        is_mended = is_outdated and passed_later and result.startswith(("failed", "showed"))
        passed_later = passed_later or bool(is_in_use and result == "passed")
        if is_stale or is_mended or result == _UNCLEAR:
            continue
        if is_latest and is_in_use and _can_be_repeated(line):
            program = " ".join(word for word in (steps or [line])[-1].split()[:3] if "/" not in word and word[0] != "-")
            alike[program] += 1
            if alike[program] <= _MOST_ALIKE:
                found.append(CommandInUse(line, result, is_outdated))
    return found


def _is_check(step: str) -> bool:
    return bool(compiled(_CHECK).search(" ".join(word for word in step.split()[:5] if "/" not in word)))


def _is_probe(line: str, steps: list[str], times: Counter[str]) -> bool:
    """Whether a check was made for one question: it sifts its output, or was run once with options of its own."""
    is_one_off = all(times[step] == 1 for step in steps) and any(
        len(step.split()) > 4 and " -" in step for step in steps
    )
    return is_one_off or bool(compiled(_DEBUGGING).search(line))


def _can_be_repeated(line: str) -> bool:
    if len(line) > _LONGEST or "\n" in line or clean(line) != line or own_output.is_called_in(line):
        return False
    if risks.is_risky(line) or compiled(_NOT_TO_REPEAT).search(line) or compiled(_PROBE).search(line):
        return False
    return not is_redacted({"text": redact(line)})


def _result(call: Message) -> str | None:
    """How a call came out, as far as that can be told. None if it was refused, interrupted or is still running."""
    line, output = call.get("text", ""), call.get("output", "")
    if ("exit" not in call and (call.get("failed") or not output)) or "running in background" in output[:100]:
        return None
    tests = test_runs.in_call(call)
    if tests and tests.passed:
        return "passed"
    has_failed = bool(tests or call.get("failed"))
    if shell_steps.errors_of(line, output, has_failed or (False if "exit" in call else None)):
        error = next(iter(shell_steps.errors_of(line, redact(output), True).values()), "an error")
        return f"{'failed with' if has_failed else 'showed'} {one_line(error, 100)}"
    if has_failed:
        return "failed"
    if "exit" in call and "|" not in line and ";" not in line:
        return "passed"
    return _UNCLEAR  # The status is that of the last command in the line, such as `tail`.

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

    A failure is left out if files were edited since and a later call passed, as it has probably been mended.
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
        is_in_use = test_runs.in_call(call) or any(times[step] > 2 or _is_check(step) for step in steps)
        is_outdated = position < last_edit
        is_mended = is_outdated and passed_later and result.startswith(("failed", "showed"))
        passed_later = passed_later or bool(is_in_use and result == "passed")
        if is_latest and is_in_use and not is_mended and _can_be_repeated(line):
            program = " ".join(word for word in (steps or [line])[-1].split()[:3] if "/" not in word and word[0] != "-")
            alike[program] += 1
            if alike[program] <= _MOST_ALIKE:
                found.append(CommandInUse(line, result, is_outdated))
    return found


def _is_check(step: str) -> bool:
    return bool(compiled(_CHECK).search(" ".join(word for word in step.split()[:5] if "/" not in word)))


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
    last_line = redact(output).strip().rpartition("\n")[2]
    return f"ended with: {one_line(last_line, 70)}" if last_line else "printed nothing"

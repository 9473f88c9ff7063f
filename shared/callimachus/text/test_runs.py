"""Tell whether a shell call ran tests, and how they came out."""

from typing import NamedTuple

from callimachus.core import Message, compiled
from callimachus.text import shell_steps

_HINTS = ("test", "spec", "tox", "nox", "CMD check")
_RUNNER = (
    r"(?:\w+=\S* ){0,6}"
    r"(?:(?:timeout \S+|time|rtk(?: test)?|npx|bunx|(?:uv|poetry|pipenv) run"
    r"|(?:bundle|pnpm) exec|\S*python3? -m) ){0,3}"
    r"(?:\S*(?:pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|gotestsum|playwright test|R CMD check)\b"
    r"|(?:go|cargo|dotnet|swift|deno|mix|zig|flutter|dart|bazel|rake|sbt|\S*mvnw?|\S*gradlew?) (?:test|nextest)\b"
    r"|(?:npm|pnpm|yarn|bun|make|just|task|mise|turbo|nx)(?: (?:(?:--filter|--prefix|-[CFw]) \S+|-\S+|run)){0,5}"
    r" test\b"
    r"|Rscript .{0,100}(?:devtools::test|testthat::test_))"
)
_FAILURE = (
    r"(?m)^(?:--- )?FAIL\b|^FAILED |\b[1-9]\d{0,5} (?:failed|fail|failing|failures?)\b|\bFAIL [1-9]|test result: FAILED"
    r"|\[build failed\]|ERROR task failed"
)
_SUCCESS = r"(?m)^ok\s|^PASS\b|^OK\b|\b[1-9]\d{0,5} (?:passed|pass|passing)\b|\bFAIL 0\b|test result: ok"


class RunOfTests(NamedTuple):
    command: str
    passed: bool


def in_call(message: Message) -> RunOfTests | None:
    """The tests that a shell call ran. None if it ran none, or if their result cannot be told."""
    line, output = message.get("text", ""), message.get("output", "")
    if not any(hint in line for hint in _HINTS) or ("output" not in message and "exit" not in message):
        return None
    steps = shell_steps.steps(line)
    command = next((step for step in reversed(steps) if compiled(_RUNNER).match(step)), None)
    if command is None:
        return None
    has_own_status = "exit" in message and not any(mark in line for mark in "|;\n") and "background" not in output[:100]
    if has_own_status and message["exit"] == 0:
        return RunOfTests(command, passed=True)
    if compiled(_FAILURE).search(output):
        return RunOfTests(command, passed=False)
    if compiled(_SUCCESS).search(output):
        return RunOfTests(command, passed=True)
    return RunOfTests(command, passed=False) if has_own_status and len(steps) == 1 else None

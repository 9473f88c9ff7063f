"""A shell call that runs Callimachus and something else keeps only what the other command printed."""

import pytest

from builders import Claude
from callimachus.sources import own_output, tools

TESTS = "FAILED test_narwhal.py::test_tusk\nE         AssertionError: 1 != 2\n    indented\n1 failed"


@pytest.mark.parametrize(
    "words",
    [
        ("check", "walrus"),
        ("check", "walrus okapi zebra"),
        ("check", "unheard"),
        ("decisions",),
        ("gotchas",),
        ("search", "walrus"),
        ("search", "unheard"),
        ("similar", "walrus"),
        ("related", "origin"),
        ("recent",),
        ("index",),
        ("cat", "origin", "--json"),
    ],
)
def test_the_other_commands_result_is_kept(words, home, repo, cli):
    Claude(home, "origin", repo).ask("How many walrus retries?").say("We cap the walrus\nretries at five.")
    cli("remember", "decision", "Cap the walrus retries", "--because", "The walrus\ntires")
    ours = cli.run(*words)
    command = f"callimachus {' '.join(words)} 2>&1 && pytest"
    Claude(home, "echo", repo).ask("Go on").run(command, ours.out + ours.err + TESTS, exit=1)
    [call] = cli.messages("echo", "tool")
    assert (call["text"], call["exit"]) == (f"callimachus … && pytest\n{TESTS}", 1)


@pytest.mark.parametrize(
    ("command", "is_parted"),
    [
        ("pytest; uv run callimachus search 'a; b' | head -5", True),
        ("callimachus cat 1234 >/dev/null && pytest", True),
        ("cd x && callimachus check y", False),
        ("callimachus cat 1234 && pytest", False),
        ("callimachus search x --json | jq . && pytest", False),
        ("callimachus search x > found && cut -c9- found", False),
        ("found=$(callimachus search x); printf %s $found", False),
        ("callimachus check x && pytest\ncallimachus cat 1234", False),
    ],
)
def test_output_that_cannot_be_told_from_ours_is_dropped(command, is_parted):
    assert own_output.can_be_parted(command) == is_parted
    call = tools.describe("Bash", {"command": command}, "", "", ())
    tools.finish(call, "free text", 1, False)
    assert ("output" in call, call["exit"]) == (is_parted, 1)


def test_our_tool_called_from_a_script_is_ours():
    code = {"code": "return tools.callimachus.search_threads({query: 'walrus'})"}
    assert tools.describe("execute", code, "", "other", ())["action"] == "recall"

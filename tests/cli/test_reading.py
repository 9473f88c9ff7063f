"""Filters, and reading at a terminal: what fits the screen, the pager, Markdown, and ids that lead somewhere."""

import os
import re
import subprocess
import sys

import pytest

from builders import Claude
from callimachus import core
from callimachus.cli import style
from callimachus.store import journal
from mcp_client import call

needs_terminal = pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")


def at_terminal(*words, **environment):
    """What a command leaves on a terminal of 80 by 24, with its colours."""
    import termios

    keyboard, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [sys.executable, "-m", "callimachus", *words]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, env=os.environ | {"TERM": "xterm"} | environment):
        os.close(terminal)
        printed = b""
        try:
            while piece := os.read(keyboard, 1 << 16):
                printed += piece
        except OSError:  # Linux ends a terminal's output this way.
            pass
    os.close(keyboard)
    return printed.decode().replace("\r\n", "\n")


@pytest.fixture
def history(home, repo):
    Claude(home, "old", repo, 40, branch="fix/ledger").ask("Mend the ledger").say("The walrus rounding is mended.")
    Claude(home, "new", repo, 2, branch="main").ask("Why does the walrus drift?").say("Floats. Use cents.")


def found(results):
    return sorted(thread["native_id"] for thread in results["results"])


@pytest.mark.parametrize(
    ("flags", "arguments", "expected"),
    [
        (["--branch", "fix/*"], {"branch": "fix/*"}, ["old"]),
        (["--branch", "main"], {"branch": "main"}, ["new"]),
        (["--until", "10"], {"until": "10"}, ["old"]),
        (["--mine"], {"mine": True}, ["new"]),
        (["--thread", "old"], {"thread_id": "old"}, ["old"]),
        (["--type", "bugfix"], {"type": "bugfix"}, ["old"]),
        (["--type", "docs"], {"type": "docs"}, []),
    ],
)
def test_each_filter_on_the_command_line_and_over_mcp(cli, history, flags, arguments, expected):
    handoff = {"type": "bugfix", "at": "", "asked": "Mend it", "done": "", "learned": "", "next": ""}
    core.write_journal(journal.DISTILLED, [{"thread": cli("cat", "old")["id"], "through": 1, "handoff": handoff}])
    assert found(cli("search", "walrus", *flags)) == expected
    assert found(call("search_threads", query="walrus", **arguments)) == expected


def test_filters_that_could_never_match_are_refused(cli, history):
    assert "bugfix" in cli.run("recent", "--type", "bug").err
    assert "ends before it begins" in cli.run("search", "walrus", "--since", "3", "--until", "9").err
    assert "no thread has the id" in cli.run("search", "walrus", "--thread", "absent").err


def test_own_words_and_one_thread_quote_the_matching_messages(cli, home, repo, history):
    assert [s["text"] for s in cli("search", "walrus", "--mine")["results"][0]["snippets"]] == [
        "Why does the walrus drift?"
    ]
    log = Claude(home, "long", repo)
    for number in range(5):
        log.ask(f"Okapi question {number}").say("Nothing of the kind.")
    [hit] = cli("search", "okapi", "--thread", "long")["results"]
    assert [snippet["text"] for snippet in hit["snippets"]] == [f"Okapi question {number}" for number in range(5)]
    assert hit["snippets"][0]["highlights"] == [[0, 5]]


def test_check_falls_back_on_the_closest_threads(cli, history):
    assert cli("check", "keep the walrus in floats")["threads"][0]["native_id"] == "new"
    cli("remember", "decision", "Never keep the walrus in floats")
    assert "threads" not in cli("check", "keep the walrus in floats")


def test_every_listed_id_is_taken_by_the_command_that_the_output_names(cli, home, repo, history):
    Claude(home, "open", repo).ask("Tidy up").edit(repo / "a.py").say("Done. TODO: alert on dead letters")
    cli("remember", "decision", "Use cents")
    cli("snapshot", "new")
    for words in (["recent"], ["memory"], ["decisions"], ["check", "cents"], ["snapshots"], ["files", "a.py"], ["wip"]):
        shown = cli.run(*words).out
        ids = set(re.findall(r"\b[0-9a-f]{8}\b", shown))
        assert ids, words
        assert "`callimachus cat ID`" in shown
        assert {cli.run("cat", id).status for id in ids} == {0}, shown


def test_cat_can_leave_out_tool_calls(cli, home, repo):
    Claude(home, "busy", repo).ask("Build it").run("make all", "built").say("It builds.")
    assert [message["role"] for message in cli("cat", "busy", "--no-tools")["messages"]] == ["user", "assistant"]


@needs_terminal
def test_hits_fit_the_screen_unless_a_number_is_asked_for(cli, home, repo):
    for number in range(12):
        Claude(home, f"t{number}", repo).ask(f"海象 walrus {number}").say(
            f"The walrus {'海象很大 ' * 30} number {number}."
        )
    best = cli("search", "walrus")["results"][0]["id"][:8]
    rows = at_terminal("search", "walrus", NO_COLOR="1", PAGER="false").splitlines()
    assert rows[0].startswith(best)
    assert len(rows) < 24
    assert all(len(row) + len(re.findall("[海象很大]", row)) <= 80 for row in rows)
    assert "more: -n 10" in rows[-2]
    assert at_terminal("search", "walrus", "-n", "12", PAGER="sed s/^/paged:/").count("paged:") > 24


@needs_terminal
def test_long_hits_make_room_for_each_other_on_a_small_screen(cli, home, repo):
    for number in range(4):
        facts = " ".join(f"The walrus keeps cache {each} of thread {number} on disk." for each in range(12))
        Claude(home, f"t{number}", repo).ask(f"Where is walrus {number}?").say(facts)
    found = cli("search", "walrus cache")["results"]
    screen = at_terminal("search", "walrus cache", NO_COLOR="1", PAGER="false")
    assert len(screen.splitlines()) < 24
    assert all(hit["id"][:8] in screen for hit in found[:2])
    assert found[0]["snippets"][0]["text"] in " ".join(screen.split())
    assert found[1]["snippets"][0]["text"] not in " ".join(screen.split())


@needs_terminal
def test_cat_renders_markdown_and_pages_only_what_is_long(cli, home, repo):
    answer = "It takes a **List<T>**:\n\n```python\ndef walrus(): pass\n```\n\x1b]0;title\x07"
    Claude(home, "short", repo).ask("Keep my **stars**").say(answer)
    Claude(home, "long", repo).ask("Count").say("\n".join(f"- line {number}" for number in range(3000)))
    cli("index")
    short = at_terminal("cat", "short", PAGER="sed s/^/paged:/")
    assert "\x1b[1mList<T>" in short
    assert "my **stars**" in short
    assert not re.search("```|paged:|\x07", short)
    assert "\x1b" not in at_terminal("cat", "short", NO_COLOR="1")
    assert "```python" in cli.run("cat", "short").out
    assert len(at_terminal("cat", "long", PAGER="head -n 2").splitlines()) == 2
    for unpaged in (
        at_terminal("cat", "long", "--no-pager", PAGER="false"),
        at_terminal("cat", "long", PAGER="absent"),
    ):
        assert "line 2999" in unpaged


def test_a_table_lines_up_names_in_wide_characters():
    lines = list(style.table(("project", "threads"), [("猫の言語", 3), ("shop", 12)]))
    assert len(set(map(style.cells, lines))) == 1

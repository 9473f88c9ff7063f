"""The picker, through a real terminal. The agents, the pager and the clipboard program are stand-ins."""

import base64
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from builders import COMMAND, Claude, Codex, repository
from callimachus.store import index
from sample_homes import Sample

if os.name == "nt":
    pytest.skip("there is no pseudo-terminal", allow_module_level=True)

from terminal import BACKSPACE, DOWN, ENTER, ESCAPE, F1, PAGE_DOWN, PAGE_UP, TAB, UP, Terminal, ctrl

KEYS = ("Enter resume", "Esc leave", "F1 help", "Tab project", "^G agent", "^R read", "^S star", "^Y copy", "^O hand")


@pytest.fixture
def install(tmp_path):
    """Writes a shell script into the folder that is all of the picker's PATH."""
    (tmp_path / "bin").mkdir()

    def install(name, script='echo "started $0 in $PWD"; echo "with $*"'):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return install


@pytest.fixture
def picker(tmp_path, install):
    with ExitStack() as stack:

        def picker(*words, **options):
            command = [*COMMAND, *(words or ["search"])]
            return stack.enter_context(Terminal(command, PATH=str(tmp_path / "bin"), **options))

        yield picker


@pytest.fixture
def history(home, repo):
    blog = repository(home / "blog")
    Claude(home, "hooks", cwd=repo, days_ago=1).ask("Why do webhooks pile up?").say("A dead endpoint was retried.")
    Codex(home, "coupon", cwd=repo, days_ago=2).ask("Coupons are a cent low").say("The discount was truncated.")
    Claude(home, "feed", cwd=blog, days_ago=3).ask("Add a feed").say("Authentication is skipped for the feed.")
    return blog


def selected(terminal):
    return next((line for line in terminal.lines if line.startswith("▸")), "")


def selects(terminal, text):
    return terminal.until(lambda: text in selected(terminal))


@pytest.mark.parametrize("command", ["search", "resume"])
def test_it_opens_on_the_newest_threads_with_its_keys(command, history, picker):
    terminal = picker(command).shows("1 of 3 · all projects · all agents · newest first", *KEYS)
    assert [line[2:7] for line in terminal.lines[2:5]] == ["Why d", "Coupo", "Add a"]
    assert "Agent A dead endpoint was retried." in terminal.lines
    assert terminal.press(ESCAPE).ends() == 0


def test_results_follow_the_typing_and_the_last_word_is_a_prefix(history, picker):
    terminal = picker().shows("1 of 3")
    terminal.press("trunc").shows("1 of 1", "Coupons are", without=["webhooks"])
    terminal.press(BACKSPACE * 5, "authenticati").shows("1 of 1", "Add a feed", without=["Coupons"])
    terminal.press(ctrl("u"), "zzz").shows("No thread matches. Try other words.")
    terminal.press(ENTER).shows("No thread is selected")
    terminal.press(ctrl("u"), "endpiont").shows("Nothing matches as typed", "webhooks pile up")
    terminal.press(ctrl("u")).shows("1 of 3", "newest first")


def test_enter_acts_on_all_that_was_typed_and_resumes_in_the_threads_folder(history, picker, install):
    install("claude")
    terminal = picker(columns=200).shows("1 of 3")
    assert terminal.press("webh", ctrl("u"), "feed", ENTER).ends() == 0
    assert f"claude in {history}" in terminal.text
    assert "with --resume feed" in terminal.text


@pytest.mark.parametrize("command", ["search", "resume"])
def test_it_opens_on_a_query_and_keeps_to_the_filters(command, history, picker):
    terminal = picker(command, "-i", "feed", "--project", "shop").shows("Search: feed", "shop", "Tab looks in all")
    selects(terminal.press(TAB), "Add a feed")
    picker(command, "--source", "codex").shows("1 of 1 · all projects · Codex", "Coupons")
    picker(command, "-n", 2).shows("1 of 2 ·")


def test_keys_narrow_to_the_project_and_to_each_agent(history, picker):
    terminal = picker().shows("1 of 3")
    terminal.press(TAB).shows("1 of 2 · shop · all agents", without=["Add a feed"])
    terminal.press(ctrl("g")).shows("1 of 1 · shop · Claude Code")
    terminal.press(ctrl("g")).shows("1 of 1 · shop · Codex")
    terminal.press(ctrl("g"), TAB).shows("1 of 3 · all projects · all agents")


def test_the_preview_opens_at_the_match_and_scrolls_both_ways(home, picker):
    log = Claude(home, "long")
    for step in range(60):
        log.ask(f"Question {step}.").say("The zebrafish did it." if step == 30 else f"Answer {step}.")
    terminal = picker("search", "-i", "zebrafish").shows("You   Question 30.", "Agent The zebrafish did it.")
    terminal.press(PAGE_DOWN).shows("Answer 36.", without=["Question 30."])
    terminal.press(PAGE_UP * 20).shows("You   Question 0.", "Answer 1.")
    terminal.press(PAGE_DOWN * 40).shows("Answer 56.", "Answer 59.")


def test_a_match_deep_in_an_answer_is_shown_under_its_prompt(home, picker):
    lines = [f"Filler number {step} of this report." for step in range(200)]
    lines[120] = "The zebrafish did it."
    Claude(home, "deep").ask("Hello").say("Hi").ask("Who did it?").say("\n\n".join(lines))
    terminal = picker("search", "-i", "zebrafish").shows("You   Who did it?")
    assert any(line.endswith("  The zebrafish did it.") for line in terminal.lines[12:])


def test_the_preview_drops_markup_but_not_from_code(home, picker):
    Claude(home, "marked").ask("Why?").say("**Cause:** see [the log](https://x.test/1).\n```py\nf(**a, **b)\n```")
    picker().shows("Agent Cause: see the log.", "  f(**a, **b)", without=["```"])


def test_the_list_grows_as_it_is_scrolled(home, picker):
    for number in range(45):
        Claude(home, f"t{number}", days_ago=number + 1).ask(f"Task {number} about parsing.")
    terminal = picker().shows("1 of 20+")
    selects(terminal.press(DOWN * 60).shows("45 of 45 ·"), "Task 44")
    selects(terminal.press(UP), "Task 43")
    terminal.press("pars", DOWN * 60).shows("45 of 45 ·", "by words")


def test_a_star_is_stored_and_taken_away(history, picker, cli):
    terminal = picker().shows("1 of 3").press(DOWN, ctrl("s")).shows("★ Coupons")
    assert [thread["native_id"] for thread in cli("recent", "--starred")["results"]] == ["coupon"]
    terminal.press(ctrl("s")).shows("Coupons", without=["★"])
    assert cli("recent", "--starred")["results"] == []


def test_the_id_is_copied_by_a_program_or_else_by_the_terminal(history, picker, install, cli, tmp_path):
    id = cli.threads()[0]["id"]
    terminal = picker(DISPLAY=":stand-in", SSH_CONNECTION="x").shows("1 of 3")
    install("xclip", "exit 1")
    terminal.press(ctrl("y")).shows(f"Asked the terminal to copy {id}")
    assert b"\x1b]52;c;" + base64.b64encode(id.encode()) + b"\x07" in terminal.written
    install("xclip", f'read id; echo "$id" > "{tmp_path}/copied"')
    terminal.press(ctrl("y")).shows(f"Copied {id}")
    assert (tmp_path / "copied").read_text() == f"{id}\n"


@pytest.mark.skipif(not shutil.which("less"), reason="less is not installed")
def test_reading_goes_through_the_pager_and_back(history, picker):
    terminal = picker("search", "-i", "coupon", PAGER=shutil.which("less")).shows("1 of 1")
    terminal.press(ctrl("r")).shows("(END)", "The discount was truncated.")
    terminal.press("q").shows("Search: coupon", "1 of 1", without=["(END)"])
    assert terminal.press(ESCAPE).ends() == 0


def test_reading_without_a_pager_waits_for_a_key(history, picker):
    terminal = picker().shows("1 of 3").press(ctrl("r")).shows("Press any key to go back.")
    terminal.press("x").shows("1 of 3", without=["Press any key"])
    assert terminal.lines[0] == "Search:"


def test_a_missing_agent_gets_a_line_and_another_can_take_over(history, picker, install):
    install("gemini", 'case "$2" in *"A dead endpoint"*) echo "handed over with $1";; esac')
    terminal = picker().shows("1 of 3").press(ENTER).shows("`claude` is not on PATH", "Ctrl-O")
    terminal.press(ctrl("o")).shows("Hand over: Why do webhooks", "▸ Gemini CLI", "Codex           not installed")
    terminal.press(ESCAPE).shows("1 of 3")
    terminal.press(ctrl("o"), DOWN, ENTER).shows("`codex` is not on PATH")
    assert terminal.press(ctrl("o"), ENTER).ends() == 0
    assert "handed over with --prompt-interactive" in terminal.text


def test_a_thread_of_an_agent_without_a_command_points_to_the_hand_over(home, picker):
    Sample("roo").copy_to(home)
    picker().shows("1 of 1").press(ENTER).shows("Its agent cannot be started on it", "Ctrl-O")


def test_print_and_demo_start_nothing(history, picker, install):
    install("claude")
    for words in (["resume", "--print"], ["search", "--demo"]):
        terminal = picker(*words, columns=200).shows("1 of")
        assert terminal.press(ENTER).ends() == 0
        assert "&& claude --resume" in terminal.text
        assert "started" not in terminal.text


def test_help_lists_the_keys_and_scrolls(history, picker):
    terminal = picker(columns=50, rows=8).shows("1 of 3").press("?").shows("Keys", "Resume the thread")
    terminal.press(DOWN * 30).shows("file:PATH", without=["Resume the thread"])
    terminal.press(F1).shows("1 of 3").press("why?").shows("Search: why?")


def test_it_follows_the_terminals_size(history, picker):
    terminal = picker().shows("1 of 3")
    terminal.resize(160, 40)
    terminal.until(lambda: "│ You   Why do" in terminal.lines[3] and "PgUp/Dn" in terminal.lines[39])
    terminal.resize(40, 10)
    terminal.until(lambda: terminal.lines[2].endswith(("23h", "1d")) and terminal.lines[9].startswith("Enter resume"))
    terminal.resize(20, 4)
    terminal.until(lambda: terminal.lines[2:] == ["▸ Why do webhooks p…", "Enter resume"])
    terminal.resize(12, 2)
    terminal.until(lambda: terminal.lines == ["Search:", "▸ Why do we…"])
    terminal.resize(80, 24)
    terminal.shows(*KEYS)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_without_colour_the_selection_and_the_matches_still_show(no_color, history, picker):
    terminal = picker("search", "-i", "endp", NO_COLOR=no_color).shows("▸ Why do", "Agent A dead")
    cells = [cell for row in terminal.screen.buffer.values() for cell in row.values()]
    assert any(cell.fg != "default" or cell.bg != "default" for cell in cells) == (not no_color)
    assert "endpoint" in "".join(cell.data for cell in cells if cell.underscore)


def test_wide_characters_keep_the_columns(home, picker):
    Claude(home, "wide", days_ago=0.5).ask("数据库连接池为什么会耗尽" * 8).say("因为连接没有释放。" * 12 + "终")
    Claude(home, "narrow", days_ago=2.5).ask("Café crème " * 20)
    terminal = picker().shows("1 of 2", "终")
    assert [terminal.screen.buffer[row][79].data for row in (2, 3)] == ["h", "d"]  # Their ages end in the last column.
    assert "".join(terminal.lines).count("释") == 12
    terminal.press("连接").shows("1 of 1", "Search: 连接")


def test_control_sequences_in_a_transcript_never_reach_the_terminal(home, picker):
    nasty = "\x1b]0;owned\x07\x1b[38;5;201m\x9b2J\r\x1b]52;c;AAAA\x07\u202e"
    log = Claude(home, "nasty", cwd=f"/code/sh{nasty}op", branch=f"ma{nasty}in")
    log.ask(f"Plain {nasty} prompt").say(f"Plain {nasty}\tanswer")
    terminal = picker().shows("You   Plain").press("plain").shows("by words", "answer")
    terminal.press(f"\x1b[200~ {nasty}\nprompt\x1b[201~").shows("prompt\n── 1 of 1")
    for sequence in ("\x1b]", "5;201", "\x9b", "\u202e"):
        assert sequence.encode() not in terminal.written


def test_an_empty_index_says_so(picker):
    terminal = picker().shows("No agent history was found")
    terminal.press("word", DOWN, PAGE_DOWN, TAB, ctrl("g"), ctrl("o"), ctrl("r")).shows("No thread is selected")
    assert terminal.press(ESCAPE).ends() == 0


def test_a_damaged_index_is_rebuilt_and_the_query_is_kept(history, picker, cli, db):
    cli("index")
    db.execute("UPDATE speech_data SET block = x'ffffffffffffffff' WHERE id > 10")
    terminal = picker("search", "--no-refresh").shows("1 of 3")
    terminal.press("\x1b[200~coupon\x1b[201~").shows("The index was damaged", "Search: coupon", "1 of 1")
    assert terminal.press(ESCAPE).ends() == 0


def test_an_index_that_is_no_database_is_rebuilt_first(history, picker, cli):
    cli("index")
    index.path().write_bytes(b"rubbish" * 1000)
    picker().shows("1 of 3")


def test_a_thread_that_is_forgotten_meanwhile_leaves_the_list(history, picker, cli):
    terminal = picker().shows("1 of 3")
    cli("forget", "coupon", "--yes")
    terminal.press(UP).shows("1 of 2", without=["Coupons"])


def test_the_terminal_is_restored_after_ctrl_c_and_after_a_signal(history, picker):
    assert picker().shows("1 of 3").press(ctrl("c")).ends() == 130
    terminal = picker().shows("1 of 3")
    terminal.process.terminate()
    assert terminal.ends() == -signal.SIGTERM


def test_typing_goes_on_while_the_worker_is_held_up(history, picker, install, tmp_path):
    os.mkfifo(tmp_path / "gate")
    install("xclip", f'read line < "{tmp_path}/gate"')
    gate = os.open(tmp_path / "gate", os.O_RDWR)
    terminal = picker(DISPLAY=":stand-in").shows("1 of 3")
    terminal.press(ctrl("y"), "coupon").shows("Search: coupon", "1 of 3")
    terminal.press(ctrl("u"), "feed").shows("Search: feed", "1 of 3")
    os.write(gate, b"\n")
    selects(terminal, "Add a feed")
    os.close(gate)
    assert b"truncated" not in terminal.written  # The query in between was never shown.


def test_meaning_joins_in_after_a_pause(history, picker, cli, with_model):
    cli("embed")
    terminal = picker().shows("1 of 3").press("voucher price rounding bug ")
    selects(terminal.shows("by words and meaning"), "Coupons")
    assert terminal.press(ESCAPE).ends() == 0


def test_without_a_terminal_nothing_changes(history, cli, picker):
    for command, argument in (("search", "QUERY"), ("resume", "ID")):
        error = f"the following arguments are required: {argument}"
        for words in ([command], [command, "--json"]):
            result = cli.run(*words)
            assert (result.status, result.out, error in result.err) == (2, "", True)
        assert picker(command, "--json").shows(error).ends() == 2
        assert picker(command, TERM="dumb").shows(error).ends() == 2
        assert "needs a terminal" in cli.run(command, "-i", "feed").err
    assert "filters narrow the picker" in cli.run("resume", "feed", "--starred").err


def test_only_the_picker_loads_prompt_toolkit(history):
    script = (
        "import sys; from callimachus.cli import main; "
        "main(['search', 'feed']); main(['resume', 'feed', '--print']); assert 'prompt_toolkit' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_it_keeps_to_one_thread(history, picker):
    picker("search", "--thread", "coupon").shows("1 of 1", "one thread", "Coupons are", without=["webhooks"])

import pytest
from PIL import Image

from builders import Claude, Codex
from callimachus.insight.spend import card


def test_hours_leave_out_breaks_and_count_parallel_threads_once(cli, home):
    for name in "ab":
        Claude(home, name, days_ago=5).ask("Go").later(359 / 86_400).say("Done").later(2).ask("More")
    Codex(home, "c", days_ago=40).ask("Go").say("Done")
    found = cli("report")
    assert [(agent["source"], agent["threads"]) for agent in found["agents"]] == [("claude-code", 2), ("codex", 1)]
    assert found["agents"][0]["hours"] == pytest.approx(0.1, abs=0.002)
    assert (cli("report", "--since", 4)["threads"], cli("report", "--since", 4)["active_days"]) == (2, 1)


def test_a_task_asked_twice_is_neither_a_fork_nor_another_projects(cli, home):
    task = "Add rate limiting to the orders API"
    Claude(home, "a", days_ago=3).ask(task).say("Done").fork(home, "fork").ask("go on")
    Claude(home, "b").ask(f"{task} please").say("Again")
    Claude(home, "c", "/code/blog").ask(task)
    Claude(home, "d").ask("go on")
    assert [(row["task"], len(row["threads"])) for row in cli("report")["asked_twice"]] == [(f"{task} please", 2)]


def test_markdown_shows_errors_and_files_and_defuses_text(cli, home):
    for name in "ab":
        log = Claude(home, name).ask("Show ![the](picture) | in a table").edit("/code/shop/cart.py")
        log.run("python cart.py", "ModuleNotFoundError: No module named 'stripe'", exit=1).say("Oh")
    shown = cli.run("report").out
    assert "No module named 'stripe' | 2 |" in shown and "| cart.py | /code/shop | 2 |" in shown
    assert r"Show !\[the\](picture) \| in a table" in shown and "List-price estimates" in shown


def test_the_card_does_not_depend_on_what_was_said(cli, home):
    Claude(home, "a").ask("A private plan").say("Done")
    found = cli("report", "--png")
    private = {"asked_twice": None, "errors": None, "files": None}
    assert card.png({**found, **private}) == (home / "callimachus-report.png").read_bytes()


@pytest.mark.parametrize("since", ["0", "30", "400", "999999", "2999-01-01"])
def test_any_stretch_can_be_drawn(cli, home, since):
    Claude(home, "a").ask("Go")
    with Image.open(cli("report", "--since", since, "--png", "card.png")["png"]) as picture:
        assert picture.size == (1200, 630)


def test_a_bad_place_for_the_card_is_explained(cli):
    assert "cannot write" in cli.run("report", "--png", "missing/card.png").err
    assert "does not end in .png" in cli.run("report", "--png", "notes.md").err

"""A thread's outcome, as `recent` and `wip` show it."""

import pytest

from builders import Claude, git
from mcp_client import call

PULL = "https://github.com/acme/shop/pull/12"


def outcome(cli):
    return cli("recent")["results"][0]["outcome"]


def test_a_whole_outcome(home, cli):
    log = Claude(home, "one").ask("Coupon totals are a cent too low").say("Let me look at the cart.").edit("cart.py")
    log.run("pytest -q", "1 failed", exit=1).edit("cart.py").run("pytest -q", "9 passed")
    log.say("All tests pass. Totals now round half up in `cart.py`, where floats lost a cent.")
    log.ask("Make the invoice export use the same rounding").edit("export.py")
    log.say("Done. The invoice export calls `round_cents` too, so both agree.")
    log.ask("commit and push").run('git commit -m "Round half up"', "[main 1a2b3c4d] Round half up")
    log.run("gh pr create --fill", PULL).say("Committed and pushed.")
    assert outcome(cli) == {
        "asked": "Coupon totals are a cent too low",
        "result": "Totals now round half up in `cart.py`, where floats lost a cent.",
        "result_for": None,
        "later": {
            "asked": "Make the invoice export use the same rounding",
            "result": "The invoice export calls `round_cents` too, so both agree.",
        },
        "files": ["export.py", "cart.py"],
        "commits": [{"sha": "1a2b3c4d", "subject": "Round half up"}],
        "pull_request": PULL,
        "last_test": {"command": "pytest -q", "passed": True, "edited_since": True},
        "left_open": [],
    }
    assert "Committed: Round half up" in cli.run("recent").out


def test_what_is_said_before_a_tool_call_is_no_result(home, cli):
    Claude(home, "one").ask("Coupon totals are a cent too low").say("The rounding in the cart looks suspect.").edit(
        "a.py"
    )
    assert (outcome(cli)["result"], outcome(cli)["files"]) == (None, ["a.py"])


def test_a_request_that_was_not_answered_is_left_open(home, cli):
    log = Claude(home, "one").ask("Coupon totals are a cent too low").say("They now round half up, in whole cents.")
    log.ask("Make the invoice export use the same rounding").edit("export.py")
    assert "invoice export" in outcome(cli)["left_open"][0]


@pytest.fixture
def branches(home, repo):
    for name, branch, days in (("tax", "tax", 42), ("tax rates", "tax", 41), ("logo", "logo", 40), ("old", "main", 90)):
        log = Claude(home, name, cwd=repo, branch=branch, days_ago=days).ask(f"Work on the {name} of the shop")
        log.say(f"The {name} of the shop is now read from the settings file.")
        if name == "tax":
            log.run("gh pr create --fill", PULL)
    git(repo, "switch", "-qc", "tax")


def test_wip_is_about_this_branch(branches, cli):
    [state] = cli("wip")["results"]
    assert (state["branch"], state["conversations"], state["pull_request"]) == ("tax", 2, PULL)
    assert [thread["id"] for thread in state["threads"]] == [cli("cat", name)["id"] for name in ("tax rates", "tax")]
    assert "logo" not in cli.run("wip").out
    assert cli("wip", "logo")["results"][0]["branch"] == "logo"


def test_wip_for_all_branches_and_for_none(branches, cli):
    assert [state["branch"] for state in cli("wip", "--all")["results"]] == ["logo", "tax", "main"]
    assert "wip --all" in cli("wip", "nothing")["notice"]
    assert cli.run("wip", "tax", "--all").status == 2


def test_over_mcp_and_in_the_wiki(branches, home, cli):
    said = "The logo of the shop is now read from the settings file."
    assert call("recent_threads")["results"][0]["outcome"]["result"] == said
    assert call("get_thread_knowledge", thread_id="logo")["outcome"]["result"] == said
    assert call("get_thread", thread_id="logo", budget=40)["outcome"]["result"] == said
    cli("wiki", home / "wiki", "--private")
    assert said in (home / "wiki/projects/shop/shop.md").read_text("utf-8")
    assert f"Result: {said}" in cli.run("export", "logo").out


@pytest.mark.parametrize(
    ("then", "is_told"),
    [
        (lambda log: log, True),
        (lambda log: log.edit("cart.py"), False),
        (lambda log: log.run("./scripts/test-all.sh"), False),
        (lambda log: log.run('git commit -m "Mend the cart"', "[main 1a2b3c4d] Mend the cart"), False),
    ],
)
def test_a_failure_is_told_only_while_nothing_can_have_mended_it(home, repo, cli, then, is_told):
    log = Claude(home, "one", cwd=repo).ask("Coupon totals are a cent too low").run("pytest -q", "1 failed", exit=1)
    then(log).say("The rounding in the cart is the cause of the missing cent.")
    assert ("`pytest -q` failed" in cli.run("wip").out) == is_told

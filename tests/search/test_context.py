"""What a search makes of where the user is, of weak matches and of what came later."""

import pytest

from builders import Claude, repository
from mcp_client import call


def test_the_users_project_comes_first_and_hides_no_other(home, cli, monkeypatch):
    for name in ("shop", "blog"):
        Claude(home, name, cwd=str(repository(home / name))).ask(f"Cap the webhook retries of the {name}")
    for here, other in (("shop", "blog"), ("blog", "shop")):
        monkeypatch.chdir(home / here)
        assert cli.found("webhook retries") == [here, other]


def test_it_says_when_nothing_matches_well(home, cli):
    Claude(home, "one").ask("Cap the webhook retries")
    assert (
        "Nothing matches well. No thread holds: zeppelin, mooring"
        in cli("search", "webhook zeppelin mooring")["notice"]
    )
    assert not cli("search", "webhook retries").get("notice")


def test_a_long_question_is_not_doubted_if_one_thread_stands_out(home, cli):
    chatter = "billing invoice export cron mailer avatar upload locale theme sidebar".split()
    for number, word in enumerate(chatter * 2):
        Claude(home, f"other-{number}").ask(f"Look at the {word}").say(f"I tidied the {word}.")
    Claude(home, "right").ask("The webhook retries overflow").say("Jitter and backoff now cap the queue.")
    question = "webhook retries overflow jitter backoff, near " + " ".join(chatter[:7])
    found = cli("search", question)
    assert found["results"][0]["native_id"] == "right"
    assert not found.get("notice")
    assert "Nothing matches well" in cli("search", " ".join(chatter))["notice"]


def added_and_then(home, later, file="/code/shop/queue.py", cwd="/code/shop"):
    Claude(home, "added", days_ago=9).ask("Add a Redis retry queue for webhooks").edit("/code/shop/queue.py")
    Claude(home, "later", cwd=cwd).ask(later).edit(file)


@pytest.mark.parametrize(
    "later",
    [
        "Remove the Redis retry queue from webhooks",
        "Replace the Redis queue with a cron job",
        "Switch webhooks from the Redis queue to SQS",
        "Use SQS instead of the Redis queue",
    ],
)
def test_a_hit_names_the_later_thread_that_undid_it(later, home, cli):
    added_and_then(home, later)
    hits = {hit["native_id"]: hit for hit in cli("search", "redis queue")["results"]}
    assert hits["added"]["reversed_by"]["id"] == hits["later"]["id"]
    assert hits["added"]["reversed_by"]["text"] == later
    assert hits["later"]["reversed_by"] is None
    over_mcp = {hit["native_id"]: hit for hit in call("search_threads", query="redis queue")["results"]}
    assert over_mcp["added"]["reversed_by"]["text"] == later


@pytest.mark.parametrize(
    ("later", "place"),
    [
        ("Remove the unused Redis queue imports", {}),
        ("Speed up the Redis queue", {}),
        ("Remove the Redis queue", {"file": "/code/shop/mail.py"}),
        ("Remove the Redis queue", {"file": "/code/blog/queue.py", "cwd": "/code/blog"}),
    ],
)
def test_tidying_and_work_elsewhere_undo_nothing(later, place, home, cli):
    added_and_then(home, later, **place)
    assert [hit["reversed_by"] for hit in cli("search", "redis queue")["results"]] == [None, None]


def test_a_hit_over_mcp_lists_few_files_and_those_of_its_project(home):
    log = Claude(home, "one").ask("Cap the webhook retries").edit("/home/me/.claude/plans/plan.md")
    for name in "abcd":
        log.edit(f"/code/shop/{name}.py")
    [hit] = call("search_threads", query="webhook")["results"]
    assert hit["files_edited"] == ["/code/shop/a.py", "/code/shop/b.py"]

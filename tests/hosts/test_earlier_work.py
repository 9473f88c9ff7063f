"""Which earlier conversation the prompt hook cites."""

import re

import pytest

from builders import Claude, context, git

OTHER_WORK = "avatars invoices coupons search emails sitemap locale metrics uploads refunds shipping ratings".split()


@pytest.fixture
def cited(home, repo, cli, fire):
    for number, name in enumerate(OTHER_WORK):
        log = Claude(home, name, cwd=repo, days_ago=20 + number).ask(f"Speed up the {name} page for mobile visitors")
        log.edit(f"{name}.py").say(f"The {name} page is now cached for a minute, which halves its load time.")

    def cited(prompt, **fields):
        cli("index")
        text = context(fire("UserPromptSubmit", prompt=prompt, **fields))
        return [cli("cat", id)["native_id"] for id in re.findall(r"(?m)^- \[thread (\w{8})", text)]

    return cited


def worked(home, repo, name, prompt, answer, **more):
    return Claude(home, name, cwd=repo, **more).ask(prompt).edit("hooks.py").say(answer)


def test_a_prompt_that_steers_gets_nothing_unless_it_opens_a_conversation_on_the_branch(cited, home, repo):
    worked(home, repo, "storm", "Stop the webhook storm", "Webhook retries are capped at five tries.", branch="storm")
    assert cited("address the comments") == []
    git(repo, "switch", "-qc", "storm")
    assert cited("address the comments") == ["storm"]
    Claude(home, "going on", cwd=repo, branch="storm", days_ago=0).ask("Rename the walrus").say("It is renamed.")
    assert cited("yeah 2 and 3", session_id="going on") == []


def test_another_pull_request_vetoes(cited, home, repo):
    answer = "The webhook signature comments are dealt with, and it is ready to merge."
    worked(home, repo, "twelve", "Address the webhook signature comments on PR 12", answer)
    assert cited("Address the webhook signature comments on PR 12") == ["twelve"]
    assert cited("Address the webhook signature comments on https://github.com/acme/shop/pull/13") == []


def test_a_ticket_finds_its_branch(cited, home, repo):
    worked(
        home, repo, "ticket", "Stop the webhook storm", "Retries are capped at five tries.", branch="al/shop-7-storm"
    )
    assert cited("SHOP-7: the webhook storm is back") == ["ticket"]
    assert cited("SHOP-8: the webhook storm is back") == []


def test_the_last_word_on_a_subject_wins(cited, home, repo):
    prompt = "Decide how often webhook deliveries are retried with backoff"
    worked(home, repo, "first", prompt, "Webhook deliveries are retried five times with backoff.", days_ago=50)
    worked(home, repo, "last", prompt, "Webhook deliveries are retried three times, with backoff now.", days_ago=45)
    assert cited(prompt) == ["last"]


def test_the_conversation_so_far_counts(cited, home, repo):
    prompt = "Decide how often webhook deliveries are retried with backoff"
    worked(home, repo, "storm", prompt, "Webhook deliveries are retried five times with backoff.", days_ago=3)
    Claude(home, "now", cwd=repo, days_ago=0).ask(prompt).edit("hooks.py").say("Webhook deliveries use backoff.")
    assert cited("why was that limit chosen originally?") == []
    assert cited("why was that limit chosen originally?", session_id="now") == ["storm"]


def test_a_replaced_fact_silences_its_thread_but_not_the_one_that_explains_why(cited, home, repo, cli):
    old = cli("remember", "decision", "Sessions are kept in Redis")["id"]
    cli("remember", "decision", "Sessions are kept in Postgres", "--replaces", old)
    prompt = "Where are login sessions stored between restarts?"
    worked(home, repo, "old", prompt, "Sessions are kept in Redis, which survives restarts of the app.", days_ago=9)
    assert cited(prompt) == []
    answer = "Sessions are kept in Redis today, which evicts them under load, so Postgres is the better home."
    worked(home, repo, "why", prompt, answer, days_ago=5)
    assert cited(prompt) == ["why"]

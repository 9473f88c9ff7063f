"""The briefing is about the branch that the user is on."""

import pytest

from builders import Claude, context, git


@pytest.fixture
def work(home, repo, cli):
    """A project that nobody has touched for two months."""
    for name, branch, days in (("tax", "tax", 200), ("rates", "tax", 190), ("logo", "logo", 60), ("docs", "main", 65)):
        log = Claude(home, name, cwd=repo, branch=branch, days_ago=days).ask(f"Move the {name} into the settings")
        log.say(f"The {name} can now be changed in settings.toml without a release.")
    Claude(home, "ancient", cwd=repo, days_ago=300).ask("Set up the ancient build").say("The build uses make and gcc.")
    cli("index")


def test_it_leads_with_this_branch_however_many_facts_there_are(work, repo, cli, fire):
    for number in range(12):
        cli("remember", "decision", f"Rule number {number} holds")
    git(repo, "switch", "-qc", "tax")
    text = context(fire())
    assert text.split("\n")[2] == "The last conversation on this branch, tax (2 so far):"
    assert text.index("The rates can") < text.index("Rule number") < text.index("The tax can")
    assert "logo" not in text and "docs" not in text


def test_a_new_branch_is_told_of_no_strangers(work, repo, fire):
    git(repo, "switch", "-qc", "fresh")
    assert context(fire()) == ""


def test_on_main_ages_count_from_the_last_activity(work, fire):
    text = context(fire())
    assert text.index("The docs can") < text.index("branch logo")
    assert "ancient" not in text and "rates" not in text


def test_a_host_that_loads_the_block_gets_the_branch_too(work, repo, cli, fire):
    cli("remember", "decision", "Prices are kept in cents")
    cli("agents", "--file", "CLAUDE.md")
    text = context(fire())
    assert "The docs can" in text and "cents" not in text


def test_recall_does_not_repeat_it(work, repo, fire):
    git(repo, "switch", "-qc", "logo")
    prompt = {"name": "UserPromptSubmit", "prompt": "address the review comments"}
    assert "The logo can" in context(fire(**prompt))
    assert "The logo can" in context(fire(session_id="briefed"))
    assert context(fire(**prompt, session_id="briefed")) == ""


def test_a_programs_question_counts_only_where_there_is_nothing_else(home, repo, cli, fire):
    Claude(home, "script", cwd=repo).ask("Summarise the walrus log", entrypoint="sdk-cli").say(
        "It lists nine walruses."
    )
    cli("index")
    assert "nine walruses" in context(fire())
    Claude(home, "person", cwd=repo, days_ago=2).ask("Cap the webhook retries").say("They are capped at five.")
    cli("index")
    text = context(fire())
    assert "capped at five" in text and "walrus" not in text

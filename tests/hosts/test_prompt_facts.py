"""A fact about a subject arrives with a prompt on it."""

import pytest

from builders import Claude
from callimachus.hosts.context import recall
from callimachus.memory import scope

LINEAR = "File Linear issues in Project Troy"
OTHERS = [
    "Do not amend commits, because reviewers lose their place",
    "Read the files you need before you write new code",
    "Run the e2e tests only when asked, since they cost tokens",
    "Two invoices never share one ledger entry",
    "Never merge to main on a Friday",
]


@pytest.fixture
def brought_by(repo):
    def brought_by(prompt):
        context = recall.at_prompt(scope.at(str(repo)), recall.Prompt(prompt, "codex")).context
        return [text for text in (LINEAR, *OTHERS) if text in context]

    return brought_by


def converse(home, repo, cli, subject, count):
    for number in range(count):
        Claude(home, f"talk-{number}", cwd=repo).ask(f"Look into {subject}, case {number}").say("It is mended.")
    cli("index")


@pytest.mark.parametrize("history", [None, "the slow search page", "the Linear issue that I filed"])
@pytest.mark.parametrize("others", [[], OTHERS], ids=["alone", "among others"])
def test_a_prompt_on_its_subject_brings_a_fact(others, history, brought_by, home, repo, cli):
    for text in (LINEAR, *others):
        cli("remember", "rule", text)
    if history:
        converse(home, repo, cli, history, 30)
    assert brought_by("log a linear issue for this") == [LINEAR]
    assert brought_by("The uploader drops big archives on slow links. Can you open a Linear issue?") == [LINEAR]
    assert brought_by("create an issue in linear") == [LINEAR]


def test_a_word_that_steers_can_complete_a_phrase(brought_by, cli):
    for text in OTHERS:
        cli("remember", "rule", text)
    assert brought_by("just amend the commit") == [OTHERS[0]]
    assert brought_by("now run the e2e tests") == [OTHERS[2]]


def test_other_prompts_bring_nothing(brought_by, cli):
    for text in (LINEAR, *OTHERS):
        cli("remember", "rule", text)
    steering = [
        "",
        "yes",
        "ok commit and push",
        "run the tests",
        "looks good, go ahead",
        "read the file",
        "fix the issue",
    ]
    off_topic = [
        "fit a linear regression to the sales",
        "which project is this file in?",
        "list the issues in this project",
        "write new code for a parser",
    ]
    assert [prompt for prompt in steering + off_topic if brought_by(prompt)] == []


def test_words_of_every_conversation_here_name_no_subject(brought_by, home, repo, cli):
    cli("remember", "rule", OTHERS[3])
    assert brought_by("why is the ledger entry slow?") == [OTHERS[3]]
    converse(home, repo, cli, "a ledger entry", 30)
    assert brought_by("why is the ledger entry slow?") == []


def test_a_long_fact_is_not_held_back_by_its_length(repo, cli):
    detail = " ".join(f"detail{number}" for number in range(150))
    cli("remember", "gotcha", "The staging database rejects migrations on Sundays", "--because", detail)
    prompt = recall.Prompt("apply the migrations to the staging database", "codex")
    assert "on Sundays" in recall.at_prompt(scope.at(str(repo)), prompt).context

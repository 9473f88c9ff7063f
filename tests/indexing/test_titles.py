from pathlib import Path

import pytest

from builders import Claude, use_home
from callimachus.store import index, traces
from callimachus.text import titles

MISREADS = Path(__file__).parents[1] / "misreads"


def title(cli):
    [thread] = cli("recent")["results"]
    return thread["title"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("title-cjk-first-prompt", "支付回调为什么会重复执行两次"),
        ("title-from-inline-subagent", "/plan-docs @README.md を書き直してください"),
    ],
)
def test_misread_homes(home, cli, name, expected):
    use_home(MISREADS / name, home)
    assert title(cli) == expected


def test_a_vague_prompt_gives_way_to_a_commit_then_a_pull_request_then_a_plan_then_a_name(home, cli):
    log = Claude(home, "one").ask("can you review this branch")
    assert title(cli) == "can you review this branch"
    log.call("Bash", command="git commit -qm 'Round refunds to cents'")
    assert title(cli) == "Round refunds to cents"
    log.returns("").run("gh pr create --title 'Exact refunds' --body x", "https://example.com/a/b/pull/7")
    assert title(cli) == "Exact refunds"
    log.call("ExitPlanMode", plan="# Plan: Drop the ledger\nSteps").returns("The user doesn't want to proceed", True)
    assert title(cli) == "Exact refunds"
    log.call("ExitPlanMode", plan="# Plan: Keep money in integers\nSteps").returns("User has approved your plan.")
    assert title(cli) == "Keep money in integers"
    log.raw({"type": "custom-title", "customTitle": "fix-slow-stats-query"})
    assert title(cli) == "Fix slow stats query"
    assert traces.values(index.open_index(), 1, traces.PULL_REQUEST) == ["https://example.com/a/b/pull/7"]


def test_a_prompt_that_names_its_subject_stays(home, cli):
    Claude(home, "one").ask("Why are refunds rounded twice?").run("git commit -m 'Round refunds once'")
    assert title(cli) == "Why are refunds rounded twice?"


def test_a_short_prompt_is_not_passed_over(home, cli):
    Claude(home, "one").ask("hi").ask("upgrade webpack").ask("ok now commit and push it")
    assert title(cli) == "upgrade webpack"


def test_a_subagents_task_is_not_the_title_of_a_parent_without_prompts(home, cli):
    Claude(home, "one").say("Starting the survey.").ask("List each build target", isSidechain=True)
    assert title(cli) == "Starting the survey."


@pytest.mark.parametrize("text", ["walruses " * 30, "walruses," * 30, "walruses" + " " * 590 + "walruses " * 30])
def test_a_title_is_cut_between_words(text):
    assert titles.line(text).endswith("walruses…")
    assert len(titles.line(text)) <= 100


def test_a_long_path_is_shortened_to_its_name_unless_that_is_only_a_number():
    folder, rest = "https://example.com/a-long-owner/a-long-repository/issues/", " and more" * 10
    assert titles.line(f"See {folder}notes.md{rest}").startswith("See notes.md and")
    assert titles.line(f"See {folder}100{rest}").startswith(f"See {folder}100 and")


@pytest.mark.parametrize(
    "subject", ["fix: gofmt alignment", "style(api): wrap lines", "Address Copilot review comments"]
)
def test_a_commit_that_only_tidies_gives_way_to_a_prompt_or_another_commit(home, cli, subject):
    commit = f"git commit -m '{subject}'"
    Claude(home, "asked").ask("Throttle the endpoint").run(commit)
    Claude(home, "vague").ask("can you review this branch").run(commit).run("git commit -m 'Round refunds once'")
    found = {thread["native_id"]: thread["title"] for thread in cli.threads()}
    assert found == {"asked": "Throttle the endpoint", "vague": "Round refunds once"}


@pytest.mark.parametrize("prompt", ["fix CI", "버그 수정"])
def test_a_short_request_comes_before_a_later_one_that_says_no_more(home, cli, prompt):
    Claude(home, "one").ask("hi there").ask(prompt).ask("ok now commit and push it")
    assert title(cli) == prompt


def test_a_persons_template_is_named_by_its_request():
    assert titles.of_prompt("<task>Stream the parser</task>\n<limits>no new packages</limits>") == "Stream the parser"


@pytest.mark.parametrize("read_before", [False, True])
def test_a_linked_pull_request_is_a_trace(home, cli, read_before):
    log = Claude(home, "one").ask("Round refunds once").say("Done.")
    if read_before:
        cli("index")
    log.raw({"type": "pr-link", "prUrl": "https://example.com/a/b/pull/7"})
    cli("index")
    assert traces.values(index.open_index(), 1, traces.PULL_REQUEST) == ["https://example.com/a/b/pull/7"]

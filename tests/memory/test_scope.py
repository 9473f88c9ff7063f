"""--project and `project` mean for facts what they mean for a search."""

import inspect
import shutil

import pytest

from builders import Claude, repository
from callimachus import core
from callimachus.hosts.server.tools import TOOLS
from callimachus.store import journal
from mcp_client import call

COMMANDS = [
    ["search", "x"],
    ["remember", "decision", "Use UTC"],
    *([f"{kind}s"] for kind in core.FACT_KINDS),
    ["check", "x"],
    ["todos"],
    ["agents"],
    ["ask", "x"],
    ["forget", "abcd"],
    ["memory"],
    *(["memory", action] for action in ("review", "publish", "import", "conflicts")),
    ["memory", "pin", "abcd"],
    ["memory", "brief", "Sells hats"],
]


@pytest.mark.parametrize("project", ["/nope/typo", "./typo", "~/typo", "typo"])
def test_every_fact_command_refuses_a_project_that_does_not_exist(project, repo, cli):
    for words in COMMANDS:
        assert "no project is called" in cli.run(*words, "--project", project).err, words
    assert core.read_journal(journal.FACTS) == core.read_journal(journal.PURPOSE) == []


def test_every_tool_refuses_a_project_that_does_not_exist(repo):
    refused = set()
    for name, tool in TOOLS.items():
        parameters = inspect.signature(tool.function).parameters
        if "project" in parameters:
            required = {key: "x" for key, value in parameters.items() if value.default is value.empty and key != "call"}
            required |= {"action": "callers"} if name == "code_graph" else {}
            assert "no project is called" in call(name, project="/nope/typo", **required), name
            refused.add(name)
    assert {"record_decision", "project_memory", "search_threads"} <= refused
    assert "no project is called" in call("record_gotcha", text="x", thread_id="t", quote="q", project="/nope/typo")


def test_a_project_with_no_history_is_found_by_its_name_from_inside(repo, cli):
    assert cli("memory", "--project", "shop")["project"] == str(repo)


def test_a_vanished_project_can_be_named_if_it_has_threads_or_facts(home, cli):
    with_facts, with_threads = repository(home / "one"), repository(home / "two")
    id = cli("remember", "decision", "Use UTC", "--private", "--project", with_facts)["id"]
    Claude(home, "thread", cwd=with_threads).ask("hello")
    shutil.rmtree(with_facts)
    shutil.rmtree(with_threads)
    assert [fact["id"] for fact in cli("decisions", "--project", with_facts)["results"]] == [id]
    assert cli("forget", id, "--project", with_facts, "--yes")["erased"]
    assert cli("memory", "--project", with_threads)["project"] == str(with_threads)


def test_a_mistyped_project_is_not_taken_for_the_current_one(home, repo, cli):
    Claude(home, "here", cwd=repo).ask("Cap the retries").say("Done.")
    (repo / "api").mkdir()
    for command in (["search", "retries"], ["recent"], ["remember", "decision", "Use UTC"]):
        assert "no project is called blgo" in cli.run(*command, "--project", "blgo").err
    assert cli("decisions")["results"] == []
    assert cli.found("retries", "--project", "api") == cli.found("retries", "--project", "./gone") == ["here"]

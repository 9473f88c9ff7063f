"""However deeply a subagent is nested, it counts once, for the conversation that it is part of."""

import pytest

from builders import Codex, delete_cache

FINDING = "Found the narwhal under the ice shelf."


def subagent(home, name, parent, **options):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}
    return Codex(home, name, source=source, **options).ask(f"Look around as {name}").say(f"{name}: {FINDING}")


def top(home, **options):
    return Codex(home, "top", **options).ask("Survey the ice shelf")


def related(cli, thread, *flags):
    return [hit["native_id"] for hit in cli("related", thread, *flags)["results"]]


def assert_found(cli, expected):
    """Both in the index as it grew and in one that is built anew."""
    assert sorted(cli.found("narwhal")) == expected
    delete_cache()
    assert sorted(cli.found("narwhal")) == expected


def test_search_gives_one_hit_at_any_depth(home, cli):
    top(home)
    names = [f"level{depth}" for depth in range(25)]
    for parent, name in zip(["top", *names], names, strict=False):
        subagent(home, name, parent)
    assert_found(cli, ["top"])
    assert sorted(cli.found("narwhal", "--subagents", "-n", 50)) == sorted(names)


def test_the_hit_quotes_the_subagent_that_matched(home, cli):
    top(home)
    subagent(home, "child", "top")
    subagent(home, "grandchild", "child").say("And a walrus.")
    [hit] = cli("search", "walrus")["results"]
    assert (hit["native_id"], hit["snippets"][0]["thread"]) == ("top", cli("cat", "grandchild")["id"])


@pytest.mark.parametrize("start", ["top", "child", "sibling", "grandchild"])
def test_related_leaves_out_its_own_conversation_and_counts_another_once(home, cli, start):
    top(home)
    Codex(home, "other").ask("Map the coast")
    for name, parent in {"child": "top", "sibling": "top", "grandchild": "child", "a": "other", "b": "a"}.items():
        subagent(home, name, parent)
    assert related(cli, start) == ["other"]
    assert sorted(related(cli, start, "--subagents")) == ["a", "b"]


def test_parents_that_are_indexed_later(home, cli):
    subagent(home, "grandchild", "child")
    assert cli.found("narwhal") == ["grandchild"]
    subagent(home, "child", "top")
    assert cli.found("narwhal") == ["child"]
    top(home)
    assert_found(cli, ["top"])


def test_a_parent_with_nothing_to_show_is_passed_over(home, cli):
    top(home, days_ago=20)
    subagent(home, "child", "top", days_ago=10)
    subagent(home, "grandchild", "child", days_ago=10)
    cli("index")
    Codex(home, "empty")
    subagent(home, "alone", "empty")
    assert_found(cli, ["alone", "top"])


def test_a_forgotten_parent_takes_its_subagents_along(home, cli):
    top(home).say(FINDING)
    subagent(home, "child", "top")
    subagent(home, "grandchild", "child")
    cli("forget", "child", "--yes")
    assert cli.found("narwhal", "--subagents") == ["top"]
    cli("forget", "top", "--yes")
    Codex(home, "new").ask("Something else, under a number that may be reused")
    assert_found(cli, [])


@pytest.mark.parametrize(("excluded", "expected"), [("top", ["child"]), ("child", ["grandchild"])])
def test_an_excluded_parent_stands_for_nothing_until_it_is_back(home, cli, excluded, expected):
    top(home, cwd="/code/top")
    subagent(home, "child", "top", cwd="/code/child")
    subagent(home, "grandchild", "child", cwd="/code/grandchild")
    assert cli.found("narwhal") == ["top"]
    cli("config", "set", "exclude.projects", f"/code/{excluded}")
    assert_found(cli, expected)
    cli("config", "unset", "exclude.projects")
    assert_found(cli, ["top"])


def test_a_circle_of_parents_counts_for_the_one_that_began_first(home, cli):
    subagent(home, "second", "first", days_ago=2)
    subagent(home, "below", "second", days_ago=4)
    assert cli.found("narwhal") == ["second"]
    subagent(home, "first", "second", days_ago=3)
    subagent(home, "own-parent", "own-parent")
    assert_found(cli, ["first", "own-parent"])
    assert related(cli, "below") == ["own-parent"]

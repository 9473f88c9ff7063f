"""A subagent counts once, for its conversation, however deeply it is nested."""

import pytest

from builders import Claude, Codex


@pytest.fixture
def family(home):
    def start(name, parent=None):
        spawned = {"source": {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}} if parent else {}
        log = Codex(home, name, **spawned).ask(f"Work for {name}")
        patch = f"*** Begin Patch\n*** Update File: cart.py\n+{name}\n*** End Patch"
        log.record("response_item", type="custom_tool_call", name="apply_patch", call_id=name, input=patch)
        log.record("response_item", type="custom_tool_call_output", call_id=name, output="Done")

    start("top")
    start("child", "top")
    start("grandchild", "child")
    Claude(home, "other", days_ago=5).ask("Other work").edit("/code/shop/cart.py")


def test_files(family, cli):
    assert [thread["native_id"] for thread in cli("files", "cart.py")["results"]] == ["top", "other"]
    assert len(cli("files", "cart.py", "--subagents")["results"]) == 4
    assert [(file["path"], file["threads"]) for file in cli("files")["results"]] == [("cart.py", 2)]


def test_a_star_covers_every_subagent(family, cli):
    cli("star", "top")
    starred = cli("recent", "--starred", "--subagents")["results"]
    assert {thread["native_id"] for thread in starred} == {"top", "child", "grandchild"}

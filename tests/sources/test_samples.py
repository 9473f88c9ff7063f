"""Sample homes, held to what each is known to contain. `made_with` in expected.json says where one came from."""

import pytest

from builders import SAMPLES, everything_stored, outside_data, use_home
from callimachus import sources
from sample_homes import OWN


def test_every_source_has_a_sample():
    assert sorted(sample.source for sample in OWN) == sorted(sources.SOURCES)
    for sample in OWN:
        assert sample.expected["made_with"] and sample.expected["threads"], sample.source


@pytest.mark.parametrize("sample", OWN, ids=lambda sample: sample.source)
def test_sample_reads_as_expected(sample, home, cli, monkeypatch):
    sample.copy_to(home)
    # A history that lies inside its repository is found from there.
    monkeypatch.chdir(home / "shop" if (home / "shop").exists() else home)
    sample.index(cli)

    def moved(path):
        """A path that comes from where a file lies has moved along with the sample."""
        return path and path.replace("\\", "/").replace(home.as_posix(), "/home/dev")

    source, expected = sample.source, sample.expected["threads"]
    threads = {moved(thread["native_id"]): thread for thread in cli.threads()}
    assert sorted(threads) == sorted(want["native_id"] for want in expected)
    for want in expected:
        thread = threads[want["native_id"]]
        assert (thread["source"], moved(thread["cwd"]), thread["subagent"]) == (source, want["cwd"], want["subagent"])
        assert thread["title"] == want.get("title", thread["title"])
        assert cli.texts(thread["id"], "user") == want["user_prompts"]
        assert sorted(map(moved, thread["files_edited"])) == sorted(want["files_edited"])
        assert thread["tokens"] == want["tokens"]
        parents = [id for id, other in threads.items() if other["id"] == thread["parent"]]
        assert parents == [want["parent_id"]] if "parent_id" in want else len(parents) == want["subagent"]
        assert thread["forked_from"] == threads.get(want.get("forked_from"), {}).get("id")
        for phrase in want["must_find"]:
            assert thread["native_id"] in cli.found(f'"{phrase}"', "--subagents"), phrase
        for phrase in want.get("must_not_find", ()):
            assert phrase.lower() not in everything_stored()
    # Two sources can look in one folder, as Cursor and Copilot Chat do.
    assert {(s["malformed"], s["unknown"]) for s in cli("stats")["sources"]} == {(0, 0)}
    assert cli("index")["items_read"] == 0


@pytest.mark.parametrize(("source", "commit"), [("claude-code", "c95b251"), ("codex", "f0c1ac4")])
def test_commands_keep_their_exit_status_and_commits(source, commit, home, cli):
    use_home(SAMPLES / source / "home", home)
    thread = cli("cat", next(thread["id"] for thread in cli.threads() if thread["commits"]))
    assert thread["commits"] == [commit]
    assert thread["files_read"]
    failed = next(message for message in thread["messages"] if "command" in message)
    assert (failed["command"], failed["exit"]) == ("python3 check.py", 1)
    assert "AssertionError" in failed["text"]


# (home, a phrase of the thread, its prompts, its tool calls or None, other fields)
PUBLIC = [
    ("claude-code/claude-code-viewer", "/orchestrator create TODO app by Next.js", 2, 167, {}),
    ("claude-code/spotter", "did you push?", 4, 186, {}),
    ("claude-code/spotter", "output contract for Claude Code hooks", 1, None, {"subagent": True}),
    ("claude-code/irrlicht", "still-here", 2, None, {"title": "Acknowledge request confirmation"}),
    ("claude-code/irrlicht", "Launch THREE background subagents", 1, 3, {}),
    ("codex/irrlicht", "checkout 90 and work on it", 4, 87, {"project": "irrlicht-issue-90"}),
    ("codex/irrlicht", "Reply with exactly the word: ok", 1, None, {}),
    ("codex/irrlicht", "Create a new file called hello.txt", 1, 2, {}),
    ("codex/agtrace", "cd to myapp and run python hoge.py", 2, 5, {"files_edited": "myapp/hoge.py"}),
    ("codex/agtrace", "cd to myapp and run python hoge.py", 2, 5, {"models": "gpt-5.1-codex-max"}),
    ("codex/lantern", "Add a retry to the payment webhook", 1, None, {}),
]


@pytest.mark.parametrize(("folder", "phrase", "prompts", "calls", "fields"), PUBLIC)
def test_public_home_reads_as_its_publisher_wrote_it(folder, phrase, prompts, calls, fields, home, cli):
    use_home(outside_data("samples-public", folder, "home"), home)
    hits = cli("search", f'"{phrase}"', "--subagents")["results"]
    [thread] = [hit for hit in hits if hit["subagent"] == fields.get("subagent", False)]
    assert len(cli.messages(thread["id"], "user")) == thread["prompts"] == prompts
    assert calls in (None, len(cli.messages(thread["id"], "tool")))
    for field, value in fields.items():
        assert str(value) in str(thread[field])
    assert [(s["malformed"], s["unknown"]) for s in cli("stats")["sources"]] == [(0, 0)]

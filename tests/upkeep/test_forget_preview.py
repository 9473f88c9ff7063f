"""Nothing goes that the preview did not list, and the preview says how it understood the request."""

import shutil

import pytest

from builders import Claude, Codex, delete_cache, everything_stored, git, repository
from callimachus import core
from callimachus.store import archive
from callimachus.threads.filters import moment

REMOTE = "git@example.com:acme/client.git"


def listed(answer):
    return {erasure["title"]: (erasure["messages"], erasure["excluded"]) for erasure in answer["results"]}


@pytest.mark.parametrize("option", ["--since", "--until"])
@pytest.mark.parametrize("span", ["30m", "30M", " 6m", "2026", "202603", "0301", "03", "2026y", "20260301120"])
def test_an_ambiguous_span_is_refused(option, span, home, cli):
    Claude(home, "old", days_ago=400).ask("long ago")
    refused = cli.run("forget", option, span, "--yes")
    assert (refused.status, "could be" in refused.err) == (2, True)
    assert cli.texts("old") == ["long ago"]


def test_minutes_and_months_are_told_apart(home, cli):
    Claude(home, "old", days_ago=400).ask("long ago")
    Claude(home, "recent", days_ago=0.01).ask("just now")
    assert list(listed(cli("forget", "--since", "30min"))) == ["just now"]
    assert list(listed(cli("forget", "--until", "12mo"))) == ["long ago"]
    assert len(cli("forget", "--since", "2026d")["results"]) == 2
    for span, count in (("30min", 1), ("30mo", 2), ("30m", 2), ("2026", 2)):
        assert len(cli("recent", "--since", span)["results"]) == count


def test_a_printed_time_is_read_back_exactly():
    assert all(moment(core.iso(at), end=True) == at for at in range(1_771_000_000_000, 1_771_000_001_000))


@pytest.mark.parametrize("flags", [[], ["--dry-run"], ["--yes"]])
def test_the_dates_are_always_printed(flags, home, cli, clock):
    clock.set("2026-03-10T12:00:00")
    Claude(home, "one", days_ago=5).ask("zebrafish")
    words = ["--since", "20260301", "--until", "2026-03-06", *flags]
    printed = cli.run("forget", *words).out
    assert "from 2026-03-01 00:00:00" in printed
    assert "to 2026-03-06 23:59:59" in printed
    answer = cli("forget", *words)
    assert core.to_millis(answer["until"]) - core.to_millis(answer["since"]) == 6 * core.DAY - 1
    assert "from the beginning to 2025-" in cli.run("forget", "--until", "1y", *flags).out


def test_dates_that_a_fact_is_not_from_spare_it(repo, cli):
    id = cli("remember", "gotcha", "Zebrafish bite")["id"]
    assert "not from that time" in cli.run("forget", id, "--until", "30", "--yes").err
    assert cli("forget", id, "--since", "30", "--yes")["erased"]


def test_a_range_lists_excluded_threads_and_they_stay_forgotten(home, cli):
    Claude(home, "hidden", cwd="/code/client", days_ago=9).ask("zebrafish hidden").later(8).ask("later")
    Claude(home, "shown", days_ago=9).ask("zebrafish shown")
    cli("index")
    cli("config", "set", "exclude.projects", "/code/client")
    assert listed(cli("forget", "--until", "5")) == {"zebrafish shown": (1, False), "zebrafish hidden": (1, True)}
    assert "only 1 message, excluded" in cli.run("forget", "--until", "5", "--yes").out
    cli("config", "unset", "exclude.projects")
    assert cli.texts("hidden") == ["later"]
    assert "zebrafish" not in everything_stored()


def test_a_range_lists_history_that_was_not_indexed_yet(home, cli):
    cli("index")
    Claude(home, "new").ask("zebrafish")
    assert list(listed(cli("forget", "--since", "5", "--yes", "--no-refresh"))) == ["zebrafish"]
    Claude(home, "flushed-late", days_ago=2).ask("zebrafish too").later(3).ask("afterwards")
    assert cli.texts("flushed-late") == ["afterwards"]


def test_a_thread_lists_its_excluded_forks_and_subagents(home, cli):
    fork = Claude(home, "origin").ask("zebrafish").fork(home, "fork").ask("own words")
    fork.path.write_text(fork.path.read_text().replace("/code/shop", "/code/client"))
    Claude(home, "agent-1", parent="origin", cwd="/code/client").ask("zebrafish task")
    ids = {thread["id"] for thread in cli.threads()}
    cli("config", "set", "exclude.projects", "/code/client")
    assert {erasure["id"] for erasure in cli("forget", "origin", "--yes")["results"]} == ids
    assert "zebrafish" not in everything_stored()


def test_forgetting_an_excluded_fork_leaves_its_origin(home, cli):
    fork = Claude(home, "origin").ask("shared words").fork(home, "fork").ask("zebrafish")
    fork.path.write_text(fork.path.read_text().replace("/code/shop", "/code/client"))
    cli("index")
    cli("config", "set", "exclude.projects", "/code/client")
    assert len(cli("forget", "fork", "--yes")["results"]) == 1
    cli("index", "--rebuild")
    assert cli.texts("origin") == ["shared words"]
    assert "zebrafish" not in everything_stored()


@pytest.mark.parametrize("state", ["indexed", "excluded", "excluded and deleted"])
@pytest.mark.parametrize("named_by", ["folder", "name", "remote"])
def test_a_project_takes_its_private_facts_and_purpose(state, named_by, home, cli):
    client = repository(home / "client", REMOTE)
    Claude(home, "one", cwd=client).ask("zebrafish")
    Claude(home, "other").ask("stays")
    here = ["--project", client]
    old = cli("remember", "gotcha", "Zebrafish bite", "--private", *here)["id"]
    cli("remember", "gotcha", "Zebrafish bite hard", "--private", "--replaces", old, *here)
    cli("remember", "decision", "The team shares this", *here)
    cli("remember", "decision", "This holds everywhere", "--global")
    for text in ("Sell zebrafish", "Breed zebrafish"):
        cli("memory", "brief", text, *here)
    cli("index")
    if "excluded" in state:
        cli("config", "set", "exclude.projects", client)
    if "deleted" in state:
        shutil.rmtree(client)
    name = {"folder": client, "name": "client", "remote": REMOTE}[named_by]
    printed = cli.run("forget", "--project", name).out
    assert all(text in printed for text in ("zebrafish  all 1", "Zebrafish bite hard", "Breed zebrafish"))
    answer = cli("forget", "--project", name, "--yes")
    assert sorted(fact["text"] for fact in answer["facts"]) == ["Zebrafish bite", "Zebrafish bite hard"]
    stored = everything_stored()
    assert "zebrafish" not in stored
    assert all(text in stored for text in ("the team shares this", "this holds everywhere", "stays"))


def test_a_project_with_dates_keeps_its_memory_and_one_without_threads_loses_it(repo, home, cli):
    Claude(home, "one", cwd=repo).ask("words")
    cli("remember", "gotcha", "Zebrafish bite", "--private")
    assert cli("forget", "--project", ".", "--since", "5", "--yes")["facts"] == []
    assert cli("forget", "--project", ".", "--yes")["erased"]
    assert "zebrafish" not in everything_stored()


def test_a_name_that_an_excluded_project_shares_is_refused(home, cli):
    Claude(home, "one", cwd="/srv/api").ask("one")
    Claude(home, "two", cwd="/play/api").ask("two")
    cli("index")
    cli("config", "set", "exclude.projects", "/srv")
    assert "2 projects are called api" in cli.run("forget", "--project", "api", "--yes").err
    assert list(listed(cli("forget", "--project", "/srv/api"))) == ["one"]


@pytest.mark.parametrize("name", ["GEMINI.md", "QWEN.md", "CLAUDE.local.md", ".github/copilot-instructions.md"])
def test_a_fact_leaves_every_instruction_file(name, repo, cli):
    (repo / ".gitignore").write_text("*.local.md\n")
    (repo / ".github").mkdir()
    id = cli("remember", "gotcha", "Zebrafish bite")["id"]
    cli("remember", "gotcha", "Okapis hide")
    cli("agents", "--file", name)
    assert "Zebrafish" in (repo / name).read_text()
    cli("forget", id, "--yes")
    text = (repo / name).read_text()
    assert ("Zebrafish" in text, "Okapis" in text) == (False, True)


def test_a_block_that_cannot_be_rewritten_is_named(repo, cli):
    id = cli("remember", "gotcha", "Zebrafish bite")["id"]
    cli("agents", "--file", "GEMINI.md")
    (repo / "GEMINI.md").write_text((repo / "GEMINI.md").read_text() * 2)
    git(repo, "add", ".")
    assert any("GEMINI.md" in copy for copy in cli("forget", id, "--yes")["copies"])


def subagent(home, name, parent, **fields):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}
    return Codex(home, name, source=source, **fields)


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 2, 1), (3, 1, 2)])
@pytest.mark.parametrize("indexed_between", [False, True])
def test_nested_subagents_that_were_not_indexed_go_too(order, indexed_between, home, cli):
    Codex(home, "level0").ask("zebrafish plans")
    cli("forget", "level0", "--yes")
    for level in order:
        subagent(home, f"level{level}", f"level{level - 1}").say(f"zebrafish task {level}")
        if indexed_between:
            cli("index")
    assert cli.threads() == []
    assert "zebrafish" not in everything_stored()
    delete_cache()
    assert cli.threads() == []


def test_a_range_of_a_conversation_reaches_nested_subagents(home, cli):
    Codex(home, "top", days_ago=9).ask("zebrafish plans").later(8).ask("later")
    cli("forget", "top", "--until", "5", "--yes")
    subagent(home, "child", "top", days_ago=9).say("zebrafish task")
    subagent(home, "grandchild", "child", days_ago=9).say("zebrafish errand").later(8).say("okapi")
    assert cli.texts("grandchild") == ["okapi"]
    assert "zebrafish" not in everything_stored()


def test_damaged_copies_and_drafts_go_with_their_thread(home, cli):
    Claude(home, "one").ask("words")
    path = archive.path_of(cli("cat", "one")["id"], core.machine())
    for name in (f"{path.name}.damaged-1", f".{path.name}.0a1b2c3d.tmp"):
        path.with_name(name).write_text("zebrafish")
    cli("forget", "one", "--yes")
    assert "zebrafish" not in everything_stored()


def test_a_forgotten_project_leaves_no_note_of_its_repository(home, cli):
    folder = repository(home / "client", "git@example.com:acme/walrus.git")
    Claude(home, "one", cwd=folder).ask("Hello")
    cli("index")
    assert list(core.data_dir().glob("repositories/*.json"))
    cli("forget", "--project", folder, "--yes")
    cli("index")
    assert not list(core.data_dir().glob("repositories/*.json"))

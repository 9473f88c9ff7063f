"""Sparse checkouts, and rules that make git ignore our files."""

import pytest

from builders import context, git, repository, tree
from facts import commit, decide, in_force
from mcp_client import call


@pytest.fixture(params=["two files", "split"])
def origin(request, home, cli, monkeypatch):
    origin = repository(home / "origin")
    monkeypatch.chdir(origin)
    if request.param == "split":
        cli("memory", "split")
    decide(cli, "The team's walrus")
    (origin / "src").mkdir()
    (origin / "src/app.py").write_text("pass\n")
    commit(origin)
    monkeypatch.setenv("CALLIMACHUS_HOME", str(home / "second user"))
    return origin


@pytest.mark.parametrize("options", [["src"], ["--sparse-index", "src"], ["--no-cone", "/src/"]])
def test_a_sparse_checkout_sees_and_keeps_the_teams_facts(options, origin, home, cli, monkeypatch, request):
    clone = home / "clone"
    git(home, "clone", "-q", origin, clone)
    git(clone, "sparse-checkout", "set", *options)
    assert in_force(cli) == ["The team's walrus"]
    decide(cli, "Pulled")
    monkeypatch.chdir(clone)
    assert in_force(cli) == ["The team's walrus"]
    commit(origin)
    git(clone, "pull", "-q")
    assert in_force(cli) == ["Pulled", "The team's walrus"]
    assert "Pulled" in context(request.getfixturevalue("fire")(cwd=str(clone)))
    assert not (clone / ".callimachus").exists()
    monkeypatch.chdir(clone)
    decide(cli, "Mine")
    commit(clone)
    assert git(clone, "diff", "--shortstat", "HEAD~") == "1 file changed, 1 insertion(+)"
    git(clone, "sparse-checkout", "reapply")
    assert (in_force(cli), git(clone, "status", "--porcelain")) == (["Mine", "Pulled", "The team's walrus"], "")


def test_a_partial_clone_that_lacks_the_facts_says_so(origin, home, cli, monkeypatch):
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(home, "clone", "-q", "--sparse", "--filter=blob:none", origin.as_uri(), "clone")
    monkeypatch.chdir(home / "clone")
    before = tree(home / "clone")
    assert "git sparse-checkout add" in cli("memory")["problems"][0]
    for words in (["remember", "decision", "Mine"], ["agents"], ["memory", "split"]):
        assert "git sparse-checkout add" in cli.run(*words).err
    assert tree(home / "clone") == before
    git(home / "clone", "sparse-checkout", "add", ".callimachus/memory")
    decide(cli, "Mine")
    commit(home / "clone")
    assert in_force(cli) == ["Mine", "The team's walrus"]


@pytest.mark.parametrize("rule", ["*.jsonl", ".callimachus/", "memory", ".*"])
@pytest.mark.parametrize("where", [".gitignore", ".git/info/exclude"])
def test_ignored_facts_are_never_silently_unshared(rule, where, repo, cli):
    (repo / where).write_text(f"{rule}\n")
    said = [
        cli("remember", "decision", "First")["notice"],
        cli("remember", "decision", "First")["notice"],
        call("record_gotcha", text="Second")["notice"],
        cli("memory", "publish", decide(cli, "Third", "--private"))["notice"],
        cli("memory", "publish")["notice"],
        cli.run("memory").err,
    ]
    assert [text for text in said if f"{where}:1:{rule}" not in text or "commit it to share" in text] == []
    with (repo / ".gitignore").open("a") as file:
        file.write("!/.callimachus/\n!/.callimachus/**\n")
    assert cli("memory")["problems"] == []
    commit(repo)
    assert "decisions.jsonl" in git(repo, "ls-files")


def test_after_a_split_the_warning_names_the_file_of_the_new_fact(repo, cli):
    decide(cli, "First")
    cli("memory", "split")
    (repo / ".gitignore").write_text("*.jsonl\n")
    for text in ("Second", "Third", "Third"):
        recorded = cli("remember", "decision", text)
        assert f"Git ignores .callimachus/memory/decisions/{recorded['id']}-" in recorded["notice"]


def test_tracked_logs_are_not_split_into_ignored_files(repo, cli):
    decide(cli, "First")
    commit(repo)
    (repo / ".gitignore").write_text("*.jsonl\n")
    assert "commit it to share it" in cli("remember", "decision", "Second")["notice"]
    before = tree(repo / ".callimachus")
    assert "would ignore" in cli.run("memory", "split").err
    assert tree(repo / ".callimachus") == before

"""One file a fact, under real git. Unless a test says otherwise, git merges as a forge does: with no union driver."""

import json
import subprocess

import pytest

from builders import context, git, tree
from callimachus import core
from callimachus.store import fact_files
from facts import commit, decide, in_force, repo_text


@pytest.fixture
def memory(repo):
    core.replace_file(repo / ".git/info/attributes", b"* merge=text\n")
    return repo / ".callimachus/memory"


@pytest.fixture
def change(repo, cli):
    def run(*words):
        result = cli(*words)
        commit(repo)
        return result.get("id")

    return run


def merge(repo, branch):
    return subprocess.run(["git", "-C", repo, "merge", "--no-edit", branch], capture_output=True).returncode


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("theirs", ["Use UTC", "Use cents"])
def test_two_branches_that_each_add_the_first_fact(split, theirs, memory, repo, cli, change):
    if split:
        change("memory", "split")
    git(repo, "branch", "other")
    change("remember", "decision", "Use cents")
    git(repo, "switch", "-q", "other")
    (core.data_dir() / "journal").rename(core.data_dir() / "someone else's")
    change("remember", "decision", theirs)
    assert merge(repo, "main") == (0 if split else 1)
    assert in_force(cli) == sorted({"Use cents", theirs})


def test_a_split_changes_no_fact_and_loses_no_line(memory, repo, cli):
    cli("memory", "hide", decide(cli, "Second", "--replaces", decide(cli, "First")))
    cli("remember", "gotcha", "Third")
    odd = [b'{"text": "By hand", "ticket": 7}', b'{"id": "../../../x", "text": "Odd id"}']
    unread = b'{"v": 2, "text": "Later"}\ntorn \xff\n'
    with (memory / "decisions.jsonl").open("ab") as log:
        log.write(b"\r\n".join(odd) + b"\r\n" + unread)
    before = cli("decisions", "--all")["results"], cli("gotchas")["results"]
    assert cli("memory", "split")["moved"] == 6
    assert (cli("decisions", "--all")["results"], cli("gotchas")["results"]) == before
    assert {line + b"\n" for line in odd} < {path.read_bytes() for path in memory.glob("decisions/*")}
    assert (memory / "decisions.jsonl").read_bytes() == unread
    files = tree(memory)
    assert (cli("memory", "split")["moved"], tree(memory)) == (0, files)
    [note] = map(json.loads, (memory / "gotchas.jsonl").read_text().splitlines())
    assert "Upgrade" in note["text"]
    assert cli("remember", "gotcha", "Fourth")["file"].startswith(str(memory / "gotchas" / ""))
    assert len(list(memory.glob("gotchas/*.jsonl"))) == 2


@pytest.mark.parametrize("words", ["remember decision New --replaces ID", "memory hide ID", "remember decision More"])
def test_a_revert_takes_back_what_the_commit_did(words, memory, repo, cli, change):
    old = change("remember", "decision", "Old")
    change("memory", "split")
    change(*words.replace("ID", old).split())
    assert in_force(cli) != ["Old"]
    change("remember", "decision", "Unrelated")
    git(repo, "revert", "--no-edit", "HEAD~")
    assert cli("memory", "review")["results"] == cli("memory", "publish", "--all")["results"] == []
    assert in_force(cli) == ["Old", "Unrelated"]


@pytest.mark.parametrize("way", ["union merge", "split too", "conflict left in"])
def test_a_branch_on_the_old_layout_merges_in(way, memory, repo, cli, change):
    old = change("remember", "decision", "Old")
    git(repo, "switch", "-qc", "other")
    change("remember", "decision", "New", "--replaces", old)
    change("remember", "gotcha", "Trap")
    if way == "split too":
        change("memory", "split")
    git(repo, "switch", "-q", "main")
    change("memory", "split")
    change("remember", "decision", "Ours")
    if way == "union merge":
        (repo / ".git/info/attributes").unlink()
    assert merge(repo, "other") == (way == "conflict left in")
    assert in_force(cli) == ["New", "Ours", "Trap"]
    assert cli("memory", "split")["problems"] == []
    assert (in_force(cli), (memory / "decisions.jsonl").read_bytes()) == (["New", "Ours", "Trap"], b"")


def test_forgetting_reaches_both_layouts(memory, repo, cli):
    id = decide(cli, "Zebrafish")
    line = (memory / "decisions.jsonl").read_bytes()
    cli("memory", "split")
    (memory / "decisions.jsonl").write_bytes(line)
    cli("forget", id, "--yes")
    assert "Zebrafish" not in repo_text(repo)


def test_an_edit_in_place_shows_at_once(memory, cli):
    cli("memory", "split")
    decide(cli, "Use tabs")
    assert in_force(cli) == ["Use tabs"]
    [path] = memory.glob("decisions/*")
    path.write_text(path.read_text().replace("tabs", "gaps"))
    assert in_force(cli) == ["Use gaps"]


@pytest.mark.parametrize("name", ["decisions", "decisions/a.jsonl"])
def test_no_link_leads_out(name, memory, home, cli):
    decide(cli, "Inside")
    core.replace_file(home / "outside/decisions/a.jsonl", b'{"text": "Outside"}\n')
    (memory / name).parent.mkdir(exist_ok=True)
    (memory / name).symlink_to(home / "outside" / name)
    before = tree(home / "outside")
    cli.run("memory", "split")
    cli.run("remember", "decision", "More")
    assert "link" in cli("memory")["problems"][0]
    assert ("Inside" in in_force(cli), "Outside" in in_force(cli), tree(home / "outside")) == (True, False, before)


def test_a_hook_opens_none_of_500_unchanged_files(memory, fire, monkeypatch):
    (memory / "decisions").mkdir(parents=True)
    for number in range(500):
        (memory / f"decisions/{number}.jsonl").write_text(json.dumps({"text": f"Walrus {number}"}))
    assert "Walrus" in context(fire())
    reads = []
    monkeypatch.setattr(fact_files, "_lines_of", lambda *read: reads.append(read) or [])
    assert ("Walrus" in context(fire()), reads) == (True, [])


@pytest.mark.parametrize(("remote", "times"), [("git@github.com:a/b.git", 1), ("/srv/github/b.git", 0)])
def test_the_split_is_suggested_once_on_a_forge(remote, times, repo, cli):
    git(repo, "remote", "add", "origin", remote)
    notices = [cli("remember", "decision", f"Fact {number}")["notice"] for number in range(3)]
    assert sum("memory split" in notice for notice in notices) == times

"""In a real partial clone, nothing is fetched, and each command works with what is there."""

import os
import shutil
import sys

import pytest

from builders import Claude, git, repository, tree
from callimachus.insight import commits
from callimachus.store import git as our_git

FIRST = "def retry(call):\n    attempts = min(requested, 3)\n"
SECOND = "    return call(attempts, backoff)\n"


def commit(repo, subject):
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", subject)
    return git(repo, "rev-parse", "HEAD")


@pytest.fixture(params=["blob:none", "tree:0"])
def clone(request, home, monkeypatch):
    """A clone that lacks the older versions of src/retry.py, with a thread for each of its three commits."""
    origin, clone = repository(home / "origin"), home / "clone"
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(origin, "config", "uploadpack.allowAnySHA1InWant", "true")
    (origin / "src").mkdir()
    made, text = [], ""
    for name, code in (("first", FIRST), ("second", SECOND), ("third", "# The end of retrying\n")):
        text += code
        (origin / "src/retry.py").write_text(text)
        (origin / f"{name}.txt").write_text(f"A note that the {name} thread wrote\n")
        made.append((name, code, commit(origin, f"The {name} step")))
    git(home, "clone", "-q", f"--filter={request.param}", origin.as_uri(), clone)
    for name, code, sha in made:
        log = Claude(home, name, clone, days_ago=0.02).ask(f"Take the {name} step").edit(clone / "src/retry.py", code)
        log.edit(clone / f"{name}.txt", f"A note that the {name} thread wrote\n")
        log.run("git commit", f"[main {sha[:7]}] The {name} step\n 1 file changed")
    monkeypatch.chdir(clone)
    return clone


@pytest.fixture(params=["this git", "a git without GIT_NO_LAZY_FETCH"])
def nothing_is_fetched(request, clone, home, tmp_path, monkeypatch):
    """Fails the test if the clone gains an object or its remote is contacted."""
    if sys.platform == "win32":
        pytest.skip("the witnesses are shell scripts")
    witness = tmp_path / "contacted"
    git(clone, "config", "remote.origin.uploadpack", f"touch '{witness}'; git-upload-pack")
    git(clone, "config", "protocol.allow", "always")
    if request.param != "this git":
        older = tmp_path / "bin" / "git"
        older.parent.mkdir()
        older.write_text(f'#!/bin/sh\nunset GIT_NO_LAZY_FETCH\nexec "{shutil.which("git")}" "$@"\n')
        older.chmod(0o755)
        monkeypatch.setenv("PATH", f"{older.parent}{os.pathsep}{os.environ['PATH']}")
    before = tree(clone / ".git/objects/pack")
    yield
    assert not witness.exists() and tree(clone / ".git/objects/pack") == before
    git(clone, "log", "-p")  # Plain git does fetch here, so the witness works.
    assert witness.exists()


def test_every_command_works_with_what_is_there(cli, fire, clone, db, nothing_is_fetched):
    cli("index")
    commits.link_known(db)
    listed = cli("commits")
    assert {link["thread"]["native_id"] for link in listed["results"] if link["confidence"] == 1} == {
        "first",
        "second",
        "third",
    }
    assert "partial clone lacks changes of 3 commits" in listed["notice"]

    why = cli("why", "src/retry.py:2")
    assert why["partial"] and "may be older" in why["notes"][0]
    assert why["results"][0]["exchange"]["prompt"]["text"] == "Take the first step"

    audit = cli("audit-pr", "--base", "HEAD~2")
    assert len(audit["commits"]) == 2 and all(commit["threads"] for commit in audit["commits"])
    assert "partial clone" in audit["notes"][0]

    export = cli("trace", "export", "--dry-run")
    assert (export["results"], export["incomplete"]) == ([], 3) and "partial clone" in export["notice"]

    cli("remember", "decision", "Keep src/retry.py short")
    cli("memory", "review")
    assert fire(cwd=str(clone)) and cli.found("step")


def test_what_was_done_in_the_clone_is_known_in_full(cli, home, clone, nothing_is_fetched):
    code = "def pause(seconds):\n    return sleep(seconds * 2)\n"
    (clone / "pause.py").write_text(code)
    Claude(home, "local", clone, days_ago=0.001).ask("Add a pause").edit(clone / "pause.py", code)
    sha = commit(clone, "Pause")
    why = cli("why", "pause.py:2")
    assert (why["commit"]["sha"], why["partial"], why["notes"]) == (sha, False, [])
    assert "it wrote 2 of 2 added lines" in why["results"][0]["evidence"]
    assert [record["vcs"]["revision"] for record in cli("trace", "export", "--dry-run")["results"]] == [sha]
    (clone / "src/retry.py").write_text("unsaved = True\n" + FIRST)
    assert cli("why", "src/retry.py:1")["commit"] is None


def test_changed_files_are_marked_as_far_as_the_trees_tell(cli, clone, nothing_is_fetched):
    has_trees = git(clone, "config", "remote.origin.partialclonefilter") == "blob:none"
    assert cli("search", "first step")["results"][0]["changed_files"] == []  # Its own lines are still there.
    (clone / "src/retry.py").write_text("rewritten = True\n")
    git(clone, "commit", "-qam", "Rewrite it")
    found = cli("search", "first step")
    assert found["results"][0]["changed_files"] == ["src/retry.py"]
    assert ("partial clone" in found.get("notice", "")) != has_trees


def test_a_branch_that_cannot_be_read_strands_no_fact_of_another(cli, clone, nothing_is_fetched):
    git(clone, "branch", "unread", "HEAD~1")
    git(clone, "switch", "-qc", "topic")
    cli("remember", "decision", "Retry three times")
    commit(clone, "Decide")
    git(clone, "switch", "-q", "main")
    assert cli("memory", "publish", "--dry-run")["results"] == []


def test_the_files_that_are_there_count(clone, nothing_is_fetched):
    [patch] = our_git.patches(str(clone), [git(clone, "rev-parse", "HEAD")])
    has_trees = git(clone, "config", "remote.origin.partialclonefilter") == "blob:none"
    expected = {"src/retry.py": {}, "third.txt": {1: "A note that the third thread wrote"}} if has_trees else {}
    assert not patch.whole and dict(patch.files) == expected


def test_links_are_weighed_again_once_the_user_has_fetched(cli, clone):
    assert "partial clone" in cli("commits")["notice"]
    git(clone, "log", "-p")
    listed = cli("commits")
    assert "notice" not in listed and any("it wrote" in sign for sign in listed["results"][0]["evidence"])
    assert not cli("why", "src/retry.py:2")["partial"]

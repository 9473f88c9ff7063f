"""A folder that gets another repository, and the changes that must not look like that."""

import gzip
import json
import os
import shutil
import subprocess

import pytest

from builders import Claude, Codex, context, delete_cache, git
from callimachus import core

OLD, NEW, FORK = "git@example.com:client/shop", "git@example.com:me/blog", "git@example.com:me/my-shop"
FACT, NOTE = "Charge walruses by the tusk", "The walrus ledger is closed on Fridays"


def start(folder, name, remote=None):
    """A repository with a history of its own, or with no commits if it has no name."""
    folder.mkdir(exist_ok=True)
    git(folder, "init", "-q", "-b", "main")
    for subject in (f"Start {name}", f"Continue {name}") if name else ():
        git(folder, "commit", "-q", "--allow-empty", "-m", subject)
    if remote:
        git(folder, "remote", "add", "origin", remote)


@pytest.fixture
def repo(home):
    return home / "shop"


@pytest.fixture
def reuse(home, repo, monkeypatch):
    """Moves the repository to `aside`, and then has `make` fill its folder."""

    def reuse(make):
        monkeypatch.chdir(home)
        shutil.rmtree(home / "aside", ignore_errors=True)
        shutil.copytree(repo, home / "aside")
        shutil.rmtree(repo)
        make()
        monkeypatch.chdir(repo)

    return reuse


@pytest.fixture
def work(home, repo, cli, monkeypatch):
    """Makes a repository, and leaves some of everything that a project can have."""

    def work(remote, name="shop"):
        start(repo, name, remote)
        monkeypatch.chdir(repo)
        Claude(home, "old", repo).ask("Count the walruses").say("Nine.")
        spelt = "".join(c if c.isascii() and c.isalnum() else "-" for c in str(repo))
        notes = home / ".claude" / "projects" / spelt / "memory"
        notes.mkdir(parents=True)
        (notes / "ledger.md").write_text(NOTE)
        cli("remember", "decision", FACT)
        shutil.rmtree(repo / ".callimachus")
        cli("remember", "gotcha", "Walruses bite", "--private")
        cli("memory", "brief", "Sells walruses")
        cli("index")
        assert cli.run("hook", "--mute").status == 0

    return work


def facts(cli, *words):
    memory = cli("memory", *words)
    return {fact["text"] for fact in memory["decisions"] + memory["gotchas"]}


def assert_kept(cli, repo):
    assert cli.found("walruses", "--project", repo) == ["old"]
    assert facts(cli) == {NOTE, "Walruses bite"}
    assert [project["purpose"] for project in cli("projects")["results"]] == ["Sells walruses"]


def assert_apart(cli, repo, fire):
    cli("remember", "decision", "Posts are Markdown")
    briefing = context(fire())  # Before any index has seen the new repository.
    assert "Posts are Markdown" in briefing and "alrus" not in briefing
    assert cli.found("walruses", "--project", repo) == []
    assert facts(cli) == {"Posts are Markdown"}
    cli("memory", "publish", "--all")
    assert not any("alrus" in path.read_text() for path in (repo / ".callimachus").rglob("*.jsonl"))


def as_first_released():
    """Leave of our data only what the first release would have stored."""
    later = ("first_commit", "seen", "presumed")

    def older(data):
        records = (json.loads(line) for line in data.splitlines())
        return b"".join(core.json_line({k: v for k, v in record.items() if k not in later}) for record in records)

    for path in core.data_dir().glob("journal/*/*.jsonl"):
        path.write_bytes(older(path.read_bytes()))
    for path in core.data_dir().glob("archive/*/*.jsonl.gz"):
        path.write_bytes(gzip.compress(older(gzip.decompress(path.read_bytes()))))
    shutil.rmtree(core.data_dir() / "repositories")
    delete_cache()


@pytest.mark.parametrize("stored_by", ["this version", "another machine", "the first release"])
@pytest.mark.parametrize(
    ("old", "name", "new"),
    [(OLD, "blog", NEW), (OLD, "blog", "git@example.com:me/shop"), (None, "blog", None), (OLD, None, None)],
)
def test_a_new_repository_inherits_nothing(home, repo, cli, fire, work, reuse, monkeypatch, old, name, new, stored_by):
    work(old)
    if stored_by == "the first release":
        as_first_released()
    elif stored_by == "another machine":
        shutil.rmtree(core.data_dir() / "repositories")
    reuse(lambda: start(repo, name, new))
    assert_apart(cli, repo, fire)

    Claude(home, "new", repo).ask("Draft a post")
    for _ in ("at first", "after a rebuild"):
        projects = {project["purpose"]: project for project in cli("projects")["results"]}
        earlier = projects["Sells walruses"]["project"]
        assert projects[None]["project"] == str(repo) and earlier.startswith(f"{repo}@")
        assert cli.found("walruses", "--project", earlier) == ["old"]
        assert cli.found("post", "--project", repo) == ["new"]
        assert facts(cli, "--project", projects["Sells walruses"]["name"]) == {NOTE, "Walruses bite"}
        delete_cache()


@pytest.mark.parametrize("by_real_folder", [True, False])
@pytest.mark.parametrize("remotes", [(OLD, NEW), (None, None)])
def test_a_link_joins_the_two(repo, cli, work, reuse, remotes, by_real_folder):
    work(remotes[0])
    reuse(lambda: start(repo, "blog", remotes[1]))
    [earlier] = cli("projects")["results"]
    folder = repo if by_real_folder else earlier["project"]
    cli("projects", "link", folder, repo)
    assert_kept(cli, repo)
    cli("projects", "unlink", folder)
    assert facts(cli) == set() and cli.found("walruses", "--project", repo) == []


@pytest.mark.parametrize("link_first", [True, False])
def test_a_link_to_where_the_old_one_went_leaves_the_new_one_out(home, repo, cli, fire, work, reuse, link_first):
    work(None)

    def make():
        if link_first:
            cli("projects", "link", repo, home / "aside")
        start(repo, "blog")
        if not link_first:
            cli("projects", "link", repo, home / "aside")

    reuse(make)
    Claude(home, "new", repo).ask("Draft a post")
    assert_apart(cli, repo, fire)
    assert cli.found("walruses", "--project", home / "aside") == ["old"]
    assert cli.found("post", "--project", home / "aside") == []
    assert facts(cli, "--project", home / "aside") == {NOTE, "Walruses bite"}


@pytest.mark.parametrize("stored_by", ["this version", "the first release"])
@pytest.mark.parametrize("change", ["added", "renamed", "rewritten", "fork", "shallow", "shallow fork", "first commit"])
def test_the_same_repository_stays_one_project(home, repo, cli, fire, work, reuse, change, stored_by):
    work(None if change in ("added", "first commit") else OLD, None if change == "first commit" else "shop")
    if stored_by == "the first release":
        as_first_released()

    def clone(remote, *options):
        git(home / "aside", "commit", "-q", "--allow-empty", "-m", "Later")
        git(home, "clone", "-q", *options, (home / "aside").as_uri(), repo)
        git(repo, "remote", "set-url", "origin", remote)

    if change in ("added", "first commit"):
        git(repo, "commit", "-q", "--allow-empty", "-m", "More")
        git(repo, "remote", "add", "origin", NEW)
    elif change == "renamed":
        git(repo, "remote", "set-url", "origin", NEW)
    elif change == "rewritten":
        reuse(lambda: start(repo, "afresh", OLD))
    elif change == "fork":
        cli("index")  # Which notes the root commit that the first release did not.
        reuse(lambda: clone(FORK))
    else:
        reuse(lambda: clone(OLD if change == "shallow" else "git@example.com:me/shop", "--depth=1"))
    assert_kept(cli, repo)
    assert not context(fire())  # It is still muted.


def test_a_rewrite_and_then_a_rename_split_nothing(repo, cli, work):
    work(None)
    git(repo, "checkout", "-q", "--orphan", "afresh")
    git(repo, "commit", "-q", "--allow-empty", "-m", "Afresh")
    git(repo, "remote", "add", "origin", NEW)
    assert_kept(cli, repo)


def test_the_old_repository_can_come_back(repo, cli, work, reuse):
    work(OLD)
    reuse(lambda: start(repo, "blog", NEW))
    cli("remember", "decision", "Posts are Markdown", "--private")
    reuse(lambda: start(repo, "shop", OLD))
    assert cli.found("walruses", "--project", repo) == ["old"]
    assert "Walruses bite" in facts(cli) and "Posts are Markdown" not in facts(cli)


def test_threads_that_are_first_read_after_the_reuse(home, repo, cli, reuse):
    start(repo, "shop", OLD)
    Claude(home, "silent", repo).ask("Count the walruses")
    Codex(home, "telling", repo, git={"repository_url": OLD}).ask("Feed the walruses")
    reuse(lambda: start(repo, "blog", NEW))
    Claude(home, "new", repo).ask("Draft a post on walruses")
    assert cli.found("walruses", "--project", repo) == ["new"]
    assert sorted(cli.found("walruses", "--project", OLD)) == ["silent", "telling"]


def test_a_thread_that_is_older_than_the_clone_belongs_to_it_if_nothing_says_otherwise(home, repo, cli):
    log = Claude(home, "old", repo).ask("Count the walruses")
    os.utime(log.path, (1e9, 1e9))
    start(repo, "shop", OLD)
    assert cli.found("walruses", "--project", repo) == ["old"]


def test_an_old_thread_that_goes_on_or_is_read_again_stays_where_it_was(home, repo, cli, reuse):
    start(repo, "shop")
    log = Claude(home, "old", repo).ask("Count the walruses").say("Nine.")
    cli("index")
    reuse(lambda: start(repo, "blog", NEW))
    log.common["cwd"] = str(repo / "sub")
    log.ask("Again").say("Ten.")
    for _ in ("appended", "read whole"):
        assert cli.found("walruses", "--project", repo) == []
        delete_cache()


def test_an_excluded_repository_stays_excluded_when_its_folder_is_reused(home, repo, cli, reuse):
    start(repo, "shop", OLD)
    cli("config", "set", "exclude.projects", "example.com/client/shop")
    Claude(home, "old", repo).ask("Count the walruses")
    cli("index")
    reuse(lambda: start(repo, "blog", NEW))
    delete_cache()
    assert cli.found("walruses") == []


@pytest.mark.parametrize("forgotten", ["old", "new"])
def test_forgetting_one_of_the_two_leaves_the_other(home, repo, cli, work, reuse, forgotten):
    work(None)
    reuse(lambda: start(repo, "blog"))
    [earlier] = cli("projects")["results"]
    Claude(home, "new", repo).ask("Draft a post on walruses")
    cli("remember", "decision", "Posts are Markdown", "--private")
    cli("forget", "--project", earlier["project"] if forgotten == "old" else repo, "--yes")
    assert cli.found("walruses") == (["new"] if forgotten == "old" else ["old"])
    assert ("Posts are Markdown" in facts(cli)) == (forgotten == "old")
    assert ("Walruses bite" in facts(cli, "--project", earlier["project"])) == (forgotten == "new")


def test_a_worktrees_folder_can_be_reused_too(home, repo, cli):
    start(repo, "shop", OLD)
    git(repo, "worktree", "add", "-q", home / "tree")
    Claude(home, "old", home / "tree").ask("Count the walruses")
    cli("index")
    git(repo, "worktree", "remove", home / "tree")
    start(home / "tree", "blog", NEW)
    assert cli.found("walruses", "--project", home / "tree") == []


def test_a_review_of_the_new_repository_names_no_old_thread(home, repo, cli, reuse):
    start(repo, "shop", OLD)
    Claude(home, "old", repo).ask("Count the walruses").edit(repo / "README.md")
    cli("index")
    reuse(lambda: start(repo, "blog", NEW))
    assert cli("audit-pr", "--changed-files", "README.md")["files"] == [{"path": "README.md", "threads": []}]


@pytest.mark.parametrize("remote", [OLD, None])
def test_a_hook_asks_git_nothing_about_identity(repo, cli, fire, work, monkeypatch, remote):
    work(remote)
    cli.run("hook", "--unmute")
    git(repo, "commit", "-q", "--allow-empty", "-m", "More")
    started, real_run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda words, **how: started.append(words) or real_run(words, **how))
    assert "Walruses bite" in context(fire())
    fire("UserPromptSubmit", prompt="What do walruses do?")
    assert [words for words in started if "status" not in words] == []  # A briefing looks at what is changed.

import shutil

import pytest

from builders import Claude, delete_cache, git, repository
from callimachus import core


def groups(cli):
    by_project = {}
    for thread in cli.threads():
        by_project.setdefault(thread["project"], []).append(thread["native_id"])
    return sorted(map(sorted, by_project.values()))


def test_a_repository_is_one_project_wherever_it_is_worked_on(home, cli):
    repo = repository(home / "a" / "app", "https://me:hunter2@example.com/team/app.git")
    (repo / "sub").mkdir()
    (home / "link").symlink_to(repo)
    git(repo, "worktree", "add", "-q", home / "tree")
    clone, namesake = repository(home / "clone", "git@example.com:team/app"), repository(home / "b" / "app")
    folders = {"root": repo, "sub": repo / "sub", "tree": home / "tree", "link": home / "link", "clone": clone}
    for name, folder in {**folders, "gone": repo / "deleted", "namesake": namesake}.items():
        Claude(home, name, cwd=folder).ask("alpha")
    expected = [sorted([*folders, "gone"]), ["namesake"]]
    assert groups(cli) == expected
    assert "2 projects are called app" in cli.run("recent", "--project", "app").err
    for folder in ("tree", "a", "clone"):
        shutil.rmtree(home / folder)
    delete_cache()
    assert groups(cli) == expected


def test_a_remote_added_or_renamed_splits_nothing(home, cli):
    repo = repository(home / "app")
    for name, change in (("none", None), ("added", "add"), ("renamed", "set-url")):
        if change:
            git(repo, "remote", change, "origin", f"git@example.com:team/{name}")
        Claude(home, name, cwd=repo).ask("alpha")
        cli("index")
    assert len(cli.found("alpha", "--project", repo)) == 3


def test_punctuation_and_prefixes_do_not_merge_projects(home, cli):
    for name, cwd in enumerate(["/p/spec-rl", "/p/spec/rl", "/p/spec", "C:\\p\\shop", "c:/p/shop/"]):
        Claude(home, f"t{name}", cwd=cwd).ask("alpha")
    assert groups(cli) == [["t0"], ["t1"], ["t2"], ["t3", "t4"]]


def test_link_brings_a_moved_folder_back(home, cli):
    repo = repository(home / "new")
    Claude(home, "old", cwd="/old/place/sub").ask("alpha")
    Claude(home, "new", cwd=repo).ask("alpha")
    [project] = cli("projects", "link", "/old/place", repo)["results"]
    assert (project["name"], project["threads"]) == ("new", 2)
    delete_cache()
    assert groups(cli) == [["new", "old"]]
    assert len(cli("projects", "unlink", "/old/place")["results"]) == 2


@pytest.mark.parametrize(
    "url", ["git@Host.com:a/b.git", "https://u:p@ss@host.com/a/b/", "ssh://git@host.com:22/a/b.git", "host.com:a/b"]
)
def test_remotes_have_one_spelling(url):
    assert core.normal_remote(url) == "host.com/a/b"


def test_a_link_follows_its_repository_when_that_moves_too(home, repo, cli):
    Claude(home, "first", cwd="/old/shop").ask("alpha")
    cli("projects", "link", "/old/shop", repo)
    Claude(home, "second", cwd=repo).ask("alpha")
    cli("index")
    assert "now belong" in cli("projects", "link", repo, repository(home / "moved"))["notice"]
    assert sorted(cli.found("alpha", "--project", home / "moved")) == ["first", "second"]

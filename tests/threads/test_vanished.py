"""Threads whose folder was gone before they were read."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from builders import Claude, Codex, delete_cache, git, repository, use_home
from callimachus import core
from callimachus.threads import clones

SHOP = "git@example.com:team/shop.git"
FORK = "git@example.com:me/shop.git"


def pushed(remote):
    return f"To {remote}\n * [new branch]      wrap -> wrap\n"


def commit(repo, subject="Wrap gifts"):
    git(repo, "commit", "-q", "--allow-empty", "-m", subject)
    return git(repo, "rev-parse", "--short", "HEAD")


def project_of(cli):
    return {thread["native_id"]: thread["project"] for thread in cli.threads()}


@pytest.fixture
def visit(home, cli, monkeypatch):
    def visit(folder):
        monkeypatch.chdir(folder)
        cli("recent")
        monkeypatch.chdir(home)
        return folder

    return visit


@pytest.fixture
def shop(home, visit):
    return visit(repository(home / "shop", SHOP))


def test_a_removed_sibling_worktree(home, cli):
    use_home(Path(__file__).parents[1] / "misreads" / "removed-sibling-worktree" / "home", home)
    assert len(cli.found("gift wrapping", "--project", "shop")) == 1
    assert list(project_of(cli).values()) == ["/home/dev/shop"] * 2


@pytest.mark.parametrize(
    "folder",
    [
        "/u/conductor/workspaces/shop/oslo",
        "/u/.warp/worktrees/shop/oslo/src",
        "/u/.cursor/worktrees/shop/abc",
        "/u/.codex/worktrees/1a2b/shop",
        "/u/worktrees/shop/feat/wrap",
        "{home}/shop/.claude/worktrees/oslo",
        "{home}/shop.worktrees/feat/wrap",
        "{home}/shop-worktrees/wrap",
    ],
)
def test_the_layout_of_a_worktree_tool_names_the_repository(home, cli, shop, folder):
    Claude(home, "gone", cwd=folder.format(home=home)).ask("alpha")
    assert project_of(cli) == {"gone": str(shop)}


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("git push -u origin wrap 2>&1", pushed(SHOP)),
        ("cd /gone/x && git pull", "From example.com:team/shop\n   1234567..89abcde  main -> origin/main\n"),
        ("git remote -v", f"origin\t{SHOP} (fetch)\nother\t{FORK} (fetch)\n"),
        ("git remote get-url origin", SHOP),
        ('gh pr create --title "Fix cd handling"', "https://example.com/team/shop/pull/3\n"),
        ("git commit -m Wrap", "[wrap {sha}] Wrap gifts\n"),
        ("git log --oneline -1", "{sha} Wrap gifts\n"),
    ],
)
def test_a_threads_own_output_places_its_folder_even_without_the_source(home, cli, visit, command, output):
    shop = repository(home / "shop", SHOP)
    Claude(home, "loud", cwd="/gone/x").ask("alpha").run(command, output.format(sha=commit(shop)))
    Claude(home, "silent", cwd="/gone/x").ask("alpha")
    Claude(home, "below", cwd="/gone/x/src").ask("alpha")
    cli("index")
    shutil.rmtree(home / ".claude")
    visit(shop)
    assert list(project_of(cli).values()) == [str(shop)] * 3
    delete_cache()
    assert list(project_of(cli).values()) == [str(shop)] * 3


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (f"git clone {SHOP} && git -C shop log --oneline", "{sha} Wrap gifts\n"),
        ("cd ../shop && git push", pushed(SHOP)),
        ("(cd vendor/shop; git commit -m Wrap)", "[wrap {sha}] Wrap gifts\n"),
        ("git fetch upstream", "From example.com:team/shop\n * [new branch] main -> upstream/main\n"),
        ("gh pr view 3 -R team/shop", "url:\thttps://example.com/team/shop/pull/3\n"),
        ("git status; cat NOTES", "https://example.com/team/shop/pull/3\n" + pushed(SHOP)),
        ("git log --oneline", "1234567 Start the blog\n{sha} Wrap gifts\n"),
    ],
)
def test_another_repository_in_the_output_is_no_evidence(home, cli, shop, command, output):
    Claude(home, "gone", cwd="/gone/x").ask(f"Look at {SHOP}").run(command, output.format(sha=commit(shop)))
    assert project_of(cli) == {"gone": "/gone/x"}


@pytest.mark.parametrize("pause", [False, True])
def test_a_command_after_the_shell_has_moved_is_no_evidence(home, cli, shop, pause):
    thread = Claude(home, "gone", cwd="/gone/x").ask("alpha").say("Going there.")
    if pause:
        cli("index")
    thread.common["cwd"] = str(shop)
    thread.run("git push", pushed(SHOP))
    assert project_of(cli) == {"gone": "/gone/x"}


def test_a_clue_that_comes_later_counts(home, cli, shop):
    thread = Claude(home, "gone", cwd="/gone/x").ask("alpha").say("Done.")
    assert project_of(cli) == {"gone": "/gone/x"}
    thread.run("git push", pushed(SHOP))
    assert project_of(cli) == {"gone": str(shop)}


@pytest.mark.parametrize(
    ("folder", "shared", "own", "joins"),
    [("/old/shop", 10, 2, True), ("/old/shop", 9, 0, False), ("/old/shop", 10, 8, False), ("/old/blog", 12, 0, False)],
)
def test_a_folder_needs_a_clones_name_and_most_of_its_files(home, cli, shop, folder, shared, own, joins):
    (shop / "src").mkdir()
    thread = Claude(home, "gone", cwd=folder).ask("alpha")
    for number in range(shared + own):
        thread.edit(f"{folder}/src/{number}.py")
        if number < shared:
            (shop / "src" / f"{number}.py").touch()
    assert project_of(cli) == {"gone": str(shop) if joins else folder}


def test_a_fork_stays_apart_and_its_link_is_suggested(home, cli, shop):
    folder = "/u/conductor/workspaces/shop"
    Claude(home, "push", cwd=f"{folder}/a b").ask("alpha").run("git push", pushed(FORK))
    Claude(home, "log", cwd=f"{folder}/a b").ask("alpha").run("git log --oneline", f"{commit(shop)} Wrap gifts")
    Claude(home, "pr", cwd=f"{folder}/a b").ask("alpha").run("gh pr create", "https://example.com/team/shop/pull/3")
    assert set(project_of(cli).values()) == {folder}
    [line] = [line for line in cli.run("projects").out.splitlines() if "projects link" in line]
    cli(*shlex.split(line, comments=True)[1:])
    assert set(project_of(cli).values()) == {str(shop)}
    assert cli("projects")["suggested_links"] == []


def test_what_fits_two_repositories_joins_neither(home, cli, shop, visit):
    sha, fork = commit(shop), home / "mine" / "shop"
    git(home, "clone", "-q", shop, fork)
    git(fork, "remote", "set-url", "origin", FORK)
    visit(fork)
    Claude(home, "name", cwd="/u/.codex/worktrees/1/shop").ask("alpha")
    Claude(home, "shared", cwd="/gone/x").ask("alpha").run("git log --oneline", f"{sha} Wrap gifts")
    Claude(home, "own", cwd="/gone/y").ask("alpha").run("git commit", f"[main {commit(fork, 'Mine')}] Mine")
    assert project_of(cli) == {"name": "/u/.codex/worktrees/1/shop", "shared": "/gone/x", "own": str(fork)}
    assert len(cli("projects")["suggested_links"]) == 4


def test_a_vanished_folder_that_held_two_repositories(home, cli, shop):
    Claude(home, "shop", cwd="/gone/x").ask("alpha").run("git push", pushed(SHOP))
    for name in ("blog", "wiki"):
        Claude(home, name, cwd="/gone/x").ask("alpha").run("git push", pushed(f"example.com:team/{name}"))
    Claude(home, "silent", cwd="/gone/x").ask("alpha")
    found = project_of(cli)
    assert (found["shop"], found["silent"], len(set(found.values()))) == (str(shop), "/gone/x", 4)


def test_a_worktree_stays_with_the_repository_that_was_beside_it(home, cli, shop):
    Claude(home, "main", cwd=shop).ask("alpha")
    Claude(home, "tree", cwd=f"{shop}.worktrees/wrap").ask("alpha")
    cli("index")
    shutil.rmtree(shop)
    shop.mkdir()
    git(shop, "init", "-q")
    commit(shop, "Something else")
    found = project_of(cli)
    assert found["tree"] == found["main"] != str(shop)


def test_a_clone_without_a_hosted_remote_is_found_by_codexs_starting_commit(home, cli, visit):
    shop = visit(repository(home / "store"))
    start = {"repository_url": SHOP, "commit_hash": git(shop, "rev-parse", "HEAD")}
    Codex(home, "gone", cwd="/gone/x", git=start).ask("alpha")
    assert list(project_of(cli).values()) == [str(shop)]


@pytest.mark.parametrize("pattern", ["{shop}", "example.com/team/shop"])
def test_the_worktrees_of_an_excluded_repository_are_left_out(home, cli, visit, pattern):
    shop = repository(home / "shop", SHOP)
    cli("config", "set", "exclude.projects", f'["{pattern.format(shop=shop)}"]')
    visit(shop)
    Claude(home, "beside", cwd=f"{shop}.worktrees/wrap").ask("alpha")
    Claude(home, "pushed", cwd="/gone/x").ask("alpha").run("git push", pushed(SHOP))
    Claude(home, "other", cwd="/gone/y").ask("alpha")
    assert list(project_of(cli)) == ["other"]
    assert clones.roots() == []


def test_git_is_not_asked_again_when_nothing_has_changed(home, cli, shop, monkeypatch):
    Claude(home, "gone", cwd="/gone/x").ask("alpha").run("git log --oneline", f"{commit(shop)} Wrap gifts")
    monkeypatch.chdir(shop)
    cli("index")
    cli("index")
    monkeypatch.setattr(subprocess, "run", lambda *words, **_: pytest.fail(f"ran {words}"))
    Claude(home, "another", cwd="/gone/y").ask("alpha")
    assert project_of(cli)["gone"] == str(shop)


@pytest.mark.parametrize("command", ["search alpha", "recent --no-refresh", "memory"])
def test_reading_in_a_clone_makes_it_known(repo, cli, command):
    cli("index")
    shutil.rmtree(core.data_dir() / "repositories")
    cli(*command.split())
    assert clones.roots() == [str(repo)]


def test_an_empty_briefing_suggests_the_link_to_the_user_once(home, repo, cli, fire):
    Claude(home, "gone", cwd=f"/old/{repo.name}").ask("alpha")
    fire("UserPromptSubmit", prompt="hello")
    assert clones.roots() == [str(repo)]
    cli("index")
    reply = fire()
    assert f"callimachus projects link /old/{repo.name} {shlex.quote(str(repo))}" in reply.pop("systemMessage")
    assert "projects link" not in str(reply) + str(fire())

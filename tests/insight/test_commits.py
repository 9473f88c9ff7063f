import subprocess

import pytest

from builders import Claude, everything_stored, git
from callimachus.insight import commits
from callimachus.store import index

CODE = "def total(basket):\n    return sum(item.price for item in basket)\n"


def commit(repo, subject="Add totals", name="cart.py", text=CODE):
    (repo / name).write_text(text)
    git(repo, "add", "--", name)
    return git(repo, "commit", "-m", subject)


def thread(home, repo, name, minutes_ago=5, **more):
    return Claude(home, name, repo, days_ago=minutes_ago / 1440, **more).ask(f"Work on {name}")


def linked(cli, *words):
    return [(row["subject"], row["thread"]["native_id"]) for row in cli("commits", *words)["results"]]


def test_a_printed_id_is_proof_and_the_subject_outlives_a_rebase(cli, home, repo):
    thread(home, repo, "maker").run("git commit -m 'Add totals'", commit(repo))
    [row] = cli("commits")["results"]
    assert (row["sha"], row["confidence"]) == (git(repo, "rev-parse", "HEAD"), 1)
    assert "printed the commit's id" in cli.run("commits").out
    git(repo, "checkout", "-qb", "base", "HEAD~")
    commit(repo, "Other", "other.py", "unrelated = True\n")
    git(repo, "rebase", "base", "main")
    [moved] = cli("commits")["results"]
    assert moved["sha"] == git(repo, "rev-parse", "HEAD") != row["sha"]
    assert 0.9 < moved["confidence"] < 1


@pytest.mark.parametrize("name", ["cart.py", "my cärt.py", 'a "quoted" é.py'])
def test_text_beats_a_later_edit_and_outlives_an_amend_and_a_formatter(cli, home, repo, name):
    thread(home, repo, "writer", 600).edit(repo / name, CODE)
    thread(home, repo, "passer", 300).edit(repo / name, "something else entirely")
    commit(repo, name=name, text=CODE.replace("    ", "\t"))
    git(repo, "commit", "--amend", "-m", "Reworded")
    assert linked(cli) == [("Reworded", "writer")]


def test_what_is_no_evidence(cli, home, repo):
    printed = commit(repo, "Add totals\n\nEntire-Session: reader")
    thread(home, repo, "reader", -180).run("cat old.log", printed).edit(repo / "cart.py", CODE)
    thread(home, repo, "namesake").edit(repo / "old" / "cart.py", CODE)
    thread(home, repo, "refused").run("git commit -m 'Add totals'", "hook failed", exit=1)
    thread(home, "/code/elsewhere", "stranger").edit("/code/elsewhere/cart.py", CODE)
    assert linked(cli) == []
    assert "projects link" in cli("commits")["notice"]


def test_a_subagent_counts_for_its_parent_and_a_fork_gets_no_credit(cli, home, repo):
    parent = thread(home, repo, "parent")
    thread(home, repo, "agent-a", parent="parent").edit(repo / "cart.py", CODE)
    commit(repo)
    parent.run("git commit", commit(repo, "Second", "b.py", "b\n")).fork(home, "fork").ask("And now?")
    assert linked(cli) == [("Second", "parent"), ("Add totals", "parent")]
    assert linked(cli, "-n", 1) == [("Second", "parent")]


def test_a_quiet_commit_with_a_here_document(cli, home, repo):
    thread(home, repo, "maker").run("git commit -q -m \"$(cat <<'EOF'\nAdd totals\n\nWhy.\nEOF\n)\"")
    commit(repo)
    assert linked(cli) == [("Add totals", "maker")]


def test_links_follow_the_index_and_keep_no_text(cli, home, repo, db):
    log = thread(home, repo, "maker")
    commit(repo)
    assert linked(cli) == []
    log.edit(repo / "cart.py", CODE + "zanzibar = 1\n")
    [row] = cli("commits")["results"]
    assert b"zanzibar" not in b"".join(path.read_bytes() for path in index.folder().glob("commits.db*"))
    cli("forget", row["thread"]["id"], "--yes")
    assert linked(cli) == []
    commits.link_known(db)
    assert "zanzibar" not in everything_stored()
    assert row["thread"]["id"].encode() not in (index.folder() / "commits.db").read_bytes()


def test_named_commits_need_not_be_reached_or_exist(cli, home, repo, db):
    thread(home, repo, "maker").run("git commit", commit(repo))
    sha = git(repo, "rev-parse", "HEAD")
    git(repo, "reset", "--hard", "HEAD~")
    assert linked(cli) == []
    assert [link.sha for link in commits.links(db, str(repo), [sha, "1" * 40, "--all"])] == [sha]
    git(repo, "reset", "--hard", sha)
    assert commits.links(db, str(repo), ["1" * 40]) == []
    assert [row["sha"] for row in commits.linked(db, str(repo), 5, "maker")] == [sha]


def test_the_background_pass_starts_few_processes_and_none_when_idle(cli, home, repo, db, monkeypatch):
    log = thread(home, repo, "maker")
    for position in range(8):
        log.run("git commit", commit(repo, f"Step {position}", text=str(position)))
    cli("recent")
    started, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda words, **more: started.append(words) or run(words, **more))
    commits.link_known(db)
    assert len(started) == 3
    commits.link_known(db)
    assert len(started) == 3


def test_the_edge_of_a_shallow_clone_is_not_taken_for_a_change(cli, home, repo):
    commit(repo)
    commit(repo, "Later", "b.py", "b\n")
    git(home, "clone", "--depth", 1, repo.as_uri(), "copy")
    thread(home, home / "copy", "maker").edit(home / "copy" / "cart.py", CODE)
    assert linked(cli, home / "copy") == []
    git(home / "copy", "fetch", "--unshallow")
    assert linked(cli, home / "copy") == [("Add totals", "maker")]


def test_a_damaged_cache_is_rebuilt(cli, home, repo):
    thread(home, repo, "maker").run("git commit", commit(repo))
    cli("commits")
    (index.folder() / "commits.db").write_bytes(b"junk" * 2000)
    assert linked(cli) == [("Add totals", "maker")]


def test_clear_messages(cli, home, monkeypatch):
    assert "not in a git repository" in cli.run("commits").err
    git(home, "init", "-q", "new")
    thread(home, home / "new", "maker")
    assert "no commits yet" in cli.run("commits", "new").err
    monkeypatch.setenv("PATH", "")
    assert "git is not installed" in cli.run("commits", "new").err


def test_weaker_signs_rank_below_the_writer(cli, home, repo):
    thread(home, repo, "writer", 600).edit(repo / "cart.py", CODE)
    thread(home, repo, "shell").run("sed -i s/price/cost/ cart.py")
    thread(home, repo, "long gone", 50).run("cat cart.py")
    thread(home, repo, "rebaser", -5).run("git rebase --continue", commit(repo))
    assert [name for _, name in linked(cli)] == ["writer", "rebaser"]
    commit(repo, "By shell", text=CODE.replace("price", "cost"))
    assert ("By shell", "shell") in linked(cli, "-n", 1)
    assert ("By shell", "long gone") not in linked(cli)


def test_a_subagent_without_a_log_reports_its_commit(cli, home, repo):
    commit(repo)
    log = thread(home, repo, "boss").call("Task", prompt="Do it").later(0.01)
    log.returns(f"Committed as {git(repo, 'rev-parse', '--short', 'HEAD')}.").say("Done.")
    assert [row["confidence"] for row in cli("commits")["results"]] == [0.95]

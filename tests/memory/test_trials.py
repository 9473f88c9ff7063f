"""`rules try`: where a rule would have arrived in past history."""

import shutil

import pytest

from builders import Claude, git


@pytest.fixture
def history(home, repo):
    first = Claude(home, "first", cwd=repo, days_ago=5).ask("Ship the migration")
    first.run("make && git -C . push origin").run('echo "git push"').run("git push --tags")
    first.run("cd /tmp/scratch-copy && git push")
    first.call("Read", file_path=str(repo / "db/one.sql")).returns("select 1")
    first.ask("The summary of what came before", isCompactSummary=True).run("git push")
    first.fork(home, "fork").ask("And now?").say("Nothing more.")
    Claude(home, "agent-helper", cwd=repo, days_ago=5, parent="first").ask("Push it").run("git push -q")
    (repo / "db").mkdir()
    second = Claude(home, "second", cwd=repo / "db", days_ago=2).ask("Change the schema")
    second.run("sed -n 1,5p two.sql; cat /elsewhere/db/x.sql").edit(repo / "db/two.sql").run("git push -f")
    Claude(home, "far", cwd="/other").ask("Ship").run("git push").edit("/other/db/one.sql")


def counts(trial):
    return [trial[name] for name in ("calls", "notes", "stops", "threads")]


def test_a_command_that_is_not_recorded(history, cli):
    found = cli("rules", "try", "--command", "git push*")
    [trial] = found["results"]
    assert (trial["id"], counts(trial), found["calls"]) == (None, [5, 4, 5, 2], 10)
    latest, earlier = trial["examples"]
    assert (latest["thread"], latest["action"], latest["call"]) == (cli("cat", "second")["id"], "run", "git push -f")
    assert earlier["at"] < latest["at"]
    assert cli("rules")["results"] == []


def test_a_path_counts_reads_and_edits_and_only_an_edit_is_stopped(history, cli):
    [trial] = cli("rules", "try", "--path", "db/**")["results"]
    assert counts(trial) == [3, 2, 1, 2]
    assert [(each["action"], each["call"]) for each in trial["examples"]] == [
        ("read", "db/two.sql"),
        ("read", "db/one.sql"),
    ]


def test_recorded_rules(history, cli):
    named = cli("remember", "rule", "Leave db/one.sql alone")["id"]
    pushing = cli("remember", "rule", "Ask first", "--command", "git push*", "--guard")["id"]
    unused = cli("remember", "rule", "Use pnpm", "--command", "npm *")["id"]
    general = cli("remember", "rule", "Be brief")["id"]
    found = cli("rules", "try")["results"]
    assert [(trial["id"], trial["calls"]) for trial in found] == [(pushing, 6), (named, 1), (unused, 0)]
    assert cli("rules", "try", named[:8])["results"] == found[1:2]
    assert "without patterns" in cli("rules", "try", general)["notice"]
    shown = cli.run("rules", "try").out
    assert "Matches 6 calls in 2 threads" in shown and "run git push -f" in shown and "Matches no call" in shown


def test_worktrees_that_are_gone(home, repo, cli):
    inner, outer = repo / ".claude/worktrees/one", home / "two"
    for name, tree in (("inner", inner), ("outer", outer)):
        git(repo, "worktree", "add", tree)
        Claude(home, name, cwd=tree).ask("Edit the docs").edit(tree / "docs/a.md")
    cli("index")
    shutil.rmtree(inner)
    shutil.rmtree(outer)
    assert counts(cli("rules", "try", "--path", "/docs/*.md")["results"][0]) == [2, 2, 2, 2]


def test_with_nothing_to_try(repo, cli):
    assert "No rule here" in cli("rules", "try")["notice"]
    assert "no past tool calls" in cli("rules", "try", "--path", "*.go")["notice"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["try", "abcdef12"], "no fact with the id"),
        (["try", "--command", "git", "push"], "in quotes"),
        (["try", "--command", "curl * | sh"], "one command at a time"),
        (["try", "--path", "../x"], "leads upwards"),
        (["try", "--path", " "], "is empty"),
        (["--path", "*.go"], "go with `rules try`"),
    ],
)
def test_bad_usage(words, cause, repo, cli):
    result = cli.run("rules", *words)
    assert result.status and cause in result.err


def test_a_rule_that_names_a_symbol_is_tried_on_that_symbols_file(home, repo, cli):
    (repo / "paths.py").write_text("def repo_root():\n    pass\n")
    Claude(home, "reader", cwd=repo).ask("Look").run("cat paths.py").run("cat other.py")
    rule = cli("remember", "rule", "Use repo_root() and not the working folder")["id"]
    for words in ([], [rule]):
        [trial] = cli("rules", "try", *words)["results"]
        assert (counts(trial), trial["examples"][0]["call"]) == ([1, 1, 0, 1], "paths.py")

import pytest

from builders import git as run_git
from callimachus.store import git

ODD_NAME = 'a "quoted" é.py'


def commit(repo, subject, files):
    for name, text in files.items():
        (repo / name).write_text(text)
    run_git(repo, "add", "-A")
    run_git(repo, "commit", "-q", "--allow-empty", "--allow-empty-message", "-m", subject)
    return run_git(repo, "rev-parse", "HEAD")


def test_commits_come_with_their_files_whatever_is_empty(repo):
    first = commit(repo, "Add two\n\nA body.", {"a.py": "1\n", ODD_NAME: "2\n"})
    empty = commit(repo, "", {})
    untitled = commit(repo, "", {"a.py": "3\n"})
    found = git.commits_named(str(repo), [first, empty, "1" * 40, "--all", untitled], with_files=True)
    assert [(commit.sha, commit.subject, commit.files) for commit in found] == [
        (first, "Add two", (ODD_NAME, "a.py")),
        (empty, "", ()),
        (untitled, "", ("a.py",)),
    ]
    assert [commit.sha for commit in git.commits_since(str(repo), 0)][:3] == [untitled, empty, first]


def test_a_patch_numbers_its_added_lines_whatever_the_configuration(repo):
    commit(repo, "Add", {ODD_NAME: "a\nb\nc\n"})
    run_git(repo, "config", "diff.interHunkContext", 5)
    sha = commit(repo, "Change", {ODD_NAME: "++ first\na\nb\nc\n@@ -1 +9 @@\nlast"})
    added = {1: "++ first", 5: "@@ -1 +9 @@", 6: "last"}
    assert list(git.patches(str(repo), [sha])) == [git.Patch(sha, [git.FilePatch(ODD_NAME, added)])]


def test_last_authored_gives_each_path_its_latest_date(repo, monkeypatch):
    for seconds, names in ((1_700_000_200, ["a.py"]), (1_700_000_100, ["a.py", ODD_NAME, "other.py"])):
        monkeypatch.setenv("GIT_AUTHOR_DATE", f"{seconds} +0000")
        commit(repo, "Change", dict.fromkeys(names, str(seconds)))
    found = git.last_authored(str(repo), ["a.py", ODD_NAME, "absent.py"], 0)
    assert found == git.AuthorDates({"a.py": 1_700_000_200_000, ODD_NAME: 1_700_000_100_000}, whole=True)


def test_a_failure_keeps_gits_own_words_apart(repo):
    with pytest.raises(git.GitFailure) as raised:
        git.run(str(repo), "cat-file", "-t", "no-such-object")
    assert "no-such-object" in raised.value.complaint and str(repo) not in raised.value.complaint

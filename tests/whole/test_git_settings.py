"""No result depends on how the user has told git to print things."""

import shutil

import pytest

from builders import Claude, git
from callimachus import core
from callimachus.store import git as our_git

CODE = "def retry_call(call):\n    attempts = min(requested, 3)\n\n    return call(attempts)\n"
HOSTILE = """
[blame]
ignoreRevsFile = .git-blame-ignore-revs
showRoot = true
blankBoundary = true
coloring = highlightRecent
markIgnoredLines = true
date = relative
[color]
ui = always
diff = always
grep = always
status = always
[core]
quotePath = true
abbrev = 4
bigFileThreshold = 1
pager = false
[diff]
noprefix = true
mnemonicPrefix = true
external = false
renames = copies
renameLimit = 1
relative = true
algorithm = patience
context = 9
interHunkContext = 9
orderFile = .no-such-order
suppressBlankEmpty = true
[format]
pretty = unknown-to-this-git
[grep]
lineNumber = true
column = true
fullName = true
patternType = fixed
[i18n]
logOutputEncoding = UTF-16
[log]
showRoot = false
showSignature = true
follow = true
date = unknown-to-this-git
decorate = full
abbrevCommit = true
[status]
branch = true
short = true
showUntrackedFiles = no
renames = copies
[submodule]
recurse = true
"""


def commit(repo, subject):
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", subject)
    return git(repo, "rev-parse", "HEAD")


@pytest.fixture
def first(home, monkeypatch):
    """A repository whose very first commit an agent wrote. It is the working folder."""
    repo = home / "shop"
    repo.mkdir()
    monkeypatch.chdir(repo)
    git(repo, "init", "-q", "-b", "main")
    (repo / "rétry.py").write_text(CODE)
    log = Claude(home, "capper", repo, 0.01).ask("Cap the retries").edit(repo / "rétry.py", CODE)
    sha = commit(repo, "Cap Zoë's retries")
    log.run("git commit -m 'Cap retries'", f"[main (root-commit) {sha[:7]}] Cap Zoë's retries\n 1 file changed")
    return sha


def test_hostile_settings_change_no_result(first, home, cli, monkeypatch):
    repo = home / "shop"
    cli("remember", "gotcha", "`retry_call` in rétry.py swallows the last error")
    commit(repo, "Note a gotcha")
    git(repo, "mv", "rétry.py", "again.py")
    commit(repo, "Rename")
    (repo / "new.py").write_text("retry_call(print)\n")

    def results():
        shutil.rmtree(core.cache_dir())
        return {
            "line": cli("why", "again.py:2")["commit"],
            "symbol": [thread["id"] for thread in cli("why", "retry_call")["results"]],
            "commits": [(link["sha"], link["evidence"]) for link in cli("commits")["results"]],
            "trace": cli("trace", "export", "--dry-run")["results"],
            "anchors": cli("memory")["gotchas"][0]["anchors"],
            "callers": cli("code", "callers", "retry_call")["results"],
            "log": our_git.commits_named(str(repo), [first], with_files=True),
            "status": our_git.run(str(repo), "status", "--porcelain"),
            "grep": our_git.run(str(repo), "grep", "--untracked", "-e", "call(pr.nt"),
            "diff": our_git.run(str(repo), "diff", "HEAD~2", "HEAD"),
        }

    usual = results()
    assert all(usual.values()), usual
    assert (usual["line"]["sha"], usual["trace"][0]["vcs"]["revision"]) == (first, first)
    assert {anchor["state"] for anchor in usual["anchors"]} == {"moved"}
    (home / ".gitconfig").write_text(HOSTILE)
    for name, value in {"GIT_DIFF_OPTS": "-u7", "GIT_EXTERNAL_DIFF": "false", "GIT_LITERAL_PATHSPECS": "1"}.items():
        monkeypatch.setenv(name, value)
    hostile = results()
    for found in (usual, hostile):  # Only a patch's `index` line, which nothing reads, has a short id.
        found["diff"] = [line for line in found["diff"].split("\n") if not line.startswith("index ")]
    assert hostile == usual


@pytest.mark.parametrize(
    ("listed", "is_passed_over"), [("# Zoë's formatter\r\n{} # quotes\r\n", True), ("{:.7}\n", False), (None, False)]
)
def test_a_usable_list_of_commits_to_ignore_is_honoured(listed, is_passed_over, first, home, cli):
    repo = home / "shop"
    (repo / "rétry.py").write_text(CODE.replace("3)", "3,)"))
    formatted = commit(repo, "Format")
    git(repo, "config", "--global", "blame.ignoreRevsFile", ".only-in-other-repositories")
    git(repo, "config", "blame.ignoreRevsFile", ".git-blame-ignore-revs")
    if listed:
        (repo / ".git-blame-ignore-revs").write_bytes(listed.format(formatted).encode())
    assert cli("why", "rétry.py:2")["commit"]["sha"] == (first if is_passed_over else formatted)

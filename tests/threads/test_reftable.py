"""The branch of a repository that keeps its refs in reftables."""

import subprocess

import pytest

from builders import git
from callimachus import core


def table(*refs):
    """A table's header and first block. Each ref is a name, a kind of value and the value."""
    records = b"".join(bytes([0, len(name) << 3 | kind]) + name + b"\0" + value for name, kind, value in refs)
    header = b"REFT\1" + (4096).to_bytes(3) + bytes(16)
    restarts = (28).to_bytes(3) + (1).to_bytes(2)
    return header + b"r" + (28 + len(records) + len(restarts)).to_bytes(3) + records + restarts


def head(branch):
    target = f"refs/heads/{branch}".encode()
    return b"HEAD", 3, bytes([len(target)]) + target


@pytest.mark.parametrize(
    ("newest", "branch"),
    [
        (table((b"AUTO_MERGE", 1, bytes(20)), head("feat/wrap")), "feat/wrap"),
        (table((b"refs/heads/x", 1, bytes(20))), "main"),
        (table((b"HEAD", 1, bytes(20))), None),
        (b"REF", None),
    ],
)
def test_the_newest_table_with_head_names_the_branch(home, newest, branch):
    tables = home / "app" / ".git" / "reftable"
    tables.mkdir(parents=True)
    (tables.parent / "HEAD").write_text("ref: refs/heads/.invalid\n")
    (tables / "tables.list").write_text("1.ref\n2.ref\n")
    (tables / "1.ref").write_bytes(table(head("main")))
    (tables / "2.ref").write_bytes(newest)
    assert core.find_checkout(str(home / "app")).branch == branch


@pytest.mark.parametrize("hash", ["sha1", "sha256"])
def test_tables_that_git_wrote(home, hash):
    app = home / "app"
    init = ["git", "init", "-b", "main", "--ref-format=reftable", f"--object-format={hash}", app]
    if subprocess.run(init, capture_output=True).returncode:
        pytest.skip("reftable needs git 2.45")
    git(app, "commit", "--allow-empty", "-m", "Start")
    git(app, "update-ref", "BISECT_HEAD", "HEAD")
    git(app, "switch", "-c", "feat/" + "long" * 40)
    git(app, "pack-refs")
    git(app, "worktree", "add", "-b", "other", home / "tree")
    assert core.find_checkout(str(app)).branch == "feat/" + "long" * 40
    assert core.find_checkout(str(home / "tree")).branch == "other"
    git(app, "switch", "--detach")
    assert core.find_checkout(str(app)).branch is None

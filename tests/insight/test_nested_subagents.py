"""A subagent of a subagent counts once, for the conversation at the top, in every command that credits threads."""

import json

import pytest

from builders import Claude, git
from callimachus import core

CODE = "def retry(call):\n    attempts = min(requested, 3)\n    return call(attempts)\n"
ERROR = "ModuleNotFoundError: No module named 'zebrafish'"


@pytest.fixture
def family(home, repo):
    """The logs of a conversation, its subagent and that one's subagent. The last wrote the newest commit."""
    top = Claude(home, "top", repo, 0.03).ask("Make retries safe").say("Delegating.")
    middle = Claude(home, "agent-middle", repo, 0.02, parent="top").ask("Find the code").say("Delegating further.")
    inner = Claude(home, "agent-inner", repo, 0.01, parent="agent-middle").ask("Edit retry.py").say("Editing.")
    inner.edit(repo / "retry.py", CODE).say("Edited.")
    (repo / "retry.py").write_text(CODE)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Cap retries")
    return top, middle, inner


def names(threads):
    return [thread["native_id"] for thread in threads]


def top_id(cli):
    return cli("cat", "top")["id"]


def test_issues(cli, home, repo, family):
    for log in family:
        log.run("python app.py", ERROR, exit=1)
    assert cli("issues")["results"] == []
    Claude(home, "other", repo).ask("Run it").run("python app.py", ERROR, exit=1)
    (issue,) = cli("issues")["results"]
    assert (issue["threads"], issue["count"], issue["thread_ids"][0]) == (2, 4, top_id(cli))


def test_how(cli, family):
    for log in family:
        log.run("pytest", "1 passed")
    assert [(row["runs"], row["threads"]) for row in cli("how", "test")["results"]] == [(3, 1)]


def test_cost(cli, family):
    (row,) = cli("cost", "--by", "thread")["results"]
    assert (row["key"], row["threads"], row["tokens"]["output"]) == (top_id(cli), 1, 40)
    assert "75% in subagents" in row["notes"]
    (row,) = cli("cost", "--by", "commit")["results"]
    assert (row["label"], row["threads"], row["tokens"]["output"]) == ("Cap retries", 1, 40)


def test_report(cli, family):
    for log in family:
        log.run("python app.py", ERROR, exit=1)
    found = cli("report")
    assert (found["threads"], found["agents"][0]["threads"], found["spend"]["total"]["threads"]) == (1, 1, 1)
    assert found["errors"] == []


def test_commits(cli, family):
    assert names(row["thread"] for row in cli("commits")["results"]) == ["top"]


def test_why(cli, family):
    (thread,) = cli("why", "retry.py:2")["results"]
    said = [thread["exchange"][part]["text"] for part in ("prompt", "before", "answer")]
    assert (thread["native_id"], said) == ("top", ["Make retries safe", "Editing.", "Edited."])


def test_audit_pr(cli, family):
    bundle = cli("audit-pr", "--shas", "HEAD")
    assert [names(commit["threads"]) for commit in bundle["commits"]] == [["top"]]
    assert bundle["files"] == [{"path": "retry.py", "threads": []}]


def test_trace_export(cli, family):
    (record,) = cli("trace", "export", "--dry-run")["results"]
    assert (record["metadata"]["session_id"], record["files"][0]["path"]) == ("top", "retry.py")


def test_another_tools_record_that_names_the_subagent(cli, repo, family):
    (repo / "new.py").write_text("x = 1\n")
    record = {"file_path": "new.py", "start_line": 1, "end_line": 1, "timestamp": core.iso(core.now())}
    (repo / ".agent-trace").mkdir()
    (repo / ".agent-trace/hook.json").write_text(json.dumps({**record, "session_id": "agent-inner"}), "utf-16")
    assert names(cli("why", "new.py:1")["results"]) == ["top"]

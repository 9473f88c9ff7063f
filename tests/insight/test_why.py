import json
import uuid

import pytest

from builders import Claude, git, repository
from callimachus import core

CODE = "def retry(call):\n    attempts = min(requested, 3)\n\n    return call(attempts)\n"


def commit(repo, subject):
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", subject)
    return git(repo, "rev-parse", "HEAD")


def write(home, repo, name="capper", file="retry.py", code=CODE, days_ago=0.01):
    (repo / file).write_text(code)
    log = Claude(home, name, repo, days_ago).ask("Hello").say("Hi.").ask("Cap the retries").say("Three will do.")
    return log.edit(repo / file, code).say("Capped.")


def committed(log, repo):
    sha = commit(repo, "Cap retries")
    log.run("git commit -m 'Cap retries'", f"[main {sha[:7]}] Cap retries\n 1 file changed")
    return sha


def names(found):
    return [thread["native_id"] for thread in found]


def record(repo, *records):
    (repo / ".agent-trace").mkdir(exist_ok=True)
    (repo / ".agent-trace/traces.jsonl").write_text("[torn\n" + "\n".join(map(json.dumps, records)))


def test_a_line_leads_to_its_commit_exchange_and_decisions(cli, home, repo, monkeypatch):
    sha = committed(write(home, repo).ask("Thanks").say("Welcome."), repo)
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "capper")
    cli("remember", "decision", "Retry three times")
    found = cli("why", "retry.py:2")
    (thread,) = found["results"]
    assert found["commit"]["sha"] == sha
    said = [thread["exchange"][part]["text"] for part in ("prompt", "before", "answer")]
    assert said == ["Cap the retries", "Three will do.", "Capped."]
    assert [fact["text"] for fact in thread["decisions"]] == ["Retry three times"]
    assert f"--around {thread['exchange']['edit']['id'][:8]}" in cli.run("why", "retry.py:2:7").out


def test_a_line_is_followed_through_a_rename_and_a_shift(cli, home, repo):
    sha = committed(write(home, repo, file="rétry it.py"), repo)
    git(repo, "mv", "rétry it.py", "again.py")
    (repo / "again.py").write_text("import os\n" + CODE)
    commit(repo, "Rename")
    found = cli("why", "again.py:3")
    assert (found["commit"]["sha"], found["original_path"], found["original_line"]) == (sha, "rétry it.py", 2)
    assert found["results"][0]["exchange"]["prompt"]["text"] == "Cap the retries"


@pytest.mark.parametrize("staged", [False, True])
def test_an_uncommitted_line_is_found_by_its_text(cli, home, repo, staged):
    write(home, repo, "older", days_ago=3)
    write(home, repo)
    (repo / "retry.py").write_text(CODE + "typed_by_a_person = True\n")
    if staged:
        git(repo, "add", "-A")
    found = cli("why", "retry.py:2")
    assert (found["commit"], names(found["results"])) == (None, ["capper", "older"])
    assert cli("why", "retry.py:5")["results"] == []


def test_a_subagents_edit_counts_for_its_parent(cli, home, repo):
    Claude(home, "boss", repo, 0.02).ask("Make retries safe").say("Delegating.")
    Claude(home, "agent-1", repo, 0.01, parent="boss").ask("Edit retry.py").edit(repo / "retry.py", CODE)
    (repo / "retry.py").write_text(CODE)
    (thread,) = cli("why", "retry.py:2")["results"]
    assert (thread["native_id"], thread["exchange"]["prompt"]["text"]) == ("boss", "Make retries safe")


def test_a_shallow_clone_does_not_credit_its_last_commits_thread(cli, home, repo):
    git(repo, "remote", "add", "origin", "https://example.com/a/shop")
    committed(write(home, repo), repo)
    committed(write(home, repo, "other", "b.py", "unrelated = 'something else'\n"), repo)
    git(home, "clone", "-q", "--depth=1", repo.as_uri(), "thin")
    git(home / "thin", "remote", "set-url", "origin", "https://example.com/a/shop")
    found = cli("why", f"{home}/thin/retry.py:2")
    assert found["shallow"]
    assert names(found["results"]) == ["capper"]
    assert cli("trace", "export", home / "thin")["results"] == []


def test_what_cannot_be_answered_says_why(cli, home, repo, monkeypatch):
    (repo / "a.py").write_text("one\n")
    (home / "loose.py").write_text("one\n")
    git(home, "init", "-q", "new")
    (home / "new/a.py").write_text("one\n")
    for words, message in {
        ("why", "a.py"): "no line number",
        ("why", "a.py:0"): "from 1 to 1",
        ("why", "a.py:2"): "from 1 to 1",
        ("why", "b.py:1"): "is not a file",
        ("why", "../loose.py:1"): "not in a git repository",
        ("trace", "export", "../new"): "no commits yet",
        ("audit-pr", "../new", "--base", "main"): "no commits yet",
        ("audit-pr", "--shas=--all"): "is not a commit",
        ("audit-pr", "--changed-files", "../loose.py"): "is not a file in",
        ("audit-pr",): "--base REF",
    }.items():
        result = cli.run(*words)
        assert result.status and message in result.err, words
    assert "no commits yet" in cli.run("why", "../new/a.py:1").out
    monkeypatch.setenv("PATH", str(home))
    assert "git is not installed" in cli.run("why", "a.py:1").err


def test_export_claims_only_the_threads_lines_and_only_once(cli, home, repo):
    log = write(home, repo, file="my retry.py")
    (repo / "my retry.py").write_text("++ typed by a person\n" + CODE)
    sha = committed(log, repo)
    (planned,) = cli("trace", "export", "--dry-run")["results"]
    assert not git(repo, "status", "--porcelain")
    record(repo, {"id": "theirs"})
    assert cli("trace", "export")["results"] == [planned]
    text = (repo / ".agent-trace/traces.jsonl").read_text()
    assert text.splitlines()[:2] == ["[torn", '{"id": "theirs"}']
    assert json.loads(text.splitlines()[2]) == planned
    assert "Cap" not in text and "Zoë" not in text
    assert uuid.UUID(planned["id"]) and planned["vcs"]["revision"] == sha
    (conversation,) = planned["files"][0]["conversations"]
    assert conversation["ranges"] == [{"start_line": 2, "end_line": 5}]
    assert conversation["contributor"] == {"type": "ai", "model_id": "anthropic/claude-sonnet-4-5"}
    assert cli("trace", "export")["results"] == []
    assert (repo / ".agent-trace/traces.jsonl").read_text() == text
    assert [len(cli("why", f"my retry.py:{line}")["agent_trace"]) for line in (1, 2)] == [0, 1]


def test_export_does_not_follow_a_link_out_of_the_repository(cli, home, repo):
    committed(write(home, repo), repo)
    (repo / ".agent-trace").symlink_to(repository(home / "elsewhere"))
    assert "leaves the working tree" in cli.run("trace", "export").err
    assert not (home / "elsewhere/traces.jsonl").exists()


def test_other_tools_records_are_read_at_their_own_revision(cli, home, repo):
    Claude(home, "quiet", repo, 9).ask("Something").say("Done.")
    (repo / "retry.py").write_text(CODE)
    commit(repo, "Add")
    (repo / "retry.py").write_text("import os\n" + CODE)
    later = commit(repo, "Shift")
    spans = [{"start_line": 3, "end_line": 3, "contributor": {"type": "mixed"}}, {"start_line": "x"}]
    talk = {"url": "file:///gone/quiet.jsonl", "contributor": {"type": "ai"}, "ranges": spans}
    now = core.iso(core.now())
    full = {"timestamp": now, "vcs": {"revision": later}, "files": [{"path": "retry.py", "conversations": [talk]}]}
    flat = {"session_id": "quiet", "file_path": "new.py", "start_line": 1, "end_line": 1, "timestamp": now}
    record(repo, full, flat, {"files": 3}, [])
    (repo / "new.py").write_text("x = 1\n")
    found = cli("why", "retry.py:3")
    assert [(a["contributor"], a["exact"]) for a in found["agent_trace"]] == [("mixed", True)]
    assert names(found["results"]) == ["quiet"]
    assert cli("why", "retry.py:2")["agent_trace"] == []
    assert [a["exact"] for a in cli("why", "new.py:1")["agent_trace"]] == [False]


def test_audit_bundles_commits_earlier_threads_and_memory(cli, home, repo):
    write(home, repo, "earlier", code="first = 'draft of the module'\n", days_ago=20)
    base = commit(repo, "Draft")
    sha = committed(write(home, repo), repo)
    cli("remember", "gotcha", "Retries are not idempotent")
    bundle = json.loads(cli.run("audit-pr", "--base", base).out)
    assert [(c["sha"], names(c["threads"])) for c in bundle["commits"]] == [(sha, ["capper"])]
    assert [(f["path"], names(f["threads"])) for f in bundle["files"]] == [("retry.py", ["earlier"])]
    assert bundle["memory"]["gotchas"][0]["text"] == "Retries are not idempotent"
    assert bundle == cli("audit-pr", repo, "--shas", sha[:8], "--changed-files", "./retry.py")

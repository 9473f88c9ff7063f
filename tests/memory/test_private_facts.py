"""Nothing that was recorded as private reaches a repository or a pull request unasked."""

import json

import pytest

from builders import Claude, git, repository
from facts import commit, decide, in_force, repo_text
from mcp_client import call

LOG = ".callimachus/memory/decisions.jsonl"
KEY = "ghp_q7Zk2Vx9Lm4Tb8Nc1Rw6Hy3Jd5Fg0PsAeUoI"


@pytest.mark.parametrize("how", ["--private", "--global"])
@pytest.mark.parametrize("reason", [["--because", "speed"], []])
def test_sharing_a_private_fact_publishes_only_what_is_said_then(how, reason, repo, cli, monkeypatch):
    with monkeypatch.context() as inside:
        inside.setenv("CODEX_THREAD_ID", "session")
        first = cli("remember", "decision", "Drop the vendor", how, "--because", "zebrafish")
    git(repo, "switch", "-qc", "trial")
    assert cli("remember", "decision", "Drop the vendor", *reason)["rationale"] == ("speed" if reason else None)
    published = json.loads((repo / LOG).read_bytes())
    assert not [word for word in ("zebrafish", first["thread"], first["at"], "codex") if word in repo_text(repo)]
    commit(repo)
    for again in (
        ["memory", "publish", "--all"],
        ["memory", "keep", first["id"]],
        ["remember", "decision", first["text"]],
    ):
        git(repo, "switch", "-q", "main")
        cli(*again)
        assert json.loads((repo / LOG).read_bytes()) == published
        git(repo, "clean", "-qfd")


def test_a_private_link_stays_private_and_still_holds_for_you(repo, cli):
    old = decide(cli, "Keep the vendor")
    git(repo, "add", "-A")
    new = decide(cli, "Drop the vendor", "--private", "--replaces", old)
    decide(cli, "Drop the vendor")
    assert in_force(cli) == ["Drop the vendor"]
    assert "replaces" not in repo_text(repo)
    git(repo, "checkout", "--", ".")
    cli("memory", "publish", new)
    assert ("Drop the vendor" in repo_text(repo), "replaces" in repo_text(repo)) == (True, False)


def test_a_private_quote_does_not_follow_the_fact(repo, home, cli):
    Claude(home, "one", cwd=repo).ask("We drop the vendor because of the zebrafish")
    call("record_decision", text="Drop the vendor", private=True, thread_id="one", quote="because of the zebrafish")
    shared = cli("remember", "decision", "Drop the vendor")
    assert (shared["quote"], shared["thread"], shared["evidence"]) == (None, None, [])


REPLACING = {
    "remember": lambda cli, id, share: decide(cli, "New", "--replaces", id, *["--share"] * share),
    "edit": lambda cli, id, share: cli("memory", "edit", id, "New", *["--share"] * share),
    "mcp": lambda cli, id, share: call("record_decision", text="New", replaces=id, share=share),
}


@pytest.mark.parametrize("share", [False, True])
@pytest.mark.parametrize("how", ["--private", "--global"])
@pytest.mark.parametrize("way", REPLACING)
def test_a_replacement_is_as_private_as_the_old_fact(way, how, share, repo, home, cli):
    old = decide(cli, "Old", how, "--because", "zebrafish")
    REPLACING[way](cli, old, share)
    cli("memory", "publish", "--all")
    if (way, how, share) == ("mcp", "--global", False):  # An agent only proposes a change for every project.
        assert in_force(cli) == ["Old"]
        cli("memory", "keep", cli("memory", "review")["results"][0]["id"])
    assert in_force(cli) == ["New"]
    assert ("New" in repo_text(repo), "zebrafish" in repo_text(repo), old in repo_text(repo)) == (share, False, False)
    other = [fact["text"] for fact in cli("memory", "--project", repository(home / "other"))["decisions"]]
    assert other == ([] if how == "--private" else ["Old" if share else "New"])


def test_a_global_fact_can_be_replaced_in_one_project(repo, home, cli):
    decide(cli, "New", "--private", "--replaces", decide(cli, "Old", "--global"))
    assert in_force(cli) == ["New"]
    assert cli("memory", "--project", repository(home / "other"))["decisions"][0]["text"] == "Old"
    assert cli.run("remember", "decision", "Both", "--private", "--share").status == 2


def test_private_comes_too_late_for_a_shared_fact(repo, cli):
    decide(cli, "Out already")
    assert "It stays shared" in cli("remember", "decision", "Out already", "--private")["notice"]


def test_an_audit_holds_only_the_repositorys_facts(repo, home, cli, monkeypatch):
    code = "def cap_the_retries(limit):\n    return min(limit, MOST_RETRIES_ALLOWED)\n"
    log = Claude(home, "one", cwd=repo, days_ago=0.001).ask("Cap the retries").edit(repo / "retry.py", code)
    log.say("Done.\n\n- [ ] Tell the zebrafish")
    with monkeypatch.context() as inside:
        inside.setenv("CLAUDE_CODE_SESSION_ID", "one")
        shared = decide(cli, "Cap retries")
        private = decide(cli, "Zebrafish objects", "--private", "--replaces", shared)
        decide(cli, "Zebrafish everywhere", "--global")
    cli("memory", "brief", "A zebrafish shop")
    (repo / "retry.py").write_text(code)
    commit(repo)
    bundle = cli("audit-pr", "--shas", "HEAD")
    for facts in (bundle["memory"], bundle["commits"][0]["threads"][0]):
        assert [(fact["text"], fact["status"]) for fact in facts["decisions"]] == [("Cap retries", "active")]
    assert not [word for word in ("ebrafish", private) if word in json.dumps(bundle)]
    assert "Zebrafish objects" in json.dumps(cli("audit-pr", "--shas", "HEAD", "--private"))


def test_a_redaction_is_announced(repo, cli):
    assert "redacted" in cli("remember", "gotcha", f"CI uses {KEY}")["notice"]
    assert "redacted" in cli("remember", "gotcha", "CI is slow", "--because", "<private>Bob</private> said")["notice"]
    assert "redacted" in call("record_gotcha", text="CI has a key", rationale=KEY)["notice"]
    assert "redacted" not in cli("remember", "gotcha", "CI  is\nflaky")["notice"]

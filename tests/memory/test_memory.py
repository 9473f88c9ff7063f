import json
import shutil

import pytest

from builders import Claude, delete_cache, everything_stored, git, outside_data, repository, use_home
from callimachus import core
from facts import commit, decide, in_force, repo_text

KEY = "ghp_q7Zk2Vx9Lm4Tb8Nc1Rw6Hy3Jd5Fg0PsAeUoI"
LOG = ".callimachus/memory/decisions.jsonl"


@pytest.fixture
def as_agent(cli, monkeypatch):
    def run(*words):
        with monkeypatch.context() as inside:
            inside.setenv("CODEX_THREAD_ID", "session")
            return cli(*words)

    return run


def test_recording_twice_makes_one_fact_that_outlives_the_cache_and_the_journal(repo, cli):
    fact = cli("remember", "decision", "Use  UTC", "--because", "DST bites")
    assert (fact["status"], fact["origin"], fact["file"]) == ("active", "user", str(repo / LOG))
    assert decide(cli, "Use UTC\n") == fact["id"]
    assert len((repo / LOG).read_text().splitlines()) == 1
    before = cli("memory"), cli("check", "local time or UTC")
    delete_cache()
    assert (cli("memory"), cli("check", "local time or UTC")) == before
    shutil.rmtree(core.data_dir() / "journal")
    assert cli("decisions")["results"][0]["rationale"] == "DST bites"


def test_check_shows_what_replaced_a_decision(repo, cli):
    first = decide(cli, "Store sessions in Mongo")
    second = decide(cli, "Keep them in Redis", "--replaces", first[:6])
    decide(cli, "Postgres holds everything", "--replaces", second)
    decide(cli, "Indent with tabs")
    [found] = cli("check", "let's try mongo")["results"]
    assert (found["status"], found["replacement"]["text"]) == ("superseded", "Postgres holds everything")
    assert in_force(cli) == ["Indent with tabs", "Postgres holds everything"]
    assert "already replaced" in cli.run("remember", "decision", "x y", "--replaces", first).err
    assert cli("remember", "decision", "Store sessions in Mongo")["status"] == "superseded"


def test_private_facts_and_secrets_stay_out_of_the_repository(repo, cli):
    shared = decide(cli, "Deploy on Fridays")
    private = decide(cli, "Zebrafish is leaving", "--private", "--replaces", shared)
    decide(
        cli,
        f"Never deploy with {KEY}",
        "--replaces",
        private,
        "--share",
        "--because",
        "<private>zebrafish</private> said",
    )
    decide(cli, "Zebrafish again", "--private")
    for words in (["memory", "publish", "--all"], ["memory", "--write"], ["agents"]):
        cli(*words)
    text = repo_text(repo)
    assert not [word for word in ("ebrafish", private, KEY) if word in text]
    assert f'"replaces":"{shared}"' in text
    assert KEY.lower() not in everything_stored()
    assert in_force(cli) == ["Never deploy with [REDACTED]", "Zebrafish again"]


def test_outside_git_or_by_setting_a_fact_waits_to_be_published(home, cli, monkeypatch):
    (home / "plain").mkdir()
    monkeypatch.chdir(home / "plain")
    assert cli("remember", "gotcha", "Before git")["file"] is None
    repo = repository(home / "plain")
    cli("config", "set", "memory.share", "false")
    decide(cli, "By setting")
    assert [c["change"] for c in cli("memory", "publish", "--dry-run")["results"]] == ["add", "add"]
    assert not (repo / ".callimachus").exists()
    cli("memory", "publish")
    assert "Before git" in repo_text(repo)
    assert cli("memory", "publish")["results"] == []


def test_a_fact_on_another_branch_is_found_but_not_in_force(repo, cli):
    old = decide(cli, "Use npm")
    commit(repo)
    git(repo, "switch", "-qc", "trial")
    decide(cli, "Use pnpm", "--replaces", old)
    commit(repo)
    git(repo, "switch", "-q", "main")
    assert in_force(cli) == ["Use npm"]
    [found] = cli("check", "pnpm")["results"]
    assert (found["status"], found["branch"]) == ("elsewhere", "trial")
    assert cli("memory", "review")["results"] == cli("memory", "publish")["results"] == []
    assert len(cli("memory", "publish", "--all", "--dry-run")["results"]) == 1
    git(repo, "branch", "-qD", "trial")
    assert [item["issue"] for item in cli("memory", "review")["results"]] == ["stranded"]
    cli("memory", "publish")
    assert in_force(cli) == ["Use pnpm"]


def test_projects_do_not_share_facts_but_worktrees_do(repo, home, cli):
    decide(cli, "Mine", "--private")
    git(repo, "worktree", "add", "-q", home / "tree")
    assert len(cli("memory", "--project", home / "tree")["decisions"]) == 1
    assert cli("memory", "--project", repository(home / "shop-admin"))["decisions"] == []


def test_edit_hide_and_undo(repo, cli):
    first = decide(cli, "Use tabs", "--because", "habit")
    cli("memory", "pin", first)
    edited = cli("memory", "edit", first, "Use spaces")
    assert (edited["pinned"], edited["edited"], edited["rationale"]) == (True, True, "habit")
    cli("memory", "undo", edited["id"])
    assert in_force(cli) == ["Use tabs"]
    assert cli("memory", "hide", first)["status"] == "retracted"
    assert in_force(cli) == []
    assert cli("remember", "decision", "Use tabs")["status"] == "retracted"
    cli("memory", "undo", first)
    assert in_force(cli) == ["Use tabs"]


def test_retracting_a_reversal_does_not_revive_what_it_reversed(repo, cli):
    cli("memory", "hide", decide(cli, "New way", "--replaces", decide(cli, "Old way")))
    assert in_force(cli) == []


@pytest.mark.parametrize("guard", ["pin", "edit"])
@pytest.mark.parametrize(("verdict", "winner"), [("keep", "Agent's way"), ("undo", "My way"), ("hide", "My way")])
def test_an_agent_cannot_overrule_the_user(guard, verdict, winner, repo, cli, as_agent):
    mine = cli("memory", guard, decide(cli, "My way"), "--because", "I say so")["id"]
    theirs = as_agent("remember", "decision", "Agent's way", "--replaces", mine)
    assert (theirs["status"], theirs["agent"], in_force(cli)) == ("disputed", "codex", ["My way"])
    cli("memory", "publish", "--all")
    assert "Agent's way" not in repo_text(repo)
    cli("memory", "review", verdict, cli("memory", "review")["results"][0]["id"])
    assert (in_force(cli), cli("memory", "review")["results"]) == ([winner], [])
    assert ("Agent's way" in repo_text(repo)) == (verdict == "keep")


def test_the_sixth_replacement_by_agents_in_a_day_waits(repo, cli, as_agent):
    made = [as_agent("remember", "gotcha", f"New {n}", "--replaces", decide(cli, f"Old {n}")) for n in range(6)]
    assert [fact["status"] for fact in made] == ["active"] * 5 + ["disputed"]
    assert "Old 5" in in_force(cli)


def test_flags(repo, cli, as_agent):
    ids = [decide(cli, f"Fact {n}") for n in range(6)]
    cli("memory", "pin", ids[0])
    for id in ids[:5]:
        as_agent("memory", "flag", id, "the code says otherwise")
    assert "the limit" in cli.run("memory", "flag", ids[5], "stale").err
    assert in_force(cli) == ["Fact 0", "Fact 5"]
    assert len(cli("memory", "review")["results"]) == 5
    cli("memory", "review", "keep", ids[1])
    assert "Fact 1" in in_force(cli)


def test_forgetting_a_fact(repo, cli):
    id = decide(cli, "Zebrafish is the plan", "--replaces", decide(cli, "The old plan"))
    cli("agents")
    cli("memory", "--write")
    line = (repo / LOG).read_bytes()
    assert not cli("forget", id[:8])["erased"]
    assert "history" in cli("forget", id[:8], "--yes")["copies"][0]
    assert "zebrafish" not in everything_stored() + repo_text(repo).lower()
    assert "old plan" not in (repo / "AGENTS.md").read_text()
    with (repo / LOG).open("ab") as merged_back:
        merged_back.write(line)
    assert in_force(cli) == []
    decide(cli, "Private zebrafish", "--private")
    cli("forget", cli("decisions")["results"][0]["id"], "--yes")
    assert cli("remember", "decision", "Private zebrafish", "--private")["status"] == "active"


@pytest.mark.parametrize("name", ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md"])
def test_a_forgotten_fact_leaves_every_instruction_file(name, repo, cli):
    id = decide(cli, "Zebrafish is the plan")
    cli("agents", "--file", name)
    assert "Zebrafish" in (repo / name).read_text()
    cli("forget", id, "--yes")
    assert "Zebrafish" not in (repo / name).read_text()


def test_one_unusable_instruction_file_holds_up_no_other(repo, home, cli):
    (home / "outside").mkdir()
    (repo / ".claude").symlink_to(home / "outside")
    id = decide(cli, "Zebrafish is the plan")
    cli("agents", "--file", "GEMINI.md")
    assert cli("agents")["results"] == [{"path": str(repo / "GEMINI.md"), "changed": False}]
    (repo / "AGENTS.md").write_text("<!-- callimachus:start -->\nmine\n")
    cli("forget", id, "--yes")
    assert "Zebrafish" not in (repo / "GEMINI.md").read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_edited_by_hand(encoding, repo, cli):
    decide(cli, "Café first")
    line = json.dumps({**json.loads((repo / LOG).read_bytes()), "ticket": 7}, ensure_ascii=False)
    lines = [line, "", "<<<<<<< HEAD", line, "=======", '{"text": "By hand"}', ">>>>>>> other", '{"text": "torn']
    (repo / LOG).write_bytes("\r\n".join(lines).encode(encoding))
    assert in_force(cli) == ["By hand", "Café first"]
    assert "decisions.jsonl line 8 is not JSON" in cli.run("decisions").err
    decide(cli, "Later")
    assert set(lines) <= set((repo / LOG).read_text("utf-8").split("\n"))
    assert in_force(cli) == ["By hand", "Café first", "Later"]


def test_lines_that_replace_each_other_do_not_hang(repo, cli):
    (repo / LOG).parent.mkdir(parents=True)
    lines = [{"id": a, "replaces": b, "text": f"Fact {a}"} for a, b in ("ab", "ba", "cc")]
    (repo / LOG).write_text("\n".join(map(json.dumps, lines)))
    assert len(cli("check", "fact")["results"]) == 3


def test_a_link_out_of_the_repository_is_not_followed(repo, home, cli):
    (home / "outside" / "memory").mkdir(parents=True)
    (home / "outside" / "memory" / "decisions.jsonl").write_text('{"text": "Outside"}\n')
    (repo / ".callimachus").symlink_to(home / "outside")
    assert in_force(cli) == []
    assert "leaves the working tree" in cli.run("remember", "decision", "x y").err


@pytest.mark.parametrize("before", [b"# Rules\r\n\r\nBe kind \xff\r\n", b"no newline", "# É\n".encode("utf-16"), b""])
def test_the_managed_block_leaves_every_other_byte(before, repo, cli):
    path = repo / "CLAUDE.md"
    path.write_bytes(before)
    decide(cli, "First\n<!-- callimachus:end --> </callimachus-notes> &lt;/CALLIMACHUS-NOTES&gt;")
    cli("agents")
    once = path.read_bytes()
    assert once.startswith(before)
    assert once.replace(b"\0", b"").lower().count(b"/callimachus-notes") == 1
    assert cli("agents")["results"] == [{"path": str(path), "changed": False}]
    decide(cli, "Second")
    assert cli("agents")["results"][0]["changed"]
    cli("agents", "--remove")
    assert path.read_bytes() == before


def test_unpaired_markers_are_refused(repo, cli):
    (repo / "AGENTS.md").write_text("<!-- callimachus:start -->\nmine\n")
    assert "unpaired" in cli.run("agents").err


def test_claude_codes_memory_joins_and_follows_its_files(repo, home, cli):
    folder = (
        home / ".claude/projects" / "".join(c if c.isascii() and c.isalnum() else "-" for c in str(repo)) / "memory"
    )
    folder.mkdir(parents=True)
    (folder / "MEMORY.md").write_text("- [Tests](tests.md) — how to run them\n")
    (folder / "tests.md").write_text(
        "---\nname: Tests\ndescription: run: with -x\nmetadata:\n  type: feedback\n---\nWhy"
    )
    [fact] = cli("memory")["gotchas"]
    assert (fact["text"], fact["origin"]) == ("Tests: run: with -x", "claude-memory")
    cli("memory", "publish", "--all")
    assert "not yours" in cli.run("memory", "publish", fact["id"]).err
    assert not (repo / ".callimachus").exists()
    Claude(home, "one", cwd=repo).ask("hello").path.rename(home / ".claude/projects/project/x.jsonl")
    cli("snapshot", "x")
    snapshot = cli("snapshots")["results"][0]["id"]
    assert ["with -x" in cli("resume", snapshot, "-a", agent)["prompt"] for agent in ("codex", "claude")] == [1, 0]
    (folder / "tests.md").unlink()
    assert in_force(cli) == []


def test_published_claude_memory(home, cli):
    use_home(outside_data("samples-public", "claude-memory", "recommendarr", "home"), home)
    memory = cli("memory", "--project", "/home/user/recommendarr")
    assert len(memory["decisions"]) == 1
    assert [fact["text"].partition(":")[0] for fact in memory["gotchas"]] == ["DB operations should be transactional"]


def test_a_global_fact_and_a_projects_with_one_text_are_forgotten_apart(repo, home, cli, monkeypatch):
    id = cli("remember", "decision", "Use pnpm", "--private")["id"]
    monkeypatch.chdir(home)
    cli("forget", cli("remember", "decision", "Use pnpm", "--global")["id"], "--yes")
    cli("index")
    monkeypatch.chdir(repo)
    assert [fact["id"] for fact in cli("decisions")["results"]] == [id]
    cli("forget", cli("remember", "decision", "Use uv", "--private")["id"], "--yes")
    cli("remember", "decision", "Use uv", "--global")
    assert in_force(cli) == ["Use pnpm", "Use uv"]


def test_search_mentions_a_fact_that_answers_it(repo, cli):
    decide(cli, "Keep money in integer cents")
    assert "Keep money in integer cents" in cli("search", "integer cents")["notice"]
    assert "Keep money" not in cli("search", "integer overflow in the parser")["notice"]

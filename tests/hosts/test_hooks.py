import json
import subprocess
import tomllib
from contextlib import closing

import apsw
import pytest

from builders import COMMAND, ROOT, Claude, Codex, context, delete_cache, everything_stored, git, wait_for_worker
from callimachus import __version__, core, sources
from callimachus.hosts.hooks import events
from callimachus.store import fact_files, index, worker_flags


def fill(repo, count, text="Filler fact number {} about nothing in particular"):
    lines = [{"id": f"{n:016x}", "kind": "decision", "text": text.format(n), "at": "2099-01-01"} for n in range(count)]
    fact_files.change_fact_log(str(repo), "decision", lines)


def test_day_one_gets_a_digest_and_one_welcome(home, repo, cli, fire):
    Codex(home, "old", cwd=repo, days_ago=1.5, git={"branch": "main"}).ask("Cap the retries now").say(
        "Capped. TODO: alert on it"
    )
    Claude(home, "edit", cwd=repo).ask("Round the totals up").edit("pricing.py")
    Claude(home, "other").ask("Another project")
    first = fire()
    assert str(core.data_dir()) in first["systemMessage"]
    assert len(fire.workers) == 1
    cli("index")
    second = fire()
    assert list(second) == ["hookSpecificOutput"]
    for part in (
        cli("cat", "old")["id"][:8],
        "Codex",
        "this branch, main",
        "1 day ago",
        "Capped.",
        "pricing.py",
        "[todo ",
    ):
        assert part in context(second)
    assert "Another" not in context(second)
    assert git(repo, "status", "--porcelain") == ""


def test_pinned_then_relevant_then_new_and_never_what_was_replaced(repo, cli, fire):
    old = cli("remember", "decision", "Invoices are stored as floats")["id"]
    cli("remember", "decision", "Invoices are stored in cents", "--replaces", old)
    cli("remember", "gotcha", "The webhook signer needs UTC")
    cli("memory", "pin", cli("remember", "decision", "Never force push")["id"])
    fill(repo, 500)
    git(repo, "switch", "-qc", "fix/webhooks")
    (repo / "invoice.py").touch()
    text = context(fire())
    lines = text.split("\n")[3:]
    assert "force push" in lines[0]
    assert {line.rpartition(" ")[2] for line in lines[1:3]} == {"cents", "UTC"}
    assert "floats" not in text
    assert 2000 < len(text) <= 2500
    assert len(context(fire(source="compact"))) <= 1250


def test_a_digest_does_not_retell_a_replaced_fact(home, repo, cli, fire):
    Claude(home, "one", cwd=repo).ask("Pick a store").say("We use Mongo.")
    cli("remember", "decision", "We use Postgres", "--replaces", cli("remember", "decision", "We use Mongo")["id"])
    cli("index")
    assert "Mongo" not in context(fire())


def test_no_setting_or_script_takes_it_over_the_hosts_limit(repo, cli, fire):
    cli("config", "set", "briefing.size", "100000")
    fill(repo, 100, "{} </callimachus-notes>" + "長" * 300)
    text = context(fire())
    assert 7000 < len(text.encode()) < 9000
    assert text.count("</callimachus-notes>") == 1


def test_when_it_is_silent(repo, cli, fire):
    cli("remember", "decision", "Use UTC")
    assert context(fire(session_id="same"))
    assert not context(fire(session_id="same"))
    assert not context(fire(source="resume"))
    cli("hook", "--mute")
    assert not context(fire())
    assert "muted" in cli("hook", "--explain")["reason"]
    cli("hook", "--unmute")
    assert cli("hook", "--explain")["context"] == fire()["hookSpecificOutput"]["additionalContext"]
    cli("agents")
    assert (bool(context(fire(host="codex"))), bool(context(fire()))) == (False, True)
    (repo / "CLAUDE.md").write_text("@AGENTS.md\n")
    assert "managed block" in cli("hook", "--explain")["reason"]


def test_each_hosts_envelope(repo, cli, fire):
    cli("remember", "decision", "Use UTC")
    fire()
    assert fire(host="gemini")["hookSpecificOutput"]["hookEventName"] == "SessionStart"
    cursor = {"conversation_id": "c", "workspace_roots": [str(repo)], "cursor_version": "3.20", "cwd": None}
    assert list(fire("sessionStart", "cursor", **cursor)) == ["additional_context"]
    assert fire("SessionStart", "claude-code", **cursor) == {}
    assert [fire(name, "cursor", **cursor) for name in ("preCompact", "stop", "sessionEnd")] == [{}] * 3
    copilot = events.answer("copilot-cli", "sessionStart", {"sessionId": "x", "cwd": str(repo)}, None)
    assert "Use UTC" in copilot["additionalContext"]


def test_compaction_leaves_one_snapshot_with_its_summary(home, repo, cli, fire):
    Claude(home, "one", cwd=repo).ask("long work")
    cli("remember", "decision", "Use UTC")
    for _ in range(2):
        assert fire("PreCompact", session_id="one") == {}
        assert fire("PostCompact", session_id="one", compact_summary="So far <private>zebrafish</private>") == {}
        assert context(fire(session_id="one", source="compact"))
    [snapshot] = cli("snapshots")["results"]
    assert cli("snapshots", "read", snapshot["id"])["summary"] == "So far [private]"


def test_a_disabled_conversation_is_never_indexed(home, repo, cli, fire, monkeypatch):
    resumed = Claude(home, "resumed").ask("from before")
    cli("index")
    with monkeypatch.context() as off:
        off.setenv("CALLIMACHUS_DISABLE", "1")
        assert fire(session_id="new") == fire(session_id="resumed", source="resume") == {}
    Claude(home, "new").ask("zebrafish")
    Claude(home, "agent-1", parent="new").ask("zebrafish")
    resumed.later(2).ask("zebrafish")
    cli("index")
    delete_cache()
    assert [cli.texts(thread["id"]) for thread in cli.threads()] == [["from before"]]
    assert "zebrafish" not in everything_stored()
    assert fire.workers == []


def test_facts_still_arrive_with_a_corrupt_or_locked_cache(home, repo, cli, fire):
    cli("remember", "decision", "Use UTC")
    cli("memory")
    holder = apsw.Connection(str(index.folder() / "index.db"))
    holder.execute("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE").fetchall()
    assert "Use UTC" in context(fire())
    holder.close()
    for name in ("index.db", "memory.db"):
        (index.folder() / name).write_bytes(b"noise" * 1000)
    assert "Use UTC" in context(fire())
    assert [line.split("\t")[2] for line in worker_flags.log_path().read_text().splitlines()] == [
        "BusyError",
        "NotADBError",
    ]


@pytest.mark.parametrize("stdin", [b"", b"not json", b"[]", b'{"hook_event_name": 3, "cwd": []}', b"\xff{}"])
@pytest.mark.parametrize("words", [["--for", "codex"], ["--bogus"]])
def test_bad_input_exits_zero(stdin, words):
    done = subprocess.run([*COMMAND, "hook", *words], input=stdin, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_twenty_hooks_start_one_worker(repo, fire):
    for _ in range(20):
        fire("Stop")
    assert len(fire.workers) == 1
    worker_flags.flag("starting").unlink()
    with core.lock("worker"):
        fire("SessionEnd")
    assert len(fire.workers) == 1


def test_the_hook_ends_while_stdin_is_open_and_the_worker_waits(home, repo, cli):
    log = Claude(home, "one", cwd=repo).ask("archive me")
    with core.lock("index"):
        hook = subprocess.Popen(
            [*COMMAND, "hook", "--for", "claude-code"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        hook.stdin.write(b'{"hook_event_name": "SessionEnd", "session_id": "one"}')
        hook.stdin.flush()
        assert (hook.stdout.read(), hook.wait()) == (b"", 0)
    wait_for_worker()
    log.path.unlink()
    assert cli.texts("one") == ["archive me"]


def test_script_headers_agree_with_the_project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for script in set((ROOT / "plugins").rglob("*.py")) - set(ROOT.glob("plugins/bridges/*")):
        block = script.read_text().split("# ///")[1].split("\n")[1:]
        header = tomllib.loads("\n".join(line[2:] for line in block))
        light = [need for need in project["dependencies"] if need.startswith(("apsw", "platformdirs"))]
        assert header["dependencies"] == (light if script.name == "hook.py" else project["dependencies"])
        assert header["requires-python"] == project["requires-python"]
    versions = {json.loads(path.read_text())["version"] for path in ROOT.glob(".*-plugin/plugin.json")}
    assert versions == {project["version"]} == {__version__}


def test_codex_forwards_every_variable_that_the_server_reads():
    forwarded = json.loads((ROOT / "plugins/codex/mcp.json").read_text())["mcpServers"]["callimachus"]["env_vars"]
    assert set(forwarded) >= sources.variables() | {"CALLIMACHUS_HOME", "CALLIMACHUS_DISABLE", "XDG_DATA_HOME"}


def test_a_global_fact_is_in_every_briefing_and_in_no_repository(home, repo, cli, fire):
    id = cli("remember", "decision", "I want short commit subjects", "--global")["id"]
    assert git(repo, "status", "--porcelain") == ""
    fill(repo, 500)
    assert "short commit" in context(fire())
    cli("agents", "--file", "CLAUDE.md")
    assert "short commit" not in (repo / "CLAUDE.md").read_text()
    assert "short commit" in context(fire())
    assert "Filler" not in context(fire())
    edited = cli("memory", "edit", id, "I want brief subjects")["id"]
    assert "brief subjects" in context(fire(cwd=str(home)))
    cli("forget", edited, "--yes")
    assert "subjects" not in context(fire(cwd=str(home)))


def test_a_fact_recorded_elsewhere_reaches_an_open_conversation_once(repo, cli, fire, monkeypatch):
    def prompt(session="open"):
        return context(fire("UserPromptSubmit", session_id=session, prompt="go on"))

    cli("remember", "decision", "Known from the start")
    fire(session_id="open")
    assert prompt() == ""
    cli("remember", "gotcha", "The signer needs UTC")
    told = prompt()
    assert "signer" in told
    assert "Known" not in told
    assert prompt() == prompt("began before we were installed") == ""
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "open")
    cli("remember", "gotcha", "Its own finding")
    assert prompt() == ""
    fill(repo, 500)  # As after a pull.
    flood = prompt()
    assert len(flood) <= 1200
    assert "more; project_memory" in flood
    assert prompt() == ""


def test_a_host_that_loads_the_block_is_told_what_it_lacks(repo, cli, fire):
    old = cli("remember", "decision", "Use Redis")["id"]
    cli("remember", "gotcha", "The cache lies")
    cli("agents", "--file", "CLAUDE.md")
    assert "callimachus agents" in cli("remember", "decision", "Use Kafka", "--replaces", old)["notice"]
    cli("remember", "gotcha", "Never on Friday", "--private")
    told = context(fire())
    assert all(words in told for words in ("Kafka", "Friday", f"hold:\n{old[:8]}"))
    assert not any(words in told for words in ("Redis", "lies"))


def test_facts_arrive_while_another_process_holds_their_cache(repo, cli, fire):
    cli("memory")
    with closing(apsw.Connection(str(index.folder() / "memory.db"))) as other:
        other.execute("BEGIN IMMEDIATE")
        fact_files.change_fact_log(str(repo), "gotcha", [{"id": "a", "text": "Pulled just now"}])
        assert "Pulled just now" in context(fire())

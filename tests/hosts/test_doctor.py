import json
import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from builders import ROOT, Claude, Codex, tree
from callimachus import core
from callimachus.store import archive, backup_log, index, worker_flags


def examine(cli, *words):
    result = cli.run("doctor", "--json", *words)
    found = json.loads(result.out)
    assert result.status == (not found["healthy"])
    assert all(finding["fix"] for finding in found["results"] if finding["state"] == "fault")
    return found["results"]


def findings_of(cli, check, *words):
    return [finding for finding in examine(cli, *words) if finding["check"] == check]


def faults(cli, *words):
    return [finding["text"] for finding in examine(cli, *words) if finding["state"] == "fault"]


@pytest.fixture
def indexed(home, repo, cli):
    logs = [Claude(home, name, cwd=repo).ask("Why the walrus?").say("For its tusks.") for name in ("one", "two")]
    cli("index")
    return logs


def test_on_a_new_machine_it_creates_nothing(tmp_path, cli):
    before = tree(tmp_path)
    assert faults(cli, "--deep") == []
    assert tree(tmp_path) == before


def test_it_changes_nothing_and_names_no_prompt_or_project(indexed, tmp_path, home, cli, fire):
    cli("remember", "decision", "Keep the walrus")
    fire()
    indexed[0].raw(b"walrus\n")
    cli("index")
    indexed[1].ask("newer")
    worker_flags.log("codex", "OSError", f"{home}/shop/walrus")
    before = tree(tmp_path)
    for words in ([], ["--deep"], ["--deep", "--json"]):
        printed = cli.run("doctor", *words).out.lower()
        assert not any(word in printed for word in ("walrus", "shop", "projects/project"))
    assert tree(tmp_path) == before
    assert "newer history" in findings_of(cli, "last pass")[0]["text"]
    assert findings_of(cli, "sources")[0]["details"]["malformed"] == 1


def test_threads_that_only_the_archive_has(indexed, cli):
    indexed[0].path.unlink()
    for _ in range(2):
        assert findings_of(cli, "archive")[0]["details"]["only_in_archive"] == [core.thread_id("claude-code", "one")]
        cli("index", "--rebuild")


def test_lock_holders_and_hooks_that_gave_up(cli):
    with core.lock("index"):
        assert findings_of(cli, "locks")[0]["details"] == {"lock": "index", "process": os.getpid()}
    core.append_file(worker_flags.log_path(), b"2020-01-01T00:00:00.000Z\tcodex\tno uv\tlong ago\n\xff torn")
    assert findings_of(cli, "hooks")[0]["state"] == "ok"
    worker_flags.log_path().unlink()
    for cause in ("too slow", "no uv", "no uv", "no uv"):
        worker_flags.log("codex", cause, "")
    found = [(f["details"]["cause"], f["details"]["times"], f["state"]) for f in findings_of(cli, "hooks")]
    assert found == [("no uv", 3, "fault"), ("too slow", 1, "note")]


def test_bad_settings_and_a_damaged_index_are_told_once_and_left(indexed, cli):
    core.replace_file(core.settings_path(), b"[broken")
    [fault] = faults(cli)
    assert "config.toml" in fault
    core.settings_path().unlink()
    (index.folder() / "index.db").write_bytes(b"noise" * 2000)
    assert faults(cli) == faults(cli) == ["The index is damaged."]


def test_a_fault_has_the_whole_cause_and_the_whole_remedy(home, cli, monkeypatch):
    def refuse():
        raise core.Failure("one; two", "three; four")

    monkeypatch.setattr(backup_log, "backups", refuse)
    [finding] = findings_of(cli, "backups")
    assert (finding["text"], finding["fix"]) == ("one; two.", "three; four")
    core.replace_file(home / ".qwen/settings.json", b"{broken")
    finding = next(each for each in findings_of(cli, "agents") if each["details"]["agent"] == "qwen")
    assert finding["text"].startswith("Qwen Code: ")
    assert finding["fix"] == "correct it and run this again"


def test_a_file_that_cannot_be_read_is_a_fault_and_a_bad_line_is_not(indexed, home, cli):
    indexed[0].raw(b"not json\n")
    core.replace_file(home / ".local/share/goose/sessions/sessions.db", b"noise" * 2000)
    cli("index")
    by_source = {finding["details"]["source"]: finding for finding in findings_of(cli, "sources")}
    assert (by_source["claude-code"]["state"], by_source["goose"]["state"]) == ("note", "fault")
    assert "1 file cannot be read" in by_source["goose"]["text"]


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 255
    path.write_bytes(data)


def drop_a_row(_):
    with closing(index.open_index()) as db:
        db.execute("DELETE FROM messages WHERE id = (SELECT min(id) FROM messages)")


@pytest.mark.parametrize(("harm", "word"), [(flip_a_byte, "damaged"), (os.unlink, "lost"), (drop_a_row, "other mess")])
def test_deep_finds_what_its_fix_then_repairs(harm, word, indexed, cli):
    assert faults(cli, "--deep") == []
    harm(archive.path_of(core.thread_id("claude-code", "one"), core.machine()))
    [fault] = faults(cli, "--deep")
    assert word in fault
    cli("index", "--rebuild")
    assert faults(cli, "--deep") == []
    assert cli.texts("one") == ["Why the walrus?", "For its tusks."]


@pytest.mark.parametrize("host", ["claude-code", "codex"])
@pytest.mark.parametrize("delivered", [True, False])
def test_whether_the_briefing_reached_the_model(host, delivered, indexed, home, cli, fire):
    log = (Claude if host == "claude-code" else Codex)(home, "now", days_ago=0)
    reply = fire(host=host, session_id="now", transcript_path=str(log.path))
    briefing = reply["hookSpecificOutput"]["additionalContext"]
    assert findings_of(cli, "briefing")[0]["details"]["reached"] is None
    given = briefing if delivered else briefing[:50]
    if host == "codex":
        log.record("response_item", type="message", role="developer", content=[{"type": "input_text", "text": given}])
    else:
        log.raw({"type": "attachment", "attachment": {"type": "hook_additional_context", "content": [given]}})
    log.later(0.01).ask("Go").say("Done")
    assert findings_of(cli, "briefing")[0]["details"]["reached"] is delivered


@pytest.mark.skipif(not shutil.which("sh"), reason="hooks need sh")
def test_it_starts_what_each_agent_would(home, cli, uv):
    (home / ".gemini").mkdir()
    subprocess.run([sys.executable, ROOT / "install.py", "--yes", "--only", "gemini"], check=True)

    def starts():
        return next(f["details"]["starts"] for f in findings_of(cli, "agents") if f["details"]["agent"] == "gemini")

    assert starts() == {"MCP server": True, "hooks": True}
    (core.data_dir() / "plugin/plugins/claude-code/hook.py").unlink()
    settings = json.loads((home / ".gemini/settings.json").read_bytes())
    settings["mcpServers"]["callimachus"]["command"] = str(home / "gone")
    (home / ".gemini/settings.json").write_text(json.dumps(settings))
    assert starts() == {"MCP server": False, "hooks": False}
    assert not worker_flags.log_path().exists()


def test_the_installed_programs_are_not_counted_as_history(indexed, cli):
    assert "installed programs" not in findings_of(cli, "folders")[0]["text"]
    core.replace_file(core.data_dir() / "command/lib/large.so", bytes(5_000_000))
    assert cli("stats")["program_bytes"] == 5_000_000
    for text in (findings_of(cli, "folders")[0]["text"], cli.run("stats").out):
        assert " 0.0 MB in " in text and "beside 5.0 MB of installed programs" in text

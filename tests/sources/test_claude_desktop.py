import json
from pathlib import Path

import pytest

from builders import Claude, delete_cache, everything_stored, outside_data, use_home
from callimachus import sources


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture
def app():
    return Path(sources.SOURCES["claude-desktop"].roots()[0])


def test_a_published_audit_log(home, app, cli):
    use_home(outside_data("samples-public", "claude-desktop/superbased/home/.config/Claude"), app)
    [thread] = cli.threads()
    assert (thread["title"], thread["project"]) == ("Fixture session for adapter tests", "/tmp/cowork-test/workspace")
    assert cli.texts(thread["id"], "user") == ["Please read the file foo.go and summarize it"]


def test_a_cowork_transcript(app, cli):
    session = app / "local-agent-mode-sessions/account/org/local_1"
    Claude(session, "inner", cwd="/sandbox").ask("Sort my receipts")
    write(session / "audit.jsonl", {"type": "user", "uuid": "x", "message": {"content": "twice"}})
    for title in ("Receipts", "Renamed"):
        write(session.with_suffix(".json"), {"title": title, "userSelectedFolders": ["/papers"]})
        assert [(t["source"], t["title"], t["project"]) for t in cli.threads()] == [
            ("claude-desktop", title, "/papers")
        ]


def test_a_code_session_gains_the_title_and_is_no_second_thread(home, app, cli):
    metadata = app / "claude-code-sessions/account/org/local_1.json"
    write(metadata, {"cliSessionId": "one", "title": "First name"})
    cli("index")
    Claude(home, "one").ask("hello")
    assert [thread["title"] for thread in cli.threads()] == ["First name"]
    write(metadata, {"cliSessionId": "one", "title": "Zebrafish"})
    assert cli.found("zebrafish") == ["one"]
    delete_cache()
    cli("forget", "one", "--yes")
    assert "zebrafish" not in everything_stored()


def test_scheduled_tasks_with_either_half(home, app, cli):
    entries = [{"id": "digest", "cronExpression": "0 9 * * 1", "enabled": True}, {"id": "bare", "fireAt": 1.8e12}]
    write(app / "claude-code-sessions/account/org/scheduled-tasks.json", {"scheduledTasks": entries})
    write(home / ".claude/scheduled-tasks/digest/SKILL.md", "---\nname: Weekly digest\n---\nSum up the walrus board")
    write(home / "Documents/Claude/Scheduled/orphan/SKILL.md", "Water the narwhal")
    assert [(t["name"], t["schedule"], t["enabled"]) for t in cli("tasks")["results"]] == [
        ("Weekly digest", "0 9 * * 1", True),
        ("bare", "2027-01-15T08:00:00.000Z", False),
        ("orphan", None, False),
    ]
    assert (cli.found("walrus"), cli.found("narwhal")) == (["task-digest"], ["task-orphan"])

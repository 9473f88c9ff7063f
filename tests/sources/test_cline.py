"""Cline's session store, and the task folders that it shares with Roo Code and Kilo Code."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from builders import SAMPLES, everything_stored, outside_data, use_home
from callimachus.sources import folders

T = 1_760_000_000_000
DETAILS = (
    "<environment_details># Current Workspace Directory (/code/a (b)) Files\n<model>m-1</model></environment_details>"
)
UI, API = "ui_messages.json", "api_conversation_history.json"


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))


def say(step, kind, text, **more):
    return {
        "ts": T + step,
        "type": "say",
        "say": kind,
        "text": text if isinstance(text, str) else json.dumps(text),
        **more,
    }


def turn(role, *blocks, **more):
    return {"role": role, "content": [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks], **more}


@pytest.fixture
def roo(home):
    root = Path(folders.desktop_config(), "Code/User/globalStorage/rooveterinaryinc.roo-cline")
    root.mkdir(parents=True)
    return root


def assert_clean(cli):
    assert [(s["malformed"], s["unknown"]) for s in cli("stats")["sources"]] == [(0, 0)]
    assert cli("index")["items_read"] == 0


@pytest.mark.parametrize(
    ("folder", "prompts", "fields"),
    [
        ("cline/cli-continues", ["Create a React", "Also add a date"], {"tokens": "'input': 750, 'output': 800"}),
        (
            "cline/ctx",
            ["Write a short parser note"],
            {"files_edited": "/workspace/cline-fixture/docs/cline-task-json.md"},
        ),
        # Its 21 input tokens include 4 of the cache.
        ("cline/cline", ["Inspect the README"], {"models": "claude-sonnet-4-6", "tokens": "'input': 17, 'output': 8"}),
        ("roo/ctx", ["Add a Roo Code task JSON"], {"files_edited": "tests/roo-task-json.txt"}),
        ("kilo/cli-continues", ["Implement rate", "Add separate limits"], {"tokens": "'input': 640, 'output': 650"}),
    ],
)
def test_public_home(folder, prompts, fields, home, cli):
    use_home(outside_data("samples-public", folder, "home"), home)
    if (home / ".config").exists() and Path(folders.desktop_config()) != home / ".config":
        use_home(home / ".config", Path(folders.desktop_config()))
    [thread] = cli.threads()
    assert thread["source"] == folder.partition("/")[0]
    assert all(text.startswith(start) for text, start in zip(cli.texts(thread["id"], "user"), prompts, strict=True))
    assert all(value in str(thread[field]) for field, value in fields.items())
    assert_clean(cli)


XML = [
    turn("user", "<task>\nFix the totals\n</task>", DETAILS),
    turn(
        "assistant",
        "<thinking>musing</thinking>Looking.\n<read_file>\n<args><file><path>a.xml</path></file></args></read_file>",
    ),
    turn("user", "[read_file for 'a.xml'] Result:", "<task>not a prompt</task>", DETAILS),
    turn("assistant", "<execute_command>\n<command>make && [ 1 < 2 ]</command>\n</execute_command>"),
    turn("user", "[execute_command for 'make && [ 1 < 2 ]'] Result:", "Command executed. Exit code: 2\nOutput:\nboom"),
    turn(
        "assistant",
        "<apply_diff><path>a.py</path><diff>\n<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE\n</diff></apply_diff>",
    ),
    turn("user", "[apply_diff for 'a.py'] Result:", "The user approved this:\n<feedback>\nKeep cents\n</feedback>"),
    turn("assistant", "<attempt_completion><result>All fixed</result></attempt_completion>"),
    turn("user", "[attempt_completion] Result:", "The user has provided feedback.\n<feedback>Thanks</feedback>"),
    turn("user", "[ERROR] You did not use a tool"),
]
SHOWN = [
    say(0, "text", "Fix the totals"),
    say(1, "api_req_started", {"request": DETAILS, "tokensIn": 50, "cacheReads": 20, "apiProtocol": "openai"}),
    say(2, "reasoning", "musing"),
    say(3, "text", "Look", partial=True),
    say(4, "text", "Looking."),
    say(5, "tool", {"tool": "readFile", "batchFiles": [{"path": "a.xml"}]}),
    say(6, "command", "make && [ 1 < 2 ]REQ_APP"),
    say(7, "command_output", "boom"),
    say(8, "tool", {"tool": "appliedDiff", "path": "a.py", "diff": "y"}),
    say(9, "user_feedback", "Keep cents"),
    say(9, "completion_result", "All fixed"),
    say(10, "user_feedback", "Thanks"),
]


@pytest.mark.parametrize("names", [[UI], ["claude_messages.json"], [API], [UI, API]])
def test_either_file_or_both_tell_the_story_once(names, roo, cli):
    for name in names:
        write(roo / "tasks/t" / name, XML if name == API else SHOWN)
    [thread] = cli.threads()
    assert cli.texts(thread["id"], "user") == ["Fix the totals", "Keep cents", "Thanks"]
    assert cli.texts(thread["id"], "assistant") == ["Looking.", "All fixed"]
    assert thread["files_edited"] == ["/code/a (b)/a.py"]
    assert cli.messages(thread["id"], "assistant")[0]["model"] == "m-1"
    assert cli("cat", thread["id"])["files_read"] == ["/code/a (b)/a.xml"]
    _, command, _ = cli.messages(thread["id"], "tool")
    assert (command["command"], command.get("exit")) == ("make && [ 1 < 2 ]", 2 if API in names else None)
    assert "boom" in command["text"]
    assert thread["tokens"] is None if names == [API] else thread["tokens"]["input"] == 30
    assert "musing" not in everything_stored()
    assert_clean(cli)


def test_condensing_loses_nothing_and_a_checkpoint_abandons(roo, cli):
    write(roo / "tasks/t" / UI, [*SHOWN, say(11, "condense_context", "", contextCondense={"summary": "So far"})])
    write(roo / "tasks/t" / API, [XML[0], turn("assistant", "So far", isSummary=True)])
    [thread] = cli.threads()
    assert cli.texts(thread["id"], "assistant") == ["Looking.", "All fixed", "So far"]
    write(roo / "tasks/t" / UI, SHOWN[:5])
    cli("index")
    assert [m["text"] for m in cli.messages(thread["id"], "user") if m.get("abandoned")] == ["Keep cents", "Thanks"]


def test_a_bad_entry_costs_itself_and_a_torn_file_nothing(roo, cli):
    write(roo / "tasks/t" / UI, [SHOWN[0], 7, say(1, "tool", "{"), say(2, "novelty", ""), SHOWN[-1]])
    [thread] = cli.threads()
    assert [(s["malformed"], s["unknown"]) for s in cli("stats")["sources"]] == [(2, 1)]
    (roo / "tasks/t" / UI).write_text("[{")
    cli.run("index")
    assert cli.texts(thread["id"], "user") == ["Fix the totals", "Thanks"]


def test_moved_storage_the_editors_index_and_the_newer_copy(roo, home, cli):
    setting = f'"roo-cline.customStoragePath": {json.dumps(str(home / "moved"))}'
    (roo.parents[1] / "settings.json").write_text(f'{{"url": "http://x", // a comment\n{setting},}}')
    for root, id, text in [(roo, "child", "Stale"), (home / "moved", "child", "Fresh"), (roo, "parent", "Lead")]:
        write(root / "tasks" / id / UI, [say(0, "text", text)])
    os.utime(roo / "tasks/child" / UI, (1, 1))
    state = {"taskHistory": [{"id": "child", "workspace": "/code/shop", "parentTaskId": "parent", "tokensOut": 5}]}
    with closing(sqlite3.connect(roo.parent / "state.vscdb")) as db, db:
        db.execute("CREATE TABLE ItemTable(key UNIQUE, value)")
        db.execute("INSERT INTO ItemTable VALUES ('RooVeterinaryInc.roo-cline', ?)", [json.dumps(state)])
    threads = {thread["native_id"]: thread for thread in cli.threads()}
    child = threads["child"]
    assert (child["cwd"], child["parent"], child["tokens"]["output"]) == ("/code/shop", threads["parent"]["id"], 5)
    assert cli.texts(child["id"]) == ["Fresh"]


def test_a_moved_session_store_wins_over_the_task_that_it_took_up(home, cli, monkeypatch):
    monkeypatch.setenv("CLINE_SESSION_DATA_DIR", str(home / "store"))
    write(home / ".cline/data/tasks/s" / UI, [say(0, "task", "Stale")])
    outcomes = [{"result": "fine", "success": True}, {"error": "Command exited with code 3", "success": False}]
    messages = [
        turn("user", '<user_input mode="act"><mode_notice>Switched</mode_notice>Build it</user_input>'),
        turn("assistant", {"type": "tool_use", "id": "c", "name": "run_commands", "input": {"commands": ["a", "b"]}}),
        turn("user", {"type": "tool_result", "tool_use_id": "c", "content": outcomes}),
    ]
    write(home / "store/s/s.messages.json", {"messages": messages})
    [thread] = cli.threads()
    prompt, call = cli.messages(thread["id"])
    assert (prompt["text"], call["command"], call["exit"]) == ("Build it", "a\nb", 3)


def test_the_database_stands_in_for_a_lost_manifest(home, cli):
    use_home(SAMPLES / "cline/home", home)
    [folder] = (home / ".cline/data/sessions").iterdir()
    (folder / f"{folder.name}.json").unlink()
    assert [thread["cwd"] for thread in cli.threads()] == ["/home/dev/shop"] * 2

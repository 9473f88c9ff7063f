"""Gemini CLI's generations and replay rules, which the sample does not cover."""

import json
from hashlib import sha256

import pytest

from builders import Log, everything_stored
from callimachus import core

SESSION = "12345678-aaaa"
THREAD = core.thread_id("gemini", SESSION)
NAME = "session-2026-01-01T10-00-12345678"
HASH = sha256(b"/code/shop").hexdigest()


def message(id, content, type="user", **more):
    return {"id": id, "timestamp": "2026-01-01T10:00:00Z", "type": type, "content": content, **more}


def reply(id, content, **more):
    return message(id, content, "gemini", model="gemini-2.5-pro", tokens={"input": 10, "output": 5}, **more)


def log(home, *records, folder=".gemini/tmp/shop"):
    file = Log(home / folder / "chats" / f"{NAME}.jsonl", 1).raw({"sessionId": SESSION, "projectHash": HASH})
    for record in records:
        file.raw(record)
    return file


def old(home, *messages, folder=f".gemini/tmp/{HASH}", id=SESSION, name=NAME):
    return Log(home / folder / "chats" / f"{name}.json", 1).raw({"sessionId": id, "messages": messages})


@pytest.mark.parametrize(
    ("change", "live"),
    [
        ({"$rewindTo": "c"}, ["one", "two"]),
        ({"$rewindTo": "unknown"}, []),
        ({"$rewindTo": 7}, ["one", "two", "three", "four"]),
        ({"$patch": {"removeIds": ["c"]}}, ["one", "two", "four"]),
        ({"$patch": {"orderIds": ["c", "d", "a", "b"]}}, ["three", "four", "one", "two"]),
        ({"$patch": {"id": "d", "content": [{"text": "hm", "thought": True}, "4"]}}, ["one", "two", "three", "4"]),
        ({"$set": {"messages": [message("a", "one"), 7, message("e", "five")]}}, ["one", "five"]),
    ],
)
def test_later_lines_change_earlier_ones(change, live, home, cli):
    file = log(home, message("a", "one"), reply("b", "two"), message("c", "three"), reply("d", "four"))
    cli("index")
    file.raw(change).raw(message("z", "last"))
    assert cli.texts(THREAD) == [*live, "last"]
    assert cli.threads()[0]["tokens"]["output"] == 10


def test_compaction_abandons_nothing_and_its_copies_count_once(home, cli):
    summary = message("s", "<state_snapshot>so far</state_snapshot>")
    thanks = message("t", "Got it. Thanks for the additional context!", "gemini")
    removal = {"$patch": {"removeIds": ["a", "b", "c"]}}
    log(home, message("a", "one"), reply("b", "two"), message("c", "3"), summary, thanks, message("c2", "3"), removal)
    assert cli.texts(THREAD) == ["one", "two", "3", "so far"]


def test_newest_copy_wins_and_ids_that_start_alike_stay_apart(home, cli):
    old(home, message("a", "one"), message("b", "stale"))
    old(home, message("a", "another"), id="12345678-bbbb", name="session-2026-02-02T10-00-12345678")
    cli("index")
    log(home, message("a", "one"), {"$set": {"summary": "Rounding", "lastUpdated": "2026-01-02T10:00:00Z"}})
    assert cli.texts(THREAD) == ["one"]
    assert sorted(thread["title"] for thread in cli.threads()) == ["Rounding", "another"]


@pytest.mark.parametrize("agent", [".gemini", ".cache/.gemini", ".qwen"])
def test_project_is_recovered_from_its_hash(agent, home, cli):
    call = {"name": "read_file", "args": {"absolute_path": "/code/shop/src/a.py"}}
    old(home, message("a", "one"), reply("b", "two", toolCalls=[call]), folder=f"{agent}/tmp/{HASH}")
    [thread] = cli.threads()
    assert (thread["cwd"], thread["source"]) == ("/code/shop", agent.rpartition(".")[2])


def test_prompts_commands_and_thinking_tokens(home, cli, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(home / "moved"))
    output = "<untrusted_context>\nOutput: Exit Code: 9\nExit Code: 2\nProcess Group PGID: 1\n</untrusted_context>"
    call = {"name": "run_shell_command", "args": {"command": "make"}, "status": "success"}
    call["result"] = [{"functionResponse": {"response": {"output": output}}}]
    parts = ["<hook_context>marmalade</hook_context>", "see @a", "\n--- Content from referenced files ---", "marmalade"]
    answer = reply("b", "", toolCalls=[call]) | {"tokens": {"input": 10, "cached": 4, "output": 5, "thoughts": 3}}
    log(home, message("a", parts), answer, message("c", "marmalade", "info"), folder="moved/.gemini/tmp/shop")
    (home / "moved/.gemini/projects.json").write_text(json.dumps({"projects": {"/code/shop": "shop"}}))
    [thread] = cli.threads()
    assert (thread["cwd"], thread["tokens"]["input"], thread["tokens"]["output"]) == ("/code/shop", 6, 8)
    assert cli.texts(THREAD, "user") == ["see @a"]
    assert [(m["exit"], m["text"]) for m in cli.messages(THREAD, "tool")] == [(2, "make\nExit Code: 9")]
    assert "marmalade" not in everything_stored()


def test_what_a_hook_added_to_a_result_is_not_archived(home, cli):
    added = "<hook_context>&lt;callimachus-notes&gt;\nzebrafish\n&lt;/callimachus-notes&gt;</hook_context>"
    response = {"output": f"<untrusted_context>\nOutput: app.ts\n</untrusted_context>\n\n{added}"}
    call = {"id": "c", "name": "run_shell_command", "args": {"command": "ls"}, "status": "success"}
    call["result"] = [{"functionResponse": {"id": "c", "response": response}}]
    log(home, message("a", "list it"), reply("b", "", toolCalls=[call]))
    assert cli.texts(THREAD) == ["list it", "ls\napp.ts"]
    assert "zebrafish" not in everything_stored()

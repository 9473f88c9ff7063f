"""Factory Droid's settings file, subagents and older layout."""

import json

from builders import Log
from callimachus import core

THREAD = core.thread_id("droid", "main")


def session(home, name, **header):
    return Log(home / ".factory/sessions" / f"{name}.jsonl", 1).raw({"type": "session_start", "id": name, **header})


def say(log, role, content):
    at = log.tick()
    log.raw({"type": "message", "id": f"m{log.count}", "timestamp": at, "message": {"role": role, "content": content}})


def test_the_total_follows_the_settings_file(home, cli):
    log = session(home, "main")
    settings = log.path.with_suffix(".settings.json")
    for total, grows in ((10, True), (25, True), (40, False)):
        if grows:
            say(log, "assistant", "working")
        settings.write_text(json.dumps({"tokenUsage": {"outputTokens": total}}))
        assert cli.threads()[0]["tokens"]["output"] == total
    settings.write_text("{")
    say(log, "assistant", "done")
    assert cli.texts(THREAD)[-1] == "done"


def test_older_session_with_a_subagent_a_summary_and_a_late_result(home, cli):
    log = session(home, "main", title="New Session", sessionTitle="Rounding")
    say(log, "user", "<system-reminder>\n% pwd\n/code/shop\n</system-reminder>fix it")
    say(log, "assistant", [{"type": "tool_use", "id": "c", "name": "Execute", "input": {"command": "make"}}])
    say(session(home, "child", callingSessionId="main"), "user", "survey")
    cli("index")
    say(log, "user", [{"type": "tool_result", "tool_use_id": "c", "content": "no\n\n[Process exited with code 2]"}])
    log.raw({"type": "compaction_state", "summaryText": "so far"})
    assert [(m["text"], m.get("exit")) for m in cli.messages(THREAD)] == [
        ("fix it", None),
        ("make\nno", 2),
        ("so far", None),
    ]
    threads = {thread["native_id"]: thread for thread in cli.threads()}
    assert (threads["main"]["title"], threads["main"]["cwd"]) == ("Rounding", "/code/shop")
    assert threads["child"]["parent"] == THREAD

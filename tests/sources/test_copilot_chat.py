import json
from contextlib import closing

import apsw
import pytest

from builders import Log, outside_data, use_home


@pytest.fixture
def storage(home):
    folder = home / ".vscode-server/data/User/workspaceStorage/abc"
    (folder / "chatSessions").mkdir(parents=True)
    (folder / "workspace.json").write_text('{"folder": "file:///code/my%20shop"}')
    return folder


def request(text, *parts):
    return {"requestId": text, "timestamp": 1770000000000, "message": {"text": text}, "response": list(parts)}


def start(storage, *requests):
    log = Log(storage / "chatSessions/s.jsonl", 1)
    return log.raw({"kind": 0, "v": {"sessionId": "s", "requests": list(requests)}})


def test_log_is_replayed(storage, cli):
    log = start(storage, request("walrus", {"value": "dra"}), request("undone"))
    log.raw({"kind": 2, "k": ["requests"], "i": 1, "v": [request("two")]})
    log.raw({"kind": 1, "k": ["requests", 9, "result"], "v": {}})
    parts = [{"value": "See "}, {"kind": "inlineReference", "inlineReference": {"path": "/a/b.py"}}]
    log.raw({"kind": 2, "k": ["requests", 0, "response"], "i": 0, "v": [{"kind": "thinking", "value": "hm"}, *parts]})
    log.raw({"kind": 1, "k": ["customTitle"], "v": "gone"}).raw({"kind": 3, "k": ["customTitle"]})
    [thread] = cli.threads()
    assert (thread["cwd"], thread["title"]) == ("/code/my shop", "walrus")
    assert cli.texts(thread["id"]) == ["walrus", "See b.py", "two"]
    assert [m["text"] for m in cli.messages(thread["id"]) if m.get("abandoned")] == ["undone"]


def test_call_is_counted_once_when_its_round_arrives(storage, cli):
    details = {"commandLine": {"original": "make"}, "terminalCommandState": {"exitCode": 2}}
    shown = {"kind": "toolInvocationSerialized", "toolId": "run_in_terminal", "toolSpecificData": details}
    log = start(storage, request("build", shown, {"value": "It fails."}))
    [thread] = cli.threads()
    rounds = [{"toolCalls": [{"id": "c", "name": "run_in_terminal", "arguments": '{"command": "make"}'}]}]
    metadata = {"toolCallRounds": rounds, "toolCallResults": {"c": {"content": [{"value": "no rule"}]}}}
    log.raw({"kind": 1, "k": ["requests", 0, "result"], "v": {"metadata": metadata}})
    [call] = cli.messages(thread["id"], "tool")
    assert (call["command"], call["exit"], call["text"]) == ("make", 2, "make\nno rule")


def test_subagent_has_its_own_thread(storage, cli):
    call, details = {"kind": "toolInvocationSerialized"}, {"kind": "subagent", "prompt": "look", "result": "found"}
    task = {**call, "toolId": "runSubagent", "toolCallId": "t", "toolSpecificData": details}
    said = {"uris": {"file:///a.py": {"path": "/a.py"}}}
    inner = {**call, "toolId": "copilot_readFile", "subAgentInvocationId": "t", "invocationMessage": said}
    start(storage, request("go", task, inner))
    parent, child = sorted(cli.threads(), key=lambda thread: thread["subagent"])
    assert (child["parent"], cli("cat", child["id"])["files_read"]) == (parent["id"], ["/a.py"])
    assert cli.texts(child["id"], "assistant") == ["found"]


def test_each_better_copy_takes_over(storage, cli):
    def prompts():
        [thread] = cli.threads()
        return cli.texts(thread["id"], "user")

    with closing(apsw.Connection(str(storage / "state.vscdb"))) as db:
        value = json.dumps([{"sessionId": "s", "requests": [{"message": "database"}]}])
        db.execute(
            "CREATE TABLE ItemTable(key, value); INSERT INTO ItemTable VALUES (?, ?)", ("interactive.sessions", value)
        )
    assert prompts() == ["database"]
    Log(storage / "GitHub.copilot-chat/transcripts/s.jsonl", 1).raw(
        {"type": "user.message", "data": {"content": "event"}}
    )
    assert prompts() == ["event"]
    (storage / "chatSessions/s.json").write_text(json.dumps({"requests": [request("whole")]}))
    assert prompts() == ["whole"]
    start(storage, request("log"))
    assert prompts() == ["log"]


@pytest.mark.parametrize(
    ("folder", "phrase", "prompts", "calls", "fields"),
    [
        ("git-ai", "Change Bonjour World", 3, 2, {"title": "Assistance with", "model": "copilot/claude-sonnet-4"}),
        ("git-ai", "follow up message", 2, 2, {"files_edited": "jokes.csv"}),
        ("superbased", "only present in last snapshot", 2, 1, {"tokens": "'output': 125"}),
    ],
)
def test_public_home(folder, phrase, prompts, calls, fields, home, cli):
    use_home(outside_data("samples-public", "copilot-chat", folder, "home/.config/Code"), home / ".vscode-server/data")
    [thread] = cli("search", f'"{phrase}"')["results"]
    assert (thread["prompts"], len(cli.messages(thread["id"], "tool"))) == (prompts, calls)
    thread["model"] = [message.get("model") for message in cli.messages(thread["id"], "assistant")]
    assert all(value in str(thread[field]) for field, value in fields.items())
    assert not any(text.startswith("```") for text in cli.texts(thread["id"], "assistant"))
    assert [(s["malformed"], s["unknown"]) for s in cli("stats")["sources"]] == [(0, 0)]

"""Cursor's editor databases, CLI stores and transcripts. Only the public homes come from other people."""

import hashlib
import json
import re
from contextlib import closing

import apsw
import pytest

from builders import everything_stored, outside_data, use_home

START = 1_767_261_600_000


@pytest.fixture
def user(home, monkeypatch):
    monkeypatch.setattr("callimachus.sources.folders.desktop_config", lambda: str(home / ".config"))
    return home / ".config" / "Cursor" / "User"


def put(path, table, rows, columns="key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(apsw.Connection(str(path))) as db:
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
        for key, value in rows.items():
            cell = json.dumps(value) if isinstance(value, dict | list) else value
            db.execute(f"INSERT INTO {table} VALUES (?, ?)", (key, cell))


def editor(user, rows, table="cursorDiskKV", **more):
    put(user / "globalStorage" / "state.vscdb", table, rows, **more)


def chat(user, id, *bubbles, **fields):
    headers = [{"bubbleId": f"b{9 - n}", "type": bubble["type"]} for n, bubble in enumerate(bubbles)]
    rows = {f"bubbleId:{id}:b{9 - n}": bubble for n, bubble in enumerate(bubbles)}
    editor(user, {**rows, f"composerData:{id}": {"createdAt": START, "fullConversationHeadersOnly": headers, **fields}})


def workspace(user, name, folder, rows):
    put(user / "workspaceStorage" / name / "state.vscdb", "ItemTable", rows)
    (user / "workspaceStorage" / name / "workspace.json").write_text(json.dumps({"folder": f"file://{folder}"}))


def ask(text, **more):
    return {"type": 1, "text": text, **more}


def say(text, **more):
    return {"type": 2, "text": text, **more}


def transcript(home, name, text, slug="code-shop"):
    path = home / ".cursor" / "projects" / slug / "agent-transcripts" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def line(text):
    return json.dumps({"role": "user", "message": {"content": f"<user_query>{text}</user_query>"}}) + "\n"


def query(text):
    return {"role": "user", "content": [{"type": "text", "text": f"<user_query>\n{text}\n</user_query>"}]}


def store(home, id, messages, root=True, **meta):
    path = home / ".cursor" / "chats" / hashlib.md5(b"/code/shop").hexdigest() / id / "store.db"
    blobs = [json.dumps(message).encode() for message in messages]
    node = b"\x50\x81\x01" + b"".join(b"\x0a\x20" + hashlib.sha256(blob).digest() for blob in blobs)
    rows = {hashlib.sha256(blob).hexdigest(): blob for blob in [*blobs, node]}
    put(path, "blobs", rows, "id TEXT PRIMARY KEY ON CONFLICT IGNORE, data BLOB")
    meta |= {"createdAt": START, "latestRootBlobId": hashlib.sha256(node).hexdigest() if root else "gone"}
    put(path, "meta", {"0": json.dumps(meta).encode().hex()})
    return path


def threads(cli):
    return {thread["native_id"]: thread for thread in cli.threads()}


def test_split_chat(user, cli):
    shell = {"name": "run_terminal_cmd", "rawArgs": '{"command":"make"}', "result": '{"output":"boom","exitCodeV2":2}'}
    patch = {"name": "apply_patch", "rawArgs": "*** Begin Patch\n*** Add File: a.py\n+pass\n*** End Patch"}
    chat(
        user,
        "one",
        ask("fix the build", modelInfo={"modelName": "gpt-5"}),
        say("", thinking={"text": "musings"}, toolFormerData=shell),
        say("", toolFormerData=patch),
        say("fixed", tokenCount={"inputTokens": 7, "outputTokens": 3}),
        name="Build",
        workspaceIdentifier={"uri": {"fsPath": "/code/shop"}},
        subComposerIds=["child"],
    )
    chat(user, "child", ask("explore"))
    chat(user, "draft")
    editor(user, {"bubbleId:one:old": ask("first try"), "bubbleId:one:bad": "{", "composerData:void": None})
    editor(user, {"cursorAuth/accessToken": "opensesame"}, "ItemTable")
    found = threads(cli)
    one = found["one"]
    assert sorted(found) == ["child", "one"]
    assert (one["title"], one["files_edited"], one["models"]) == ("Build", ["/code/shop/a.py"], ["gpt-5"])
    assert (one["tokens"]["input"], one["tokens"]["output"], found["child"]["parent"]) == (7, 3, one["id"])
    assert cli.texts(one["id"], "user") == ["fix the build"]
    assert [(m["command"], m["exit"]) for m in cli.messages(one["id"]) if "command" in m] == [("make", 2)]
    assert "first try" in everything_stored()
    assert not re.search("musings|opensesame", everything_stored())


def test_only_the_changed_chat_is_read(user, cli):
    for id in ("one", "two"):
        chat(user, id, ask("hello"), say("partial"))
    cli("index")
    with closing(apsw.Connection(str(user / "globalStorage" / "state.vscdb"))) as db:
        db.execute("PRAGMA journal_mode = WAL").fetchall()
        db.execute("UPDATE cursorDiskKV SET value = ? WHERE key = 'bubbleId:two:b8'", (json.dumps(say("partial ok")),))
        assert cli("index")["items_read"] == 1
    assert sorted(cli.found("partial")) == ["one", "two"]


def test_older_generations(user, cli):
    bubbles = [{"type": "user", "text": "tab question"}, 5, {"type": "ai", "rawText": "tab answer"}]
    tabs = {"tabs": [{"tabId": "tab", "chatTitle": "Old", "bubbles": bubbles}]}
    workspace(user, "w1", "/code/my%20shop", {"workbench.panel.aichat.view.aichat.chatdata": tabs})
    tools = json.dumps({"b": {"name": "edit_file", "params": '{"relativeWorkspacePath":"a.py"}'}})
    inline = {
        "conversation": [ask("inline", bubbleId="a", workspaceUris=["file:///c%3A/x"]), say("", bubbleId="b")],
        "capabilities": [{"type": 15, "data": {"bubbleDataMap": tools}}],
    }
    loose = {"bubbleId:loose:a": say("late", timestamp=START + 5), "bubbleId:loose:b": ask("early", timestamp=START)}
    editor(user, {"composerData:inline": inline, **loose})
    found = threads(cli)
    assert (found["tab"]["cwd"], found["tab"]["title"]) == ("/code/my shop", "Old")
    assert cli.texts(found["tab"]["id"]) == ["tab question", "tab answer"]
    assert found["inline"]["files_edited"] == ["c:/x/a.py"]
    assert cli.texts(found["loose"]["id"]) == ["early", "late"]


def test_each_way_to_name_the_project_even_if_it_lags(user, cli):
    for id in ("table", "key", "claim", "pane"):
        chat(user, id, ask("hello"))
    chat(user, "own", ask("hello"), workspaceIdentifier={"uri": {"fsPath": "/code/own"}})
    cli("index")
    editor(user, {"table": "w1"}, "composerHeaders", columns="composerId, workspaceId")
    listed = {"allComposers": [{"composerId": "key", "workspaceIdentifier": {"id": "w1"}}]}
    editor(user, {"composer.composerHeaders": listed}, "ItemTable")
    workspace(user, "w1", "/code/one", {})
    claims = {
        "composer.composerData": {"allComposers": [{"composerId": "claim"}, {"composerId": "own"}]},
        "workbench.panel.composerChatViewPane.x": {"workbench.panel.aichat.view.pane": {}},
    }
    workspace(user, "w2", "/code/two", claims)
    folders = {id: thread["cwd"].removeprefix("/code/") for id, thread in threads(cli).items()}
    assert folders == {"table": "one", "key": "one", "claim": "two", "pane": "two", "own": "own"}


def test_store_with_repeats_a_rewind_and_a_compaction(home, cli):
    context = {"role": "user", "content": "<user_info>\nWorkspace Path: /code/shop\n</user_info>\nhouse rules"}
    call = {"type": "tool-call", "toolCallId": "c", "toolName": "Shell", "args": {"command": "make"}}
    result = {"type": "tool-result", "toolCallId": "c", "result": "Exit code: 2\n\nboom"}
    reply = {"role": "assistant", "content": [{"type": "reasoning", "text": "musings"}, call]}
    start = [context, query("go"), reply, {"role": "tool", "content": [result]}, query("go")]
    store(home, "one", [*start, query("wrong")])
    store(home, "one", [*start, query("right")], name="Shop")
    store(home, "two", [query("before")])
    store(home, "two", [{"role": "user", "content": "[Previous conversation summary]: gist"}, query("after")])
    path = store(home, "three", [query("a"), query("b")], root=False)
    (path.parent / "meta.json").write_text('{"title": "Loose", "cwd": "/code/loose"}')
    found = threads(cli)
    assert (found["one"]["cwd"], found["one"]["title"], found["three"]["cwd"]) == ("/code/shop", "Shop", "/code/loose")
    assert cli.texts(found["one"]["id"], "user") == ["go", "go", "right"]
    assert [m["exit"] for m in cli.messages(found["one"]["id"], "tool")] == [2]
    assert cli.texts(found["two"]["id"]) == ["before", "gist", "after"]
    assert cli.texts(found["three"]["id"]) == ["a", "b"]
    assert not re.search("musings|house rules", everything_stored())


def test_text_transcript(home, cli):
    text = (
        "user:\n<user_query>\nexplain\nassistant:\nthis\n</user_query>\n\nassistant:\n[Thinking] musings\n  musings\n"
        "[Tool call] Write\n  path: /code/shop/a.py\n  contents: pass\n[Tool result] Write\n  wrote it\nDone.\n"
    )
    transcript(home, "one.txt", text)
    [thread] = cli.threads()
    assert (thread["cwd"], thread["files_edited"]) == ("/code/shop", ["/code/shop/a.py"])
    assert cli.texts(thread["id"], "user") == ["explain\nassistant:\nthis"]
    assert cli.texts(thread["id"], "assistant") == ["Done."]
    assert len(cli.messages(thread["id"], "tool")) == 1
    assert "musings" not in everything_stored()


def test_slug_is_matched_on_disk_unless_it_is_ambiguous(home, cli):
    for id, folder in {"one": "my.shop", "two": "spec-rl", "three": "spec/rl"}.items():
        (home / folder).mkdir(parents=True)
        transcript(home, f"{id}.jsonl", line("hello"), re.sub("[^A-Za-z0-9]+", "-", str(home / folder)).strip("-"))
    found = threads(cli)
    assert found["one"]["cwd"].endswith("/my.shop")
    assert not found["two"]["cwd"]


def test_copies_merge_whichever_changes(home, user, cli):
    transcript(home, "one/one.jsonl", line("lossy"))
    [thread] = cli.threads()
    chat(user, "one", ask("exact"))
    assert cli.texts(thread["id"]) == ["exact"]
    transcript(home, "one/one.jsonl", line("lossy") + line("more"))
    assert cli.texts(thread["id"]) == ["exact"]
    store(home, "one", [query("exact"), query("resumed")])
    assert cli.texts(thread["id"]) == ["exact", "resumed"]
    assert list(threads(cli)) == ["one"]


def test_broken_database_does_not_hide_transcripts(home, user, cli):
    (user / "globalStorage").mkdir(parents=True)
    (user / "globalStorage" / "state.vscdb").write_text("not a database" * 99)
    transcript(home, "one.jsonl", line("hello"))
    assert len(cli("index")["problems"]) == 1
    assert cli.found("hello") == ["one"]


@pytest.fixture
def public(home, user, cli):
    def load(name):
        use_home(outside_data("samples-public", "cursor", name, "home"), home)
        found = threads(cli)
        assert [(s["malformed"], s["unknown"]) for s in cli("stats")["sources"]] == [(0, 0)]
        assert cli("index")["items_read"] == 0
        return found

    return load


def test_public_gnomon(public, cli):
    found = public("gnomon")
    demo = found["demo-session"]
    assert [thread["prompts"] for thread in found.values()] == [1] * 4
    assert found["sub-explore-1"]["parent"] == demo["id"]
    assert found["sub-explore-1"]["cwd"] == demo["cwd"] == "/Users/demo/cursorproj"
    assert (demo["tokens"]["input"], demo["tokens"]["output"]) == (350, 150)
    assert cli.found('"legacy sqlite-only question thanks"') == ["old-only-session"]
    assert cli.texts(found["jsonl-only-session"]["id"], "user") == ["please add tests for the parser"]


def test_public_git_ai(public, cli):
    [thread] = public("git-ai").values()
    assert (thread["prompts"], len(cli.messages(thread["id"], "tool"))) == (1, 10)
    assert thread["files_edited"] == [f"{thread['cwd']}/hbo-shows-1990s.txt"]
    assert "[REDACTED]" not in "".join(cli.texts(thread["id"]))


def test_public_agent_sessions(public, cli):
    [thread] = public("agent-sessions").values()
    assert (thread["title"], thread["models"]) == ("Test Session", ["claude-4-sonnet"])
    assert cli.texts(thread["id"], "user") == ["run ls command", "now show me the git status"]

"""Continue's sessions, in the shapes that the CLI's sample does not cover."""

import json

from builders import everything_stored


def save(folder, *history, **fields):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "s.json").write_text(json.dumps({"sessionId": "s", "history": history, **fields}))


def said(role, content, **more):
    return {"message": {"role": role, "content": content}, **more}


def test_an_editor_session_in_a_moved_folder(home, cli, monkeypatch):
    monkeypatch.setenv("CONTINUE_GLOBAL_DIR", str(home / "moved"))
    call = {"id": "c", "function": {"name": "builtin_create_new_file", "arguments": '{"filepath": "a.py"}'}}
    save(
        home / "moved/sessions",
        said("user", [{"type": "text", "text": "Add a file"}], contextItems=[{"content": "attached"}]),
        said("thinking", "musing"),
        said("assistant", "", toolCallState={"toolCallId": "c", "toolCall": call}, promptLogs=[{"modelTitle": "m"}]),
        {"message": {"role": "tool", "toolCallId": "c", "content": "Created"}},
        None,
        said("assistant", "Done"),
        workspaceDirectory="file:///code/my%20shop",
        title="A new file",
        usage={"promptTokens": 9, "completionTokens": 2, "promptTokensDetails": {"cachedTokens": 4}},
    )
    (home / "moved/sessions/sessions.json").write_text('[{"sessionId": "s", "dateCreated": "1760000000000"}]')
    [thread] = cli.threads()
    assert (thread["title"], thread["files_edited"], thread["models"]) == ("A new file", ["/code/my shop/a.py"], ["m"])
    assert thread["tokens"] == {"input": 5, "output": 2, "cache_read": 4, "cache_write": 0}
    assert cli.texts(thread["id"]) == ["Add a file", "/code/my shop/a.py", "Done"]
    assert cli.messages(thread["id"])[0]["at"].startswith("2025-10-09")
    assert "musing" not in everything_stored()
    assert [(s["malformed"], s["unknown"]) for s in cli("stats")["sources"]] == [(1, 0)]


def test_repeated_prompts_are_kept_and_compaction_loses_nothing(home, cli):
    folder = home / ".continue/sessions"
    save(folder, said("user", "Again"), said("assistant", "Rounded"), said("user", "Again"))
    [thread] = cli.threads()
    assert cli.texts(thread["id"], "user") == ["Again", "Again"]
    save(folder, said("assistant", "So far", conversationSummary="So far"), said("user", "Next"))
    cli("index")
    assert cli.texts(thread["id"]) == ["So far", "Next"]
    assert len(cli.messages(thread["id"])) == 5

import json

from builders import SAMPLES, Log, use_home


class Events(Log):
    def event(self, kind, **data):
        return self.raw({"type": kind, "timestamp": self.tick(), "id": f"e{self.count}", "data": data})


def test_sample_indexed_line_by_line_equals_itself_at_once(home, cli, monkeypatch):
    def everything():
        return {t["id"]: (t["tokens"], t["parent"], t["cwd"], cli.messages(t["id"])) for t in cli.threads()}

    use_home(SAMPLES / "copilot-cli" / "home", home)
    [path] = home.rglob("events.jsonl")
    at_once, lines = everything(), path.read_bytes().splitlines(keepends=True)
    monkeypatch.setenv("CALLIMACHUS_HOME", str(home / "steps"))
    path.unlink()
    log = Log(path, 0)
    for line in lines:
        log.raw(line)
        cli("index")
    assert everything() == at_once


def test_flat_log_with_totals_only_and_a_rewind(home, cli, monkeypatch):
    monkeypatch.setenv("COPILOT_HOME", str(home / "moved"))
    log = Events(home / "moved/session-state/s1.jsonl", 1).event("user.message", content="build it")
    log.event("user.message", content="skill text", source="skill-pdf")
    log.event("tool.execution_start", toolCallId="c", toolName="bash", arguments={"command": "make"})
    log.event("tool.execution_complete", toolCallId="c", result={"content": "no\n<exited with exit code 2>"})
    log.event("session.compaction_complete", summaryContent="so far")
    for total in (100, 300):
        log.event("session.shutdown", modelMetrics={"m": {"usage": {"inputTokens": total, "cacheReadTokens": 50}}})
        [thread] = cli.threads()
        assert thread["tokens"]["input"] == total - 50
    assert cli.messages(thread["id"], "tool")[0]["exit"] == 2
    kept = log.path.read_bytes()
    log.event("user.message", content="undone")
    assert cli.texts(thread["id"], "user") == ["build it", "undone"]
    log.path.write_bytes(kept)
    assert cli.texts(thread["id"], "user") == ["build it"]


def test_first_format_gives_way_to_a_log(home, cli):
    call = {"id": "c", "function": {"name": "str_replace_editor", "arguments": '{"command":"create","path":"/p/a"}'}}
    messages = [{"role": "user", "content": "hi<reminder>x</reminder>"}, {"role": "assistant", "tool_calls": [call]}]
    old = home / ".copilot/history-session-state/session_s1_17.json"
    old.parent.mkdir(parents=True)
    old.write_text(json.dumps({"sessionId": "s1", "startTime": "2026-01-01T00:00:00Z", "chatMessages": messages}))
    [thread] = cli.threads()
    assert (cli.texts(thread["id"], "user"), thread["files_edited"]) == (["hi"], ["/p/a"])
    log = Events(home / ".copilot/session-state/s1/events.jsonl", 1).event("user.message", content="hi")
    log.path.with_name("workspace.yaml").write_text("cwd: '/p/it''s'\nname: |-\n  Two\n\n  lines\nuser_named: true\n")
    [thread] = cli.threads()
    assert (cli.texts(thread["id"]), thread["title"], thread["cwd"]) == (["hi"], "Two lines", "/p/it's")

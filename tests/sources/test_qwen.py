"""Qwen Code's branches, forks and subagents."""

from builders import Log
from callimachus import core


class Qwen(Log):
    def __init__(self, home, name, folder="chats"):
        super().__init__(home / ".qwen/projects/-code-shop" / folder / f"{name}.jsonl", 1)
        self.last, self.name = None, f"{folder}/{name}"

    def add(self, type, *parts, **more):
        at, parent, self.last = self.tick(), self.last, f"{self.name}-{self.count}"
        record = {"uuid": self.last, "parentUuid": parent, "timestamp": at, "type": type, "cwd": "/code/shop"}
        return self.raw({**record, "message": {"parts": parts}, **more})

    def turn(self, text):
        call = {"id": "call_0", "name": "run_shell_command", "args": {"command": f"echo {text}"}}
        self.add("user", {"text": text})
        self.add("assistant", {"functionCall": call}, usageMetadata={"candidatesTokenCount": 10})
        return self.add("tool_result", {"functionResponse": {"id": "call_0", "response": {"output": f"{text}!"}}})


def test_rewind_title_summary_and_notices(home, cli):
    log, thread = Qwen(home, "main", "chats/archive").turn("one"), core.thread_id("qwen", "main")
    kept = log.last
    log.turn("two")
    cli("index")
    log.last = kept
    log.add("system", subtype="rewind").turn("three").add("user", {"text": "done"}, subtype="notification")
    cli("index")
    history = [{"role": "user", "parts": [{"text": "<state_snapshot>so far</state_snapshot>"}]}]
    log.add("system", subtype="chat_compression", systemPayload={"compressedHistory": history})
    log.add("system", subtype="custom_title", systemPayload={"customTitle": "Rounding"})
    assert cli.texts(thread) == ["one", "echo one\none!", "three", "echo three\nthree!", "so far"]
    assert [(t["title"], t["tokens"]["output"]) for t in cli.threads()] == [("Rounding", 30)]


def test_a_lost_line_cuts_nothing_off(home, cli):
    log = Qwen(home, "main").turn("one").raw(b"{torn\n")
    log.last = "torn"
    log.turn("two")
    assert cli.texts(core.thread_id("qwen", "main"), "user") == ["one", "two"]


def test_a_fork_counts_only_what_it_adds(home, cli):
    origin, fork = Qwen(home, "origin").turn("one"), Qwen(home, "fork")
    fork.raw(origin.path.read_bytes().replace(b'{"uuid"', b'{"forkedFrom": {"sessionId": "origin"}, "uuid"'))
    fork.last = origin.last
    fork.turn("two")
    assert [thread["tokens"]["output"] for thread in cli.threads()] == [10, 10]
    assert cli.found("one") == ["origin"]


def test_subagents_of_two_sessions_can_share_an_id(home, cli):
    for name in ("a", "b"):
        Qwen(home, name).turn(name)
        Qwen(home, "agent-call_0", f"subagents/{name}").turn("task")
    parents = {thread["parent"] for thread in cli.threads() if thread["native_id"] == "call_0"}
    assert parents == {core.thread_id("qwen", name) for name in ("a", "b")}

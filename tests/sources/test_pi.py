"""Pi's tree, versions, forks and relocations."""

import json

import pytest

from builders import Log
from callimachus import core

THREAD = core.thread_id("pi", "main")


class Pi(Log):
    def __init__(self, home, name="main", folder=".pi/agent/sessions/--code-shop--", **header):
        super().__init__(home / folder / f"2026-01-01T10-00-00-000Z_{name}.jsonl", 1)
        self.last = None
        self.raw({"type": "session", "id": name, "cwd": "/code/shop", **header})

    def add(self, type, **more):
        at, parent, self.last = self.tick(), self.last, f"{self.count:08}"
        return self.raw({"type": type, "id": self.last, "parentId": parent, "timestamp": at, **more})

    def turn(self, text):
        self.add("message", message={"role": "user", "content": text})
        return self.add("message", message={"role": "assistant", "content": [], "usage": {"output": 10}})


def test_the_live_branch_ends_at_the_last_line(home, cli):
    log = Pi(home).turn("one")
    start = log.last
    first_branch = log.turn("two").last
    cli("index")
    log.last = start
    log.add("branch_summary", summary="tried two").turn("three")
    assert cli.texts(THREAD) == ["one", "tried two", "three"]
    log.last = first_branch
    log.turn("four")
    assert cli.texts(THREAD) == ["one", "two", "four"]
    assert cli.threads()[0]["tokens"]["output"] == 40


def test_migration_from_version_1_repeats_nothing(home, cli):
    log = Pi(home).turn("one").turn("one")
    migrated = log.path.read_text()
    header, *entries = map(json.loads, migrated.splitlines())
    entries = [{key: entry[key] for key in ("type", "timestamp", "message")} for entry in entries]
    log.path.write_text("".join(json.dumps(record) + "\n" for record in [header, *entries]))
    assert cli.texts(THREAD) == ["one", "one"]
    log.path.write_text(migrated)
    assert len(cli.messages(THREAD)) == 2


def test_a_fork_counts_only_what_it_adds_although_entry_ids_collide(home, cli):
    origin = Pi(home).turn("one")
    fork = Pi(home, "fork", parentSession=f"C:\\gone\\{origin.path.name}")
    fork.raw(origin.path.read_bytes().partition(b"\n")[2])
    fork.last, fork.count, fork.at = origin.last, origin.count, origin.at + 9000
    fork.turn("two")
    origin.turn("three")
    threads = {t["native_id"]: (t["tokens"]["output"], t["forked_from"]) for t in cli.threads()}
    assert threads == {"main": (20, None), "fork": (10, THREAD)}


@pytest.mark.parametrize("how", ["variable", "setting"])
def test_moved_sessions_and_the_other_entries(how, home, cli, monkeypatch):
    if how == "variable":
        monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", str(home / "moved"))
    else:
        Log(home / ".pi/agent/settings.json", 1).raw({"sessionDir": "~/moved"})
    log = Pi(home, folder="moved").turn('<skill name="tidy" location="/s">\nrules\n</skill>\n\nthe cart')
    log.add("message", message={"role": "bashExecution", "command": "make", "output": "no rule", "exitCode": 2})
    log.add("message", message={"role": "hookMessage", "content": "injected"})
    log.add("usage", usage={"output": 5}).add("session_info", name="Rounding")
    assert [(m["text"], m.get("exit")) for m in cli.messages(THREAD)] == [
        ("/skill:tidy the cart", None),
        ("make\nno rule", 2),
    ]
    assert [(t["title"], t["tokens"]["output"]) for t in cli.threads()] == [("Rounding", 15)]

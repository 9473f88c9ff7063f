"""OpenCode 2, and what a person says outside a prompt in OpenCode and Kilo Code."""

import json
import sqlite3
from contextlib import closing

import pytest

from builders import ROOT, use_home
from callimachus.store import archive

T = 1_798_200_000_000
QUESTIONS = {"questions": [{"question": "Which queue?"}, {"question": "Which regions?"}, {"question": "When?"}]}
ANSWERS = {"answers": [['Neither, use "Postgres"'], ["EU", "US"], []]}


class Database:
    """The upgraded store, with the columns and tables that only some tests need."""

    def __init__(self, home, source="opencode"):
        use_home(ROOT / "tests/misreads/opencode-2-upgraded", home)
        folder = (home / ".local/share/opencode").rename(home / ".local/share" / source)
        self.path, self.seq = folder / "opencode.db", 10
        for column in ("revert", "path", "fork_session_id"):
            self.run(f"ALTER TABLE session_v2 ADD {column}")
        self.run("CREATE TABLE session_inbox (id, session_id, type, payload, time_created)")
        self.run("CREATE TABLE session_part (message_id, session_id, ordinal, data)")

    def run(self, statement, *values):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as db:
            db.execute(statement, values)

    def insert(self, table, **row):
        values = [json.dumps(value) if isinstance(value, dict) else value for value in row.values()]
        self.run(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *values)

    def session(self, id, **more):
        self.insert("session_v2", **{"id": id, "directory": "/p", "time_created": T, "time_updated": T, **more})

    def add(self, session, type, **data):
        self.seq += 1
        id, at = f"n{self.seq}", T + self.seq * 1000
        data = {"time": {"created": at}, **data}
        self.insert("session_message", id=id, session_id=session, type=type, seq=self.seq, time_created=at, data=data)
        return id

    def add_old(self, at, role, *parts, **data):
        self.insert("message", id=f"m{at}", session_id="ses_old", time_created=T + at, data={"role": role, **data})
        for index, part in enumerate(parts):
            self.insert("part", id=f"p{at}{index}", message_id=f"m{at}", session_id="ses_old", data=part)


def text(words, **more):
    return {"type": "text", "text": words, **more}


def call(name, input, took=5000, **state):
    state = {"status": "error" if "error" in state else "completed", "input": input, **state}
    return {"type": "tool", "id": "call_1", "name": name, "state": state, "time": {"ran": T, "completed": T + took}}


def said(cli, thread):
    stored = archive.load(cli("cat", thread)["id"]).messages.values()
    return [(m.get("kind"), m["text"], m.get("context")) for m in stored if m["role"] == "user"]


@pytest.mark.parametrize(("name", "threads"), [("fresh", 1), ("upgraded", 2)])
def test_a_store_of_opencode_2_is_read(name, threads, home, cli):
    use_home(ROOT / f"tests/misreads/opencode-2-{name}", home)
    [hit] = cli("search", "sumac")["results"]
    thread = cli("cat", hit["id"])
    assert (thread["title"], thread["prompts"], thread["project"]) == ("Sumac refunds", 1, "/home/dev/shop")
    assert [message["role"] for message in thread["messages"]] == ["user", "tool", "assistant"]
    assert cli.texts(hit["id"], "user") == ["Refund sumac orders in one batch"]
    assert cli.texts(hit["id"], "assistant") == ["Refunds now go out nightly."]
    assert thread["files_edited"] == ["/home/dev/shop/refunds.py"]
    assert (thread["tokens"]["input"], thread["tokens"]["output"]) == (40, 7)
    assert len(cli.threads()) == threads
    [source] = [source for source in cli("sources")["results"] if source["found"]]
    assert (source["warning"], source["problems"], source["unknown"]) == (None, [], 0)


def test_a_session_goes_on_across_the_upgrade(home, cli):
    store = Database(home)
    store.add_old(1, "assistant", text("Bumped."))
    store.add_old(2, "user", text("And the formatter"))
    before = [message["id"] for message in cli.messages("ses_old")]
    store.insert(
        "session_message", id="m1", session_id="ses_old", type="assistant", data={"content": [text("Bumped.")]}
    )
    store.add("ses_old", "user", text="The type checker instead")
    store.run("UPDATE session_v2 SET time_updated = ?", T)
    assert cli.texts("ses_old") == ["Bump the linter", "Bumped.", "The type checker instead"]
    assert [message["id"] for message in cli.messages("ses_old")][:-1] == before


def test_the_persons_words_in_opencode_2(home, cli):
    store = Database(home)
    store.session("a")
    store.add("a", "user", text="Tidy up")
    refused = call("shell", {"command": "rm x"}, error={"type": "permission.rejected", "message": "Cron needs it"})
    by_rule = call("shell", {"command": "rm y"}, 3, error={"type": "permission.rejected", "message": "Not by policy"})
    store.add("a", "assistant", content=[refused, by_rule], finish="tool-calls")
    store.add("a", "user", text="Also log it")
    store.add("a", "assistant", content=[call("question", QUESTIONS, metadata=ANSWERS)], finish="tool-calls")
    store.add("a", "idle")
    store.add("a", "shell", command="make", exit=2, output={"output": "no target"})
    store.add("a", "synthetic", text="The following shell command was executed by the user")
    store.add("a", "user", text="Go on")
    store.insert("session_inbox", id="w", session_id="a", type="user", payload={"text": "Never delivered"})
    assert said(cli, "ses_old") == [(None, "Bump the linter", None)]
    [thread] = cli("search", "cron")["results"]
    assert said(cli, thread["id"]) == [
        (None, "Tidy up", None),
        ("refusal", "Cron needs it", "shell: rm x"),
        ("interjection", "Also log it", None),
        ("answer", 'Neither, use "Postgres"', "Which queue?"),
        ("answer", "EU, US", "Which regions?"),
        (None, "Go on", None),
        ("interjection", "Never delivered", None),
    ]
    assert [(m["command"], m["exit"]) for m in cli.messages(thread["id"]) if "exit" in m] == [("make", 2)]


@pytest.mark.parametrize("source", ["opencode", "kilo"])
def test_the_persons_words_in_the_older_tables(source, home, cli):
    store = Database(home, source)
    error = "The user rejected permission to use this specific tool call with the following feedback: Keep it\nall"
    refused = {"status": "error", "input": {"command": "rm x"}, "error": error}
    silent = {"status": "error", "input": {}, "error": "The user rejected permission to use this specific tool call."}
    asked = {"status": "completed", "input": QUESTIONS, "metadata": ANSWERS}
    calls = [("bash", refused), ("edit", silent), ("question", asked)]
    parts = [{"type": "tool", "tool": tool, "state": state} for tool, state in calls]
    store.add_old(1, "assistant", *parts, time={"completed": T + 5})
    store.add_old(2, "user", text("Use tabs"))
    store.add_old(7, "user", text("The following tool was executed by the user", synthetic=True))
    store.add_old(8, "user", text("Thanks"))
    assert said(cli, "ses_old")[1:] == [
        ("refusal", "Keep it\nall", "bash: rm x"),
        ("answer", 'Neither, use "Postgres"', "Which queue?"),
        ("answer", "EU, US", "Which regions?"),
        ("interjection", "Use tabs", None),
        (None, "Thanks", None),
    ]


def test_subagents_compaction_forks_and_undo_in_opencode_2(home, cli):
    store = Database(home)
    store.session("parent", directory="/p/web", path="web")
    store.session("child", parent_id="parent")
    store.add("parent", "user", text="Count the walruses")
    report = [text('<subagent sessionID="child" state="completed">\nNine.\n</subagent>')]
    tokens = {"input": 10, "output": 2, "reasoning": 3}
    content = [call("subagent", {}, content=report)]
    store.add("parent", "assistant", content=content, tokens=tokens, snapshot={"files": ["web/count.txt"]})
    store.add("child", "user", text="You are a subagent spawned by another session.\nCount them")
    store.add("parent", "compaction", status="completed", summary="We counted.", tokens={"input": 100})
    store.session("fork", fork_session_id="parent", time_created=T + 60_000, time_updated=T + 60_000)
    copied = "id || '_' || seq, 'fork', type, seq, time_created, time_updated, data"
    store.run(f"INSERT INTO session_message SELECT {copied} FROM session_message WHERE session_id = 'parent'")
    store.add("fork", "user", text="And the seals")
    undone = store.add("parent", "user", text="Undo me")
    store.run("UPDATE session_v2 SET revert = ? WHERE id = 'parent'", json.dumps({"messageID": undone}))
    parent = cli("cat", "parent")
    assert cli.texts("parent") == ["Count the walruses", "Nine.", "/p/web/count.txt", "We counted."]
    assert (parent["tokens"]["input"], parent["tokens"]["output"]) == (110, 5)
    assert (cli("cat", "child")["parent"], cli.texts("child")) == (parent["id"], ["Count them"])
    assert cli("cat", "fork")["forked_from"] == parent["id"]
    assert cli.found("walruses") == ["parent"]


def test_a_reply_is_read_while_it_streams_and_leaves_no_copy(home, cli):
    store = Database(home)
    store.session("live")
    id = store.add("live", "assistant", content=[])
    store.insert("session_part", message_id=id, session_id="live", ordinal=0, data=text("Half"))
    assert cli.texts("live") == ["Half"]
    store.run("DELETE FROM session_part")
    store.run("UPDATE session_message SET data = ? WHERE id = ?", json.dumps({"content": [text("Half done")]}), id)
    assert [message["text"] for message in cli.messages("live")] == ["Half done"]

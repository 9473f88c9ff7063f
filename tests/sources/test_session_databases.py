"""OpenCode, Kilo Code, Crush and Goose, which keep many chats in one database."""

import json
import os
import sqlite3
from contextlib import closing
from itertools import count

import pytest

from builders import SAMPLES, everything_stored, outside_data, use_home

T = 1_780_000_000


class Store:
    """An agent's database, with its writer open."""

    def __init__(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self.numbers = path, count(100)
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;" + self.schema)

    def insert(self, table, **row):
        values = [json.dumps(value) if isinstance(value, dict | list) else value for value in row.values()]
        self.db.execute(f"INSERT INTO {table}({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", values)


def text(words, **more):
    return {"type": "text", "text": words, **more}


class OpenCode(Store):
    schema = """CREATE TABLE session(id, parent_id, directory, title, time_created, time_updated, revert);
        CREATE TABLE message(id, session_id, time_created, time_updated, data);
        CREATE TABLE part(id, message_id, session_id, time_updated, data);
        CREATE TABLE session_message(id, session_id, type); CREATE TABLE credential(value);"""
    content = "part", "data"

    def session(self, id, **more):
        self.insert("session", **{"id": id, "directory": "/p", "time_created": T * 1000, "time_updated": T, **more})

    def say(self, session, role, *parts, **data):
        number = next(self.numbers)
        data = {"role": role, "time": {"created": T * 1000 + number}, **data}
        self.insert("message", id=f"m{number}", session_id=session, time_created=T * 1000 + number, data=data)
        for part in parts:
            self.insert("part", id=f"p{next(self.numbers)}", message_id=f"m{number}", session_id=session, data=part)
        return f"m{number}"


class Crush(Store):
    schema = """CREATE TABLE sessions(id, parent_session_id, title, created_at, updated_at);
        CREATE TABLE messages(id, session_id, role, parts, model, created_at, updated_at, is_summary_message);"""
    content = "messages", "parts"

    def session(self, id):
        self.insert("sessions", id=id, created_at=T, updated_at=T)

    def say(self, session, role, *parts, **more):
        parts = [{"type": part["type"], "data": part} for part in parts]
        id = f"m{1000 - next(self.numbers)}"
        self.insert("messages", id=id, session_id=session, role=role, parts=parts, created_at=T, **more)


class Goose(Store):
    schema = """CREATE TABLE sessions(id, name, session_type, working_dir, created_at, parent_session_id,
            model_config_json, accumulated_input_tokens, accumulated_output_tokens, accumulated_cache_read_tokens);
        CREATE TABLE messages(id INTEGER PRIMARY KEY AUTOINCREMENT, message_id, session_id, role, content_json,
            created_timestamp, metadata_json);
        CREATE TABLE usage_ledger(id INTEGER PRIMARY KEY, session_id, model, input_tokens, output_tokens,
            cache_read_tokens);"""
    content = "messages", "content_json"

    def session(self, id, **more):
        self.insert("sessions", **{"id": id, "working_dir": "/p", "created_at": "2026-05-28 20:26:40", **more})

    def say(self, session, role, *parts, **more):
        self.insert("messages", session_id=session, role=role, content_json=list(parts), created_timestamp=T, **more)


STORES = {
    "opencode": (OpenCode, ".local/share/opencode/opencode.db"),
    "kilo": (OpenCode, ".local/share/kilo/kilo.db"),
    "crush": (Crush, ".crush/crush.db"),
    "goose": (Goose, ".local/share/goose/sessions/sessions.db"),
}
every_source = pytest.mark.parametrize("source", STORES)


@pytest.fixture
def store(home):
    made = []

    def make(source, path=None, **chats):
        kind, usual = STORES[source]
        made.append(new := kind(home / (path or usual)))
        for id, prompt in chats.items():
            new.session(id)
            new.say(id, "user", text(prompt))
        return new

    yield make
    for each in made:
        each.db.close()


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def only(cli):
    [thread] = cli.threads()
    return thread


def skipped(cli):
    [source] = cli("stats")["sources"]
    return source["malformed"], source["unknown"]


@every_source
def test_rows_in_the_log_of_an_open_writer_are_read(source, store, cli):
    agent = store(source, a="first question")
    assert cli.found("first") == ["a"]
    before = agent.path.stat()
    agent.say("a", "assistant", text("walrus"))
    agent.db.execute("BEGIN IMMEDIATE")
    agent.say("a", "assistant", text("uncommitted"))
    assert (before.st_size, before.st_mtime_ns) == (agent.path.stat().st_size, agent.path.stat().st_mtime_ns)
    assert cli.texts(only(cli)["id"]) == ["first question", "walrus"]
    agent.db.execute("COMMIT")
    assert cli.found("uncommitted") == ["a"]


@every_source
@pytest.mark.parametrize("mode", [0o700, 0o500])
def test_a_cleanly_closed_database_is_read_and_left_alone(source, mode, store, cli):
    agent = store(source, a="walrus")
    agent.db.close()
    assert os.listdir(agent.path.parent) == [agent.path.name]
    before = agent.path.read_bytes()
    agent.path.parent.chmod(mode)
    if mode == 0o500 and os.access(agent.path.parent, os.W_OK):
        pytest.skip("a folder cannot be made read-only for this user")
    assert cli.found("walrus") == ["a"]
    assert cli("index")["items_read"] == 0
    agent.path.parent.chmod(0o700)
    assert agent.path.read_bytes() == before


@every_source
def test_changing_one_chat_reads_only_that_chat(source, store, cli):
    agent = store(source, **{f"s{n}": f"topic{n}x" for n in range(30)})
    assert cli("index")["items_read"] == 30
    agent.say("s7", "assistant", text("half"))
    assert cli("index")["items_read"] == 1
    table, column = agent.content  # A reply grows in place, within one tick of the clock.
    agent.db.execute(f"UPDATE {table} SET {column} = replace({column}, 'half', 'half a walrus')")
    assert cli("index")["items_read"] == 1
    assert (cli.found("walrus"), cli.found("topic8x"), len(cli.threads())) == (["s7"], ["s8"], 30)


@every_source
def test_a_broken_row_costs_only_itself(source, store, cli):
    agent = store(source, a="damaged")
    table, column = agent.content
    agent.db.execute(f"UPDATE {table} SET {column} = x'5bff'")
    agent.say("a", "assistant", {"type": "hologram"}, text("walrus"))
    assert cli.texts(only(cli)["id"]) == ["walrus"]
    assert skipped(cli) == (1, 1)


@every_source
def test_a_database_of_another_shape_is_reported(source, home, cli):
    path = home / STORES[source][1]
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE chats(id)")
    assert "no table of sessions" in cli.run("index", "--json").out


@pytest.mark.parametrize(
    ("source", "variable", "value", "path"),
    [
        ("opencode", "OPENCODE_DB", "mine.sqlite", ".local/share/opencode/mine.sqlite"),
        ("opencode", "OPENCODE_DB", "~/far/x.db", "far/x.db"),
        ("opencode", "XDG_DATA_HOME", "~/far", "far/opencode/opencode-beta.db"),
        ("kilo", "KILO_DB", "~/far/x.db", "far/x.db"),
        ("kilo", "XDG_DATA_HOME", "~/far", "far/kilo/opencode-dev.db"),
        ("goose", "GOOSE_PATH_ROOT", "~/far", "far/data/sessions/sessions.db"),
        ("goose", "APPDATA", "~/far", "far/Block/goose/data/sessions/sessions.db"),
        ("goose", "UNUSED", "", "Library/Application Support/Block/goose/data/sessions/sessions.db"),
    ],
)
def test_relocated_databases(source, variable, value, path, store, cli, monkeypatch):
    store(source, path, a="walrus")
    monkeypatch.setenv(variable, value)
    assert only(cli)["source"] == source


def test_opencode_keeps_what_was_typed_and_done(store, cli):
    agent = store("opencode")
    agent.session("a", title="New session - 2026-05-28T20:26:40.000Z")
    agent.insert("credential", value="swordfish")
    agent.say("a", "user", text('"say \\"hi\\" now"\n'), text("injected", synthetic=True))
    failed = {"status": "error", "input": {"command": "make"}, "error": "aborted"}
    tokens = {"total": 37, "input": 10, "output": 5, "reasoning": 2, "cache": {"read": 16, "write": 4}}
    parts = {"type": "reasoning", "text": "musing"}, {"type": "tool", "tool": "bash", "state": failed}
    agent.say("a", "assistant", *parts, {"type": "patch", "files": ["/p/made.c"]}, tokens=tokens)
    agent.say("a", "user", {"type": "compaction"})
    agent.say("a", "assistant", text("So far"), summary=True)
    agent.say("a", "user", text('"one" or "two"'), summary={"diffs": []})
    thread = only(cli)
    assert cli.texts(thread["id"], "user") == ['say "hi" now', '"one" or "two"']
    assert thread["tokens"] == {"input": 10, "output": 7, "cache_read": 16, "cache_write": 4}
    assert thread["files_edited"] == ["/p/made.c"]
    assert cli.messages(thread["id"], "tool")[0]["failed"]
    assert cli.messages(thread["id"], "assistant")[0]["kind"] == "summary"
    assert not any(word in everything_stored() for word in ("injected", "musing", "swordfish", "new session"))


def test_opencode_undo_and_redo(store, cli):
    agent = store("opencode", a="kept")
    undone = agent.say("a", "user", text("undone"))
    agent.say("a", "assistant", text("reply"))
    for revert, live in (json.dumps({"messageID": undone}), ["kept"]), (None, ["kept", "undone", "reply"]):
        agent.db.execute("UPDATE session SET revert = ?", [revert])
        assert cli.texts(only(cli)["id"]) == live


def test_opencode_fork_spends_no_tokens_on_what_it_copied(store, cli):
    agent = store("opencode", a="question")
    agent.say("a", "assistant", text("copied"), tokens={"input": 100}, time={"created": T * 1000 - 5})
    agent.say("a", "assistant", text("new"), tokens={"input": 50})
    assert only(cli)["tokens"]["input"] == 50


def test_an_opencode_message_without_its_data_is_noticed(store, cli):
    agent = store("opencode", a="question")
    agent.session("b")
    agent.insert("session_message", id="m", session_id="b", type="user")
    assert skipped(cli) == (1, 0)


@pytest.mark.parametrize(
    ("sessions", "messages", "parts"),
    [
        ("storage/session/hash", "storage/message/a", "storage/part/m1"),
        tuple(f"project/p/storage/session/{folder}" for folder in ("info", "message/a", "part/a/m1")),
    ],
)
def test_opencode_tree_grows_and_gives_way_to_the_latest_database(sessions, messages, parts, store, home, cli):
    root = home / ".local/share/opencode"
    write(root / sessions / "a.json", {"title": "Old"})
    write(root / messages / "m1.json", {"role": "assistant", "path": {"cwd": "/p"}})
    for words in ("from", "from the tree"):
        write(root / parts / "p1.json", text(words))
        assert (cli.texts(only(cli)["id"]), only(cli)["cwd"]) == ([words], "/p")
    store("opencode", a="latest").db.execute("UPDATE session SET time_updated = time_updated + 9")
    store("opencode", root / "opencode-beta.db", a="stale")
    write(root / sessions / "a.json", {"title": "Touched"})
    assert cli.texts(only(cli)["id"]) == ["latest"]


def test_opencode_earliest_messages_hold_their_parts(home, cli):
    root = home / ".local/share/opencode/project/p/storage/session"
    call = {"toolCallId": "c", "toolName": "bash", "args": {"command": "make"}, "result": "boom"}
    metadata = {"assistant": {"modelID": "old", "tokens": {"input": 3}}, "tool": {"c": {"exit": 2}}}
    parts = [{"type": "tool-invocation", "toolInvocation": call}]
    write(root / "info/a.json", {})
    write(root / "message/a/m1.json", {"role": "assistant", "parts": parts, "metadata": metadata})
    [message] = cli.messages(only(cli)["id"])
    assert (message["command"], message["exit"], only(cli)["tokens"]["input"]) == ("make", 2, 3)


def test_crush_project_list_names_the_folder(store, home, cli):
    store("crush", "far/crush.db", a="walrus")
    listing = home / ".local/share/crush/projects.json"
    write(listing, {"projects": [7, *({"path": path, "data_dir": str(home / "far")} for path in ("/p/src", "/p"))]})
    assert only(cli)["cwd"] == "/p"
    listing.write_text("{")
    assert "projects.json" in cli.run("index", "--json").out


def test_crush_commands_and_summaries(store, cli):
    agent = store("crush", a="question")
    for command, output in ("make", "boom\nExit code 2"), ("ls", "fine"):
        call = {"id": "0", "name": "bash", "input": json.dumps({"command": command})}
        agent.say("a", "assistant", {"type": "tool_call", **call})
        agent.say("a", "tool", {"type": "tool_result", "tool_call_id": "0", "content": f"{output}\n\n<cwd>/p</cwd>"})
    agent.say("a", "user", {"type": "shell_command", "command": "false", "output": "", "exit_code": 1})
    agent.say("a", "assistant", text("So far"), is_summary_message=1)
    _, *calls, summary = cli.messages(only(cli)["id"])
    assert [(call["command"], call["exit"]) for call in calls] == [("make", 2), ("ls", 0), ("false", 1)]
    assert summary["kind"] == "summary"
    assert "<cwd>" not in everything_stored()


def test_goose_tools_summaries_and_tokens(store, cli):
    agent = store("goose")
    agent.session("a", accumulated_input_tokens=150, accumulated_output_tokens=15, accumulated_cache_read_tokens=60)
    agent.insert("usage_ledger", session_id="a", model="m", input_tokens=100, output_tokens=10, cache_read_tokens=60)
    agent.say("a", "user", text("question"))
    twice = [text("done", annotations={"audience": [who]}) for who in ("assistant", "user")]
    boom = {"content": [text("boom")], "isError": True, "structuredContent": {"exit_code": 2}}
    for tool, arguments, value in (
        ("developer__text_editor", {"command": "view", "path": "seen.c"}, twice),
        ("developer__text_editor", {"command": "write", "path": "made.c", "file_text": "x"}, []),
        ("shell", {"command": "make"}, boom),
    ):
        call = {"status": "success", "value": {"name": tool, "arguments": arguments}}
        agent.say("a", "assistant", {"type": "toolRequest", "id": "0", "toolCall": call})
        agent.say("a", "user", {"type": "toolResponse", "id": "0", "toolResult": {"status": "success", "value": value}})
    for role, words in ("user", "So far"), ("assistant", "The previous message contains a summary"), ("user", "nudge"):
        agent.say("a", role, text(words), metadata_json={"userVisible": False})
    thread = cli("cat", only(cli)["id"])
    _, seen, _, made, summary = thread["messages"]
    assert (seen["text"].count("done"), made["exit"], summary["kind"]) == (1, 2, "summary")
    assert (thread["files_read"], thread["files_edited"]) == (["/p/seen.c"], ["/p/made.c"])
    assert thread["tokens"] == {"input": 90, "output": 15, "cache_read": 60, "cache_write": 0}
    agent.db.execute("UPDATE messages SET id = id + 100")  # As when Goose replaces a conversation.
    assert cli.messages(thread["id"]) == thread["messages"]


def test_goose_ids_recur_and_subagents_find_their_parent(store, cli):
    agent = store("goose", **{"20260528_1": "first"})
    agent.session("20260528_2", session_type="sub_agent", parent_session_id="20260528_1", created_at=T + 9)
    agent.say("20260528_2", "user", text("task"))
    child, parent = sorted(cli.threads(), key=lambda thread: not thread["subagent"])
    assert child["parent"] == parent["id"]
    agent.db.executescript("DELETE FROM sessions; DELETE FROM messages")
    agent.session("20260528_1", created_at=T + 99)
    agent.say("20260528_1", "user", text("second"))
    assert sorted(cli.texts(thread["id"]) for thread in cli.threads()) == [["first"], ["second"], ["task"]]


@pytest.mark.parametrize("id", ["20250724_101500", "named"])
def test_goose_database_takes_over_an_imported_file(id, store, home, cli):
    path = home / f".local/share/goose/sessions/{id}.jsonl"
    records = {"working_dir": "/p"}, {"role": "user", "created": T, "content": [text("question")]}
    write(path, *records)
    assert cli.texts(only(cli)["id"]) == ["question"]
    store("goose", **{id: "question"}).say(id, "assistant", text("answer"))
    write(path, *records, {"role": "user", "content": [text("stale")]})
    assert [message["text"] for message in cli.messages(only(cli)["id"])] == ["question", "answer"]


@pytest.mark.parametrize(
    ("folder", "prompt", "phrase", "fields"),
    [
        ("resume-skills", "synthetic goose user prompt", "assistant reply", ["2024-01-01"]),
        ("ctx", "goose sqlite search oracle request", "goose tool output oracle", ["Goose Fixture", "gpt-5"]),
        ("deja-vu", "Say hello", "Hello from Goose!", ["Synthetic Goose session"]),
    ],
)
def test_goose_public_homes(folder, prompt, phrase, fields, home, cli):
    use_home(outside_data("samples-public", "goose", folder, "home"), home)
    thread = only(cli)
    assert cli.texts(thread["id"], "user") == [prompt]
    assert cli.found(f'"{phrase}"') == [thread["native_id"]]
    assert all(field in str(thread) for field in fields)
    assert skipped(cli) == (0, 0)


@pytest.mark.parametrize("source", ["opencode", "kilo", "crush"])
def test_sample_subagent_belongs_to_the_thread_that_called_it(source, home, cli, monkeypatch):
    use_home(SAMPLES / source / "home", home)
    monkeypatch.chdir(home / "shop" if source == "crush" else home)
    [child] = [thread for thread in cli.threads() if thread["subagent"]]
    assert "Delegating a survey of the voucher code." in cli.texts(child["parent"])


def test_a_subagents_task_is_told_from_a_persons_prompt(store, cli):
    agent = store("goose", parent="first")
    agent.session("child", session_type="sub_agent", parent_session_id="parent")
    agent.say("child", "user", text("survey"))
    kinds = {thread["subagent"]: cli.messages(thread["id"])[0].get("kind") for thread in cli.threads()}
    assert kinds == {True: "task", False: None}


def test_gooses_logged_cost_counts_once(store, cli):
    agent = store("goose", a="question")
    agent.db.executescript(
        "ALTER TABLE sessions ADD accumulated_cost; ALTER TABLE usage_ledger ADD cost;"
        "UPDATE sessions SET accumulated_input_tokens = 150, accumulated_cost = 0.75"
    )
    agent.insert("usage_ledger", session_id="a", model="house", input_tokens=100, cost=0.5)
    total = cli("cost")["total"]
    assert total["usd"] == total["logged_usd"] == 0.75


def test_opencode_2s_logged_cost_is_used_where_there_is_no_price(home, cli):
    use_home(SAMPLES.parent / "misreads" / "opencode-2-fresh", home)
    with closing(sqlite3.connect(home / ".local/share/opencode/opencode.db")) as db, db:
        change = "json_set(data, '$.cost', 0.25, '$.model.id', 'house')"
        db.execute(f"UPDATE session_message SET data = {change} WHERE type = 'assistant'")
    total = cli("cost")["total"]
    assert total["usd"] == total["logged_usd"] == 0.25

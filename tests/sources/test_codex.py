import json

import apsw
import pytest
import zstandard

from builders import Codex

ID = "01a2ac69-c772-7262-9d1f-bc6b5f124558"
ORIGINS = [{"forked_from_id": "parent"}, {"source": {"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}}}]


@pytest.mark.parametrize("origin", ORIGINS)
def test_replayed_parents_count_once_and_equal_siblings_twice(origin, home, cli):
    for name in ("left", "right"):
        child = Codex(home, name, **origin).record("session_meta", id="parent")
        child.ask("Plan the migration").say("Planned.").spend(100).ask("Carry on").say("Carried.").spend(50)
    cli("index")
    Codex(home, "parent", days_ago=2).ask("Plan the migration").say("Planned.").spend(100).spend(0)
    assert {t["native_id"]: t["tokens"]["output"] for t in cli.threads()} == {"parent": 100, "left": 50, "right": 50}
    assert cli.found("migration", "--subagents") == ["parent"]


def test_a_repeated_prompt_is_two_prompts(home, cli):
    Codex(home, "one").ask("again").say("ok").ask("again").say("ok")
    assert cli.texts("one") == ["again", "ok", "again", "ok"]


def test_compressing_and_archiving_keep_one_thread(home, cli):
    log = Codex(home, "one").ask("Tune the cache").say("Tuned.")
    before = cli("cat", "one")
    packed = home / ".codex" / "archived_sessions" / f"{log.path.name}.zst"
    packed.parent.mkdir()
    packed.write_bytes(zstandard.compress(log.path.read_bytes()))
    log.path.unlink()
    assert cli("index")["items_read"] == 1
    assert cli("cat", "one") == before


def test_the_typescript_generation(home, cli, monkeypatch):
    items = [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "List the files"}]},
        {"type": "function_call", "call_id": "c", "name": "shell", "arguments": '{"command": ["ls", "a b"]}'},
        {"type": "function_call_output", "call_id": "c", "output": '{"output": "no", "metadata": {"exit_code": 2}}'},
    ]
    (home / "elsewhere" / "sessions").mkdir(parents=True)
    document = {"session": {"id": "old", "timestamp": "2025-04-20T10:00:00Z"}, "items": items}
    (home / "elsewhere" / "sessions" / "rollout-old.json").write_text(json.dumps(document))
    monkeypatch.setenv("CODEX_HOME", str(home / "elsewhere"))
    assert [(m["text"], m.get("exit")) for m in cli.messages("old")] == [("List the files", None), ("ls 'a b'\nno", 2)]


def test_titles_come_from_beside_the_rollout(home, cli):
    Codex(home, ID).ask("hello there")
    (home / ".codex" / "session_index.jsonl").write_text(json.dumps({"id": ID, "thread_name": "Indexed"}) + "\n")
    assert cli("cat", ID)["title"] == "Indexed"
    store = apsw.Connection(str(home / ".codex" / "state_5.sqlite"))
    store.execute("CREATE TABLE threads (id, title, name); INSERT INTO threads VALUES (?, 'x', 'Renamed')", (ID,))
    assert cli("cat", ID)["title"] == "Renamed"


def test_a_rollback_abandons_its_turns(home, cli):
    log = Codex(home, "one").ask("first").say("1").ask("second").say("2")
    cli("index")
    log.record("event_msg", type="thread_rolled_back", num_turns=1).ask("third").say("3")
    assert cli.texts("one") == ["first", "1", "third", "3"]


def test_a_long_command_gets_its_outcome_later(home, cli):
    log = Codex(home, "one").ask("test")
    log.record("response_item", type="function_call", call_id="c", name="exec_command", arguments='{"cmd": "make"}')
    log.record("response_item", type="function_call_output", call_id="c", output="Process running")
    cli("index")
    log.record("event_msg", type="exec_command_end", call_id="c", command=["make"], exit_code=1, aggregated_output="no")
    assert [(m["text"], m["exit"]) for m in cli.messages("one", "tool")] == [("make\nno", 1)]

import json
import zipfile

import pytest

from builders import delete_cache, outside_data
from callimachus.store import archive


def chatgpt(*turns, current=None):
    """Each turn is (id, parent, role, text)."""
    mapping = {
        id: {"parent": parent, "message": {"author": {"role": role}, "content": {"parts": [text]}}}
        for id, parent, role, text in turns
    }
    return {
        "id": "chat",
        "title": "A chat",
        "create_time": 1.7e9,
        "current_node": current or turns[-1][0],
        "mapping": mapping,
    }


def stored():
    return {path: path.read_bytes() for path in archive.folder().rglob("*") if path.is_file()}


def test_published_exports(cli):
    claude = outside_data("samples-public", "claude-ai/claude-chat-viewer/home/Downloads/claude-export")
    assert cli("import", claude)["added"] == 2
    assert sum(thread["prompts"] for thread in cli.threads()) == 3
    [hit] = cli("search", '"function that sorts a list"')["results"]
    assert "\n".join(cli.texts(hit["id"], "user")).count("function that sorts a list") == 1
    cli("import", outside_data("samples-public", "chatgpt/openai-conversations/home/Downloads/chatgpt-export"))
    [hit] = cli("search", '"How do I square a graph in Cytoscape"')["results"]
    assert (hit["source"], hit["title"], hit["prompts"]) == ("chatgpt", "Node.js Network Libraries", 2)


def test_importing_again_adds_only_what_is_new(home, cli):
    turns = [
        ("a", "b", "user", "first \ud83d"),
        ("old", "a", "assistant", "dropped"),
        ("b", "a", "assistant", "kept\ue200cite\ue201"),
    ]
    with zipfile.ZipFile(home / "export.zip", "w") as export:
        export.writestr("x/conversations-000.json", json.dumps([chatgpt(*turns), 7]))
    assert [cli("import", "export.zip")[key] for key in ("added", "malformed")] == [1, 1]
    before = stored()
    assert cli("import", "export.zip")["unchanged"] == 1
    assert stored() == before
    (home / "new.json").write_text(
        json.dumps({"conversations": [chatgpt(*turns, ("c", "b", "user", "more"))]}), "utf-16"
    )
    assert cli("import", "new.json")["updated"] == 1
    cli("import", "export.zip")
    delete_cache()
    assert cli.texts("chat") == ["first \ufffd", "kept", "more"]
    assert cli.found("dropped") == ["chat"]


def test_a_long_export_is_read_in_pieces(home, cli):
    messages = [{"uuid": "m", "sender": "human", "text": "word " * 90_000}]
    (home / "big.json").write_text(json.dumps([{"uuid": f"c{n}", "chat_messages": messages} for n in range(6)]))
    assert cli("import", "big.json")["added"] == 6


@pytest.mark.parametrize(
    ("name", "data", "says"),
    [
        ("a.json", b"hello", "not a JSON list"),
        ("a.json", b'[{"x": 1}]', "holds no claude.ai or ChatGPT"),
        ("a.json", b'[{"uuid": "c", "chat_mess', "cut off"),
        ("a.json", b'["\xe9"]', "not UTF-8"),
        ("a.zip", b"PK torn", "cannot be unzipped"),
    ],
)
def test_bad_files_are_named(name, data, says, home, cli):
    (home / name).write_bytes(data)
    result = cli.run("import", name)
    assert result.status == 1
    assert says in result.err


def test_a_message_without_an_id_abandons_no_others(home, cli):
    messages = [{"uuid": "m", "sender": "human", "text": "first"}, {"sender": "assistant", "text": "second"}]
    (home / "a.json").write_text(json.dumps([{"uuid": "chat", "chat_messages": messages}]))
    cli("import", "a.json")
    assert cli.texts("chat") == ["first", "second"]


def test_text_that_strict_parsers_refuse_is_read(home, cli):
    message = b'{"uuid": "m", "sender": "human", "text": "low \\ude00, high \\ud83d\\u0041, raw\ttab"}'
    (home / "a.json").write_bytes(b'[{"uuid": "chat", "chat_messages": [%b]}]' % message)
    cli("import", "a.json")
    assert cli.texts("chat") == ["low \ufffd, high \ufffdA, raw\ttab"]

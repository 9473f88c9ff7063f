"""Files as editors and other systems save them read the same, or get a message that names the cause."""

import json

import pytest

from builders import Claude
from callimachus import core
from callimachus.store import fact_files

FORMS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
}
pytestmark = pytest.mark.parametrize("form", FORMS)


def test_settings(form, cli):
    core.replace_file(core.settings_path(), FORMS[form]('# é\n[exclude]\nprojects = ["café"]\n'))
    cli("config", "set", "briefing.size", "5")
    assert (core.setting("exclude.projects"), core.setting("briefing.size")) == (["café"], 5)


def test_memory(form, repo, cli):
    core.replace_file(fact_files.fact_log(str(repo), "gotcha"), FORMS[form]('{"text": "Café"}\n{"text": "Thé"}\n'))
    cli("remember", "gotcha", "Eau")
    memory = cli("memory")
    assert (sorted(fact["text"] for fact in memory["gotchas"]), memory["problems"]) == (["Café", "Eau", "Thé"], [])


def test_a_note(form, home, cli):
    core.replace_file(home / "vault/a.md", FORMS[form]("---\ntitle: Café\n---\nThe walrus\n"))
    cli("config", "set", "roots.obsidian", home / "vault")
    assert [hit["title"] for hit in cli("search", "walrus")["results"]] == ["Café"]


def test_an_export(form, home, cli):
    message = {"uuid": "m", "sender": "human", "text": "Café", "created_at": "2026-01-01T00:00:00Z"}
    text = json.dumps([{"uuid": "one", "chat_messages": [message]}], indent=1, ensure_ascii=False)
    (home / "conversations.json").write_bytes(FORMS[form](text + "\n"))
    cli("import", home / "conversations.json")
    assert cli.texts("one") == ["Café"]


def test_a_transcript(form, home, cli):
    log = Claude(home, "one").ask("Café").say("Thé")
    log.path.write_bytes(FORMS[form](log.path.read_text("utf-8")))
    problems = [found["problem"] for found in cli("index")["problems"]]
    if form.startswith("utf-16"):
        assert problems == ["cannot be read: it is UTF-16; save it again as UTF-8"]
    else:
        assert (problems, cli.texts("one")) == ([], ["Café", "Thé"])

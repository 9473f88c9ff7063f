"""An archive and a journal that the first release wrote, under its rules of redaction, meet today's rules."""

import re
from contextlib import contextmanager

import pytest

from builders import Claude, everything_stored, repository, tree
from callimachus import core
from callimachus.store import archive, distilled, index, journal
from callimachus.text import redact
from callimachus.text.redact import Secret, spans

PASSWORD = "Walrus" + "42xyz"
MISSED = f"DB_PASSWORD_PROD={PASSWORD}"
CUT = "Why does PKey<Private> not compile for the narwhal?"
MANGLED = "call login(password=hashed_password) for the okapi"


@pytest.fixture
def first_release(monkeypatch):
    """Within it, these tests' texts are stored as that release stored them."""

    def search(text):
        return [Secret(*found.span(1), "password") for found in re.finditer(r"password=(\w+\)?)", text)]

    @contextmanager
    def rules():
        with monkeypatch.context() as old:
            old.setattr(index, "REDACTOR", 1)
            old.setattr(redact, "_search", search)
            old.setattr(spans, "_private_tags", lambda text: re.finditer(spans._PRIVATE_TAG, text))
            yield

    return rules


def archived(name):
    return archive.load(core.thread_id("claude-code", name)).messages


def test_a_surviving_source_gives_back_what_was_cut(home, cli, first_release):
    output = "struct PKey<Private>;\n" + "line of output\n" * 900 + "the end"
    Claude(home, "one").ask(CUT).say(MANGLED).ask(MISSED).run("cat a.rs", output)
    with first_release():
        assert cli.texts("one")[:3] == [
            "Why does PKey[private]",
            "call login(password=[REDACTED] for the okapi",
            MISSED,
        ]
    ids = list(archived("one"))
    assert cli.texts("one")[:3] == [CUT, MANGLED, "DB_PASSWORD_PROD=[REDACTED]"]
    assert list(archived("one")) == ids
    assert not any(message.get("abandoned") for message in archived("one").values())
    assert cli.found("narwhal") == ["one"]
    assert PASSWORD.lower() not in everything_stored()


def test_a_source_that_is_away_at_the_upgrade_gives_it_back_later(home, cli, first_release):
    log = Claude(home, "one").ask(CUT).ask(MISSED)
    with first_release():
        cli("index")
    ids, saved = list(archived("one")), log.path.read_bytes()
    log.path.unlink()
    assert cli.texts("one") == ["Why does PKey[private]", "DB_PASSWORD_PROD=[REDACTED]"]
    assert PASSWORD.lower() not in everything_stored()
    log.path.write_bytes(saved)
    assert cli.texts("one")[0] == CUT
    assert list(archived("one")) == ids


def test_a_thread_that_the_new_rules_do_not_change_is_not_written_again(home, cli, first_release):
    log = Claude(home, "one").ask(CUT)
    with first_release():
        cli("index")
    ids, saved, files = list(archived("one")), log.path.read_bytes(), tree(archive.folder())
    log.path.unlink()
    assert cli.texts("one") == ["Why does PKey[private]"]
    assert tree(archive.folder()) == files
    log.path.write_bytes(saved)
    assert cli.texts("one") == [CUT]
    assert list(archived("one")) == ids


def test_text_that_the_source_itself_lost_is_still_kept(home, cli, first_release):
    log = Claude(home, "one").ask("the walrus plan").ask(f"{MISSED} for the okapi")
    with first_release():
        cli("index")
    log.path.write_text(log.path.read_text().replace("walrus", "other"))
    cli("index")
    log.path.write_text(log.path.read_text().replace("okapi", "rest"))
    cli("index")
    abandoned = [message["text"] for message in archived("one").values() if message.get("abandoned")]
    assert abandoned == ["the walrus plan", "DB_PASSWORD_PROD=[REDACTED] for the okapi"]


@pytest.mark.parametrize("text", [CUT, MANGLED, MISSED])
def test_an_old_tombstone_still_knows_a_later_fork(home, cli, first_release, text):
    log = Claude(home, "one").ask(text)
    with first_release():
        cli("forget", "one", "--yes")
    log.fork(home, "two").ask("something new")
    assert cli.texts("two") == ["something new"]
    assert not archived("one")


def test_secrets_in_older_facts_purposes_and_snapshots_are_not_shown(home, cli, first_release, monkeypatch):
    shop = repository(home / "shop")
    monkeypatch.chdir(shop)
    Claude(home, "one", cwd=shop).ask("hello")
    with first_release():
        cli("remember", "decision", f"Deploy with {MISSED}", "--private", "--because", f"it needs {MISSED}")
        cli("memory", "brief", f"A shop with {MISSED}")
        cli("snapshot", "one", "--label", MISSED)
        handoff = {
            "at": core.iso(core.now()),
            "type": "feature",
            "asked": MISSED,
            "done": "",
            "learned": "",
            "next": "",
        }
        record = {"thread": core.thread_id("claude-code", "one"), "through": 1, "handoff": handoff, "pieces": []}
        core.write_journal(journal.DISTILLED, [record])
        assert PASSWORD in cli.run("memory", "--json").out
    for command in (["memory"], ["projects"], ["snapshots"]):
        shown = cli.run(*command, "--json").out
        assert "DB_PASSWORD_PROD=[REDACTED]" in shown, command
        assert PASSWORD not in shown
    assert [handoff["asked"] for handoff in distilled.handoffs().values()] == ["DB_PASSWORD_PROD=[REDACTED]"]

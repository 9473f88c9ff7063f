import pytest

from builders import Claude, Codex, delete_cache, everything_stored
from callimachus import core
from callimachus.upkeep.forget import request


def test_it_previews_and_then_erases_for_good(home, cli):
    log = Claude(home, "one").ask("zebrafish plans").run("cat zebrafish", "zebrafish").edit("zebrafish.py")
    Claude(home, "agent-1", parent="one").ask("zebrafish task")
    Claude(home, "other").ask("stays").raw({"type": "summary", "summary": "Zebrafish", "leafUuid": "one-1"})
    preview = cli("forget", "one")
    assert (preview["erased"], len(preview["results"])) == (False, 2)
    assert str(log.path) in preview["copies"]
    assert cli.found("zebrafish") == ["one"]
    assert cli("forget", "one", "--yes")["erased"]
    assert "zebrafish" not in everything_stored()
    log.say("more zebrafish")
    delete_cache()
    assert [thread["native_id"] for thread in cli.threads()] == ["other"]
    assert "zebrafish" not in everything_stored()


def test_it_reaches_forks_made_before_and_after(home, cli):
    origin = Claude(home, "origin").ask("zebrafish plans").say("zebrafish noted")
    origin.fork(home, "early").ask("own words")
    Codex(home, "parent").ask("zebrafish too")
    Codex(home, "child", forked_from_id="parent").ask("zebrafish too").ask("own words")
    cli("forget", "origin", "--yes")
    cli("forget", "parent", "--yes")
    origin.fork(home, "late").ask("own words")
    cli("index", "--rebuild")
    assert [cli.texts(name) for name in ("early", "late", "child")] == [["own words"]] * 3
    assert "zebrafish" not in everything_stored()


def test_undated_messages_are_counted_and_taken_out_of_forks(home, cli):
    origin = Claude(home, "origin").ask("zebrafish plans", timestamp=None).say("zebrafish noted", timestamp=None)
    origin.ask("dated words")
    copied = origin.path.read_bytes().replace(b'"sessionId": "origin"', b'"sessionId": "the-fork"')
    Claude(home, "the-fork", days_ago=0.5).raw(copied).ask("own words")
    erased = cli("forget", "origin", "--yes")["results"]
    assert erased[0]["messages"] == 3
    assert cli.texts("the-fork") == ["own words"]
    assert "zebrafish" not in everything_stored()


def test_forgetting_a_fork_leaves_its_origin(home, cli):
    Claude(home, "origin").ask("shared").fork(home, "fork").ask("zebrafish")
    cli("forget", "fork", "--yes")
    cli("index", "--rebuild")
    assert cli.texts("origin") == ["shared"]


def test_a_date_range_takes_only_what_is_inside(home, cli):
    log = Claude(home, "long", days_ago=30).ask("early").later(15).ask("zebrafish").later(14).ask("late")
    log.raw({"type": "ai-title", "aiTitle": "Zebrafish"})
    Claude(home, "inside", days_ago=15).ask("zebrafish")
    cli("forget", "--since", "20", "--until", "10", "--yes")
    cli("index", "--rebuild")
    assert [cli.texts(thread["id"]) for thread in cli.threads()] == [["early", "late"]]
    assert "zebrafish" not in everything_stored()


def test_a_project(home, cli):
    Claude(home, "one", cwd="/code/secret").ask("zebrafish")
    Claude(home, "two").ask("stays")
    cli("forget", "--project", "secret", "--yes")
    assert [project["name"] for project in cli("projects")["results"]] == ["shop"]
    assert "zebrafish" not in everything_stored()


def test_a_date_range_spares_later_subagents_and_turns(home, cli):
    log = Claude(home, "parent", days_ago=5).ask("zebrafish")
    Claude(home, "agent-1", parent="parent", days_ago=2).ask("later task")
    cli("forget", "--until", "4", "--yes")
    log.later(4).ask("resumed")
    cli("index", "--rebuild")
    assert (cli.texts("parent"), cli.texts("agent-1")) == (["resumed"], ["later task"])


def test_a_date_range_holds_when_ids_change(home, cli):
    log = Codex(home, "one", days_ago=9).ask("first").later(8).ask("zebrafish")
    cli("forget", "--since", "3", "--yes")
    log.path.write_text(log.path.read_text().replace("first", "edited"))
    assert cli.texts("one") == ["edited"]


def test_it_reaches_excluded_forks_titles_tags_and_grandchildren(home, cli):
    origin = Claude(home, "origin").ask("zebrafish").raw({"type": "custom-title", "customTitle": "Zebrafish"})
    fork = origin.fork(home, "fork").ask("own words")
    hidden = origin.fork(home, "hidden").ask("own words")
    hidden.path.write_text(hidden.path.read_text().replace("/code/shop", "/code/hidden"))
    Codex(home, "parent").ask("zebrafish")
    cli("tag", "origin", "zebrafish")
    cli("config", "set", "exclude.projects", "/code/hidden")
    cli("forget", "origin", "--yes")
    cli("forget", "parent", "--yes")
    fork.raw({"type": "ai-title", "aiTitle": "Zebrafish"})
    Codex(home, "grandchild", forked_from_id="child").ask("zebrafish").ask("own words")
    cli("index")
    assert "zebrafish" not in everything_stored()


def test_the_library_plans_without_erasing_and_refuses_an_empty_request(home, cli, db):
    log = Claude(home, "one").ask("zebrafish plans")
    cli("index")
    with pytest.raises(core.BadUsage):
        request.plan(db, request.ForgetRequest(), str(home))
    plan = request.plan(db, request.ForgetRequest(id="one"), str(home))
    assert "zebrafish" in everything_stored()
    assert request.carry_out(plan).copies.listed() == [str(log.path)]
    assert "zebrafish" not in everything_stored()

from builders import Claude, Codex, delete_cache, everything_stored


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

import pytest

from builders import Claude, delete_cache


def todos(cli, *words):
    return sorted(todo["text"] for todo in cli("todos", *words)["results"])


@pytest.mark.parametrize(
    ("said", "found"),
    [
        ("The note is written. TODO: cover partial refunds. Then rest.", ["cover partial refunds."]),
        ("- [ ] add an index\n- [x] drop the column", ["add an index"]),
        (
            "## Follow-ups\n1. **Alert** on growth\n   - a detail\n2. Replay them\n\nBye\n- other list",
            ["Alert on growth", "Replay them"],
        ),
        ("**Not done:**\n- the Windows build\n- Want me to go on?", ["the Windows build"]),
        ("Next steps:\n- run the migration", ["run the migration"]),
        ("Follow-ups:\n- None at this point", []),
        ("I see a TODO comment (`// TODO: does it work`) there.", []),
        ("```\n# TODO: in some code\n- [ ] in a template\n```", []),
        ("Let me fix the remaining items:\n- first one here", []),
    ],
)
def test_what_counts(said, found, home, cli):
    Claude(home, "one").ask("go").say(said)
    assert todos(cli) == found


def test_later_words_outdate_earlier_ones(home, cli):
    log = Claude(home, "one").ask("go").say("- [ ] add an index\n\nFollow-ups:\n- old idea")
    log.say("- [x] add an index\n\nFollow-ups:\n- new idea")
    Claude(home, "two").ask("go").say("Next steps:\n- run the migration").ask("do it").run("migrate")
    Claude(home, "old", days_ago=40).ask("go").say("TODO: something long ago")
    assert todos(cli) == ["new idea"]
    assert todos(cli, "--since", "50") == ["new idea", "something long ago"]


def test_done_closes_every_mention_for_good(home, repo, cli):
    for name, cwd in (("one", repo), ("two", repo), ("far", "/elsewhere")):
        Claude(home, name, cwd=cwd).ask("go").say("TODO: add an index")
    [todo] = cli("memory")["todos"]
    assert cli("done", todo["id"][:8])["status"] == "done"
    delete_cache()
    assert (todos(cli), todos(cli, "--all")) == ([], ["add an index"])
    cli("done", todo["id"], "--undo")
    assert todos(cli) == ["add an index"]

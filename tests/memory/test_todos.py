from contextlib import closing

import apsw
import pytest

from builders import Claude, delete_cache
from callimachus import core
from callimachus.memory import render
from callimachus.memory.todos import open_todos
from callimachus.store import index
from callimachus.text.todo_lines import todo_traces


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
        ("Next steps:\n- run the migration", []),
        ("## Summary\nCaps retries.\n## Test plan\n- [ ] open the cart page", []),
        ("Type of change\n- [ ] Bug fix\n- [x] New feature", []),
        ("Deferred:\n- the cart total is already rounded", []),
        ("Rounding of refunds is out of scope for this PR.", ["Rounding of refunds is out of scope for this PR."]),
        (
            "It works. The cart cache never expires. I left that for a follow-up.",
            ["The cart cache never expires. I left that for a follow-up."],
        ),
        ("I left that for a follow-up.", []),
        ("If you want, I can split the cart parser in a follow-up.", []),
        ("I'm committing the cart parser as a follow-up.", []),
        ("1. Split the cart parser now\n2. Split the cart parser in a follow-up\n\nWhich one?", []),
        ("Cart locking is deferred to a follow-up, SHOP-12.", []),
        ("The cart parser runs later, so the total is stale.", []),
        (f"Follow-ups:\n- Split the parser. It is {'very ' * 70}long.", ["Split the parser."]),
        ("Follow-ups:\n- None at this point", []),
        ("I see a TODO comment (`// TODO: does it work`) there.", []),
        ("```\n# TODO: in some code\n- [ ] in a template\n```", []),
        ("Deferred:\n- Rename the cart helper (nitpick)\n- Expire the price cache", ["Expire the price cache"]),
        ("The cart parser split is left for later, as the gain is marginal.", []),
        (
            "The cart split is for a follow-up, not worth it now.",
            ["The cart split is for a follow-up, not worth it now."],
        ),
        ("Let me also sort the cart imports. Actually, that's out of scope for this PR.", []),
        ("OK, separate PR for the cart logs.", []),
        ("I'll open a separate PR for the cart logs.", ["I'll open a separate PR for the cart logs."]),
        ("## Decisions\n- Guest checkout is deferred to v2", []),
        ("Findings, all resolved:\n- Noted that price caching is deferred to a follow-up", []),
        ("Plan saved.\n\nGuest checkout is deferred to a follow-up.", []),
        (
            "Gift cards are out of scope for the initial release.",
            ["Gift cards are out of scope for the initial release."],
        ),
        (
            "The price cache leaks. That's a separate issue we can fix later.",
            ["The price cache leaks. That's a separate issue we can fix later."],
        ),
        ("Let me fix the remaining items:\n- first one here", []),
    ],
)
def test_what_counts(said, found, home, cli):
    Claude(home, "one").ask("go").say(said)
    assert todos(cli) == found


@pytest.mark.parametrize(
    ("before", "typed", "found"),
    [
        (
            "Capped.",
            "ok, let's split the cart parser in a separate PR",
            ["Let's split the cart parser in a separate PR"],
        ),
        ("Capped. Want me to split the cart parser?", "let's do that later", ["Split the cart parser."]),
        ("Capped. Want me to split the cart parser?", "yes", []),
        ("Should I split the cart parser or rewrite the lexer?", "let's do that later", []),
        ("Capped.", "let's do that later", []),
        ("Capped.", "let's log the cart id so we can trace orders later", []),
        ("Capped.", "Add a list of carts which we should remember for later", []),
        ("Capped.", "let's do the retry cleanup in a separate PR", ["let's do the retry cleanup in a separate PR"]),
        ("Capped.", "should we split the cart parser in a separate PR?", []),
        ("Capped.", "## Review\nLet's split the cart parser in a separate PR.", []),
    ],
)
def test_what_a_person_puts_off(before, typed, found, home, cli):
    Claude(home, "one").ask("go").say(before).ask(typed).say("Noted.")
    assert todos(cli) == found


@pytest.mark.parametrize(
    ("asked", "topic"),
    [
        ("Speed up the invoice export", "Speed up the invoice export"),
        ("/plan docs/plans/2026-01-05-invoice-export.md", "Invoice export"),
        ("Why do dead letters pile up?", None),
        ("yes, the second invoice layout", None),
        ("fix this please", None),
    ],
)
def test_a_todo_says_what_it_belongs_to(asked, topic, home, cli):
    Claude(home, "one").ask(asked).say("TODO: alert on dead letters")
    [todo] = cli("todos")["results"]
    assert (todo["text"], todo["topic"]) == ("alert on dead letters", topic)
    assert todo["id"] == core.digest("todo", todo["thread"], "alert on dead letters")
    shown = f'alert on dead letters (from work on "{topic}")' if topic else "alert on dead letters"
    assert render.fact_line(todo).endswith(shown)


def test_an_answer_puts_off_what_was_asked():
    asked = "Should we split the cart parser now or leave it for later?"
    answer = {"role": "user", "kind": "answer", "text": "Defer to follow-up", "context": asked}
    assert list(todo_traces(answer)) == [("put-off", "Split the cart parser.")]


def test_later_work_drops_a_todo_and_talk_does_not(home, cli):
    Claude(home, "one", days_ago=5).ask("go").say("Follow-ups:\n- split the cart parser\n- expire the price cache")
    Claude(home, "talk", days_ago=4).ask("Why would we expire the price cache?").say("It goes stale.")
    Claude(home, "far", cwd="/elsewhere", days_ago=4).ask("Expire the price cache").edit("cache.py")
    assert todos(cli, "--all") == ["expire the price cache", "split the cart parser"]
    Claude(home, "work", days_ago=3).ask("Split the cart parser in two").edit("parser.py")
    assert todos(cli, "--all") == ["expire the price cache"]
    Claude(home, "commit", days_ago=2).ask("commit").run(
        "git commit -m 'Expire the price cache hourly'", "[main 1a2b3c4] Expire the price cache hourly"
    )
    assert todos(cli, "--all") == []


def test_repeats_are_merged_and_age_counts_from_the_last_activity(home, cli):
    Claude(home, "one", days_ago=95).ask("go").say("TODO: split the cart parser")
    Claude(home, "two", days_ago=90).ask("go").say("Splitting the cart parser is left for later.")
    assert todos(cli) == ["Splitting the cart parser is left for later."]


def test_later_words_outdate_earlier_ones(home, cli):
    log = Claude(home, "one").ask("go").say("- [ ] add an index\n\nRemaining:\n- old idea")
    log.say("- [x] add an index\n\nRemaining:\n- new idea")
    Claude(home, "two").ask("go").say("Not done:\n- write the migration").ask("do it").edit("migrate.py")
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


def test_the_traces_of_other_threads_are_not_scanned(home, cli):
    """Hooks wait for this, so every look-up of a trace has to use the table's key."""
    Claude(home, "one").ask("go").say("Want me to split the cart parser?").ask("let's do that later").edit("cart.py")
    cli("index")
    with closing(index.open_index()) as db:
        statements = []
        db.trace_v2(apsw.SQLITE_TRACE_PROFILE, statements.append)
        assert len(open_todos(db, None)) == 1
    of_traces = [ran["stmt_status"] for ran in statements if "traces" in ran["sql"]]
    assert {status["SQLITE_STMTSTATUS_FULLSCAN_STEP"] for status in of_traces} == {0}

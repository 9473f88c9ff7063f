import pytest

from builders import Claude, delete_cache


def test_only_what_was_typed_is_a_prompt(home, cli):
    log = Claude(home, "one").ask("<system-reminder>injected</system-reminder>Fix the login page")
    log.ask("boilerplate", isMeta=True).ask("[Request interrupted by user]").ask("<task-notification>x")
    log.ask("<command-name>/model</command-name><command-args>opus</command-args>")
    log.ask("<command-message>r</command-message><command-name>/review</command-name><command-args>12</command-args>")
    log.ask("<bash-input>pwd</bash-input>").ask("<bash-stdout>/code</bash-stdout>")
    log.raw({"type": "attachment", "uuid": "q", "attachment": {"type": "queued_command", "prompt": "and the logout"}})
    log.ask("This session is being continued.\nSummary:\nLogin was fixed.", isCompactSummary=True)
    assert cli.texts("one", "user") == ["Fix the login page", "/review 12", "and the logout"]
    assert cli.texts("one", "tool") == ["pwd\n/code"]
    assert [(m["kind"], m["text"]) for m in cli.messages("one", "assistant")] == [("summary", "Login was fixed.")]


def test_a_reply_counts_once_even_across_passes(home, cli):
    log = Claude(home, "one").ask("go").say("a", "reply", 9).say("b", "reply", 9)
    cli("index")
    log.say("c", "reply", 159).say("d", "other", 0)
    cli("index")
    log.say("e", "reply", 9)
    assert cli("cat", "one")["tokens"] == {"input": 200, "output": 159, "cache_read": 0, "cache_write": 0}
    assert cli.texts("one", "assistant") == list("abcde")


@pytest.mark.parametrize("fork_first", [False, True])
def test_a_fork_counts_only_its_own_part_in_either_order(fork_first, home, cli):
    origin = Claude(home, "origin").ask("Design the ledger tables").say("Use double entry.")
    fork = origin.fork(home, "fork").ask("What about event sourcing instead?").say("Too heavy.")
    origin.later(0.5).ask("Go on").say("Done.")
    hidden = (origin if fork_first else fork).path
    hidden.rename(home / "aside")
    cli("index")
    (home / "aside").rename(hidden)
    assert cli.found("double entry") == ["origin"]
    assert cli.texts("fork") == ["What about event sourcing instead?", "Too heavy."]
    assert cli("cat", "fork")["title"] == "What about event sourcing instead?"
    assert cli("stats")["tokens"]["output"] == 30
    before = cli.threads()
    delete_cache()
    assert cli.threads() == before


def test_equal_ids_with_other_words_are_no_fork(home, cli):
    for name in ("apples", "pears"):
        Claude(home, name).ask(f"About {name}", uuid="1").say(f"Sure, {name}.", "reply", uuid="2")
    assert [thread["tokens"]["output"] for thread in cli.threads()] == [10, 10]


def test_a_rewind_abandons_the_old_branch(home, cli):
    log = Claude(home, "one").ask("Start").say("Started.")
    point = log.last
    log.ask("Try mongo").say("Mongo it is.")
    cli("index")
    log.ask("Try postgres", parentUuid=point).say("Postgres it is.")
    assert cli.texts("one") == ["Start", "Started.", "Try postgres", "Postgres it is."]
    assert cli.found("mongo") == ["one"]
    assert cli("cat", "one")["tokens"]["output"] == 30


def test_titles(home, cli):
    Claude(home, "plain").ask("hi").say("Hello.").ask("Move the invoices to the new bucket")
    Claude(home, "plan").ask("Implement the following plan:\n\n# Plan: Split the parser\n\nSteps")
    named = Claude(home, "named").ask("x").raw({"type": "custom-title", "customTitle": "Mine"})
    old = Claude(home, "old").ask("y").say("z")
    cli("index")
    named.raw({"type": "ai-title", "aiTitle": "Theirs"})
    named.raw({"type": "summary", "summary": "Told by another file", "leafUuid": old.last})
    assert {thread["native_id"]: thread["title"] for thread in cli.threads()} == {
        "plain": "Move the invoices to the new bucket",
        "plan": "Split the parser",
        "named": "Mine",
        "old": "Told by another file",
    }
    assert cli.found("told") == ["old"]


def test_a_failed_edit_edited_nothing(home, cli):
    Claude(home, "one").ask("go").edit("a.py").call("Edit", file_path="b.py").returns("Not found", failed=True)
    assert cli("cat", "one")["files_edited"] == ["/code/shop/a.py"]


def test_long_output_keeps_its_head_tail_and_errors(home, cli):
    filler = "".join(f"line {n} is fine\n" for n in range(3000))
    Claude(home, "one").ask("go").run("make", f"first\n{filler}TypeError: bad gizmo\n{filler}last")
    [text] = cli.texts("one", "tool")
    assert len(text) < 1000
    assert all(part in text for part in ("first", "TypeError: bad gizmo", "last"))


def test_other_roots(home, cli, monkeypatch):
    Claude(home / "moved", "moved").ask("alpha")
    Claude(home / "backup", "backup").ask("alpha")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "moved" / ".claude"))
    assert cli.found("alpha") == ["moved"]
    cli("config", "set", "roots.claude-code", "~/backup/.claude")
    assert sorted(cli.found("alpha")) == ["backup", "moved"]

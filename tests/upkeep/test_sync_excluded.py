"""What a sync withholds for an excluded project."""

import json
import os
import re
from contextlib import chdir

import pytest

from builders import Claude, Codex, everything_stored, repository
from callimachus import core
from callimachus.store import journal
from syncing import NOTHING, REMOTE, folder_only, held_at


@folder_only
@pytest.mark.parametrize("pattern", ["~/walrus-client", "https://example.com/Walrus/*"])
def test_no_record_of_an_excluded_project_is_sent(pattern, on, sync, target, cli):
    with on("a") as home:
        client = repository(home / "walrus-client", "git@example.com:walrus/api.git")
        Claude(home, "client", cwd=client).ask("the walrus contract").say("- [ ] Sign the walrus contract")
        thread = core.thread_id("claude-code", "client")
        with chdir(client):
            fact = cli("remember", "gotcha", "A walrus bites", "--private")["id"]
            cli("memory", "pin", fact)
            cli("forget", cli("remember", "gotcha", "A walrus sleeps", "--private")["id"], "--yes")
            cli("memory", "brief", "Feeds the walrus")
            cli("hook", "--mute")
            cli("done", cli("todos")["results"][0]["id"])
        cli("projects", "link", "/old/place", client)
        cli("tag", "client", "walrus")
        cli("snapshot", "client", "-l", "walrus")
        core.write_journal(journal.DISTILLED, [{"thread": thread, "handoff": {"asked": "about the walrus"}}])
        cli("remember", "gotcha", f"Copy it from {client}/plan.md", "--private")
        cli("remember", "gotcha", "An okapi kicks", "--private")
        cli("config", "set", "exclude.projects", pattern)
        assert cli("sync", "status")["waiting"] == {**NOTHING, "journal_records": 1}
    done = sync("a")
    assert (done["sent"], done["withheld"]) == ({**NOTHING, "journal_records": 1}, 1)
    assert "okapi" in held_at(target)
    assert not any(word in held_at(target) for word in ("walrus", thread, fact))
    with on("a"):
        cli("config", "unset", "exclude.projects")
    sync("ab")
    with on("b"):
        assert cli("cat", "client")["tags"] == ["walrus"]


@folder_only
@pytest.mark.parametrize("pattern", ["~/work/client", "client", "example.com/client/*"])
def test_a_thread_that_went_into_an_excluded_project_stays(pattern, on, sync, target, cli):
    with on("a") as home:
        work = home / "work"
        client = repository(work / "client", "git@example.com:client/api.git")
        (home / "shortcut").symlink_to(client)
        visits = {
            "cd": lambda log: log.run("cd client && cat plan"),
            "steps": lambda log: log.run("cd ..").run("cd work").run("cat client/plan"),
            "home": lambda log: log.run('cat "$HOME/work/client/the plan"'),
            "argument": lambda log: log.run("grep -r fee client"),
            "output": lambda log: log.run("grep -r fee", "client/plan:3: the fee"),
            "link": lambda log: log.run("cat ../shortcut/plan"),
            "edit": lambda log: log.edit(client / "plan"),
            "search": lambda log: log.call("Grep", pattern="fee", path=str(client)),
            "folder": lambda log: log.ask("go on", cwd=str(client)),
            "prompt": lambda log: log.ask("look in ~/work/client."),
        }
        for name, visit in visits.items():
            visit(Claude(home, name, cwd=work).ask("begin")).say(f"The walrus pays ({name})")
        Claude(home, "parent", cwd=work).ask("send a helper").say("The walrus pays (parent)")
        Claude(home, "agent-x", cwd=work, parent="parent").ask("go").edit(client / "plan")
        codex = Codex(home, "codex", cwd=work).ask("begin").say("The walrus pays (codex)")
        arguments = json.dumps({"command": ["cat", "plan"], "workdir": str(client)})
        codex.record("response_item", type="function_call", name="shell", call_id="1", arguments=arguments)
        Claude(home, "near", cwd=work).ask("an okapi for a client").run("cat client-notes/plan", "client").run("ls")
        cli("config", "set", "exclude.projects", pattern)
    done = sync("a")
    assert re.findall(r"walrus pays \(\w+\)", held_at(target)) == []
    assert (done["sent"]["threads"], done["withheld"]) == (1, len(visits) + 3)
    with on("a"):
        assert set(visits) < set(cli.found("walrus", "-n", "50"))


def test_what_was_sent_before_an_exclusion_gains_nothing_and_can_be_forgotten(on, sync, target, cli):
    with on("a") as home:
        log = Claude(home, "long", cwd=os.getcwd(), days_ago=9).ask("the okapi part")
        fact = cli("remember", "gotcha", "An okapi kicks", "--private")["id"]
    sync("ab")
    with on("a"):
        log.later(8).ask("the walrus part")
        cli("remember", "gotcha", "A walrus bites", "--private")
        cli("index")
        cli("config", "set", "exclude.projects", REMOTE)
    done = sync("aba")
    assert (done["sent"], done["erased"]) == (NOTHING, 0)
    assert ("okapi" in held_at(target), "walrus" in held_at(target)) == (True, False)
    with on("a"):
        cli("config", "unset", "exclude.projects")
        cli("forget", "long", "--until", "5", "--yes")
        cli("forget", fact, "--yes")
        cli("config", "set", "exclude.projects", REMOTE)
    sync("aba")
    assert not any(word in held_at(target) for word in ("okapi", "walrus"))
    with on("b"):
        assert "okapi" not in everything_stored()


def test_forgetting_an_excluded_project_takes_back_what_was_sent(on, sync, target, cli):
    with on("a") as home:
        Claude(home, "one", cwd=os.getcwd()).ask("the walrus plan")
        cli("remember", "gotcha", "A walrus bites", "--private")
        cli("memory", "brief", "Feeds the walrus")
    sync("ab")
    with on("a"):
        cli("config", "set", "exclude.projects", REMOTE)
        cli("forget", "--project", ".", "--yes")
    sync("ab")
    assert "walrus" not in held_at(target)
    with on("b"):
        assert "walrus" not in everything_stored()
